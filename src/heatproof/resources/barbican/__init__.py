"""The types of the key manager. An id is the whole URL that Barbican calls a reference."""
