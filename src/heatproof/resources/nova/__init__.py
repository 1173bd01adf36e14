"""Compute types."""
