"""The types of the DNS service."""
