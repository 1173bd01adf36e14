"""Octavia. No traffic passes through a load balancer, and no monitor probes anything."""
