"""Stacks, goals, ledgers, events and leases, in SQL."""
