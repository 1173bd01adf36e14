"""The real engine and the real local cloud, in one thread on a virtual clock.

It is not public. It ships because `heatproof.plugin.testing` runs on it, as the project's own
simulation and engine tests do.

    clock, process, wire, world     the machinery
    fakes                           a service that the local cloud lacks
    pictures, bench, checks         a type's example through its life, judged from the tables
"""
