# ruff: noqa
# Until the kinds import from `options` and `output`.
from rich.text import Text
from corpusmill.cli.output import print_table
from corpusmill.text import harmless


def plain(value: object) -> Text:
    return Text(harmless(value))
