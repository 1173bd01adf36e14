"""Aodh. No metric or event is behind an alarm: it changes state only when it is told to."""
