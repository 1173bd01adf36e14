"""Errors that are told to the user as a short message, without a traceback."""


class HeatproofError(Exception):
    """The operation failed or was refused. The message names the cause."""

    exit_status = 1


class Busy(HeatproofError):
    """The request would be fine once the stack's operation has ended."""


class Overtaken(Busy):
    """Another request came in while this one was being worked out. Nothing was stored."""


class Protected(HeatproofError):
    """The request would delete or replace what is protected. Nothing was stored."""


class NameTaken(HeatproofError):
    pass


class BadInput(HeatproofError):
    """What the user typed or wrote is wrong, and nothing was done."""

    exit_status = 2
