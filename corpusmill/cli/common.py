# ruff: noqa
# Until the kinds import from `options` and `output`.
from corpusmill.cli.options import HomeOption, open_home
from corpusmill.cli.output import note
