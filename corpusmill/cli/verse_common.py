# ruff: noqa
# Until the kinds import from `options` and `output`.
from corpusmill.cli.options import *
from corpusmill.cli.output import print_rows
from corpusmill.progress import bars as stage_bars
