"""The types that live in Swift."""
