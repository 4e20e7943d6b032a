"""Scores one model on one split of a release."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from statistics import median

from msgspec import Struct, field
from transformers import AutoConfig

from corpusmill.config.model_record import ModelRecord
from corpusmill.errors import CorpusmillError
from corpusmill.progress import Progress, silent
from corpusmill.records import Split
from corpusmill.training.data import Dataset, sample
from corpusmill.training.devices import explaining_memory
from corpusmill.training.evaluation import likelihood, overlap
from corpusmill.training.evaluation.learned_metrics import BLEURT_20, MULTILINGUAL_BERT, BertScore, Bleurt
from corpusmill.training.evaluation.overlap import copies
from corpusmill.training.evaluation.scores import Continuation, Evaluated, NotMeasurableError, Score, mean, share
from corpusmill.training.photo_features import PhotoEncoder
from corpusmill.training.pretrained import ModelUnavailableError, encode_texts, fetching
from corpusmill.training.recipes.base import TextRecipe
from corpusmill.training.release import Release, Row, release_of
from corpusmill.training.sampling import Prompt, Sampling, sample_texts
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
# The metrics that a downloaded model gives, with that model's usual name.
JUDGES: dict[str, tuple[type[BertScore | Bleurt], str]] = {
    "bertscore": (BertScore, MULTILINGUAL_BERT),
    "bleurt": (Bleurt, BLEURT_20),
}


class Options(Struct, frozen=True, kw_only=True):
    prompt_words: int = 100
    include_prompt: bool = False
    sampling: Sampling = field(default_factory=Sampling)
    context_tokens: int | None = None  # Less than the model's own, to give every model the same.
    bertscore_model: str | None = None
    bleurt_model: str | None = None
    device: str = "auto"


class Measures:
    """A method or a judge for each name in METRICS."""

    def __init__(
        self, writer: Writer, release: Release, split: Split, limit: int | None, options: Options, progress: Progress
    ) -> None:
        self.writer, self.release, self.split, self.options, self.progress = writer, release, split, options, progress
        data = writer.recipe.dataset(release, split, writer.model, writer.settings, progress)
        self.data = data.subset(sample(len(data.examples), limit))
        recipe = writer.record.recipe if writer.record else None
        self.result = Evaluated(writer.name, recipe, str(release.folder), release.hash, split, len(self.data.examples))
        self._judges: dict[str, BertScore | Bleurt] = {}
        if seen := self._seen_in_training():
            self.result.notes.append(f"{writer.name} was trained on {seen:,} of these documents, which flatters it.")

    def measure(self, name: str) -> None:
        self.result.scores |= self._judged(name) if name in JUDGES else getattr(self, name)()

    def judge(self, name: str) -> BertScore | Bleurt:
        if name not in self._judges:
            kind, usual = JUDGES[name]
            self._judges[name] = kind(getattr(self.options, f"{name}_model") or usual, self.writer.model.device)
        return self._judges[name]

    def default_metrics(self) -> list[str]:
        if not isinstance(self.writer.recipe, TextRecipe):
            return ["perplexity"]
        if self.writer.record and self.writer.settings.base == TINY:
            self.result.notes.append("No bertscore or bleurt: for a tiny model, ask for these downloads in `metrics=`.")
            return [name for name in METRICS if name not in JUDGES]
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

    def lengths(self) -> dict[str, Score]:
        texts, references = self._pairs()
        return {
            **overlap.word_statistics(texts, "generated"),
            **overlap.word_statistics(references, "reference"),
            "stop_rate": share([continuation.stopped for continuation in self._continuations]),
        }

    def copy_rate(self) -> dict[str, Score]:
        """Always of the continuation alone. The real articles' own rate shows how much is boilerplate or quotation."""
        writer, tokenizer, source = self.writer, self.writer.model.tokenizer, self._trained_on
        if not source:
            raise NotMeasurableError("the release that the model was trained on is gone")
        if not source.size("train"):
            raise NotMeasurableError("the release has no training text")
        texts = [text for one in self._continuations for text in (one.text, one.reference)]
        corpus = writer.recipe.tokenised(source, "train", tokenizer, writer.settings, self.progress).tokens
        copied = copies(encode_texts(tokenizer, texts), corpus)
        self._note("copy_rate", copied[::2].tolist())
        return {"copy_rate": share(copied[::2]), "reference_copy_rate": share(copied[1::2])}

    @cached_property
    def _trained_on(self) -> Release | None:
        """For a model from elsewhere, the release in hand stands in."""
        record = self.writer.record
        if not record or record.release_hash == self.release.hash:
            return self.release
        try:
            return Release.of_model(record, Path(self.writer.name).expanduser())
        except CorpusmillError:
            return None

    def _seen_in_training(self) -> int:
        """Another release may hold the same documents in other splits."""
        if not self._trained_on or self._trained_on is self.release:
            return 0
        trained = set(self._trained_on.column("train", "id")) - {None}
        return sum(row["id"] in trained for row in self.release.rows_at(self.split, ["id"], self.data.examples["row"]))

    @cached_property
    def _continuations(self) -> list[Continuation]:
        if not isinstance(self.writer.recipe, TextRecipe):
            raise NotMeasurableError("it is a metric for models of running text, such as articles")
        rows = list(self.release.rows_at(self.split, ["id", "title", "body"], self.data.examples["row"]))
        words = _workable_prompt_words(rows, self.options.prompt_words)
        if words != self.options.prompt_words:
            self.result.notes.append(
                f"No article is longer than {self.options.prompt_words} words, so the prompts have {words}."
            )
        self.result.continuations = _continue_articles(
            self.writer, self.data, rows, self.split, words, self.options.sampling, self.progress
        )
        return self.result.continuations

    def _pairs(self) -> tuple[list[str], list[str]]:
        """The texts to score, and their references."""
        openings = [one.prompt * self.options.include_prompt for one in self._continuations]
        pairs = list(zip(openings, self._continuations, strict=True))
        texts = [(start + one.text).strip() for start, one in pairs]
        return texts, [(start + one.reference).strip() for start, one in pairs]

    def _judged(self, name: str) -> dict[str, Score]:
        return self._means(**{name: self.judge(name)(*self._pairs(), self.progress)})

    def _means(self, **each: list[float]) -> dict[str, Score]:
        for name, values in each.items():
            self._note(name, values)
        return {name: mean(values) for name, values in each.items()}

    def _note(self, name: str, values: list[float]) -> None:
        for continuation, value in zip(self._continuations, values, strict=True):
            continuation.scores[name] = float(value)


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
    if options.context_tokens:
        writer.model.context_tokens = min(writer.model.context_tokens, options.context_tokens)
    strict = bool(wanted) and required

    @contextmanager
    def attempting(name: str) -> Iterator[None]:
        try:
            yield
        except (NotMeasurableError, ModelUnavailableError) as error:
            cause = str(error).rstrip(".")
            if strict:
                raise CorpusmillError(f"Cannot measure {name} for {model}: {cause}.") from error
            measures.result.notes.append(f"No {name}: {cause}.")

    with explaining_memory(MEMORY_REMEDY):
        measures = Measures(writer, source, split, limit, options, progress)
        for name in wanted:
            if strict and name in JUDGES:
                with attempting(name):
                    measures.judge(name)  # Before hours are spent on writing.
        for name in wanted or measures.default_metrics():
            with attempting(name):
                measures.measure(name)
    return measures.result


def check_models(models: Sequence[Path | str]) -> None:
    """So that a slip in the last of several shows before the first is scored."""
    for model in models:
        source, record = ModelRecord.locate(model)
        if not record:
            with fetching(source):
                AutoConfig.from_pretrained(str(source))


def _metric_names(asked: Sequence[str]) -> list[str]:
    asked = [name.strip().lower().replace("-", "_") for name in asked]
    if unknown := set(asked).difference(METRICS, *METRICS.values()):
        raise CorpusmillError(f"There is no metric named `{min(unknown)}`. Choose from {', '.join(METRICS)}.")
    return [name for name, aliases in METRICS.items() if {name, *aliases} & set(asked)]


_WORD = re.compile(r"\S+")


def _split_after(text: str, words: int) -> tuple[str, str]:
    """The opening words and the rest, with the line breaks that they had."""
    end = max((match.end() for match in islice(_WORD.finditer(text), words)), default=0)
    return text[:end], text[end:]


def _workable_prompt_words(rows: list[Row], wanted: int) -> int:
    """`wanted`, unless no article is longer than that: then half of a typical one."""
    lengths = [len(row["body"].split()) for row in rows]
    if max(lengths) < 2:
        raise NotMeasurableError("no article has words enough to continue")
    return wanted if max(lengths) > wanted else max(1, int(median(lengths)) // 2)


def _continue_articles(
    writer: Writer, data: Dataset, rows: list[Row], split: str, words: int, sampling: Sampling, progress: Progress
) -> list[Continuation]:
    """`rows` are those of `data`'s examples. An article that ends within the prompt is left out."""
    assert data.categories is not None
    cut = [
        (number, row, *_split_after(row["body"], words)) for number, row in zip(data.examples["row"], rows, strict=True)
    ]
    cut = [(number, row, opening, rest) for number, row, opening, rest in cut if rest.strip()]
    openings = writer.recipe.openings([row | {"body": opening} for _, row, opening, _ in cut], writer.model.tokenizer)
    prompts = [
        Prompt(tokens, int(data.categories[number]), data.photos.at(number) if data.photos else None)
        for tokens, (number, *_) in zip(openings, cut, strict=True)
    ]
    written = sample_texts(writer.model, prompts, sampling, progress=progress)
    return [
        Continuation(
            model=writer.name,
            split=split,
            id=str(row["id"] or number),
            prompt=opening,
            reference=rest,
            text=writer.continuation(tokens, text.tokens),
            stopped=text.stopped,
        )
        for (number, row, opening, rest), tokens, text in zip(cut, openings, written, strict=True)
    ]
