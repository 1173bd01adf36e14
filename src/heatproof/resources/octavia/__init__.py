"""Octavia's load balancers, their parts, and what an operator offers for them."""
