"""The root of every error that a user can put right."""


class WhoplaysError(Exception):
    """Says what was wrong, where, and what to do. The command line prints it without a traceback."""
