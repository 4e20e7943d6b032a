# ruff: noqa
# Until the kinds import from `options` and `output`.
from corpusmill.cli.options import LlmOptions
from corpusmill.cli.output import reporting_usage
