# ruff: noqa
# Until the kinds import from `options` and `output`.
from corpusmill.api.models import release_folder, sampling_from
from corpusmill.cli.options import *
from corpusmill.cli.output import model_work
