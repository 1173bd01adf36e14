"""The planner: from an operation, the ledger and observations to steps. It does no I/O."""
