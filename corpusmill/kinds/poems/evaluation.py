"""The paper's Table 1, with the measures that constraints cannot buy beside each score."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Literal, get_args

import msgspec
from msgspec import Struct

from corpusmill.errors import CorpusmillError
from corpusmill.files import write_atomically
from corpusmill.kinds.poems.inputs import BLIND, POEM_TO_POEM, TESTS, Case
from corpusmill.kinds.poems.lexicon import Lexicon
from corpusmill.kinds.poems.pairs import Pair, PairsFile, poem_rows
from corpusmill.kinds.poems.poet import POEM_SAMPLING, PoemRequest, Poet, WriteOptions
from corpusmill.kinds.poems.prompts import (
    asking_for,
    holds,
    keywords_asked_for,
    lines_asked_for,
    rewriting_prompt,
    without_genre,
)
from corpusmill.kinds.poems.prosody.forms import ALL_FORMS, LUC_BAT
from corpusmill.kinds.poems.prosody.lines import Line, lines_of, plain_text, read_stanzas, words_in
from corpusmill.kinds.poems.prosody.scoring import score_poem
from corpusmill.kinds.poems.questions import zero_shot_question
from corpusmill.progress import Progress, silent
from corpusmill.training.data import sample
from corpusmill.training.evaluation.held_out import seen_in_training
from corpusmill.training.evaluation.scores import Evaluated, Score, mean
from corpusmill.training.llm import Llm
from corpusmill.training.release import Release, release_of
from corpusmill.training.sampling import Sampling

Method = Literal["constrained", "unconstrained", "zero-shot", "reference"]
METHODS: tuple[Method, ...] = get_args(Method)
MEASURES = ("paper_score", "standard_score", "keyword_coverage", "repetition", "copying")


class Generation(Struct):
    method: Method
    test: str
    prompt: str
    poem: str
    measures: dict[str, float]


class PoemEvaluation(Struct):
    generations: list[Generation]
    notes: list[str]
    release: str = ""
    release_hash: str = ""

    def cells(self) -> list[tuple[Method, str, int, dict[str, Score]]]:
        """For each method and test: the number of poems, and each measure's mean."""
        groups: dict[tuple[Method, str], list[dict[str, float]]] = {}
        for one in self.generations:
            groups.setdefault((one.method, one.test), []).append(one.measures)
        return [(method, test, len(each), _means(each)) for (method, test), each in groups.items()]

    def evaluated(self, model: str, methods: Sequence[Method]) -> Evaluated:
        """As the `evaluations` view takes it, under names such as `constrained_luc_bat_paper_score`."""
        cells = [cell for cell in self.cells() if cell[0] in methods]
        scores = {
            f"{method}_{test}_{name}".replace("-", "_").replace(" ", "_"): score
            for method, test, _, means in cells
            for name, score in means.items()
        }
        count = sum(cell[2] for cell in cells)
        return Evaluated(model, "vietnamese-poems", self.release, self.release_hash, "test", count, scores)


def _means(each: list[dict[str, float]]) -> dict[str, Score]:
    return {name: mean(values) for name in MEASURES if (values := [one[name] for one in each if name in one])}


def evaluate_poems(
    model: str | Path,
    cases: Sequence[Case] = (),
    *,
    release: Path | None = None,
    baseline: Llm | None = None,
    limit: int | None = None,
    sampling: Sampling = POEM_SAMPLING,
    candidates: int = 1,
    device: str = "auto",
    out: Path | None = None,
    progress: Progress = silent,
) -> PoemEvaluation:
    """Each test gets a seeded sample of at most `limit` cases. Without prompts among `cases`, they are made from the
    test split of `release`, by default the one that the model was trained on.
    """
    tested, poet, notes = Release(release) if release else None, Poet.load(model, device), list[str]()
    training = tested
    with suppress(CorpusmillError):
        training = release_of([model])
    if (tested := tested or training) and all(case.test == POEM_TO_POEM for case in cases):
        left_out, notes, _ = seen_in_training([model], tested, "test")
        cases = [*cases, *_release_cases(tested, poet.lexicon, set(left_out))]
    cases = [*cases, *(Case(BLIND, without_genre(case.text), None) for case in cases if case.test != POEM_TO_POEM)]
    by_test = ([case for case in cases if case.test == test] for test in TESTS)
    cases = [group[number] for group in by_test for number in sample(len(group), limit)]
    if not cases:
        raise CorpusmillError(f"There is nothing to test {model} on. Give `prompts=` or `release=`.")

    poems = _write(poet, cases, baseline, WriteOptions(sampling=sampling, candidates=candidates), progress)
    copied = _lines_in(training, (poem for each in poems.values() for poem in each if poem)) if training else None
    generations = [
        Generation(method, case.test, case.text, poem, _measures(poem, case, _keywords(case, poet), copied))
        for method in METHODS
        for case, poem in zip(cases, poems.get(method, ()), strict=False)
        if poem is not None
    ]
    if out:
        write_atomically(out, msgspec.json.Encoder().encode_lines(generations))
    if not tested:
        return PoemEvaluation(
            generations, [*sorted(poet.notes), "Copying is not measured. Give the training `release=`."]
        )
    return PoemEvaluation(generations, notes + sorted(poet.notes), str(tested.folder), tested.hash)


def _release_cases(release: Release, lexicon: Lexicon, left_out: set[int]) -> list[Case]:
    """The test split, with prompts made offline."""
    rows = (row for number, row in enumerate(poem_rows(release, "test")) if number not in left_out)
    pairs = (pair for row in rows for pair in PairsFile().pairs(row, lexicon))
    with_forms = ((one, ALL_FORMS[one.genre]) for one in pairs if not _misleads(one))
    return [Case(form.name, asking_for(form, one.prompt), form, one.poem) for one, form in with_forms]


def _misleads(pair: Pair) -> bool:
    """A title such as `Ba câu` reads as a length."""
    return lines_asked_for(pair.prompt) not in (None, len(lines_of(read_stanzas(pair.poem))))


def _write(
    poet: Poet, cases: list[Case], baseline: Llm | None, options: WriteOptions, progress: Progress
) -> dict[Method, Sequence[str | None]]:
    poems: dict[Method, Sequence[str | None]] = {"reference": [case.reference for case in cases]}
    if baseline:  # First, so that a wrong address is found before the slow part.
        questions = [
            zero_shot_question(_full_prompt(case), options.sampling.seed, case.reference or "") for case in cases
        ]
        poems["zero-shot"] = baseline.try_to_ask(questions, progress, "Zero-shot")
        if not any(poems["zero-shot"]):
            raise CorpusmillError(f"{baseline.settings.require_model()} finished no poem. Use another model.")
    requests = [
        poet.rewriting(text, form or LUC_BAT) if test == POEM_TO_POEM else PoemRequest(text, form)
        for test, text, form, _ in cases
    ]
    for method in METHODS[:2]:
        poems[method] = poet.write(
            requests, replace(options, constrained=method == "constrained"), _named(progress, method.title())
        )
    return poems


def _named(progress: Progress, name: str) -> Callable[..., None]:
    return lambda stage, *state: progress(name, *state)


def _full_prompt(case: Case) -> str:
    return rewriting_prompt(case.form or LUC_BAT, case.text) if case.test == POEM_TO_POEM else case.text


def _keywords(case: Case, poet: Poet) -> list[Line]:
    return list(map(words_in, poet.keywords(case.text))) if case.test == POEM_TO_POEM else keywords_asked_for(case.text)


def _lines_in(release: Release, poems: Iterable[str]) -> set[str]:
    """The lines of `poems` that a training poem has too, word for word."""

    def lines(texts: Iterable[str]) -> Iterable[str]:
        return (" ".join(line) for text in texts for line in lines_of(read_stanzas(text)))

    return set(lines(poems)).intersection(lines(release.bodies("train")))


def _measures(poem: str, case: Case, keywords: list[Line], copied: set[str] | None) -> dict[str, float]:
    """Every poem is scored without capitals and punctuation, which the paper's rules would count against it."""
    stanzas, genre = read_stanzas(poem), case.form.name if case.form else None
    text, lines = plain_text(stanzas), lines_of(stanzas)
    measures = {"paper_score": score_poem(text, genre, "paper").score, "standard_score": score_poem(text, genre).score}
    if keywords:
        measures["keyword_coverage"] = sum(holds(lines, keyword) for keyword in keywords) / len(keywords)
    if word_pairs := [pair for line in lines for pair in pairwise(line)]:
        measures["repetition"] = 1 - len(set(word_pairs)) / len(word_pairs)
    if lines and copied is not None:
        measures["copying"] = sum(" ".join(line) in copied for line in lines) / len(lines)
    return measures
