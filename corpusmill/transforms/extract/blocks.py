"""What is known of each block of a page before any is scored."""

import numpy as np

from corpusmill.transforms.extract.cues import COOKIE_NOTICE, CUES, VOCABULARIES, name_number
from corpusmill.transforms.extract.following import next_story
from corpusmill.transforms.extract.layout import Flags, Floats, Integers, Layout, Outline, as_shares

_LETTER, _UPPER, _DIGIT, _SPACE, _COMMA, _STOP, _QUOTE, _COLON, _ELLIPSIS, _BRACKET, _SYMBOL, WIDE = range(12)
_CHARACTERS = np.full(0x10000, _LETTER, np.uint8)
_CHARACTERS[0x2190:0x2C00] = _CHARACTERS[0xD800:] = _SYMBOL
_CHARACTERS[0x3040:0xD800] = WIDE
_CHARACTERS[[point for point in range(0x530) if chr(point).isupper()]] = _UPPER
for _class, _members in {
    _DIGIT: "0123456789",
    _SPACE: " \n",
    _COMMA: ",;，、،",
    _STOP: ".!?。！？।؟",
    _QUOTE: "\"'“”„‘’«»「」",
    _COLON: ":：",
    _ELLIPSIS: "…",
    _BRACKET: "()[]（）【】",
    _SYMBOL: "|/©@#*•·>›_=+$€£",
}.items():
    _CHARACTERS[list(map(ord, _members))] = _class

_OPENERS = np.array([[_LETTER], [_DIGIT], [_QUOTE], [_BRACKET], [_SYMBOL]], np.uint8)
_CLOSERS = np.array([[_STOP], [_QUOTE], [_COLON], [_BRACKET], [_SYMBOL]], np.uint8)
_TELLING = frozenset().union(*VOCABULARIES)
_NO_HITS = (0,) * len(VOCABULARIES)


def squash(counts: Floats | Integers) -> Floats:
    """A difference matters less the larger the count. The result is between -1 and 1."""
    return counts / (np.abs(counts) + 4)


def character_features(texts: list[str], lengths: Integers) -> Floats:
    """The share of each class of character in each block, the classes of its first and last, and its clauses."""
    points = np.frombuffer("".join(texts).encode("utf-32-le", "replace"), np.uint32)
    classes = _CHARACTERS.take(points, mode="clip")
    ends = lengths.cumsum()
    cells = np.arange(0, 12 * len(texts), 12).repeat(lengths) + classes
    counts = np.bincount(cells, minlength=12 * len(texts)).reshape(-1, 12).T
    first, last, last_but_one = classes[ends - lengths], classes[ends - 1], classes[ends - 2]
    trails_off = (last == _ELLIPSIS) | (last_but_one == _ELLIPSIS) | ((last == _STOP) & (last_but_one == _STOP))
    clauses = squash(counts[_COMMA : _STOP + 1])
    return np.concatenate((counts / lengths, first == _OPENERS, last == _CLOSERS, trails_off[None], clauses))


def title_blocks(titles: list[str], texts: list[str]) -> Flags:
    known = "\n".join(titles[:4])[:1000].lower()
    shortest, longest = min(map(len, titles), default=0) * 0.4, min(max(map(len, titles), default=0) * 1.3, 400)
    return np.array([shortest < len(text) < longest and text[:50].lower() in known for text in texts])


def topic_words(titles: list[str], texts: list[str]) -> Floats:
    """How many of the title's longest words each paragraph has."""
    stems = [word[1:6] for word in sorted(titles[0][:300].split(), key=len)[-6:] if len(word) > 4] if titles else []
    return np.array([len([stem for stem in stems if stem in text]) if len(text) > 80 else 0 for text in texts])


def found_in(source: str, texts: list[str]) -> Floats:
    """1 for a block that `source` quotes, 0 for one that it does not, and -1 where there is no telling."""
    if len(source) < 40 or len(source) * len(texts) > 50_000_000:
        return np.full(len(texts), -1.0)
    return np.array([text[:24] in source or text[-24:] in source if len(text) > 25 else -1 for text in texts], float)


def word_features(texts: list[str], wanted: Flags, credits: list[str]) -> Floats:
    """For the `wanted` blocks: their words of each kind of furniture, and whether they name the writer or the site."""
    rows = np.zeros((len(texts), len(VOCABULARIES) + 5), np.float32)
    if read := [texts[place] for place in wanted.nonzero()[0].tolist()]:
        plain = "\n".join([text[:200] for text in read]).lower()
        for mark in ".,:/()!":
            plain = plain.replace(mark, " ")
        rows[wanted] = [_read(text, line.split(), credits) for text, line in zip(read, plain.split("\n"), strict=True)]
    return squash(4 * rows.T)


def _read(text: str, words: list[str], credits: list[str]) -> tuple[float, ...]:
    known = _TELLING.intersection(words)
    hits = [len(known & vocabulary) for vocabulary in VOCABULARIES] if known else _NO_HITS
    furniture = sum(hits[:-1])
    opens_with = furniture > 0 and words[0] in known - VOCABULARIES[-1]
    has_address = "@" in text or "http" in text or "www." in text
    named = [text.find(name) for name in credits]
    return (*hits, furniture / (len(words) + 3), opens_with, has_address, 0 in named, max(named, default=0) > 0)


OTHER, PARAGRAPH, QUOTE, ITEM, ROW, SUBHEADING, HEADLINE = range(7)
_KINDS = {
    name_number(tag): kind
    for kind, tags in enumerate(("p", "blockquote pre", "li dd dt", "tr td th", "h2 h3 h4 h5 h6", "h1"), PARAGRAPH)
    for tag in tags.split()
}
_CUE_BITS = np.array(list(CUES.values()))
_WRAPS_STORY = CUES["lead"] - 1  # The cues that count even on an element that holds the title too.


class Blocks:
    def __init__(
        self, layout: Layout, titles: list[str], description: str, declared_body: str, credits: list[str], is_news: bool
    ) -> None:
        self.titles, self.credits, self.is_news = titles, credits, is_news
        self.texts = texts = layout.texts
        self.count = count = len(texts)
        self.outline = outline = Outline(layout)
        tallies = np.array(layout.counts).reshape(count, -1).T.copy()
        self.elements, self.links, self.images, self.broken, after_links, outward = tallies[:6]
        self.outward = outward * (self.links > 0)
        self.kinds = np.array([_KINDS.get(tag, OTHER) for tag in outline.tags[self.elements].tolist()])

        lengths = np.fromiter(map(len, texts), np.intp, count)
        self.characters = character_features(texts, lengths)
        self.sizes = lengths * (1 + self.characters[WIDE])  # A Han or Hangul character says about twice as much.
        self.markup_shares = np.minimum(tallies[6:] / lengths, 1)
        self.link_shares = self.markup_shares[0]
        self.ends_in_link = (self.links > 0) & (after_links < 2)
        self.declared, self.described = found_in(declared_body, texts), found_in(description, texts)

        self.is_title = title_blocks(titles, texts)
        rank = self.is_title * (2 + (self.kinds >= SUBHEADING)) + (self.kinds == HEADLINE)
        self.title_place = int(rank.argmax())
        self.has_title = bool(rank[self.title_place])
        self.from_title = np.arange(count) - self.title_place
        self._trace_ancestry()
        self.end = next_story(self, self.kinds >= SUBHEADING, self.kinds == HEADLINE)
        self.eligible = np.arange(count) < self.end
        self.eligible[layout.initials] = False
        if "ookie" not in " ".join(titles):
            notices = [place for place, text in enumerate(texts) if "ookie" in text and COOKIE_NOTICE.search(text)]
            self.eligible[notices] = False

    def _trace_ancestry(self) -> None:
        outline, elements = self.outline, self.elements
        holds_title = (outline.firsts <= self.title_place) & (outline.ends > self.title_place)
        cues = outline.cues & np.where(holds_title, _WRAPS_STORY, -1)
        marks = np.array((outline.tags, outline.is_outermost, holds_title, holds_title & outline.is_outermost))
        inherited = outline.inherited(np.concatenate((marks, cues & _CUE_BITS[:, None] != 0)))
        paths, self.depths, shared_with_title, self.shared_depths = inherited[:4]
        self.cue_counts = inherited[4:].astype(np.float32)
        self.cues = _CUE_BITS @ (inherited[4:] > 0)
        self.with_title = holds_title.nonzero()[0][shared_with_title - 1]  # The smallest element that holds both.

        # Lines that breaks separate are siblings inside their own element.
        up = outline.larger
        holders = np.where(outline.spans[elements] > 1, elements, up[elements])
        self.ancestors = np.array((holders, up[holders], up[up[holders]]))
        # Equal numbers mean an equal path of tags; that and equal classes; and equal classes at any depth.
        own, parent = outline.classes[elements], outline.classes[outline.parents[elements]]
        self.unstyled = own == 0
        names = outline.tags[elements] + 3 * np.where(self.unstyled, parent, own)
        _, self.styles, self.names = self.groups = np.array((paths, paths + own + 5 * parent, names)) % 2039

    def unusual_cues(self, mass: Floats) -> Floats:
        """How many more elements with each cue a block is in than the story is, whose `mass` sums to 1.

        A cue on the wrappers of the story itself, such as "sidebar-layout", says nothing against the blocks in them.
        """
        return self.cue_counts - np.vecdot(self.cue_counts, mass.astype(np.float32))[:, None]

    def cues_apart_from(self, story: Flags) -> Integers:
        """As bits, the cues that a block has and most of the story lacks."""
        return _CUE_BITS @ (self.unusual_cues(as_shares(story * self.sizes)) > 0.5)
