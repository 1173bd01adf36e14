"""Barbican: secrets, containers and orders."""
