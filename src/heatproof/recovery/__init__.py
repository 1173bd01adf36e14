"""Empties a dead compute host, and finds what evacuations have left. It stores nothing."""
