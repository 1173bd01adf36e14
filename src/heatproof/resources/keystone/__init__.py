"""The types of the identity service."""
