"""Moved to corpusmill/progress.py."""

from corpusmill.progress import Progress, silent  # noqa: F401
from corpusmill.training.settings import is_first_process  # noqa: F401
