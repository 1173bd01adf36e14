"""An OpenStack orchestrator for Heat templates. The public surface is the command line."""
