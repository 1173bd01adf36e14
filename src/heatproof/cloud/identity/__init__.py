"""Keystone: logins, tokens, projects, users and roles, in the one domain `default`."""
