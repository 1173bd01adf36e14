"""Aodh's tables."""

from heatproof.cloud.tables import Kind


class AlarmingTables:
    alarms = Kind("project_id")
    alarm_events = Kind("alarm_id")  # History.
    alarm_actions = Kind()  # Calls that are due.
