"""The prompts: one text file each, which a file of the same name in the user's folder replaces."""

import json
import re
from importlib.resources import files
from pathlib import Path

from corpusmill.config.home import Home
from corpusmill.errors import CorpusmillError
from corpusmill.files import write_atomically
from corpusmill.tabular.source import explaining

_BUILT_IN = files(__package__) / "data" / "prompts"
_FIELD = re.compile(r"\{([a-z_]+)\}")
# Without these, a prompt would not show the model what it is asked about.
_ESSENTIAL = {"theme", "haiku", "candidates", "count"}
# Chat templates mark their turns with such brackets, as in <|im_end|> and [INST].
_HARMLESS = str.maketrans("<>[]", "＜＞［］")


class Prompts:
    def __init__(self, folder: Path | None = None) -> None:
        self._texts = {file.name: file.read_text("utf-8") for file in _BUILT_IN.iterdir()}
        if folder and not folder.is_dir():
            raise CorpusmillError(f"{folder} is not a folder. `corpusmill haiku prompts {folder}` makes one.")
        for path in sorted(folder.glob("[!.]*.txt")) if folder else ():
            self._replace(path)

    def _replace(self, path: Path) -> None:
        if path.name not in self._texts:
            raise CorpusmillError(f"{path} is not a prompt. The prompts are {', '.join(sorted(self._texts))}.")
        with explaining(path):
            text = path.read_text("utf-8-sig")
        offered, used = set(_FIELD.findall(self._texts[path.name])), set(_FIELD.findall(text))
        if unknown := sorted(used - offered):
            raise CorpusmillError(f"{path} has {{{unknown[0]}}}, which is not among its fields: {sorted(offered)}.")
        if missing := sorted(offered & _ESSENTIAL - used):
            raise CorpusmillError(f"{path} lacks {{{missing[0]}}}. Put it back where that should go.")
        self._texts[path.name] = text

    def fill(self, name: str, **values: object) -> str:
        """In one pass, so that braces in a value stay text."""
        return _FIELD.sub(lambda field: str(values.get(field[1], field[0])), self._texts[f"{name}.txt"]).strip()


def prompts_folder(home: Home) -> Path:
    return home.root / "prompts" / "haiku"


def load_prompts(home: Home, folder: Path | None = None) -> Prompts:
    return Prompts(folder or (prompts_folder(home) if prompts_folder(home).is_dir() else None))


def quoted(text: str) -> str:
    """A candidate as a string on one line, which it cannot close."""
    return json.dumps(text.translate(_HARMLESS), ensure_ascii=False)


def copy_prompts(folder: Path) -> list[Path]:
    """Write out the built-in prompts that the folder lacks, and give their paths."""
    written = []
    for file in sorted(_BUILT_IN.iterdir(), key=lambda file: file.name):
        if not (path := folder / file.name).exists():
            write_atomically(path, file.read_bytes())
            written.append(path)
    return written
