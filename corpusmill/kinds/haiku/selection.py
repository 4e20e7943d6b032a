"""Choosing the best haiku on a theme, from a file or from the warehouse."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.files import replacing
from corpusmill.kinds.haiku.inputs import read_haiku
from corpusmill.kinds.haiku.judge import Judge, load_prompts
from corpusmill.kinds.haiku.keyword_search import require_haiku, search_keywords
from corpusmill.kinds.haiku.prosody.text import MAX_CHARACTERS, identity, one_line, tidy
from corpusmill.kinds.haiku.purge import selections_folder
from corpusmill.kinds.haiku.replies import Scores
from corpusmill.kinds.haiku.tournament import Round, plan, play
from corpusmill.progress import Progress, silent
from corpusmill.tabular import Row, whole_rows, write_csv
from corpusmill.training.llm import Llm, llm_settings

Method = Literal["simple", "scores", "scenarios", "both", "staged"]
METHODS: tuple[Method, ...] = get_args(Method)
PER_KEYWORD = 200


@dataclass(frozen=True)
class Candidate:
    text: str
    about: dict[str, Any] = field(default_factory=dict)  # Its line and other columns, or its id and stored score.


@dataclass(frozen=True)
class Placing:
    candidate: Candidate
    round: int  # The last that it played in.
    votes: int
    heats: int
    scores: Scores | None


@dataclass(frozen=True)
class Selection:
    rounds: list[Round]
    winners: list[Placing]  # Best first.
    others: list[Placing]

    def rows(self, *, everyone: bool = False) -> list[dict[str, Any]]:
        """All with the same keys."""
        placings = self.winners + self.others * everyone
        others = dict.fromkeys(name for placing in placings for name in placing.candidate.about)
        rows = []
        for rank, one in enumerate(placings, 1):
            row = {"rank": rank, "text": one.candidate.text, "round": one.round, "votes": one.votes, "heats": one.heats}
            row |= {"selected": rank <= len(self.winners)} if everyone else {}
            row |= one.scores._asdict() if one.scores else dict.fromkeys(Scores._fields)
            rows.append(row | {f"extra_{n}" if n in row else n: one.candidate.about.get(n) for n in others})
        return rows

    def save(self, path: Path) -> None:
        rows = self.rows()
        with replacing(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as stream:
            write_csv(rows, list(rows[0]), stream)


def select(
    judge: Judge, candidates: Sequence[Candidate], method: Method = "scores", top: int | None = None, seed: int = 0
) -> Selection:
    """The `top` best of distinct candidates; without `top`, the one to four winners of the paper's tournament."""
    texts = [candidate.text for candidate in candidates]
    scored: set[int] = set()

    def choose(round_number: int, groups: list[list[int]], count: int) -> list[list[int]]:
        scenarios = method in ("scenarios", "both") or (method == "staged" and round_number == 1)
        scores = method in ("scores", "both") or (method == "staged" and round_number > 1)
        if scores:
            scored.update(*groups)
        places = judge.choose(
            [[texts[one] for one in group] for group in groups], count, scenarios=scenarios, scores=scores
        )
        return [[group[place] for place in chosen] for group, chosen in zip(groups, places, strict=True)]

    rounds = plan(len(texts), top)
    standings = play(len(texts), rounds, choose, seed)
    wanted = top or (rounds[-1].keep if rounds else 1)
    if method not in ("simple", "scenarios"):
        scored.update(standing.candidate for standing in standings[:wanted])
    known = dict(zip(scored, judge.score([texts[one] for one in scored]), strict=True))
    placings = [
        Placing(candidates[one.candidate], one.round, one.votes, one.heats, known.get(one.candidate))
        for one in standings
    ]
    return Selection(rounds, placings[:wanted], placings[wanted:])


def from_file(path: Path, encoding: str = "utf-8") -> tuple[list[Candidate], int]:
    """The distinct haiku, and how many rows repeat an earlier one."""
    return from_rows(path, read_haiku(path, encoding))


def from_rows(path: Path, rows: Iterable[Row]) -> tuple[list[Candidate], int]:
    candidates: dict[str, Candidate] = {}
    count = 0
    for row in whole_rows(path, rows):
        if len(text := row.values.get("text", "")) > MAX_CHARACTERS:
            raise CorpusmillError(
                f"{path}, line {row.line}: {len(text):,} characters is over a haiku's limit of {MAX_CHARACTERS}. "
                "Shorten or remove that row."
            )
        if text := one_line(text):
            count += 1
            about = {"line": row.line, **row.values} | {name: v for name, v in row.extra.items() if name != "line"}
            del about["text"]
            candidates.setdefault(identity(text), Candidate(text, about))
    if not candidates:
        raise CorpusmillError(f"{path} holds no haiku.")
    return list(candidates.values()), count - len(candidates)


def from_warehouse(
    home: Home, judge: Judge, keywords: Sequence[str] = (), per_keyword: int = PER_KEYWORD
) -> tuple[list[Candidate], dict[str, int]]:
    """The best-scored haiku for each keyword, without repeats, and how many each keyword found."""
    require_haiku(home)  # Before any call is paid for.
    if not all(words := list(map(tidy, keywords))):
        raise CorpusmillError("A keyword is empty. Give a word for each of `keywords=`.")
    if not all(words := words or judge.keywords):
        # A dry run cannot know the keywords, so it reckons with as many haiku as they could find.
        return [Candidate(f"{'句' * 11}{number}") for number in range(len(words) * per_keyword)], {}
    found = search_keywords(home, words, per_keyword, partial(judge.progress, "Searching"))
    candidates = {
        haiku.text: Candidate(haiku.text, {"id": haiku.id, "keyword": word, "stored_score": haiku.score})
        for word, some in reversed(found.items())
        for haiku in some
    }
    if not candidates:
        raise CorpusmillError(
            f"No stored haiku holds any of {'、'.join(words)}. Give other words with `keywords=`, or add more haiku."
        )
    return list(candidates.values()), {word: len(some) for word, some in found.items()}


def select_and_save(
    home: Home,
    settings: Settings,
    name: str,
    *,
    theme: str,
    method: Method,
    top: int,
    file: str | None,
    seed: int,
    progress: Progress = silent,
) -> dict[str, Any]:
    """For a form that others fill in. Its file must be in the data folder, since the text is sent to the model."""
    judge = Judge(Llm(llm_settings(settings)), theme, load_prompts(home), progress=progress)
    if file and not (home.root / file).resolve().is_relative_to(home.root):
        raise CorpusmillError(f"{file} is outside the data folder. Copy it into {home.root}.")
    candidates, _ = from_file(home.root / file) if file else from_warehouse(home, judge)
    selection = select(judge, candidates, method, top, seed)
    path = selections_folder(home) / f"{re.sub('[^A-Za-z0-9_-]+', '-', name)[:200]}.csv"
    selection.save(path)
    # No haiku goes into the result, which Airflow logs and stores where `remove` cannot reach.
    counts = {"candidates": len(candidates), "winners": len(selection.winners)}
    return {"file": str(path), **counts, "usage": str(judge.llm.usage)}
