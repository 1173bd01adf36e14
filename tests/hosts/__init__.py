"""The real control plane and the real agents in one thread, on a virtual clock.

`world` runs them, `machine` stands in for a host's disks and guests, `story` draws users, operators
and faults from a seed, and `promises` judges by what the hosts hold.
"""
