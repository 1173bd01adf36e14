"""The real engine and the real local cloud, in one thread on a virtual clock.

    world                           the machinery of `heatproof.rig`, which scenario tests use too
    design, generate                templates and chains of edits, from a seed
    mixtures, mixed                 the same from the types' examples, for every type
    balancers                       the same for a whole load balancer
    faults, story, seeds            what befalls a stack, from the same seed
    picture, expected, promises     the judgement, from the cloud's own tables

`python -m tests.simulation --help` says how to run many seeds, or replay one.
"""
