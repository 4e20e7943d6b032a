class CorpusmillError(Exception):
    """A failure that the user can act on. The message is shown alone, so it names the cause and the remedy."""

    may_pass = False  # Whether the same work can succeed later with nothing changed.


class PassingError(CorpusmillError):
    """A fault elsewhere, such as a server that is down."""

    may_pass = True


class WriteError(CorpusmillError, OSError):
    """The disk is full, or refuses to be written to."""

    may_pass = True


def missing_extra(extra: str, subject: str = "This", otherwise: str = "") -> CorpusmillError:
    remedy = f'In corpusmill\'s folder, run: pip install ".[{extra}]"'
    return CorpusmillError(f"{subject} needs the `{extra}` extra. {remedy}" + (f". {otherwise}" if otherwise else ""))
