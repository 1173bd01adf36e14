"""Designate: zones and record sets. No name server answers for them."""
