class CorpusmillError(Exception):
    """A failure that the user can act on. The message is shown alone, so it names the cause and the remedy."""
