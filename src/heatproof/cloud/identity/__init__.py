"""Keystone: who there is, what roles they have, how they log in, and the catalog."""
