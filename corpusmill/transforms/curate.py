"""From a draft to a clean, classified document, or to the reason for rejecting it."""

from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct

from corpusmill.config.languages import Language, find_language
from corpusmill.records import Curated, Draft
from corpusmill.transforms import signals
from corpusmill.transforms.boilerplate import Boilerplate
from corpusmill.transforms.categories import Classifier
from corpusmill.transforms.characters import special_characters
from corpusmill.transforms.datelines import Datelines
from corpusmill.transforms.filters import Rejection, non_latin, too_much_html, too_short
from corpusmill.transforms.language import LanguageTest, choose_language
from corpusmill.transforms.markup import count_entities, count_tags, split_joined_paragraphs, strip_tags
from corpusmill.transforms.normalise import clean_lines, count_words

_UNKNOWN = Language(code="und", name="no known language")


class CurationSettings(Struct, frozen=True, forbid_unknown_fields=True):
    filters: Literal["standard", "paper"] = "standard"


def curate(drafts: Sequence[Draft], languages: Mapping[str, Language], settings: CurationSettings) -> list[Curated]:
    """One result for each draft, which depends on nothing else in the batch."""
    tests = {code: LanguageTest(language) for code, language in languages.items()}
    curators: dict[str, _Curator] = {}
    results = []
    for draft in drafts:
        code, unplaced = draft.language, None
        if code is None:
            language, verdict = choose_language("\n".join(_paragraphs(draft.body, None)[0]), tests.values())
            code, unplaced = (language or _UNKNOWN).code, verdict.detail
        if code not in curators:
            curators[code] = _Curator(_UNKNOWN if unplaced else find_language(code, languages))
        curator = curators[code]
        result = curator.as_found(draft) if settings.filters == "paper" else curator.cleaned(draft)
        if unplaced:
            result.language = None
            if result.reason in (None, "non_latin"):
                result.reason, result.detail = "language", unplaced
        results.append(result)
    return results


class _Curator:
    """Everything that follows from one language's profile."""

    def __init__(self, language: Language) -> None:
        self._language = language
        self._boilerplate = Boilerplate(language)
        self._datelines = Datelines(language)
        self._classifier = Classifier(language)
        self._test = LanguageTest(language)

    def as_found(self, draft: Draft) -> Curated:
        language, body = self._language, draft.body
        result = Curated(body, language.code, draft.title, draft.author, words=count_words(body))
        special = special_characters(body)
        rejection = (
            too_short(result.words, language)
            or non_latin(body, special, language)
            or too_much_html(count_tags(body) + count_entities(body), result.words, language)
        )
        result.language_score = self._test.judge(body).score
        result.category_raw, result.category = self._classifier.classify(draft.category_raw, draft.url)
        return _finished(result, special, rejection)

    def cleaned(self, draft: Draft) -> Curated:
        language = self._language
        result = Curated("", language.code, self._line(draft.title), self._line(draft.author))
        result.category_raw, result.category = self._classifier.classify(self._line(draft.category_raw), draft.url)
        paragraphs, tags = _paragraphs(draft.body, language)
        rejection = self._markup_rejection(draft.body, tags) if tags else None
        result.dateline, result.body, paywalled = self._story(paragraphs)
        result.words = _words_in(result.body)
        if short := too_short(result.words, language):
            # Whoever looks through the rejects needs to see what was there.
            story_words, result.dateline, result.body = result.words, None, "\n".join(paragraphs) or draft.body.strip()
            result.words = count_words(result.body)
            if paywalled:
                short = Rejection("paywalled", f"a paywall notice and {story_words} other words")
            elif result.words >= language.min_words and story_words * 2 < _words_in("\n".join(paragraphs)):
                short = Rejection("boilerplate", f"notices or links and {story_words} other words")
            rejection = rejection or short
        special = special_characters(result.body)
        rejection = rejection or non_latin(result.body, special, language)
        if not rejection:
            fits, result.language_score, detail = self._test.judge(result.body)
            rejection = None if fits else Rejection("language", detail or "")
        return _finished(result, special, rejection)

    def _markup_rejection(self, body: str, tags: int) -> Rejection | None:
        """Judged on the body as found. Entities count only here, beside tags: alone they are just escaped text."""
        words = count_words(body)
        if too_short(words, self._language):
            return None
        # Escaped tags are made of entities, which must not count a second time.
        found = count_tags(body)
        return too_much_html(found + count_entities(body) if found else tags, words, self._language)

    def _story(self, paragraphs: list[str]) -> tuple[str | None, str, bool]:
        kept, paywalled = self._boilerplate.cut(paragraphs)
        dateline = None
        if kept:
            dateline, first = self._datelines.split(kept[0])
            kept[:1] = [first] if first else []
        return dateline, "\n".join(kept), paywalled

    def _line(self, text: str | None) -> str | None:
        if not text:
            return None
        return " ".join(_paragraphs(text, self._language)[0]) or None


def _paragraphs(text: str, language: Language | None) -> tuple[list[str], int]:
    """The clean paragraphs of a text, and how many tags it had."""
    text = "\n".join(filter(None, clean_lines(text, language)))
    if tags := count_tags(text):
        text = "\n".join(filter(None, clean_lines(strip_tags(text), language)))
    return list(filter(None, split_joined_paragraphs(text).split("\n"))), tags


def _words_in(clean_text: str) -> int:
    return count_words(clean_text)


def _finished(result: Curated, special: str, rejection: Rejection | None) -> Curated:
    data = result.body.encode(errors="ignore")
    result.english_share = signals.english_share(data)
    result.diacritic_rate = signals.diacritic_rate(data, special)
    result.repetition = signals.repetition(result.body)
    result.reason, result.detail = rejection or (None, None)
    return result
