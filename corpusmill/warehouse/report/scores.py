"""Models' scores, each with what a reader needs in order to judge it."""

from dataclasses import dataclass, field, replace
from math import isfinite
from typing import TYPE_CHECKING, Literal, NamedTuple

from corpusmill.config.home import Home
from corpusmill.warehouse.storage.generations import Generation, read_generations

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_MODELS_A_COMPARISON = 8
_FEW_DOCUMENTS = 30


@dataclass(frozen=True)
class Metric:
    title: str
    meaning: str
    top: float | None = None  # The scale runs from 0 to this.
    better: Literal["higher", "lower"] | None = None
    baseline: str = "Another model on the same documents"
    level: float | str | None = None  # The baseline's value, or the metric that holds it.
    scale: str = "0 or more"


_REAL = "The real continuations"
_COMMONEST = "Always choosing the commonest class"
_COPY = "The real continuation scores {}. A good new text scores far less"
_METRICS = {
    "perplexity": Metric(
        "Perplexity", "How surprised the model is by real text. It depends on the tokenizer.", None, "lower",
        "Guessing blindly scores the size of the vocabulary", scale="1 or more",
    ),
    "bits_per_byte": Metric(
        "Bits per byte", "The same surprise, in a form that can be compared between tokenizers.", None, "lower",
        "Guessing bytes blindly", 8,
    ),
    "category_rank_accuracy": Metric(
        "Class ranking", "How often the true class makes the article likelier than the other classes do.", 1, "higher",
        _COMMONEST, "category_majority_share",
    ),
    "image_rank_accuracy": Metric(
        "Photo ranking", "How often the true photo makes the article likelier than nine other photos do.", 1, "higher",
        "Chance", 0.1,
    ),
    "accuracy": Metric(
        "Accuracy", "The share of documents that get the right class.", 1, "higher",
        _COMMONEST, "baseline_accuracy",
    ),
    "macro_f1": Metric(
        "Macro F1", "Precision and recall, with every class counting the same.", 1, "higher",
        _COMMONEST, "baseline_macro_f1",
    ),
    "weighted_f1": Metric(
        "Weighted F1", "Precision and recall, with each class counting by its size.", 1, "higher",
        _COMMONEST, "baseline_weighted_f1",
    ),
    "calibration_error": Metric(
        "Calibration error", "How far the model's confidence is from how often it is right.", 1, "lower",
        "A model that knows just how sure it can be", 0,
    ),
    "bleu": Metric(
        "BLEU", "Runs of words shared with the real continuation.", 100, "higher", _COPY.format(100)
    ),
    "sentence_bleu": Metric("Sentence BLEU", "BLEU for each text, averaged.", 100, "higher", _COPY.format(100)),
    "rouge1": Metric("ROUGE-1", "Words shared with the real continuation.", 1, "higher", _COPY.format(1)),
    "rouge2": Metric("ROUGE-2", "Pairs of words shared with the real continuation.", 1, "higher", _COPY.format(1)),
    "rougeL": Metric("ROUGE-L", "Words shared in order with the real continuation.", 1, "higher", _COPY.format(1)),
    "bertscore": Metric("BERTScore", "Likeness in meaning to the real continuation.", 1, "higher", _COPY.format(1)),
    "bleurt": Metric(
        "BLEURT", "A learned guess at how people would rate the text.", None, "higher", scale="about 0 to 1"
    ),
    "copy_rate": Metric(
        "Copying", "The share of texts with a run of 50 tokens from the training split.", 1, "lower",
        _REAL, "reference_copy_rate",
    ),
    "stop_rate": Metric("Stopping", "The share of texts that the model ended by itself.", 1, "higher", _REAL, 1),
    "generated_words": Metric("Length", "Words in a continuation.", None, None, _REAL, "reference_words"),
    "generated_vocabulary": Metric(
        "Vocabulary", "Different words in all the continuations.", None, None, _REAL, "reference_vocabulary"
    ),
    "tokens": Metric("Tokens", "How much text the perplexity rests on.", baseline="None: this is not a score"),
}  # fmt: skip
# A poem's metric ends with one of these, after the method and the test.
_ENDINGS = {
    "paper_score": Metric("Form, by the paper", "Length, tones and rhymes, by the paper's scorer.", 1, "higher"),
    "standard_score": Metric("Form", "Length, tones and rhymes, by the standard rules.", 1, "higher"),
    "keyword_coverage": Metric("Keywords", "The share of the prompt's keywords that the poem uses.", 1, "higher"),
    "repetition": Metric("Repetition", "How much of a poem repeats itself.", 1, "lower"),
    "copying": Metric("Copying", "How much of a poem is copied.", 1, "lower"),
}
# The name of a class follows these.
_BEGINNINGS = {
    "category_rank_accuracy_": Metric(
        "Class ranking", "The same within one class.", 1, "higher", "Chance is one in the number of classes"
    ),
    "f1_": Metric("F1", "Precision and recall for one class.", 1, "higher", "Never choosing the class", 0),
}


def describe(name: str) -> Metric:
    if name in _METRICS:
        return _METRICS[name]
    for beginning, metric in _BEGINNINGS.items():
        if name.startswith(beginning):
            return replace(metric, title=f"{metric.title}: {name.removeprefix(beginning)}")
    for ending, metric in _ENDINGS.items():
        if name.endswith(f"_{ending}"):
            return replace(metric, title=f"{metric.title}: {name.removesuffix(f'_{ending}').replace('_', ' ')}")
    return Metric(name, "corpusmill has no description of this metric.", scale="not known")


class Score(NamedTuple):
    value: float
    low: float | None
    high: float | None
    documents: int | None

    @property
    def rests_on_few(self) -> bool:
        return self.documents is not None and self.documents < _FEW_DOCUMENTS


@dataclass
class Measure:
    """One metric of several models."""

    name: str
    metric: Metric
    scores: dict[str, Score]
    baselines: dict[str, float]  # By model.

    @property
    def is_comparable(self) -> bool:
        return len({score.documents for score in self.scores.values()}) == 1

    def place(self, value: float) -> float:
        """Along the metric's scale, from 0 to 1."""
        figures = [*self.baselines.values(), *(one for score in self.scores.values() for one in score[:3] if one)]
        top = self.metric.top or 1.1 * max(filter(isfinite, figures), default=0)
        return min(max(value / top, 0), 1) if top > 0 and isfinite(value) else 0


@dataclass
class Comparison:
    """Models that were measured on one split of one release."""

    release: str
    split: str
    models: list[str] = field(default_factory=list)
    measures: list[Measure] = field(default_factory=list)
    texts: dict[str, list[Generation]] = field(default_factory=dict)  # By model.


def comparisons(home: Home, sql: "DuckDBPyConnection") -> list[Comparison]:
    """The latest value of each metric, for the models that were evaluated last."""
    found: dict[tuple[str, str], dict[str, dict[str, Score]]] = {}
    for release, split, model, metric, *score in sql.execute(
        """SELECT release, split, model, metric, value, low, high, documents FROM evaluations
        QUALIFY row_number() OVER (PARTITION BY release, split, model, metric ORDER BY evaluated_at DESC) = 1
        ORDER BY evaluated_at DESC, model, metric"""
    ).fetchall():
        found.setdefault((release, split), {}).setdefault(model, {})[metric] = Score(*score)
    results = []
    for (release, split), by_model in found.items():
        models = dict(list(by_model.items())[:_MODELS_A_COMPARISON])
        texts = {model: read_generations(home, model, release, split) for model in models}
        results.append(Comparison(release, split, list(models), _measures(models), _still_offered(sql, texts)))
    return results


def _measures(models: dict[str, dict[str, Score]]) -> list[Measure]:
    names = sorted({name for scores in models.values() for name in scores})
    levels = {describe(name).level for name in names}
    measures = []
    for name in dict.fromkeys([*_METRICS, *names]):
        if name in names and name not in levels:
            metric, own = describe(name), {model: scores for model, scores in models.items() if name in scores}
            if isinstance(level := metric.level, str):
                baselines = {model: scores[level].value for model, scores in own.items() if level in scores}
            else:
                baselines = {} if level is None else dict.fromkeys(own, level)
            measures.append(Measure(name, metric, {model: scores[name] for model, scores in own.items()}, baselines))
    return measures


def _still_offered(sql: "DuckDBPyConnection", texts: dict[str, list[Generation]]) -> dict[str, list[Generation]]:
    """A continuation may echo its article, so it is not shown once that has been removed or withheld."""
    if not (ids := [one.article for each in texts.values() for one in each]):
        return {}
    kept = {found for (found,) in sql.execute("SELECT id FROM articles WHERE id IN ?::VARCHAR[]", [ids]).fetchall()}
    return {model: own for model, each in texts.items() if (own := [one for one in each if one.article in kept])}
