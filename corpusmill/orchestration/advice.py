"""A job's advice, for someone who has only Airflow's pages: it names form fields and settings, not options."""

import re
from collections.abc import Mapping

_OPTION = re.compile(r"`([a-z][a-z_]*)=([^`]*)`|(?<![\w-])--([a-z][a-z-]+)")
_SENTENCE_END = re.compile(r"(?<=\.)\s+(?=[A-Z`])")
_WORDING = {
    r"[Rr]un (?:the (?:same )?command |it )?again": "clear this task",
    r"Run `hf auth login`, or set HF_TOKEN to [^.]*": (
        "Under Admin > Connections, give the Hub's connection a valid token as its password, and clear this task"
    ),
    r"Use a token that may write there": (
        "Under Admin > Connections, give a token that may write there. For another repository, clear `approve`"
    ),
    r"To upload there, give `public=True`\. Otherwise choose another repository": (
        "Clear `approve`, and switch on Public or give another name"
    ),
    r"Train a model on a new release, or give `allow_removed=True`[^.]*": (
        "Trigger the DAG with the version of a model that was trained on a later release"
    ),
    r"Make a new release, and publish that": "Trigger the DAG again after the next release",
    r"Choose another (?:release or )?repository": "Clear `approve`, and give another repository",
    r"(?<=\. )clear this task": "Clear this task",
}
# Commands that have a DAG or a page.
_COMMANDS = {
    r"run `corpusmill rebuild`": "trigger the DAG `rebuild`",
    r"Run `corpusmill rebuild`": "Trigger the DAG `rebuild`",
    r"(?:^|(?<=\. ))`corpusmill rebuild`": "The DAG `rebuild`",
    r"`corpusmill rebuild`": "the DAG `rebuild`",
    r"with `corpusmill status --clear [^`]*`": "under “Accept outlets” in the release DAG's form",
    r"`corpusmill status` lists": "Corpus, in the menu, lists",
    r"`corpusmill crawl`": "the crawl DAG",
}
_PLACES = {"language": "the language's folder", "kind": "the kind's folder"}
# A dropped file takes no options, so the remedy is in the file.
_FILE_REMEDIES = {
    "mapping": "Name the column of the text `body`, and the others as their fields.",
    "encoding": "The file must be saved as UTF-8.",
    "date_order": "Write the dates as 2024-01-31, or set `date_order` under [languages.CODE] in corpusmill.toml.",
    "images": "Photos belong in a folder `images` beside the file.",
}


def sentences(message: str) -> list[str]:
    return _SENTENCE_END.split(message)


def for_task(message: str, fields: Mapping[str, str], section: str) -> str:
    """`fields` are the titles in the DAG's form, by name. Any other option is a setting in `section`."""
    message = _reworded(message, _WORDING | _COMMANDS)

    def named(option: re.Match[str]) -> str:
        name = _name(option)
        if name in fields:
            return f"the form's field “{fields[name]}”"
        return f"`{name} = {option[2]}` {section}" if option[2] else f"`{name}` {section}"

    return _OPTION.sub(named, message)


def for_dropped_file(message: str) -> str:
    kept: list[str] = []
    remedies: dict[str, None] = {}
    for sentence in sentences(_reworded(message, _COMMANDS)):
        if options := [option for option in _OPTION.finditer(sentence) if _name(option) in _FILE_REMEDIES]:
            remedies |= {_FILE_REMEDIES[_name(option)]: None for option in options}
            opening = sentence[: options[0].start()]
            if kept and ": check" not in opening:
                continue
            cause = max((opening.rpartition(mark)[0] for mark in (": ", " (", ", or ")), key=len)
            sentence = f"{cause or opening.rstrip()}."
        elif kept and "corpusmill remove --" in sentence:
            continue
        kept.append(_OPTION.sub(lambda option: _PLACES.get(_name(option), option[0]), sentence))
    return " ".join([*kept, *remedies])


def _reworded(message: str, wordings: Mapping[str, str]) -> str:
    for pattern, wording in wordings.items():
        message = re.sub(pattern, wording, message)
    return message


def _name(option: re.Match[str]) -> str:
    return option[1] or {"map": "mapping"}.get(option[3], option[3].replace("-", "_"))
