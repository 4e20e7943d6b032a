"""The five forms as data, which the standard scorer checks and the constrained decoder follows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise

from corpusmill.errors import CorpusmillError
from corpusmill.transforms.characters import fold

FREE_VERSE = "free verse"
GENRE_COLUMNS = ("genre", "the_loai", "the_tho", "form")
LEAST_SHARE_IN_FORM = 0.75
MOST_WRITTEN_LINES = 400

# A line's tones, word by word: B is even (bằng), T is uneven (trắc), and a dot is free. Any of several may be used.
LineTones = tuple[str, ...]
Tones = tuple[LineTones, ...]  # For each line of a couplet or a quatrain.
# Pairs of lines, counted from the quatrain's first, whose last words rhyme. -1 and 4 are its neighbours.
Scheme = tuple[tuple[int, int], ...]

AABA: Scheme = ((0, 1), (1, 3))
ABAB: Scheme = ((0, 2), (1, 3))
AABB: Scheme = ((0, 1), (2, 3))
ABBA: Scheme = ((1, 2), (0, 3))
EVEN_LINES: Scheme = ((1, 3),)
CHAINED: tuple[Scheme, ...] = (((-1, 0), (1, 2)), ((1, 2), (3, 4)))  # Vần liền: couplets that straddle the stanzas.


@dataclass(frozen=True, eq=False)
class Form:
    name: str
    vietnamese: str
    lengths: tuple[int, ...]  # Of the lines of a couplet or a quatrain.
    tone_checks: int  # How many faults of tone leave a line with nothing.
    tones: tuple[Tones, ...] = field(repr=False)  # The strict patterns, which are the ones that the decoder writes.
    schemes: tuple[Scheme, ...] = field(default=(), repr=False)
    freer_tones: tuple[Tones, ...] = field(default=(), repr=False)  # Poets accept these too.
    freer_schemes: tuple[Scheme, ...] = field(default=(), repr=False)

    @cached_property
    def line_starts(self) -> tuple[int, ...]:
        """Counted in words, within a couplet or a quatrain."""
        return tuple(accumulate(self.lengths[:-1], initial=0))

    @cached_property
    def all_tones(self) -> tuple[Tones, ...]:
        return self.tones + self.freer_tones

    @cached_property
    def all_schemes(self) -> tuple[Scheme, ...]:
        return self.schemes + self.freer_schemes


def _both_ways(*patterns: str) -> list[str]:
    return [*patterns, *(pattern.translate(str.maketrans("BT", "TB")) for pattern in patterns)]


def _seven(second_words: Sequence[str], endings: Sequence[str]) -> tuple[Tones, ...]:
    """Words 2, 4 and 6 alternate. Each argument has a letter for each line."""
    alternating = {"B": ".B.T.B", "T": ".T.B.T"}
    return tuple(
        tuple((alternating[second] + last,) for second, last in zip(seconds, ends, strict=True))
        for seconds in second_words
        for ends in endings
    )


def _eight(endings: Sequence[str]) -> tuple[Tones, ...]:
    """Word 3 agrees with the last, and word 5 or 6 goes against it."""
    lines = {"B": ("..B..T.B", "..B.T..B"), "T": ("..T..B.T", "..T.B..T")}
    return tuple(tuple(lines[last] for last in ends) for ends in endings)


def _short(words: int) -> Form:
    line = tuple(pattern.ljust(words, ".") for pattern in _both_ways(".B.T"))
    schemes, freer = (ABAB, AABA, ABBA, AABB), (EVEN_LINES, *CHAINED)
    return Form(f"{words} chu", f"{words} chữ", (words,) * 4, 1, ((line,) * 4,), schemes, freer_schemes=freer)


SIX, EIGHT = ".B.T.B", ".B.T.B.B"
BALANCED_SIX = ".TTT.B"  # Tiểu đối: two halves of three words.
EARLY_RHYMED_EIGHT = ".T.B.T.B"  # In folk verse the long line may take its rhyme on word 4.
RHYME_WORD, EARLY_RHYME_WORD = 5, 3

LUC_BAT = Form("luc bat", "lục bát", (6, 8), 3, (((SIX,), (EIGHT,)),))
FORMS = {
    form.name: form
    for form in (
        LUC_BAT,
        Form(
            "7 chu",
            "7 chữ",
            (7,) * 4,
            4,
            _seven(_both_ways("BTTB"), ["BBTB"]),
            (AABA,),
            _seven(_both_ways("BTTB", "BTBT"), _both_ways("BBTB", "TBTB", "TBBT", "BBTT")),
            (EVEN_LINES, AABB, ABBA, *CHAINED),
        ),
        Form(
            "8 chu",
            "8 chữ",
            (8,) * 4,
            3,
            _eight(_both_ways("TBBT", "TBTB", "BBTT")),
            (ABAB, ABBA, AABB),
            _eight(["BBTB"]),
            (*CHAINED, AABA),
        ),
        _short(5),
        _short(4),
    )
}

_NUMBERS = {"4": "4|bon", "5": "5|nam", "7": "7|bay", "8": "8|tam"}
_CLASSICAL = {"4": "tu ngon", "5": "ngu ngon", "7": "that ngon|duong luat", "8": "bat ngon"}
_LABELS = {
    LUC_BAT.name: re.compile(r"(tho )?(luc ?bat|6 ?8|sau tam)"),
    **{
        f"{n} chu": re.compile(rf"(tho )?(({_NUMBERS[n]}) ?(chu|tieng)|({_CLASSICAL[n]})( tu tuyet| bat cu)?)")
        for n in _NUMBERS
    },
}


@lru_cache(maxsize=1024)
def form_named(label: str) -> Form | None:
    """By any usual name: `luc bat`, `Lục bát`, `7_chu`, `thơ bảy chữ`, `thất ngôn tứ tuyệt`."""
    plain = " ".join(re.findall(r"[a-z0-9]+", fold(label[:100]).replace("đ", "d")))
    return next((FORMS[name] for name, pattern in _LABELS.items() if pattern.fullmatch(plain)), None)


def require_form(label: str) -> Form:
    if form := form_named(label):
        return form
    raise CorpusmillError(f"`{label}` is not a genre. Choose from {', '.join(FORMS)}.")


def require_lines(form: Form, count: int) -> None:
    if count % len(form.lengths) or not 0 < count <= MOST_WRITTEN_LINES:
        raise CorpusmillError(
            f"A poem in {form.vietnamese} needs a multiple of {len(form.lengths)} lines, up to {MOST_WRITTEN_LINES}."
        )


def nearest_form(lengths: Sequence[int]) -> tuple[Form, bool]:
    """The form that most of the line lengths fit, and whether enough do for the poem to be in it."""
    in_step = lengths[::2].count(6) + lengths[1::2].count(8)
    # Counted by couplets too, since a title or a lost line puts all the rest out of step.
    alternating = max(in_step, 2 * list(pairwise(lengths)).count((6, 8)))
    fits = {form: alternating if form is LUC_BAT else lengths.count(form.lengths[0]) for form in FORMS.values()}
    form = max(fits, key=fits.__getitem__)
    return form, len(lengths) > 1 and fits[form] >= LEAST_SHARE_IN_FORM * len(lengths)
