"""Glance: images, without their data."""
