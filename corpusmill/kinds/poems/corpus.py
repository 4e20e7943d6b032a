"""From a release to training pairs, and to the files that hosted fine-tuning takes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from corpusmill.errors import CorpusmillError
from corpusmill.files import replacing
from corpusmill.kinds.poems import asking
from corpusmill.kinds.poems.lexicon import lexicon_of
from corpusmill.kinds.poems.pairs import COLUMNS, Pair, Passage, Prompts, passages
from corpusmill.kinds.poems.prompts import rewriting_prompt
from corpusmill.records import SPLITS, Split
from corpusmill.training.llm import Llm, Usage
from corpusmill.training.progress import Progress, silent
from corpusmill.training.release import Release, Row

# So that a model that cannot do the work is found out after a few calls, and not after all of them.
_FIRST_BATCH, _BATCH = 32, 2048


class Paired(Struct):
    counts: dict[str, int]  # By task.
    unanswered: int  # Questions with no usable reply. Such a prompt is made offline; such a paraphrase is left out.


def poem_rows(release: Release, split: Split) -> Iterator[Row]:
    if release.size(split):
        release.require(split, ("id", "body", "genre"))
    return (row for rows in release.rows(split, COLUMNS) for row in rows)


def make_pairs(
    release: Release,
    out: Path,
    llm: Llm | None = None,
    *,
    paraphrase: bool = False,
    limit: int | None = None,
    progress: Progress = silent,
) -> Paired:
    """Write a pair for each passage, or two with `paraphrase`. `limit` takes the first poems of each split."""
    _check_outside(release, out)
    lexicon, counts, unanswered, before = lexicon_of(release), Counter[str](), 0, 0
    in_all = sum(len(batch) for _, batch in _batches(release, limit))

    def advance(stage: str, done: int, total: int, detail: str = "") -> None:
        progress(stage, before + done, in_all)

    with replacing(out) as scratch, scratch.open("wb") as file:
        for split, batch in _batches(release, limit):
            pairs = [passage.asked_for_offline(lexicon) for passage in batch]
            if llm:
                pairs, failed = _asked_of(llm, batch, pairs, paraphrase, advance)
                unanswered += failed
            counts.update(pair.task for pair in pairs)
            before += len(batch)
            file.write(msgspec.json.Encoder().encode_lines([structs.replace(pair, split=split) for pair in pairs]))
    return Paired(dict(counts), unanswered)


def estimate_pairs(release: Release, llm: Llm, *, paraphrase: bool = False, limit: int | None = None) -> Usage:
    every = [passage for _, batch in _batches(release, limit) for passage in batch]
    return llm.estimate([*map(asking.describe, every), *map(asking.paraphrase, every if paraphrase else ())])


def export_pairs(release: Release, out: Path, pairs: Path | None = None) -> dict[Split, int]:
    """The pairs that the recipe would train on, as chats in `train.jsonl`, `validation.jsonl` and `test.jsonl`."""
    _check_outside(release, out)
    prompts, lexicon, counts = Prompts(pairs), lexicon_of(release), dict.fromkeys(SPLITS, 0)
    prompts.tasks_for(release.column("train", "id"))
    for split in SPLITS:
        with replacing(out / f"{split}.jsonl") as scratch, scratch.open("wb") as file:
            for pair in (pair for row in poem_rows(release, split) for pair in prompts.pairs(row, lexicon)):
                chat = [{"role": "user", "content": pair.prompt}, {"role": "assistant", "content": pair.poem}]
                file.write(msgspec.json.encode({"messages": chat}) + b"\n")
                counts[split] += 1
    return counts


def _check_outside(release: Release, out: Path) -> None:
    if out.resolve().is_relative_to(release.folder):
        raise CorpusmillError(f"{out} is inside the release, which must not change. Give --out another place.")


def _batches(release: Release, limit: int | None) -> Iterator[tuple[Split, list[Passage]]]:
    size = _FIRST_BATCH
    for split in SPLITS:
        waiting = (passage for row in islice(poem_rows(release, split), limit) for passage in passages(row))
        while batch := list(islice(waiting, size)):
            yield split, batch
            size = _BATCH


def _asked_of(
    llm: Llm, batch: Sequence[Passage], offline: Sequence[Pair], paraphrase: bool, progress: Progress
) -> tuple[list[Pair], int]:
    name = llm.settings.require_model()
    described = llm.try_to_ask(list(map(asking.describe, batch)), progress, "Prompts")
    _check_capable(name, described, "descriptions")
    pairs = [
        passage.asked_for(found.topic, found.keywords, name) if found else fallback
        for passage, found, fallback in zip(batch, described, offline, strict=True)
    ]
    retold = llm.try_to_ask(list(map(asking.paraphrase, batch)), progress, "Paraphrases") if paraphrase else []
    _check_capable(name, retold, "paraphrases")
    pairs += [
        passage.pair("poem-to-poem", rewriting_prompt(passage.form, prose), name)
        for passage, prose in zip(batch, retold, strict=False)
        if prose
    ]
    return pairs, described.count(None) + retold.count(None)


def _check_capable(name: str, answers: Sequence[object], what: str) -> None:
    if (failed := answers.count(None)) > max(len(answers) / 2, 3):
        raise CorpusmillError(
            f"{failed} of {len(answers)} {what} from {name} were unusable. Use a model that knows Vietnamese."
        )
