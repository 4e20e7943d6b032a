"""The numbers that the scorer sees for each block. Every matrix has a row for a feature and a column for a block.

The weights in scorer.npz belong to these rows in this order: after a change, run benchmarks/extraction/train.py.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import islice

import numpy as np

from corpusmill.transforms.extract.cues import COOKIE_NOTICE, CUES, FURNITURE
from corpusmill.transforms.extract.layout import Layout
from corpusmill.transforms.extract.text_features import (
    WIDE,
    WORD_FEATURES,
    Flags,
    Floats,
    Indexes,
    character_features,
    found_in,
    title_blocks,
    topic_words,
    word_features,
)

OTHER, PARAGRAPH, QUOTE, ITEM, ROW, SUBHEADING, HEADLINE = range(7)
_KINDS = {"p": PARAGRAPH, "blockquote": QUOTE, "pre": QUOTE, "h1": HEADLINE}
_KINDS |= dict.fromkeys(("li", "dd", "dt"), ITEM) | dict.fromkeys(("tr", "td", "th"), ROW)
_KINDS |= dict.fromkeys(("h2", "h3", "h4", "h5", "h6"), SUBHEADING)

_CUE_BITS = np.array(list(CUES.values()))[:, None]
_NEGATIVE_ROWS = slice(list(CUES).index("media"), None)
_FIRST_LOCAL_ROW = list(CUES).index("lead")  # The cues before it name the story's own wrappers.
_SELDOM_STORY = CUES["comments"] | CUES["consent"] | CUES["caption"] | CUES["footer"]


class Blocks:
    """A layout as arrays, with what is known of each block before any is scored."""

    def __init__(
        self, layout: Layout, titles: list[str], description: str, declared_body: str, credits: list[str]
    ) -> None:
        self.credits = credits
        self.texts = texts = layout.texts
        self.count = count = len(texts)
        parents, firsts, ends, cues, tags, classes = zip(*layout.elements, strict=True)
        self.parents, self.firsts, self.ends, self.cues = np.array((parents, firsts, ends, cues))
        self.elements, *tallies = np.array(layout.counts).reshape(count, -1).T
        linked, bold, italic, aside, self.links, self.images, broken, self.after_links = tallies
        self.kinds = np.array([_KINDS.get(tag, OTHER) for tag in tags])[self.elements]

        lengths = np.fromiter(map(len, texts), np.intp, count)
        characters = character_features(texts, lengths)
        self.sizes = lengths * (1 + characters[WIDE])  # A Han or Hangul character says about twice as much.
        self.link_shares = np.minimum(linked / lengths, 1)
        self.ends_in_link = (self.links > 0) & (self.after_links < 2)
        self._trace_ancestry(tags, classes)
        self._cue_rows, self._cue_elements = np.nonzero(self.cues & _CUE_BITS)

        self.is_title = title_blocks(titles, texts)
        headlines = self.kinds == HEADLINE
        self.title_place = int(np.argmax(self.is_title * 2 + headlines + (self.is_title & (self.kinds == SUBHEADING))))
        has_title = self.is_title.any() or headlines.any()
        self.holds_title = (self.firsts <= self.title_place) & (self.ends > self.title_place)
        self.from_title = np.arange(count) - self.title_place
        notices = np.array(["ookie" in text and bool(COOKIE_NOTICE.search(text)) for text in texts])
        self.eligible = ~self._next_stories() & ~(notices & ("ookie" not in " ".join(titles)))
        self.declared = found_in(declared_body, texts)
        self.described = described = found_in(description, texts)
        on_topic = topic_words(titles, texts)
        teasers = (self.kinds >= SUBHEADING) & (self.link_shares > 0.5) | (headlines & ~self.is_title)
        repeats = Counter(texts)
        self.own = np.vstack(
            [
                self.sizes / 20,
                self.link_shares,
                self.links,
                self.ends_in_link,
                self.ends_in_link * self.link_shares,
                bold / lengths,
                italic / lengths,
                aside / lengths,
                broken,
                self.images,
                self.kinds == np.arange(HEADLINE + 1)[:, None],
                self.is_title,
                self.from_title if has_title else np.full(count, 0.5),
                [repeats[text] for text in texts],
                self.declared,
                described,
                on_topic,
                characters,
                self._surroundings(np.array((described > 0, self.declared > 0, on_topic, teasers, self.is_title))),
            ],
            dtype=np.float32,
        )

    def _trace_ancestry(self, tags: Sequence[str], classes: Sequence[str]) -> None:
        """Find each element's nearest larger ancestor, and number the paths of tags and of classes that lead to it."""
        spans = (self.ends - self.firsts).tolist()
        larger, paths, styles, names, depths = [0], [0], [0], [0], [0]
        known: dict[tuple, int] = {}
        number = known.setdefault
        for parent, span, tag, name in islice(zip(self.parents.tolist(), spans, tags, classes, strict=True), 1, None):
            grows = spans[parent] > span
            larger.append(parent if grows else larger[parent])
            depths.append(depths[parent] + grows)
            paths.append(path := number((paths[parent], tag), len(known) + 1))
            styles.append(number((path, name[:24], classes[parent][:12]), len(known) + 1))
            names.append(number((tag, name[:24] or names[parent]), len(known) + 1))
        up = np.array(larger)
        self.depths = np.array(depths)
        self.paths, self.styles, self.names = np.array((paths, styles, names))[:, self.elements]
        self.unstyled = np.array([not name for name in classes])[self.elements]
        # Lines that breaks separate are siblings inside their own element.
        holder = np.where(self.ends[self.elements] - self.firsts[self.elements] > 1, self.elements, up[self.elements])
        self.ancestors = np.array((holder, up[holder], up[up[holder]]))

    def _next_stories(self) -> Flags:
        """Pages that scroll without end go on with other stories, each under a headline like the first."""
        alike = (self.kinds == HEADLINE) & (self.styles == self.styles[self.title_place]) & ~self.is_title
        apart = self.ancestors[0] != self.ancestors[0, self.title_place]
        return np.logical_or.accumulate(alike & apart & ((self.sizes * (self.from_title > 0)).cumsum() > 300))

    def _surroundings(self, marks: Floats) -> Floats:
        """What the elements around each block hold, and what lies between it and the title."""
        running = _running(np.vstack((marks, self.images, self.sizes * self.link_shares, self.sizes > 80)))
        totals = running[:, self.ends] - running[:, self.firsts]
        spans = self.ends - self.firsts
        totals[5:] /= spans
        totals[2] /= totals[7] * spans + 1
        around_title = np.flatnonzero(self.holds_title)
        places = np.arange(self.count)
        shared = np.minimum(
            np.searchsorted(self.firsts[around_title], places, side="right"),
            np.searchsorted(-self.ends[around_title], -places),
        )
        self.with_title = around_title[shared - 1]  # The smallest element that holds both the block and the title.
        return np.vstack(
            (
                totals[:, self.ancestors[:2]].reshape(-1, self.count),
                running[3:, :-1] - running[3:, self.title_place, None],
                self.depths[around_title[-1]] - self.depths[self.with_title],
                self.depths[self.elements] - self.depths[self.with_title],
            )
        )

    def inside(self, cues: int, among: Flags | bool = True) -> Flags:
        """The blocks in an element that has one of these cues, and is not a wrapper around the title too."""
        matching = ((self.cues & cues) != 0) & ~self.holds_title & among
        size = self.count + 1
        steps = np.bincount(self.firsts[matching], minlength=size) - np.bincount(self.ends[matching], minlength=size)
        return steps.cumsum()[:-1] > 0

    def shares(self, mass: Floats) -> Floats:
        """Each element's share of the blocks' `mass`."""
        running = _running(mass)
        return (running[self.ends] - running[self.firsts]) / (running[-1] + 1e-9)

    def prose(self) -> Floats:
        """A first guess at how much of the story each block holds."""
        mass = np.clip(self.sizes * (1 - self.link_shares) ** 2 - 30, 0.1, 600) * self.eligible
        return mass * 0.2 ** (1.0 * self.inside(FURNITURE) + 2 * self.inside(_SELDOM_STORY) + (self.from_title < 0))

    def in_context(self, mass: Floats) -> Floats:
        """Where each block stands, among the elements around it, relative to the page's `mass` of likely story."""
        mass = mass / (mass.sum() + 1e-9)
        running = _running(np.array((mass, self.sizes, self.sizes * self.link_shares)))
        share, size, linked = running[:, self.ends] - running[:, self.firsts]
        spans = self.ends - self.firsts
        of_elements = np.array((share, linked / size, spans))

        # A cue on a wrapper of the whole story, such as "has-sidebar", says little about the blocks in it.
        rows, elements, width = self._cue_rows, self._cue_elements, self.count + 1
        strength = np.where(rows < _FIRST_LOCAL_ROW, 1, 1.02 - share[elements]) * np.where(
            self.holds_title[elements], 0.5, 1
        )
        steps = np.bincount(rows * width + self.firsts[elements], strength, len(CUES) * width)
        steps -= np.bincount(rows * width + self.ends[elements], strength, len(CUES) * width)
        cues = steps.reshape(-1, width).cumsum(axis=1)[:, :-1].round(3).clip(0, 1)

        core = int(np.flatnonzero(share > 0.7)[-1]) if share[0] > 0.7 else 0
        places = np.arange(self.count)
        before = running[0, :-1]
        holders = self.ancestors[0]
        siblings = np.bincount(holders, mass)
        paths, styles = np.bincount(self.paths, mass), np.bincount(self.styles, mass)
        return np.vstack(
            (
                of_elements[:, self.ancestors].reshape(-1, self.count),
                cues,
                np.array(
                    (
                        cues[_NEGATIVE_ROWS].sum(axis=0),
                        mass / (mass.max() + 1e-9),
                        before,
                        before - before[self.title_place],
                        1 - before - mass,
                        siblings[holders],
                        siblings[holders] / (siblings.max() + 1e-9),
                        paths[self.paths],
                        paths[self.paths] / (paths.max() + 1e-9),
                        styles[self.styles],
                        np.bincount(self.names, mass)[self.names],
                        share[self.with_title],
                        np.bincount(self.styles)[self.styles],
                        self.unstyled,
                        self.unstyled == self.unstyled[np.argmax(styles[self.styles])],
                        np.maximum(self.firsts[core] - places, 0),
                        np.maximum(places - self.ends[core] + 1, 0),
                        self.depths[holders] - self.depths[core],
                    )
                ),
            ),
            dtype=np.float32,
        )

    def first_pass(self, within: Flags | bool = True) -> Floats:
        return np.vstack((self.own, self.in_context(self.prose() * within)))

    def second_pass(self, chances: Floats, places: Indexes) -> Floats:
        """For the blocks at `places`: what the first pass made of them and of their surroundings, and their words."""
        chances = chances * self.eligible
        mass = chances**2 * np.minimum(self.sizes, 600)
        edged = np.zeros((5, self.count + 4))
        edged[:, 2:-2] = chances, self.sizes / 20, self.link_shares, self.kinds >= SUBHEADING, self.images
        running = _running(np.array((chances * self.sizes, self.sizes)))
        likely, size = running[:, self.ends] - running[:, self.firsts]
        style_means = np.bincount(self.styles, chances) / np.maximum(np.bincount(self.styles), 1)
        sure = np.flatnonzero(chances > 0.6)
        # Reading words is slow, and tells nothing new of a paragraph that is surely in the middle of the story.
        worth_reading = (
            (chances[places] < 0.9) | (places >= sure[-3:].min(initial=self.count)) | (self.sizes[places] < 90)
        )
        words = np.zeros((len(places), WORD_FEATURES))
        if read := [word_features(self.texts[place], self.credits) for place in places[worth_reading].tolist()]:
            words[worth_reading] = read
        sure = np.concatenate(([-1000], sure, [self.count + 1000]))
        return np.vstack(
            (
                self.own[:, places],
                self.in_context(mass)[:, places],
                edged[:, places + 1],
                edged[:, places + 3],
                edged[0, (places, places + 4)],
                (likely / size)[self.ancestors[:, places]],
                style_means[self.styles[places]],
                places - sure[np.searchsorted(sure, places) - 1],
                sure[np.searchsorted(sure, places, side="right")] - places,
                chances[places],
                chances[places] / (chances.max() + 1e-9),
                words.T,
            ),
            dtype=np.float32,
        )


def _running(values: Floats) -> Floats:
    """Sums such that `sums[..., end] - sums[..., first]` is that of a run of blocks."""
    sums = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    values.cumsum(axis=-1, out=sums[..., 1:])
    return sums
