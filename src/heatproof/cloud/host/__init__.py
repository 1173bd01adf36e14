"""The agent that runs on each host, and the drivers that run its guests.

It meets the control plane only through `protocol`, and imports none of the services.
"""
