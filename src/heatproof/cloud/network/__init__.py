"""Neutron. Each kind of resource is a `Collection`, which `handlers` serves and `access` guards."""
