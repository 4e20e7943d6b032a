"""Finding a mistake in a corpus's `training` table at the start, and not a week later at its first release."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

from corpusmill.errors import CorpusmillError
from corpusmill.orchestration.settings import Corpus, Pipeline
from corpusmill.training.recipes import recipe_named


def check_training(pipeline: Pipeline) -> None:
    """A recipe imports torch, so it is asked in a process that then ends, and never while the DAGs are parsed."""
    if corpora := [corpus for corpus in pipeline.corpora if corpus.recipe and corpus.training]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(_check, corpora, pipeline.settings.origin).result()


def _check(corpora: list[Corpus], origin: str) -> None:
    for corpus in corpora:
        try:
            recipe_named(corpus.recipe).settings(corpus.training)
        except CorpusmillError as error:
            raise CorpusmillError(f"{origin}, [airflow.corpora.{corpus.name}], `training`: {error}") from None
