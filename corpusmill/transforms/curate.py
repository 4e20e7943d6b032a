"""From a draft to a clean, classified document, or to the reason for rejecting it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct

from corpusmill.config.languages import Language, find_language
from corpusmill.records import Curated, Draft
from corpusmill.transforms import signals
from corpusmill.transforms.boilerplate import Boilerplate
from corpusmill.transforms.categories import Classifier
from corpusmill.transforms.characters import special_characters, utf8
from corpusmill.transforms.datelines import Datelines
from corpusmill.transforms.filters import Rejection, non_latin, too_much_html, too_short
from corpusmill.transforms.language import LanguageTest, choose_language
from corpusmill.transforms.markup import count_entities, count_tags, split_joined_paragraphs, strip_tags
from corpusmill.transforms.normalise import clean_characters, count_words, tidy_lines

_UNKNOWN = Language(code="und", name="no known language")


class CurationSettings(Struct, frozen=True, forbid_unknown_fields=True):
    filters: Literal["standard", "paper"] = "standard"


def curate(drafts: Sequence[Draft], languages: Mapping[str, Language], settings: CurationSettings) -> list[Curated]:
    """One result for each draft, which depends on nothing else in the batch."""
    tests = [LanguageTest(language) for language in languages.values()]
    groups: defaultdict[str | None, list[int]] = defaultdict(list)
    guesses: dict[int, str] = {}
    for index, draft in enumerate(drafts):
        code = draft.language
        if code is None:
            code, guesses[index] = choose_language("\n".join(_paragraphs(draft.body, None)[0]), tests)
        groups[code].append(index)

    results: dict[int, Curated] = {}
    for code, indexes in groups.items():
        curator = _Curator(_UNKNOWN if code is None else find_language(code, languages))
        apply = curator.as_found if settings.filters == "paper" else curator.cleaned
        results.update(zip(indexes, apply([drafts[index] for index in indexes]), strict=True))
    for index in groups.get(None, ()):
        result = results[index]
        result.language = None
        if result.reason in (None, "non_latin"):
            _reject(result, Rejection("language", f"fits no profile; the nearest guess is {guesses[index]}"))
    return [results[index] for index in range(len(drafts))]


class _Curator:
    """Everything that follows from one language's profile."""

    def __init__(self, language: Language) -> None:
        self._language = language
        self._boilerplate = Boilerplate(language)
        self._datelines = Datelines(language)
        self._classifier = Classifier(language)
        self._test = LanguageTest(language)

    def as_found(self, drafts: list[Draft]) -> list[Curated]:
        language = self._language
        results = [Curated(d.body, language.code, d.title, d.author, category_raw=d.category_raw) for d in drafts]
        for draft, result in zip(drafts, results, strict=True):
            body = result.body
            result.category_raw, result.category = self._classifier.classify(result.category_raw, draft.url)
            result.words = count_words(body)
            result.language_score = self._test.judge(body).score
            _reject(result, too_short(result.words, language))
            self._measure(result)
            _reject(result, too_much_html(count_tags(body) + count_entities(body), result.words, language))
        return results

    def cleaned(self, drafts: list[Draft]) -> list[Curated]:
        # Each step runs over all the drafts before the next, which keeps its tables in the processor's cache.
        results = list(map(self._described, drafts))
        bodies = [_paragraphs(draft.body, self._language) for draft in drafts]
        for draft, result, (paragraphs, tags) in zip(drafts, results, bodies, strict=True):
            if tags:
                _reject(result, self._markup_rejection(draft.body, tags))
            self._keep_story(result, paragraphs)
        for result in results:
            self._measure(result)
        for result in results:
            if not result.reason:
                fits, result.language_score, detail = self._test.judge(result.body)
                _reject(result, None if fits else Rejection("language", detail))
        return results

    def _described(self, draft: Draft) -> Curated:
        category_raw, category = self._classifier.classify(self._line(draft.category_raw), draft.url)
        title, author = self._line(draft.title), self._line(draft.author)
        return Curated("", self._language.code, title, author, category_raw=category_raw, category=category)

    def _line(self, text: str | None) -> str | None:
        return " ".join(_paragraphs(text, self._language)[0]) or None if text else None

    def _markup_rejection(self, body: str, tags: int) -> Rejection | None:
        """Judged on the body as found. Entities count only here, beside tags: alone they are just escaped text."""
        words = count_words(body)
        if too_short(words, self._language):
            return None
        # Escaped tags are made of entities, which must not count a second time.
        unescaped = count_tags(body)
        return too_much_html(unescaped + count_entities(body) if unescaped else tags, words, self._language)

    def _keep_story(self, result: Curated, paragraphs: list[str]) -> None:
        story, paywalled = self._boilerplate.cut(paragraphs)
        dateline = None
        if story:
            dateline, lead = self._datelines.split(story[0])
            story[:1] = [lead] if lead else []
        body = "\n".join(story)
        words = _words_in(body)
        if not (rejection := too_short(words, self._language)):
            result.dateline, result.body, result.words = dateline, body, words
            return
        # Whoever looks through the rejects needs to see what was there.
        result.body = "\n".join(paragraphs)
        result.words = _words_in(result.body)
        if paywalled:
            rejection = Rejection("paywalled", f"a paywall notice and {words} other words")
        elif result.words >= self._language.min_words and words * 2 < result.words:
            rejection = Rejection("boilerplate", f"notices or links and {words} other words")
        _reject(result, rejection)

    def _measure(self, result: Curated) -> None:
        """The signals and the non-Latin filter, which share their passes over the text."""
        data = utf8(result.body)
        special = special_characters(data)
        result.english_share = signals.english_share(data)
        result.diacritic_rate = signals.diacritic_rate(data, special)
        result.repetition = signals.repetition(data)
        _reject(result, non_latin(result.body, special, self._language))


def _paragraphs(text: str, language: Language | None) -> tuple[list[str], int]:
    """The clean paragraphs of a text, and how many tags it had."""
    text = clean_characters(text, language)
    if tags := count_tags(text):
        text = strip_tags(text)
    return list(filter(None, tidy_lines(split_joined_paragraphs(text)))), tags


def _words_in(tidy_text: str) -> int:
    """`count_words`, four times as fast where single spaces and line feeds part the words."""
    if not tidy_text or "\u3000" in tidy_text:
        return count_words(tidy_text)
    return tidy_text.count(" ") + tidy_text.count("\n") + 1


def _reject(result: Curated, rejection: Rejection | None) -> None:
    """The first reason found is the one that stays."""
    if rejection and not result.reason:
        result.reason, result.detail = rejection
