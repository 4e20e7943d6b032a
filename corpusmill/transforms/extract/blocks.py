"""What is known of each block of a page before any is scored."""

import numpy as np

from corpusmill.transforms.extract.cues import COOKIE_NOTICE, CUES, name_number
from corpusmill.transforms.extract.layout import Layout
from corpusmill.transforms.extract.outline import Flags, Floats, Integers, Outline, as_shares
from corpusmill.transforms.extract.text_features import WIDE, character_features, found_in, title_blocks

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
        self, layout: Layout, titles: list[str], description: str, declared_body: str, credits: list[str]
    ) -> None:
        self.titles, self.credits = titles, credits
        self.texts = texts = layout.texts
        self.count = count = len(texts)
        self.outline = outline = Outline(layout)
        tallies = np.array(layout.counts).reshape(count, -1).T.copy()
        self.elements, self.links, self.images, self.broken, after_links = tallies[:5]
        self.kinds = np.array([_KINDS.get(tag, OTHER) for tag in outline.tags[self.elements].tolist()])

        lengths = np.fromiter(map(len, texts), np.intp, count)
        self.characters = character_features(texts, lengths)
        self.sizes = lengths * (1 + self.characters[WIDE])  # A Han or Hangul character says about twice as much.
        self.markup_shares = np.minimum(tallies[5:] / lengths, 1)
        self.link_shares = self.markup_shares[0]
        self.ends_in_link = (self.links > 0) & (after_links < 2)
        self.declared, self.described = found_in(declared_body, texts), found_in(description, texts)

        self.is_title = title_blocks(titles, texts)
        rank = self.is_title * (2 + (self.kinds >= SUBHEADING)) + (self.kinds == HEADLINE)
        self.title_place = int(rank.argmax())
        self.has_title = bool(rank[self.title_place])
        self.from_title = np.arange(count) - self.title_place
        self._trace_ancestry()
        self.eligible = ~self._next_stories()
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

    def _next_stories(self) -> Flags:
        """Pages that scroll without end go on with other stories, each under a headline like the first."""
        alike = (self.kinds == HEADLINE) & (self.styles == self.styles[self.title_place]) & ~self.is_title
        if not alike.any():
            return alike
        apart = self.ancestors[0] != self.ancestors[0, self.title_place]
        return np.logical_or.accumulate(alike & apart & ((self.sizes * (self.from_title > 0)).cumsum() > 300))

    def unusual_cues(self, mass: Floats) -> Floats:
        """How many more elements with each cue a block is in than the story is, whose `mass` sums to 1.

        A cue on the wrappers of the story itself, such as "sidebar-layout", says nothing against the blocks in them.
        """
        return self.cue_counts - np.vecdot(self.cue_counts, mass.astype(np.float32))[:, None]

    def cues_apart_from(self, story: Flags) -> Integers:
        """As bits, the cues that a block has and most of the story lacks."""
        return _CUE_BITS @ (self.unusual_cues(as_shares(story * self.sizes)) > 0.5)
