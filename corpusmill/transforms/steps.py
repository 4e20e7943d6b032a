"""The built-in steps that suit any kind of prose, and the context that a step may ask for.

The three limits (length, script, markup) are those of the BalitaNLP paper. Each passes a text exactly at its limit.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from operator import attrgetter
from typing import Any, Literal, NamedTuple, TypeVar

import pyarrow as pa
from msgspec import Struct

from corpusmill.config.languages import Language
from corpusmill.records import Document, Reject
from corpusmill.registry import step
from corpusmill.transforms import repair_hints, signals
from corpusmill.transforms.arrays import Texts
from corpusmill.transforms.boilerplate import Boilerplate, Phrases
from corpusmill.transforms.bulk import Bulk
from corpusmill.transforms.characters import utf8
from corpusmill.transforms.datelines import Datelines
from corpusmill.transforms.dates import parse_date, published_day
from corpusmill.transforms.embeds import Embeds
from corpusmill.transforms.furniture import without_furniture
from corpusmill.transforms.language import LanguageTest, Verdict, choose_language
from corpusmill.transforms.ngrams import count_tidy_words
from corpusmill.transforms.normalise import (
    count_entities,
    count_tags,
    is_plain_line,
    is_usual,
    mend_characters,
    mend_usual_characters,
    respelled,
    split_joined_paragraphs,
    strip_tags,
    tidy_lines,
)
from corpusmill.transforms.repairs import Repairs
from corpusmill.transforms.repeats import Repeats
from corpusmill.transforms.words import count_foreign, count_words

Tool = TypeVar("Tool")


class CurationSettings(Struct, frozen=True, forbid_unknown_fields=True):
    # With "paper", only the BalitaNLP paper's three filters apply, and the text stays as found.
    filters: Literal["standard", "paper"] = "standard"
    steps: tuple[str, ...] = ()  # Your own steps, each as `module:function` or the name of an entry point.
    learn_repeats: bool = True  # If this is true, the lines and footers that an outlet repeats are learned and cut.


@dataclass(frozen=True)
class Context:
    """What a step may know beside its document."""

    language: Language  # The profile of the document's language.
    languages: Mapping[str, Language]
    settings: CurationSettings
    zones: Mapping[str, str]  # Of the outlets that have their own.
    data: Any  # What the kind's `data` function gave.
    repeats: Callable[[str], Repeats | None] = lambda outlet: None  # What an outlet is known to repeat.
    _tools: dict[Any, Any] = field(default_factory=dict, repr=False)

    @property
    def as_found(self) -> bool:
        """The text is to stay as it is, as in the paper."""
        return self.settings.filters == "paper"

    def tool(self, make: Callable[[Language], Tool]) -> Tool:
        """`make(language)`, kept for the next documents in this language."""
        if make not in self._tools:
            self._tools[make] = make(self.language)
        return self._tools[make]


# Every kind's steps have the first two before them, and the third after them.


@step(sees_rejects=True)
def identify_language(document: Document, context: Context) -> None:
    if document.language is None:
        tests = map(LanguageTest, context.languages.values())
        text = _paragraphs(_without_markup(document.body, None)[0], "\n")
        document.language, document.language_guess = choose_language(text, tests)


@step(sees_rejects=True)
def read_date(document: Document, context: Context) -> None:
    """From the first text that is a date, read in the outlet's zone or else the language's."""
    zone = context.zones.get(document.outlet) or context.language.zone
    for text in filter(None, document.date_texts):
        if moment := parse_date(text, zone, language=context.language):
            document.published_at, document.published_on = moment, published_day(moment, zone)
            return


@step(sees_rejects=True)
def require_language(document: Document) -> None:
    if document.language is None and document.reason in (None, "non_latin"):
        document.reason = "language"
        document.detail = f"no language was given, and the nearest guess is {document.language_guess}"


class _Cleaned(NamedTuple):
    body: str
    tags: int
    misread: int
    mended: int
    damage: str | None


def _clean_bodies(documents: Sequence[Document], context: Context) -> Sequence[_Cleaned | None]:
    if context.as_found:
        return [None] * len(documents)
    # Most texts have only usual characters and no markup. The others start again, and take the long way.
    bodies = [mend_usual_characters(document.body) for document in documents]
    texts, spellings = Texts(bodies), context.tool(_usual_spellings)
    is_unusual = [odd or "<" in body for odd, body in zip(repair_hints.find_unusual(texts), bodies, strict=True)]
    found = [
        _without_markup(document.body, context.language) if odd else (respelled(body, spellings), 0, 0)
        for document, body, odd in zip(documents, bodies, is_unusual, strict=True)
    ]
    signs = [0] * len(bodies) if all(is_unusual) else repair_hints.find_signs(texts)
    if places := list(compress(range(len(bodies)), is_unusual)):
        for place, own in zip(places, repair_hints.find_signs(Texts([found[one][0] for one in places])), strict=True):
            signs[place] = own | repair_hints.UNUSUAL_LETTER
    cleaned, repairs = [], context.tool(Repairs)
    for (text, tags, misread), own in zip(found, signs, strict=True):
        body, mended, damage = repairs.mend_all(_paragraphs(text, "\n", own), own)
        cleaned.append(_Cleaned(body, tags, misread, mended, damage))
    return cleaned


@step(columns={"repairs": pa.int32(), "damage": str})
def clean_text(document: Document, context: Context, cleaned: _Cleaned | None = None) -> Reject | None:
    """Repair characters and words, strip markup, and put each paragraph on a line."""
    if not (cleaned := cleaned or _clean_bodies([document], context)[0]):
        return None
    language, found = context.language, document.body
    document.title, document.author = clean_line(document.title, language), clean_line(document.author, language)
    document.body, tags, misread, mended, document.damage = cleaned
    document.repairs = misread + mended
    if mended and document.title:  # A title is damaged as its body is.
        repairs = context.tool(Repairs)
        document.title = repairs.join_letters(repairs.restore_letters(document.title)[0])[0]
    if not tags or too_short(words := count_words(found), language):
        return None
    # Entities count only beside tags: alone they are just escaped text. Escaped tags must not count twice.
    unescaped = count_tags(found)
    return _too_much_html(unescaped + count_entities(found) if unescaped else tags, words, language)


class _Story(NamedTuple):
    body: str
    dateline: str | None
    paywalled: bool
    words: int


def _cut_bodies(documents: Sequence[Document], context: Context) -> Sequence[_Story | None]:
    if context.as_found:
        return [None] * len(documents)
    stories = [_story(document, context) for document in documents]
    return [
        _Story(*story, words)
        for story, words in zip(stories, count_tidy_words([one[0] for one in stories]), strict=True)
    ]


@step(columns={"words": pa.int32(), "dateline": str}, sees_rejects=True)
def cut_boilerplate(document: Document, context: Context, story: _Story | None = None) -> Reject | None:
    """Cut the furniture around a story, and move the dateline to its column. It needs `clean_text` before it."""
    if not (story := story or _cut_bodies([document], context)[0]):
        return None
    language = context.language
    body, dateline, paywalled, words = story
    if not (reject := too_short(words, language)):
        document.dateline, document.body, document.words = dateline, body, words
        return None
    # The body stays whole: whoever looks through the rejects needs to see what was there.
    document.words = count_words(document.body)
    if paywalled:
        return Reject("paywalled", f"a paywall notice and {words} other words")
    if document.words >= language.min_words and words * 2 < document.words:
        return Reject("boilerplate", f"notices or links and {words} other words")
    return reject


@step(columns={"words": pa.int32()}, sees_rejects=True, measures=True)
def check_length(document: Document, context: Context) -> Reject | None:
    if document.words is None:
        document.words = count_words(document.body)
    return too_short(document.words, context.language)


@step(measures=True)
def check_script(document: Document, context: Context) -> Reject | None:
    """The share is of all characters, spaces included."""
    text, language, limit = document.body, context.language, context.language.max_non_latin
    if text.isascii() or len(utf8(text)) - len(text) <= limit * len(text):  # Others take two bytes or more.
        return None
    count = count_foreign(text, language)
    if count <= limit * len(text):
        return None
    own = "Latin" if set(language.own_scripts()) <= {"Latn"} else f"in the script of {language.name}"
    return Reject("non_latin", f"{count} of {len(text)} characters are not {own}")


@step(measures=True)
def check_markup(document: Document, context: Context) -> Reject | None:
    """For a text that stays as found. Any other has been judged by `clean_text`."""
    if not context.as_found:
        return None
    body = document.body
    return _too_much_html(count_tags(body) + count_entities(body), count_words(body), context.language)


def _judge_bodies(documents: Sequence[Document], context: Context) -> list[Verdict | None]:
    test = context.tool(LanguageTest)
    return [None if one.reason and not context.as_found else test.judge(one.body) for one in documents]


@step(columns={"language_score": pa.float32()}, sees_rejects=True, measures=True)
def check_language(document: Document, context: Context, verdict: Verdict | None = None) -> Reject | None:
    if not (verdict := verdict or _judge_bodies([document], context)[0]):
        return None
    fits, document.language_score, detail = verdict
    return None if fits or context.as_found else Reject("language", detail)


def _repairs_of(document: Document) -> tuple[int | None, bool]:
    """Its repairs, which are None unless `clean_text` has been over it, and whether it is still damaged."""
    return getattr(document, "repairs", None), bool(getattr(document, "damage", None))


def _measure_bodies(documents: Sequence[Document], context: Context) -> list[tuple[Any, ...]]:
    bodies, continuations = [document.body for document in documents], context.tool(_continuations)
    repairs, damaged = zip(*map(_repairs_of, documents), strict=True)
    refer_back = [continuations.after(body[:60]) is not None for body in bodies]
    return context.tool(signals.Signals).measure(bodies, repairs, damaged, refer_back)


@step(columns=signals.COLUMNS, sees_rejects=True, measures=True)
def measure_signals(document: Document, context: Context, measured: tuple[Any, ...] | None = None) -> None:
    vars(document).update(zip(signals.COLUMNS, measured or _measure_bodies([document], context)[0], strict=True))


# For these steps, a pipeline works out the third argument for many documents at once, which is far faster.
IN_BULK = {
    clean_text.function: Bulk(_clean_bodies, attrgetter("body")),
    cut_boilerplate.function: Bulk(_cut_bodies, attrgetter("body", "title", "outlet", "category_raw", "author")),
    check_language.function: Bulk(_judge_bodies, attrgetter("body", "reason")),
    measure_signals.function: Bulk(_measure_bodies, lambda one: (one.body, *_repairs_of(one))),
}


def clean_line(text: str | None, language: Language) -> str | None:
    if not text:
        return None
    if is_plain_line(text) and "," not in text[-2:]:
        return respelled(text.strip(), language.respell) or None
    return _paragraphs(_without_markup(text, language)[0], " ") or None


def too_short(words: int, language: Language) -> Reject | None:
    if words < language.min_words:
        return Reject("too_short", f"{words} words; the minimum is {language.min_words}")
    return None


def _too_much_html(sequences: int, words: int, language: Language) -> Reject | None:
    if words and sequences / words > language.max_html:
        return Reject("html", f"{sequences} HTML sequences to {words} words")
    return None


def _without_markup(text: str, language: Language | None) -> tuple[str, int, int]:
    """The text in clean characters, how many tags it had, and how many misread characters."""
    text, misread = mend_characters(text, language)
    tags = count_tags(text)
    return strip_tags(text) if tags else text, tags, misread


def _paragraphs(text: str, gap: str, signs: int = repair_hints.ANYTHING) -> str:
    text = split_joined_paragraphs(text, bool(signs & repair_hints.ODD_COMMA))
    lines = tidy_lines(text) if signs & repair_hints.UNTIDY else map(str.strip, text.split("\n"))
    return gap.join(filter(None, lines))


def _story(document: Document, context: Context) -> tuple[str, str | None, bool]:
    """The body without its furniture, its dateline, and whether it had a paywall notice."""
    embeds, boilerplate, datelines, sections = context.tool(_cutters)
    body, dateline, paywalled = embeds.without_stubs(document.body), None, False
    repeats = context.repeats(document.outlet) if context.settings.learn_repeats else None
    for _ in range(4):  # What an outlet repeats may hide a credit or a dateline, and those may hide more repeats.
        lines, met_paywall = boilerplate.cut(body.split("\n") if body else [])
        paywalled |= met_paywall
        while len(lines) > 1 and (lines[0] in sections or lines[0] in (document.category_raw, document.author)):
            del lines[0]
        lines = without_furniture(embeds.without_posts(lines, body), document.title)
        if lines and dateline is None:
            dateline, lead = datelines.split(lines[0])
            lines[:1] = [lead] if lead else []
        story = "\n".join(lines)
        body = repeats.cut(story) if repeats else story
        if body == story:
            break
    return body, dateline, paywalled


def _cutters(language: Language) -> tuple[Embeds, Boilerplate, Datelines, set[str]]:
    sections = {name for names in language.categories.values() for name in names}
    return Embeds(language), Boilerplate(language), Datelines(language), sections


def _usual_spellings(language: Language) -> dict[str, str]:
    return {old: new for old, new in language.respell.items() if is_usual(old)}


def _continuations(language: Language) -> Phrases:
    return Phrases(language.continuations)
