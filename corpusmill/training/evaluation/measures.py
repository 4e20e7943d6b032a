"""Each metric of a language model, with its baseline, on the documents of a release or of a text file."""

import bz2
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec import Struct, field

from corpusmill.batching import batches
from corpusmill.errors import CorpusmillError
from corpusmill.progress import Progress, silent
from corpusmill.records import Split
from corpusmill.training.data import Dataset, Example, sample
from corpusmill.training.evaluation import likelihood, overlap
from corpusmill.training.evaluation.continuations import continue_articles, split_after, workable_prompt_words
from corpusmill.training.evaluation.held_out import Seen
from corpusmill.training.evaluation.learned_metrics import BLEURT_20, MULTILINGUAL_BERT, BertScore, Bleurt
from corpusmill.training.evaluation.overlap import copies
from corpusmill.training.evaluation.scores import (
    TEXT,
    Baseline,
    Continuation,
    Evaluated,
    NotMeasurableError,
    Score,
    mean,
    ratio,
    share,
)
from corpusmill.training.photo_features import NO_PHOTO, PhotoEncoder, Photos
from corpusmill.training.pretrained import encode_texts, start_token
from corpusmill.training.recipes.base import Recipe, TextRecipe, full_text
from corpusmill.training.release import NO_CATEGORY, Release, Row
from corpusmill.training.sampling import Sampling
from corpusmill.training.settings import TINY
from corpusmill.training.writer import Writer
from corpusmill.transforms.words import count_words

if TYPE_CHECKING:
    from corpusmill.training.evaluation.inputs import TextFile

# Each metric, and the other names that ask for it.
METRICS = {
    "perplexity": ("bits_per_byte", "ppl"),
    "fertility": ("tokens_per_word",),
    "pair_accuracy": ("pairs", "minimal_pairs"),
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
_FOR_ANY_TEXT = ["perplexity", "fertility"]
_BASELINE_BYTES = 900_000  # One block of bzip2.
_BASELINE_DOCUMENTS = 10_000
_BASELINE_TEXTS = 32


class Options(Struct, frozen=True, kw_only=True):
    prompt_words: int = 100
    include_prompt: bool = False
    sampling: Sampling = field(default_factory=Sampling)
    context_tokens: int | None = None  # Less than the model's own, to give every model the same.
    bertscore_model: str | None = None
    bleurt_model: str | None = None
    device: str = "auto"
    layout: Recipe[Any] | None = None  # Lays the text out for every model alike, in place of each one's own recipe.
    match_length: bool = False  # Cut what a model writes to the real continuation's number of words.


class Measures:
    """A method or a judge for each name in METRICS."""

    def __init__(
        self,
        writer: Writer,
        source: "Release | TextFile",
        split: Split,
        limit: int | None,
        seen: Seen,
        options: Options,
        progress: Progress,
    ) -> None:
        self.writer, self.source, self.split, self.options, self.progress = writer, source, split, options, progress
        if isinstance(source, Release):
            data = writer.recipe.dataset(source, split, writer.model, writer.settings, progress)
            data = data.subset(~np.isin(data.examples["row"], seen.left_out))
            if not len(data.examples):
                raise CorpusmillError(f"The {split} split has no held-out text to score. Give another `release=`.")
            self.data = data.subset(sample(len(data.examples), limit))
            self.result = blank_result(writer, source.folder, source.hash, split, len(self.data.examples))
        else:
            unseen = np.delete(np.arange(len(source.rows)), seen.left_out)
            self._file_rows = [source.rows[number] for number in unseen[sample(len(unseen), limit)]]
            self.data = tokenised(writer, self._file_rows)
            self.result = blank_result(writer, source.path, source.hash, TEXT, len(self._file_rows))
            self.result.notes += source.notes
        self._judges: dict[str, BertScore | Bleurt] = {}
        self.result.notes += seen.notes
        self.result.is_held_out = seen.is_held_out

    def measure(self, name: str) -> None:
        self.result.scores |= self._judged(name) if name in JUDGES else getattr(self, name)()

    def judge(self, name: str) -> BertScore | Bleurt:
        if name not in self._judges:
            kind, usual = JUDGES[name]
            self._judges[name] = kind(getattr(self.options, f"{name}_model") or usual, self.writer.model.device)
        return self._judges[name]

    def default_metrics(self) -> list[str]:
        if not isinstance(self.writer.recipe, TextRecipe) or not isinstance(self.source, Release):
            return _FOR_ANY_TEXT
        model, record = self.writer.model, self.writer.record
        # A variant that was told what to read is set beside other variants, as in the Filipino paper's tables.
        is_variant = bool(record and "condition_on" in record.requested)
        applies = {
            "pair_accuracy": False,
            "category_rank_accuracy": model.reads_category or is_variant,
            "image_rank_accuracy": model.image_encoder or (is_variant and self.source.has_photos(self.split)),
        }
        names = [name for name in METRICS if applies.get(name, True)]
        if self.writer.record and self.writer.settings.base == TINY:
            self.result.notes.append("No bertscore or bleurt: for a tiny model, ask for these downloads in `metrics=`.")
            return [name for name in names if name not in JUDGES]
        return names

    def perplexity(self) -> dict[str, Score]:
        model = self.writer.model
        self.result.baselines["perplexity"] = Baseline("Guessing among all tokens", len(model.tokenizer))
        if text := "\n".join(islice(self._texts(), _BASELINE_DOCUMENTS)).encode()[:_BASELINE_BYTES]:
            bits = 8 * len(bz2.compress(text)) / len(text)
            self.result.baselines["bits_per_byte"] = Baseline("bzip2 on the same text", bits)
        return likelihood.perplexity(model, self.data, self.progress)

    def fertility(self) -> dict[str, Score]:
        """Of the text alone, without the tokens that a recipe puts round it."""
        tokenizer, unknown = self.writer.model.tokenizer, 0
        counts: list[tuple[int, int]] = []
        for texts in batches(self._texts(), 1024):
            encoded = encode_texts(tokenizer, texts)
            counts += zip(map(len, encoded), map(count_words, texts), strict=True)
            unknown += sum(tokens.count(tokenizer.unk_token_id) for tokens in encoded)
        lengths, words = np.array(counts).T
        if not words.any():
            raise NotMeasurableError("the documents have no words")
        if unknown:
            self.result.notes.append(
                f"{self.writer.name} reads {unknown:,} parts of this text as its unknown token, which flatters it."
            )
        some_words = words > 0
        score = ratio(lengths[some_words], words[some_words])
        return {"fertility": score.of(np.unique(self.data.examples["row"])[some_words])}

    def category_rank_accuracy(self) -> dict[str, Score]:
        scores = likelihood.rank_categories(self.writer.model, self.data, self.writer.settings.truncate, self.progress)
        if not self.writer.model.reads_category:
            self.result.notes.append("A model that reads no categories ties them all, so it ranks them at chance.")
        return scores

    def image_rank_accuracy(self) -> dict[str, Score]:
        model, data = self.writer.model, self.data
        if not isinstance(self.source, Release):
            raise NotMeasurableError("a text file has no photos")
        if not model.image_encoder or not data.photos:
            self.result.notes.append("A model that reads no photos ties them all, so it ranks them at chance.")
            chance = mean([1 / likelihood.PHOTO_CANDIDATES] * len(data.examples))
            return {"image_rank_accuracy": chance.of(data.examples["row"])}
        if 0 < len(data.photos.features) < likelihood.PHOTO_CANDIDATES:
            spare = PhotoEncoder(model.image_encoder, model.device).of_split(self.source, "train", self.progress)
            data = likelihood.with_spare_photos(data, spare)
            self.result.notes.append(
                f"The {self.split} split has few photos, so some of the false ones are from train."
            )
        return likelihood.rank_photos(model, data, self.writer.settings.truncate, self.progress)

    def bleu(self) -> dict[str, Score]:
        corpus_score, each = overlap.bleu(*self._pairs())

        def both(texts: list[str], references: list[str]) -> dict[str, list[float]]:
            whole, sentences = overlap.bleu(texts, references)
            return {"bleu": [whole.value], "sentence_bleu": sentences}

        self._score_unrelated(both)
        return {"bleu": corpus_score} | self._means(sentence_bleu=each)

    def rouge1(self) -> dict[str, Score]:
        self._score_unrelated(overlap.rouge)
        return self._means(**overlap.rouge(*self._pairs()))

    def lengths(self) -> dict[str, Score]:
        texts, references = self._pairs(may_cut=False)
        return {
            **overlap.word_statistics(texts, "generated"),
            **overlap.word_statistics(references, "reference"),
            "stop_rate": share([continuation.stopped for continuation in self._continuations]),
        }

    def copy_rate(self) -> dict[str, Score]:
        """Always of the continuation alone. The real articles' own rate shows how much is boilerplate or quotation."""
        writer, tokenizer, source = self.writer, self.writer.model.tokenizer, self._trained_on
        if not source:
            raise NotMeasurableError("the text that the model was trained on is not at hand")
        if not source.size("train"):
            raise NotMeasurableError("the release has no training text")
        texts = [text for one in self._continuations for text in (one.text, one.reference)]
        corpus = writer.recipe.tokenised(source, "train", tokenizer, writer.settings, self.progress).tokens
        copied = copies(encode_texts(tokenizer, texts), corpus)
        self._note("copy_rate", copied[::2].tolist())
        return {"copy_rate": share(copied[::2]), "reference_copy_rate": share(copied[1::2])}

    def _rows(self, *columns: str) -> Iterator[Row]:
        """The documents that are scored, in order. A split may be too large to hold."""
        if isinstance(self.source, Release):
            return self.source.rows_at(self.split, columns, self.data.examples["row"])
        return iter(self._file_rows)

    def _texts(self) -> Iterator[str]:
        return map(full_text, self._rows("title", "body"))

    @cached_property
    def _trained_on(self) -> Release | None:
        """For a model from elsewhere, the release in hand stands in."""
        record = self.writer.record
        if not record or record.release_hash == self.source.hash:
            return self.source if isinstance(self.source, Release) else None
        try:
            return Release.of_model(record, Path(self.writer.name).expanduser())
        except CorpusmillError:
            return None

    @cached_property
    def _continuations(self) -> list[Continuation]:
        if not isinstance(self.writer.recipe, TextRecipe):
            raise NotMeasurableError("it is a metric for models of running text, such as articles")
        rows = list(self._rows("id", "title", "body"))
        words = workable_prompt_words(rows, self.options.prompt_words)
        if words != self.options.prompt_words:
            self.result.notes.append(
                f"No article is longer than {self.options.prompt_words} words, so the prompts have {words}."
            )
        self.result.continuations = continue_articles(
            self.writer, self.data, rows, self.result.split, words, self.options.sampling, self.progress
        )
        return self.result.continuations

    def _pairs(self, may_cut: bool = True) -> tuple[list[str], list[str]]:
        """The texts to score, and their references."""
        texts, references = [], []
        for one in self._continuations:
            start, text = one.prompt * self.options.include_prompt, one.text
            if may_cut and self.options.match_length:
                text = split_after(text, len(one.reference.split()))[0]
            texts.append((start + text).strip())
            references.append((start + one.reference).strip())
        return texts, references

    def _judged(self, name: str) -> dict[str, Score]:
        judge = self.judge(name)
        self._score_unrelated(lambda texts, references: {name: judge(texts, references, silent)})
        return self._means(**{name: judge(*self._pairs(), self.progress)})

    def _score_unrelated(self, score: Callable[[list[str], list[str]], dict[str, list[float]]]) -> None:
        """The baseline of a continuation: fluent text on the wrong subject, which shares common words too."""
        some = [self._continuations[number] for number in sample(len(self._continuations), _BASELINE_TEXTS)]
        if half := len(some) // 2:
            openings = [one.prompt * self.options.include_prompt for one in some]
            texts, references = (
                [(start + one.reference).strip() for start, one in zip(openings, ends, strict=True)]
                for ends in (some[half:] + some[:half], some)
            )
            for name, values in score(texts, references).items():
                self.result.baselines[name] = Baseline("The real end of another article", fmean(values))

    def _means(self, **each: list[float]) -> dict[str, Score]:
        for name, values in each.items():
            self._note(name, values)
        return {name: mean(values) for name, values in each.items()}

    def _note(self, name: str, values: list[float]) -> None:
        for continuation, value in zip(self._continuations, values, strict=True):
            continuation.scores[name] = float(value)


def blank_result(writer: Writer, source: Path, source_hash: str, split: str, documents: int) -> Evaluated:
    recipe = writer.record.recipe if writer.record else None
    return Evaluated(writer.name, recipe, str(source), source_hash, split, documents)


def tokenised(writer: Writer, rows: list[Row]) -> Dataset:
    """Texts from a file get no end token, since a line need not be where an article would end."""
    tokenizer = writer.model.tokenizer
    if isinstance(writer.recipe, TextRecipe):
        start, *texts = writer.recipe.openings([{"title": None, "body": ""}, *rows], tokenizer)
    else:
        start = [start_token(tokenizer)]
        texts = [start + tokens for tokens in encode_texts(tokenizer, list(map(full_text, rows)))]
    # A recipe may put a title between its opening tokens. All that follows the first of them then bears loss.
    examples = [
        Example(tokens, len(full_text(row).encode()), len(start) if tokens[: len(start)] == start else 1)
        for row, tokens in zip(rows, texts, strict=True)
    ]
    photos = None
    if writer.model.context and writer.model.image_encoder:
        photos = Photos(
            np.zeros((1, writer.model.context.config.image_features), np.float16), np.full(len(rows), NO_PHOTO)
        )
    return replace(Dataset.in_memory(examples), categories=np.full(len(rows), NO_CATEGORY), photos=photos)
