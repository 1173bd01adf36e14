"""Tempest's API tests, run against a private local cloud: `make test-tempest`."""
