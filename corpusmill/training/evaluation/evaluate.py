"""Scores one model on one split of a release."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from msgspec import Struct, field

from corpusmill.errors import CorpusmillError
from corpusmill.records import Split
from corpusmill.training.data import sample
from corpusmill.training.devices import explaining_memory
from corpusmill.training.evaluation import likelihood, overlap
from corpusmill.training.evaluation.bertscore import MULTILINGUAL_BERT, BertScore
from corpusmill.training.evaluation.bleurt import BLEURT_20, Bleurt
from corpusmill.training.evaluation.continuing import continue_articles, workable_prompt_words
from corpusmill.training.evaluation.copying import copies
from corpusmill.training.evaluation.scores import Continuation, Evaluated, NotMeasurableError, Score, mean
from corpusmill.training.photos import PhotoEncoder
from corpusmill.training.pretrained import ModelUnavailableError, encode_texts
from corpusmill.training.progress import Progress, silent
from corpusmill.training.recipes.news import NewsRecipe
from corpusmill.training.record import ModelRecord
from corpusmill.training.release import Release
from corpusmill.training.sampling import Sampling
from corpusmill.training.settings import TINY
from corpusmill.training.writer import MEMORY_REMEDY, Writer

# Each metric, and the other names that ask for it.
METRICS = {
    "perplexity": ("bits_per_byte", "ppl"),
    "category_rank_accuracy": ("category_rank", "category", "ranking"),
    "image_rank_accuracy": ("image_rank", "image", "ranking"),
    "bleu": (),
    "rouge1": ("rouge", "rouge2", "rougel"),
    "bertscore": (),
    "bleurt": (),
    "lengths": (),
    "copy_rate": ("copying",),
}
_DOWNLOADED_METRICS = ("bertscore", "bleurt")


class Options(Struct, frozen=True, kw_only=True):
    prompt_words: int = 100
    include_prompt: bool = False
    sampling: Sampling = field(default_factory=Sampling)
    context_tokens: int | None = None  # Less than the model's own, to give every model the same.
    bertscore_model: str | None = None
    bleurt_model: str | None = None
    device: str = "auto"


def evaluate(
    model: Path | str,
    release: Path | str | None = None,
    *,
    split: Split = "test",
    metrics: Sequence[str] | None = None,
    required: bool = True,
    limit: int | None = None,
    options: Options | None = None,
    progress: Progress = silent,
) -> Evaluated:
    """`model` is a folder or a name on the Hub, and `release` is by default the one that it was trained on.

    `limit` takes a seeded sample, the same for every model. A metric named in `metrics` is measured or raises an
    error. Without `metrics`, or unless `required`, one that cannot be measured is left out with a note.
    """
    options, wanted = options or Options(), _metric_names(metrics or ())
    source = Release(release) if release else release_of([model])
    writer = Writer.load(model, options.device)
    writer.model.context_tokens = min(
        writer.model.context_tokens, options.context_tokens or writer.model.context_tokens
    )
    with explaining_memory(MEMORY_REMEDY):
        measures = _Measures(writer, source, split, limit, options, progress)
        result = measures.result
        for name in wanted or measures.default_metrics():
            try:
                result.scores |= getattr(measures, name)()
            except (NotMeasurableError, ModelUnavailableError) as error:
                cause = str(error).rstrip(".")
                if wanted and required:
                    raise CorpusmillError(f"Cannot measure {name} for {model}: {cause}.") from error
                result.notes.append(f"No {name}: {cause}.")
    return result


def release_of(models: Sequence[Path | str]) -> Release:
    """The release of the first of the models that corpusmill trained."""
    for model in models:
        folder, record = ModelRecord.locate(model)
        if record:
            return record.open_release(Path(folder))
    raise CorpusmillError(
        f"{models[0]} is not the folder of a model that corpusmill trained. Check the path, or give --release."
    )


def _metric_names(asked: Sequence[str]) -> list[str]:
    asked = [name.strip().lower().replace("-", "_") for name in asked]
    if unknown := set(asked).difference(METRICS, *METRICS.values()):
        raise CorpusmillError(f"There is no metric named `{min(unknown)}`. Choose from {', '.join(METRICS)}.")
    return [name for name, aliases in METRICS.items() if {name, *aliases} & set(asked)]


class _Measures:
    """A method for each name in METRICS."""

    def __init__(
        self, writer: Writer, release: Release, split: Split, limit: int | None, options: Options, progress: Progress
    ) -> None:
        self.writer, self.release, self.split, self.options, self.progress = writer, release, split, options, progress
        data = writer.recipe.dataset(release, split, writer.model, writer.settings, progress)
        self.data = data.subset(sample(len(data.examples), limit))
        recipe = writer.record.recipe if writer.record else None
        self.result = Evaluated(writer.name, recipe, str(release.folder), release.hash, split, len(self.data.examples))

    def default_metrics(self) -> list[str]:
        if not isinstance(self.writer.recipe, NewsRecipe):
            return ["perplexity"]
        if self.writer.record and self.writer.settings.base == TINY:
            self.result.notes.append("No bertscore or bleurt: for a tiny model, ask for these downloads in --metrics.")
            return [name for name in METRICS if name not in _DOWNLOADED_METRICS]
        return list(METRICS)

    def perplexity(self) -> dict[str, Score]:
        return likelihood.perplexity(self.writer.model, self.data, self.progress)

    def category_rank_accuracy(self) -> dict[str, Score]:
        return likelihood.rank_categories(self.writer.model, self.data, self.writer.settings.truncate, self.progress)

    def image_rank_accuracy(self) -> dict[str, Score]:
        model, data = self.writer.model, self.data
        if not model.image_encoder or not data.photos:
            # Whatever the photos, a model that is blind to them ties them all.
            return {"image_rank_accuracy": mean([1 / likelihood.PHOTO_CANDIDATES] * len(data.examples))}
        if 0 < len(data.photos.features) < likelihood.PHOTO_CANDIDATES:
            spare = PhotoEncoder(model.image_encoder, model.device).of_split(self.release, "train", self.progress)
            data = likelihood.with_spare_photos(data, spare)
            self.result.notes.append(
                f"The {self.split} split has few photos, so some of the false ones are from train."
            )
        return likelihood.rank_photos(model, data, self.writer.settings.truncate, self.progress)

    def bleu(self) -> dict[str, Score]:
        corpus_score, each = overlap.bleu(*self._pairs())
        return {"bleu": corpus_score} | self._means(sentence_bleu=each)

    def rouge1(self) -> dict[str, Score]:
        return self._means(**overlap.rouge(*self._pairs()))

    def bertscore(self) -> dict[str, Score]:
        return self._means(bertscore=self._judged_by(BertScore, self.options.bertscore_model or MULTILINGUAL_BERT))

    def bleurt(self) -> dict[str, Score]:
        return self._means(bleurt=self._judged_by(Bleurt, self.options.bleurt_model or BLEURT_20))

    def lengths(self) -> dict[str, Score]:
        texts, references = self._pairs()
        return {
            **overlap.word_statistics(texts, "generated"),
            **overlap.word_statistics(references, "reference"),
            "stop_rate": mean([continuation.stopped for continuation in self._continuations]),
        }

    def copy_rate(self) -> dict[str, Score]:
        """Always of the continuation alone. The real articles' own rate shows how much is boilerplate or quotation."""
        writer, tokenizer, source = self.writer, self.writer.model.tokenizer, self.release
        if writer.record and writer.record.release_hash != source.hash:
            try:
                source = release_of([writer.name])
            except CorpusmillError as error:
                raise NotMeasurableError("the release that the model was trained on is gone") from error
        if not source.size("train"):
            raise NotMeasurableError("the release has no training text")
        texts = [text for one in self._continuations for text in (one.text, one.reference)]
        corpus = writer.recipe.tokenised(source, "train", tokenizer, writer.settings, self.progress).tokens
        copied = copies(encode_texts(tokenizer, texts), corpus)
        return self._means(copy_rate=copied[::2].tolist()) | {"reference_copy_rate": mean(copied[1::2])}

    @cached_property
    def _continuations(self) -> list[Continuation]:
        if not isinstance(self.writer.recipe, NewsRecipe):
            raise NotMeasurableError("it is a metric for news models")
        chosen = set(self.data.examples["row"].tolist())
        every_row = (row for rows in self.release.rows(self.split, ["id", "title", "body"]) for row in rows)
        rows = [row for number, row in enumerate(every_row) if number in chosen]
        words = workable_prompt_words(rows, self.options.prompt_words)
        if words != self.options.prompt_words:
            self.result.notes.append(
                f"No article is longer than {self.options.prompt_words} words, so the prompts have {words}."
            )
        self.result.continuations = continue_articles(
            self.writer, self.data, rows, self.split, words, self.options.sampling, self.progress
        )
        return self.result.continuations

    def _pairs(self) -> tuple[list[str], list[str]]:
        """The texts to score, and their references."""
        openings = [one.prompt * self.options.include_prompt for one in self._continuations]
        pairs = list(zip(openings, self._continuations, strict=True))
        return [(start + one.text).strip() for start, one in pairs], [
            (start + one.reference).strip() for start, one in pairs
        ]

    def _judged_by(self, judge: type[BertScore] | type[Bleurt], name: str) -> list[float]:
        return judge(name, self.writer.model.device)(*self._pairs(), self.progress)

    def _means(self, **each: list[float]) -> dict[str, Score]:
        for name, values in each.items():
            for continuation, value in zip(self._continuations, values, strict=True):
                continuation.scores[name] = float(value)
        return {name: mean(values) for name, values in each.items()}
