"""The error that users are meant to read."""


class UserError(Exception):
    """Bad usage or input. The command line prints it without a traceback and exits with 2.

    The message names the file, the field and the fix. It never quotes customer text or a key.
    """
