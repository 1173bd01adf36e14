"""The words that every layer shares: goal, operation, object, link, step. No I/O."""
