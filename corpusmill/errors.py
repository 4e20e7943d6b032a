class CorpusmillError(Exception):
    """A failure that the user can act on. The message is shown alone, so it names the cause and the remedy."""


class WriteError(CorpusmillError, OSError):
    """The disk is full, or refuses to be written to."""
