"""The local cloud: OpenStack's HTTP APIs over one SQLite file.

`core.Cloud` is the whole cloud as a synchronous object. `daemon` serves one on a loopback port,
and `control` starts, finds and stops that process. Nothing here imports the rest of heatproof.
"""
