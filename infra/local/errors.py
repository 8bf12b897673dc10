class LocalError(Exception):
    """A local server cannot be installed or started. The message is one line."""
