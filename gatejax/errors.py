"""The one exception that gatejax raises for problems that a user can fix."""


class GatejaxError(Exception):
    """Bad input, a bad model or an unwritable output. The message is one line: the file, then the cause."""
