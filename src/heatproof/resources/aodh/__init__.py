"""Aodh's alarms."""
