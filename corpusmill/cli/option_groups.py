# ruff: noqa
# Until the kinds import from `options` and `output`.
from corpusmill.cli.options import with_option_groups
