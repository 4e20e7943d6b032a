"""Moved to config/cache.py."""

from corpusmill.config.cache import cached_for_release, forget_release  # noqa: F401
