"""Errors that are shown to the user as they are, with no traceback."""


class MonitorError(Exception):
    """Something outside the program failed, such as the broker. Exit status 1."""


class InputError(MonitorError):
    """Bad usage or input. The message names the file, the row or tag, and the cure. Exit 2."""
