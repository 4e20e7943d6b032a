"""Changing corpusmill.toml for the user."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import tomlkit

from corpusmill.config.home import Home
from corpusmill.files import replacing


@contextmanager
def editing(home: Home, section: str) -> Iterator[Any]:
    """One section's tables. The rest keeps its comments and layout, and the file its permissions: it may hold keys."""
    file = home.settings_file.resolve()
    document = tomlkit.parse(file.read_text("utf-8-sig") if file.exists() else "")
    yield document.setdefault(section, tomlkit.table(is_super_table=True))
    with replacing(file) as scratch:
        scratch.touch(file.stat().st_mode if file.exists() else 0o666)
        scratch.write_bytes(tomlkit.dumps(document).encode())
