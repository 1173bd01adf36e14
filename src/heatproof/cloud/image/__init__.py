"""Glance: a read-only list of images."""
