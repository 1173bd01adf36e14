"""Cinder: volumes, their types, snapshots and backups."""
