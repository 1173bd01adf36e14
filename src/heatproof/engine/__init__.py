"""The loop: lease, observe, plan, act, record."""
