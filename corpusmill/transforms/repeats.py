"""Learning what an outlet puts around its stories from how it repeats, and cutting that.

Reporting repeats too: bulletins, formulas, quotations, near-copies. What tells furniture from those is its company.
It comes with stories that have a text of their own and nothing else in common.

A phrase is `KIND:TEXT`. It is stored, so a kind keeps its meaning.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, groupby, pairwise
from operator import itemgetter
from os.path import commonprefix
from statistics import median

from corpusmill.config.languages import Language, load_shared_phrases
from corpusmill.transforms.boilerplate import words_of
from corpusmill.transforms.characters import CLOSERS, STOPS
from corpusmill.transforms.furniture import teasers_in
from corpusmill.transforms.hyphens import breakable_words, without_breaks
from corpusmill.transforms.words import count_words, is_unspaced, split_words

_FEWEST_STORIES = 8
# The least share of an outlet's stories. The less a phrase stands apart from the story, the more it takes.
_LINE_SHARE, _EDGE_SHARE, _INNER_SHARE, _FRAGMENT_SHARE = 0.005, 0.01, 0.1, 0.3
_PROSE_SHARE = 0.15  # Of a plain sentence, which reporters may be fond of.
_EVERYWHERE = 0.5
_COMPARED = 24  # Stories that are read to judge one phrase.
_LONGEST_EDGE = 600
_LONGEST_HEADLINE = 220
_MOST_CANDIDATES = 300

_GAPS = [(f"{stop} ", f"{stop}\n") for stop in (".", "!", "?", "…", ".”", '."', "।", "።", "؟", "۔")] + [("。", "。\n")]
_NUMBER = re.compile(r"\d+")
_NAME = re.compile(r"\b[^\W\d_][\w’'-]*")
_SLOTS = re.compile(r"N(?:,? N)+")
_LABEL = re.compile(r"\n([^\n:.,“„\"\d]{3,40}:) ?(?=[^\n]{20})")
_OF_A_SITE = re.compile(
    r"[©®@|►»]|\w\.[a-z]{2,4}\b|\d{3}[ .-]?\d{3}|(?i:facebook|instagram|whatsapp|youtube|google|cookie)"
)
_SEPARATORS = ":|—–-»›>/)]"
_SENTENCE_END = STOPS + CLOSERS


class Repeats:
    """Cuts the phrases that `learn` gave."""

    def __init__(self, phrases: Iterable[str]) -> None:
        kinds: defaultdict[str, list[str]] = defaultdict(list)
        for phrase in sorted(phrases, key=lambda phrase: (-len(phrase), phrase)):
            kind, _, text = phrase.partition(":")
            if text:
                kinds[kind].append(text)
        self._lines = frozenset(kinds["line"] + kinds["sentence"] + kinds["edge"])
        self._sentences = kinds["sentence"]
        self._numbered = frozenset(kinds["numbered"])
        self._signed = frozenset(kinds["signed"])
        self._words = frozenset(kinds["word"])
        self._labels = tuple(kinds["label"])
        self._ends_in_teasers = "teaser" in kinds["habit"]
        self._openings, self._endings = tuple(kinds["opening"]), tuple(kinds["ending"])
        self._edges = tuple(kinds["edge"] + [line for line in kinds["line"] if line.count(" ") >= 3])

    def found_in(self, body: str) -> bool:
        return self.cut(body) != body

    def cut(self, body: str) -> str:
        if self._words:
            body = without_breaks(body, self._words)
        for sentence in self._sentences:
            if sentence in body:
                body = _without_sentence(body, sentence)
        lines = [line for line in body.split("\n") if line and line not in self._lines]
        if self._labels:
            lines = [line for line in lines if not (line.startswith(self._labels) and _is_headline(line))]
        if self._ends_in_teasers and _ends_in_teaser(lines):
            lines.pop()
        for end, trim in ((-1, self._without_ending), (0, self._without_opening)):
            for _ in range(20):
                if not lines or (rest := trim(lines[end])) == lines[end]:
                    break
                lines[end] = rest
                if not rest:
                    del lines[end]
        return "\n".join(lines)

    def _without_ending(self, line: str) -> str:
        if line.endswith(self._edges):
            for edge in filter(line.endswith, self._edges):
                if _starts_sentence(line, len(line) - len(edge)):
                    return line.removesuffix(edge).rstrip()
        if line.endswith(self._endings):
            return line.removesuffix(next(filter(line.endswith, self._endings))).rstrip()
        if self._numbered and _numbered(last := _sentences(line)[-1]) in self._numbered:
            return line.removesuffix(last).rstrip()
        if self._signed and _with_slots(last := _sentences(line[-300:])[-1]) in self._signed:
            return line.removesuffix(last).rstrip()
        return line

    def _without_opening(self, line: str) -> str:
        if line.startswith(self._edges):
            for edge in filter(line.startswith, self._edges):
                if edge == line or (edge[-1] in _SENTENCE_END and _starts_sentence(line, len(edge) + 1)):
                    return line.removeprefix(edge).lstrip()
        if line.startswith(self._openings):
            for opening in filter(line.startswith, self._openings):
                rest = line.removeprefix(opening)
                if not rest.lstrip()[:1].islower() and not (opening[-1].isalnum() and rest[:1].isalnum()):
                    return rest.lstrip()
        if self._numbered and _numbered(first := _sentences(line)[0]) in self._numbered:
            return line.removeprefix(first).lstrip()
        return line


def learn(bodies: list[str], language: Language) -> set[str]:
    """The furniture in some cleaned bodies of one outlet. Their order does not matter, and copies count once."""
    stories = _Stories(bodies)
    reader_words = set(words_of(f"{language.reader_words} {load_shared_phrases().reader_words}"))
    phrases = set(stories.whole_phrases(reader_words))
    # What is left may begin or end with a fragment, which is no sentence of its own.
    rest = _Stories(map(Repeats(phrases).cut, stories.bodies)) if phrases else stories
    words = (f"word:{word}" for word in breakable_words(rest.bodies))
    return phrases.union(rest.fragments(), rest.signatures(reader_words), words)


class _Stories:
    def __init__(self, bodies: Iterable[str]) -> None:
        self.bodies = sorted(set(filter(None, bodies)))
        self._own_words: dict[int, set[str]] = {}

    def _least(self, share: float) -> int:
        return max(_FEWEST_STORIES, round(share * len(self.bodies)))

    @cached_property
    def _sentences(self) -> list[list[str]]:
        return list(map(_sentences, self.bodies))

    @cached_property
    def _repeated(self) -> dict[str, list[int]]:
        """The stories that hold each sentence that several do."""
        return _holders(self._sentences, _FEWEST_STORIES // 2)

    def whole_phrases(self, reader_words: set[str]) -> Iterator[str]:
        lines = _holders([body.split("\n") for body in self.bodies], self._least(_LINE_SHARE))
        cut: set[str] = set()
        for line, holders in _commonest(lines):
            if self._is_furniture(line, holders, reader_words):
                cut.update(_sentences(line))
                yield f"line:{line}"
        for sentence, holders in _commonest(self._repeated):
            if len(holders) >= self._least(_EDGE_SHARE) and (kind := self._kind_of(sentence, holders)):
                is_new = sentence not in cut or len(holders) > len(lines.get(sentence, holders))
                if is_new and self._is_furniture(sentence, holders, reader_words):
                    yield f"{kind}:{sentence}"
        labels = _holders([_LABEL.findall(body) for body in self.bodies], self._least(_EDGE_SHARE * 3))
        for label, holders in _commonest(labels):
            found = [[line for line in self.bodies[one].split("\n") if line.startswith(label)] for one in holders]
            flat = list(chain.from_iterable(found))
            is_link = sum(map(_is_headline, flat)) >= 0.9 * len(flat) and median(map(len, found)) <= 3
            if is_link and len(set(flat)) > 1 and self._are_unrelated(holders, label):
                yield f"label:{label}"

    def fragments(self) -> Iterator[str]:
        if len(self.bodies) < (least := self._least(_FRAGMENT_SHARE)):
            return
        ends = [(_sentences(body[:300])[0], _sentences(body[-300:])[-1]) for body in self.bodies]
        numbered = [[_numbered(text) for text in pair if len(text) <= 120 and _NUMBER.search(text)] for pair in ends]
        for text, holders in _holders(numbered, least).items():
            if self._are_unrelated(holders, text):
                yield f"numbered:{text}"
        if sum(body[-1] in ".…" and _ends_in_teaser(body[-300:].split("\n")) for body in self.bodies) >= least:
            yield "habit:teaser"
        heads = [body[:_LONGEST_EDGE].partition("\n")[0] for body in self.bodies]
        for text in set(filter(None, map(_opening, _shared_starts(heads, least)))):
            holders = [index for index, head in enumerate(heads) if head.startswith(text)]
            after = [heads[one][len(text) :].split(maxsplit=1)[:1] or [""] for one in holders]
            if _are_new_starts([words[0] for words in after], text) and self._are_unrelated(holders, text):
                yield f"opening:{text}"
        tails = [body[-_LONGEST_EDGE:].rpartition("\n")[2] for body in self.bodies]
        for backwards in _shared_starts([tail[::-1] for tail in tails], least):
            text = _ending(backwards[::-1])
            holders = [index for index, tail in enumerate(tails) if text and tail.endswith(text)]
            before = [tails[one].removesuffix(text).rstrip().rpartition(" ")[2] for one in holders]
            if holders and _are_ends(before, text) and self._are_unrelated(holders, text):
                yield f"ending:{text}"

    def signatures(self, reader_words: set[str]) -> Iterator[str]:
        """Last sentences that differ only in names and numbers. Plain prose may be a formula, so it takes more."""
        lasts = [_sentences(body[-300:])[-1] for body in self.bodies]
        plain = [" ".join(filter(str.islower, last.split())) if len(last) <= 200 else "" for last in lasts]
        least = self._least(_INNER_SHARE)
        # Finding the names is slow, and the plain words must repeat anyway.
        common = {words for words, count in Counter(plain).items() if words and count >= least}
        shapes = [[_with_slots(last)] if words in common else [] for last, words in zip(lasts, plain, strict=True)]
        for shape, holders in _holders(shapes, least).items():
            texts = {_numbered(lasts[one]) for one in holders}
            if len(texts) < 3 or shape.count(" ") < 3 or shape.count("0") > 2:
                continue
            is_prose = _is_prose(lasts[holders[0]], reader_words)
            if (is_prose and len(holders) < self._least(_EVERYWHERE)) or _is_quotation(shape):
                continue
            if not (shape[0].islower() or shape.endswith(":")) and self._are_unrelated(holders, shape):
                yield f"signed:{shape}"

    def _kind_of(self, sentence: str, holders: list[int]) -> str | None:
        """Whether it is cut only where it opens or closes a story, or anywhere, or not at all."""
        if len(sentence) < 12 or sentence[0].islower():  # After an abbreviation.
            return None
        sample = _spread(holders)
        at_edge = sum(self._is_at_edge(sentence, one) for one in sample) / len(sample)
        may_be_inside = at_edge < 1 or sentence[-1].isalpha()  # Without a stop, it runs into the next sentence unseen.
        if len(holders) >= self._least(_INNER_SHARE) and sentence.count(" ") >= 3 and may_be_inside:
            return "sentence"
        return "edge" if at_edge >= 0.8 else None

    def _is_at_edge(self, sentence: str, story: int) -> bool:
        sentences, is_repeated = self._sentences[story], self._repeated.__contains__
        place = sentences.index(sentence)
        return all(map(is_repeated, sentences[:place])) or all(map(is_repeated, sentences[place:]))

    def _is_furniture(self, text: str, holders: list[int], reader_words: set[str]) -> bool:
        if _is_prose(text, reader_words) and len(holders) < self._least(_PROSE_SHARE):
            return False
        return self._stands_alone(text, holders) and self._are_unrelated(holders)

    def _stands_alone(self, text: str, holders: list[int]) -> bool:
        """Not so for a quotation, or for the words that bring in a list."""
        sample = [self.bodies[one] for one in _spread(holders)]
        if len(holders) >= self._least(_EVERYWHERE) and all(body.endswith(text) for body in sample):
            return True
        if text.endswith(":"):
            return False
        quoted = sum(_is_quoted(body, body.find(text)) for body in sample)
        return quoted * 2 < len(sample) and not _is_quotation(text)

    def _own(self, story: int, without: str) -> list[str]:
        own = [sentence for sentence in self._sentences[story] if sentence not in self._repeated]
        if without:
            own = [text.replace(without, "") for text in own if without not in (_numbered(text), _with_slots(text))]
        return own

    def _words(self, story: int) -> set[str]:
        if story not in self._own_words:
            self._own_words[story] = _long_words(" ".join(self._own(story, ""))[:1500])
        return self._own_words[story]

    @cached_property
    def _others(self) -> list[int]:
        return _spread(list(range(len(self.bodies))), 2 * _COMPARED)

    def _are_unrelated(self, holders: list[int], phrase: str = "") -> bool:
        """Whether these are stories of their own, that follow no template and share no subject."""
        sample = _spread(holders)
        texts = [self._own(one, phrase) for one in sample]
        own = median(sum(map(len, text)) for text in texts)
        shared = median(len(self.bodies[one]) for one in sample) - own
        is_everywhere = len(holders) >= self._least(_EVERYWHERE)
        if own < 60 or shared > max(400, own * (8 if is_everywhere else 2)) or _follow_template(texts):
            return False
        holding = set(holders)
        others = [self._words(one) for one in self._others if one not in holding]
        if len(others) < 5:
            return True
        counts = Counter(chain.from_iterable(map(self._words, sample)))
        for word in _long_words(phrase):
            del counts[word]
        usual = {word: count / len(sample) for word, count in counts.items() if count >= 0.55 * len(sample)}
        subject = sum(4 * sum(word in words for words in others) < share * len(others) for word, share in usual.items())
        return subject < (4 if is_everywhere else 1)


def _sentences(text: str) -> list[str]:
    for gap, parted in _GAPS:
        if gap[0] in text:
            text = text.replace(gap, parted)
    return text.rstrip("\n").split("\n")


def _long_words(text: str) -> set[str]:
    return {word for word in split_words(text.lower()) if len(word) > 3}


def _numbered(text: str) -> str:
    return _NUMBER.sub("0", text)


def _with_slots(sentence: str) -> str:
    """With N for each name after the first word, and 0 for each number."""
    named = _NAME.sub(lambda word: "N" if word.start() and word[0][0].isupper() else word[0], _numbered(sentence))
    return _SLOTS.sub("N", named)


def _is_prose(text: str, reader_words: set[str]) -> bool:
    return text[-1] in ".。।።" and not _OF_A_SITE.search(text) and reader_words.isdisjoint(words_of(text))


def _holders(stories: list[list[str]], least: int) -> dict[str, list[int]]:
    """For each piece that at least so many stories hold, which they are."""
    distinct = list(map(set, stories))
    common = {piece for piece, count in Counter(chain.from_iterable(distinct)).items() if count >= least and piece}
    holders = defaultdict(list)
    for index, pieces in enumerate(distinct):
        for piece in pieces & common:
            holders[piece].append(index)
    return dict(holders)


def _commonest(holders: dict[str, list[int]]) -> list[tuple[str, list[int]]]:
    return sorted(holders.items(), key=lambda item: (-len(item[1]), item[0]))[:_MOST_CANDIDATES]


def _spread(stories: list[int], most: int = _COMPARED) -> list[int]:
    return stories if len(stories) <= most else [stories[index * len(stories) // most] for index in range(most)]


def _follow_template(texts: list[list[str]]) -> bool:
    """Whether the stories say the same in the same places, with other names and numbers."""
    runs = []
    for sentences in texts[::2]:
        rows = [_numbered(sentence).split()[:30] for sentence in sentences[:3]]
        runs.append({(place, *run) for place, words in enumerate(rows) for run in pairwise(words)})
    counts = Counter(chain.from_iterable(runs))
    return sum(count for count in counts.values() if count >= 0.7 * len(runs)) > 0.3 * counts.total()


def _shared_starts(texts: list[str], least: int) -> set[str]:
    """The beginnings that at least so many of the texts have, each up to a place where those texts part."""
    found: set[str] = set()
    groups = [sorted(texts)]
    while groups:
        group = groups.pop()
        start = commonprefix([group[0], group[-1]])  # noqa: RUF071 (these are no paths)
        branches = [list(branch) for _, branch in groupby(group, itemgetter(slice(len(start), len(start) + 1)))]
        if len(start) >= 3 and (len(branches) == 1 or max(map(len, branches)) < 0.9 * len(group)):
            found.add(start)
        groups += [branch for branch in branches if least <= len(branch) < len(group)]
    return found


def _opening(start: str) -> str:
    """A shared beginning up to its last separator, or else its whole words."""
    words = start.split(" ")[:-1]
    marked = [index for index, word in enumerate(words) if word and word[-1] in _SEPARATORS]
    return " ".join(words[: marked[-1] + 1] if marked else words)


def _ending(end: str) -> str:
    """A shared ending without the close of the story's own last sentence, or the last letters of its last word."""
    if close := re.match(f"[^{STOPS}]{{0,3}}[{STOPS}]+[{CLOSERS}]* ?", end):
        return end[close.end() :]
    return end if end[0].isupper() or is_unspaced(end[:3]) else end.partition(" ")[2]


def _are_new_starts(words: list[str], opening: str) -> bool:
    """Whether the stories begin after the opening, and do not just go on."""
    is_apart = opening[-1] in _SEPARATORS or (opening.count(" ") >= 2 and not opening.rpartition(" ")[2].islower())
    fresh = sum(not word[:1].islower() and not word[:1].isdigit() for word in words)
    return (is_apart or opening.count(" ") >= 4) and fresh >= 0.95 * len(words) and len(set(words)) >= 4


def _are_ends(words: list[str], ending: str) -> bool:
    """Whether the stories were over before the ending. ", the agency reports." is part of their last sentence."""
    if sum(word[-1:] in _SENTENCE_END for word in words) >= 0.8 * len(words):
        return any(map(str.isalpha, ending))
    is_varied = len(set(words)) >= 5 and sum(word.endswith(",") for word in words) * 5 < len(words)
    return is_varied and count_words(ending) >= (6 if is_unspaced(ending) else 3) and not ending[0].islower()


def _ends_in_teaser(lines: list[str]) -> bool:
    return len(lines) > 1 and len(lines[-1]) <= 140 and teasers_in(lines[-1]) > 0


def _is_headline(line: str) -> bool:
    text = line.partition(":")[2].strip()
    if len(text) > _LONGEST_HEADLINE or text.count(" ") < 3 or text.rstrip(CLOSERS).endswith((".", ";", ",")):
        return False
    return not text[0].islower() and not text[0].isdigit() and text.count(",") < 3


def _is_quotation(text: str) -> bool:
    return text[0] in '„“”"«「' or text.rstrip(".")[-1:] in '”"»」' or "”, " in text or '", ' in text


def _is_quoted(body: str, position: int) -> bool:
    start = max(body.rfind("\n", max(0, position - 2000), position) + 1, position - 2000)
    return sum(body.count(mark, start, position) for mark in '„“”"«»') % 2 == 1


def _starts_sentence(text: str, position: int) -> bool:
    before = text[max(0, position - 2) : position].rstrip(" ")
    return not before or before[-1] in _SENTENCE_END or before[-1] in "\n]"


def _without_sentence(body: str, sentence: str) -> str:
    kept, position = [], 0
    for match in re.finditer(re.escape(sentence) + r"(?: (?![a-z])|$|(?<=。))", body, re.MULTILINE):
        if _starts_sentence(body, match.start()) and not _is_quoted(body, match.start()):
            kept.append(body[position : match.start()])
            position = match.end()
    return "".join([*kept, body[position:]]).replace(" \n", "\n").rstrip(" ")
