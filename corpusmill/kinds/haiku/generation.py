"""Filling the database as the paper's was filled: sample a model, and keep the new verses that have the form."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from msgspec import structs

from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.kinds.haiku.prosody.dictionary import require_dictionary
from corpusmill.kinds.haiku.prosody.form import check
from corpusmill.kinds.haiku.prosody.seasons import SeasonWords
from corpusmill.kinds.haiku.prosody.text import UNKNOWN, identity, one_line
from corpusmill.kinds.haiku.season_words import season_words
from corpusmill.progress import Progress, silent
from corpusmill.records import SPLITS, ImportedRow
from corpusmill.training.data import Dataset
from corpusmill.training.devices import explaining_memory
from corpusmill.training.pretrained import start_token
from corpusmill.training.release import Release
from corpusmill.training.sampling import Prompt, Sampling, Written, sample_texts
from corpusmill.training.writer import MEMORY_REMEDY, Writer
from corpusmill.warehouse.imports.staging import import_documents

OUTLET = "generated"
_BATCH = 5000  # Each is stored before the next is drawn, so an interruption loses little.
_DAMAGED = re.compile(r"[\ufffd()（）<>〔〕《》]")  # Half a character, or the marks of an editor.


@dataclass
class Generated:
    sampled: int = 0
    kept: int = 0
    dropped: Counter[str] = field(default_factory=Counter)


def generate_haiku(
    home: Home,
    settings: Settings,
    model: str,
    samples: int,
    sampling: Sampling,
    device: str = "auto",
    progress: Progress = silent,
) -> Generated:
    """The same seed draws the same verses, so a rerun stores only what is missing."""
    require_dictionary("a sampled haiku")
    writer = Writer.load(model, device)
    if not writer.record or writer.record.recipe != "haiku":
        raise CorpusmillError(f"{model} is not a haiku model. Make one with `corpusmill train haiku`.")
    result, name = Generated(), Path(model).resolve().name
    words, learnt = season_words(home), set(_learnt_texts(writer))
    prompt = Prompt([start_token(writer.model.tokenizer)])
    for start in range(0, samples, _BATCH):
        seed = int(np.random.SeedSequence([sampling.seed, start]).generate_state(1)[0])
        with explaining_memory(MEMORY_REMEDY):
            drawn = sample_texts(
                writer.model, [prompt] * min(_BATCH, samples - start), structs.replace(sampling, seed=seed)
            )
        good: dict[str, Written] = {}
        for verse in drawn:
            text = one_line(verse.text)
            is_new = text not in good and identity(text) not in learnt
            if fault := (_fault(verse, words) if is_new else "not new"):
                result.dropped[fault] += 1
            else:
                good[text] = verse
        rows = [
            ImportedRow(name, 0, OUTLET, "ja", text, extra={"score": f"{score:.4f}", "model": name})
            for text, score in zip(good, _scores(writer, list(good)), strict=True)
        ]
        kept = import_documents(home, settings, "haiku", rows).kept
        result.sampled += len(drawn)
        result.kept += kept
        result.dropped += Counter({"not new": len(rows) - kept})
        progress("Sampling", result.sampled, samples, f"{result.kept:,} kept")
    return result


def _fault(verse: Written, words: SeasonWords) -> str | None:
    if not verse.stopped or _DAMAGED.search(verse.text):
        return "damaged"
    if not words.find(verse.text):
        return "no season word"
    form = check(verse.text, None, words)
    return None if form.is_575 and UNKNOWN not in form.reading else "not 5-7-5"


def _learnt_texts(writer: Writer) -> Iterator[str]:
    """The model's own release, which may come from another data folder. If it is gone, the warehouse must do."""
    assert writer.record
    with suppress(CorpusmillError):
        release = Release.of_model(writer.record, Path(writer.name))
        for split in SPLITS:
            yield from map(identity, release.bodies(split))


def _scores(writer: Writer, texts: list[str]) -> np.ndarray:
    """The model's log-likelihood of each text, in nats a character. Higher is better."""
    if not texts:
        return np.empty(0)
    rows = [{"body": text} for text in texts]
    examples = [example for (example,) in writer.recipe.examples(rows, writer.model.tokenizer, writer.settings)]
    data = Dataset.in_memory(examples)
    pieces = data.pieces(writer.model.context_tokens)
    losses = np.bincount(pieces["example"], writer.model.score(data, pieces))
    return -losses / np.array(list(map(len, texts)))
