"""Which model is the current one: a new model must beat it in bits per byte, on the same validation articles.

Both are scored on the validation split of the new model's release. Neither has trained on those articles, since a
document keeps for ever the split that it was given on arrival.
"""

from pathlib import Path

import msgspec
from msgspec import Struct

from corpusmill.errors import CorpusmillError
from corpusmill.files import write_atomically
from corpusmill.orchestration.shelf import Shelf
from corpusmill.training.evaluation.scores import Evaluated
from corpusmill.training.progress import Progress

_METRIC = "bits_per_byte"


class Contest(Struct):
    """The scores of a new model, and of the model that was current at the time."""

    validation: Evaluated
    test: Evaluated | None = None
    rival: str | None = None
    rival_validation: Evaluated | None = None
    settled: bool = False

    @property
    def bits_per_byte(self) -> float:
        return self.validation.scores[_METRIC].value

    @property
    def rival_bits_per_byte(self) -> float:
        return self.rival_validation.scores[_METRIC].value if self.rival_validation else float("inf")

    @property
    def is_won(self) -> bool:
        return self.bits_per_byte < self.rival_bits_per_byte

    def __str__(self) -> str:
        against = f", against {self.rival_bits_per_byte:.4f} for {self.rival}" if self.rival else ""
        return f"{self.bits_per_byte:.4f} bits per byte on {self.validation.documents:,} validation documents{against}"


def score_model(shelf: Shelf, version: str, progress: Progress) -> Contest:
    """The GPU's part, which needs no warehouse. Scores that still hold are not measured again."""
    rival, earlier = shelf.latest("model"), read_contest(shelf, version)
    if earlier and (earlier.settled or rival in (earlier.rival, version)):
        return earlier
    from corpusmill.training.evaluation.evaluate import Options, evaluate

    release, corpus = shelf.release(version), shelf.corpus
    options = Options(device=corpus.training.get("device", "auto"))

    def validate(one: str) -> Evaluated:
        return evaluate(
            shelf.model(one), release, split="validation", metrics=[_METRIC], options=options, progress=progress
        )

    contest = Contest(validate(version), rival=rival, rival_validation=validate(rival) if rival else None)
    if corpus.metrics:
        test = evaluate(shelf.model(version), release, metrics=corpus.metrics, options=options, progress=progress)
        contest.test = msgspec.structs.replace(test, continuations=[])
    save_contest(shelf, version, contest)
    return contest


def settle(shelf: Shelf, version: str) -> bool:
    """Record the scores, and promote the model if it won. True only for the call that does promote it."""
    contest, current = read_contest(shelf, version), shelf.latest("model")
    if contest and contest.settled:
        return False
    if not contest or current not in (contest.rival, version):
        raise CorpusmillError(f"{version} has not been scored against the current model. Clear the `evaluate` task.")
    _record(shelf, [one for one in (contest.validation, contest.rival_validation, contest.test) if one])
    if contest.is_won:
        shelf.make_current(version)
    save_contest(shelf, version, msgspec.structs.replace(contest, settled=True))
    return contest.is_won


def _record(shelf: Shelf, results: list[Evaluated]) -> None:
    from corpusmill.warehouse.storage.catalog import connect
    from corpusmill.warehouse.storage.history import record_scores

    with connect(shelf.home) as sql:
        known = set(sql.execute("SELECT model, release_hash, split, metric FROM evaluations").fetchall())
    for result in results:
        about = str(Path(result.model).resolve()), result.release_hash, result.split
        if scores := {metric: score for metric, score in result.scores.items() if (*about, metric) not in known}:
            record_scores(shelf.home, [msgspec.structs.replace(result, scores=scores)])


def read_contest(shelf: Shelf, version: str) -> Contest | None:
    file = _contest_file(shelf, version)
    return msgspec.json.decode(file.read_bytes(), type=Contest) if file.exists() else None


def save_contest(shelf: Shelf, version: str, contest: Contest) -> None:
    write_atomically(_contest_file(shelf, version), msgspec.json.format(msgspec.json.encode(contest)) + b"\n")


def _contest_file(shelf: Shelf, version: str) -> Path:
    return shelf.model(version) / "evaluation" / "contest.json"
