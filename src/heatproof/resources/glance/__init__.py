"""The types of the image service."""
