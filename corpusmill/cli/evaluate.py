# ruff: noqa
# Until the kinds import from `options` and `output`.
from corpusmill.api.models import check_out
from corpusmill.api.results import format_score
from corpusmill.cli.options import *
from corpusmill.cli.output import keep_scores, show_notes, show_scores
