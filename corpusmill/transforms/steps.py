"""The built-in steps that suit any kind of prose, and the context that a step may ask for.

The three limits (length, script, markup) are those of the BalitaNLP paper. Each passes a text exactly at its limit.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

import pyarrow as pa
from msgspec import Struct

from corpusmill.config.languages import Language
from corpusmill.records import Document, Reject
from corpusmill.registry import step
from corpusmill.transforms import signals
from corpusmill.transforms.boilerplate import Boilerplate, Phrases
from corpusmill.transforms.characters import utf8
from corpusmill.transforms.datelines import Datelines
from corpusmill.transforms.dates import parse_date, published_day
from corpusmill.transforms.embeds import without_embeds
from corpusmill.transforms.furniture import without_furniture
from corpusmill.transforms.language import LanguageTest, choose_language
from corpusmill.transforms.normalise import (
    count_entities,
    count_tags,
    mend_characters,
    split_joined_paragraphs,
    strip_tags,
    tidy_lines,
)
from corpusmill.transforms.repairs import Repairs
from corpusmill.transforms.repeats import Repeats
from corpusmill.transforms.words import count_foreign, count_words, is_unspaced

Tool = TypeVar("Tool")


class CurationSettings(Struct, frozen=True, forbid_unknown_fields=True):
    filters: Literal["standard", "paper"] = "standard"
    steps: tuple[str, ...] = ()  # The user's own, as `module:function` or the name of an entry point.
    learn_repeats: bool = True  # Whether what an outlet repeats is learned and cut.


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
        document.language, document.language_guess = choose_language(_cleaned(document.body, None, "\n")[0], tests)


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
        document.detail = f"fits no profile; the nearest guess is {document.language_guess}"


@step(columns={"repairs": pa.int32()})
def clean_text(document: Document, context: Context) -> Reject | None:
    """Repair characters and words, strip markup, and put each paragraph on a line."""
    if context.as_found:
        return None
    language, found = context.language, document.body
    document.title, document.author = clean_line(document.title, language), clean_line(document.author, language)
    repairs = context.tool(Repairs)
    body, tags, misread = _cleaned(found, language, "\n")
    document.body, mended = repairs.mend(body)
    document.repairs = misread + mended
    if mended and document.title:  # A title is damaged as its body is.
        document.title = repairs.join_letters(repairs.restore_letters(document.title)[0])[0]
    if not tags or too_short(words := count_words(found), language):
        return None
    # Entities count only beside tags: alone they are just escaped text. Escaped tags must not count twice.
    unescaped = count_tags(found)
    return _too_much_html(unescaped + count_entities(found) if unescaped else tags, words, language)


@step(columns={"words": pa.int32(), "dateline": str}, sees_rejects=True)
def cut_boilerplate(document: Document, context: Context) -> Reject | None:
    """Cut the furniture around a story, and move the dateline to its column. It needs `clean_text` before it."""
    if context.as_found:
        return None
    language = context.language
    body, dateline, paywalled = _story(document, context)
    words = _words_in(body)
    if not (reject := too_short(words, language)):
        document.dateline, document.body, document.words = dateline, body, words
        return None
    # The body stays whole: whoever looks through the rejects needs to see what was there.
    document.words = _words_in(document.body)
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
    data = utf8(text)
    if len(data) - len(text) <= limit * len(text):  # A character beyond ASCII takes two bytes or more.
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


@step(columns={"language_score": pa.float32()}, sees_rejects=True, measures=True)
def check_language(document: Document, context: Context) -> Reject | None:
    if document.reason and not context.as_found:
        return None
    fits, document.language_score, detail = context.tool(LanguageTest).judge(document.body)
    return None if fits or context.as_found else Reject("language", detail)


@step(columns=signals.COLUMNS, sees_rejects=True, measures=True)
def measure_signals(document: Document, context: Context) -> None:
    body = document.body
    refers_back = context.tool(_continuations).after(body[:60]) is not None
    repairs = getattr(document, "repairs", None)  # None unless `clean_text` has been over it.
    words = None if repairs is None else getattr(document, "words", None)
    vars(document).update(context.tool(signals.Signals).measure(body, repairs or 0, words, refers_back=refers_back))


def clean_line(text: str | None, language: Language) -> str | None:
    return _cleaned(text, language, " ")[0] or None if text else None


def too_short(words: int, language: Language) -> Reject | None:
    if words < language.min_words:
        return Reject("too_short", f"{words} words; the least is {language.min_words}")
    return None


def _too_much_html(sequences: int, words: int, language: Language) -> Reject | None:
    if words and sequences / words > language.max_html:
        return Reject("html", f"{sequences} HTML sequences to {words} words")
    return None


def _cleaned(text: str, language: Language | None, gap: str) -> tuple[str, int, int]:
    """The clean paragraphs of a text with `gap` between them, how many tags it had, and how many misread characters."""
    text, misread = mend_characters(text, language)
    if tags := count_tags(text):
        text = strip_tags(text)
    return gap.join(filter(None, tidy_lines(split_joined_paragraphs(text)))), tags, misread


def _story(document: Document, context: Context) -> tuple[str, str | None, bool]:
    """The body without its furniture, its dateline, and whether it had a paywall notice."""
    body, dateline, paywalled = without_embeds(document.body), None, False
    repeats = context.repeats(document.outlet) if context.settings.learn_repeats else None
    for _ in range(4):  # What an outlet repeats may hide a credit or a dateline, and those may hide more repeats.
        lines, met_paywall = context.tool(Boilerplate).cut(body.split("\n") if body else [])
        paywalled |= met_paywall
        lines = without_furniture(lines, document.title)
        if lines and dateline is None:
            dateline, lead = context.tool(Datelines).split(lines[0])
            lines[:1] = [lead] if lead else []
        story = "\n".join(lines)
        body = repeats.cut(story) if repeats else story
        if body == story:
            break
    return body, dateline, paywalled


def _continuations(language: Language) -> Phrases:
    return Phrases(language.continuations)


def _words_in(tidy_text: str) -> int:
    """`count_words`, four times as fast where single spaces and line feeds part the words."""
    if not tidy_text or "\u3000" in tidy_text or is_unspaced(tidy_text):
        return count_words(tidy_text)
    return tidy_text.count(" ") + tidy_text.count("\n") + 1
