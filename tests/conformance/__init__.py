"""Heat's own API and functional tests, run against `heatproof serve`: `make test-conformance`."""
