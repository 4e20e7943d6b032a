"""Training examples: a page's blocks, labelled by aligning them with its true body, and harder copies of the page."""

import random
import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from invented import invent_page
from selectolax.lexbor import LexborHTMLParser

from corpusmill.transforms.extract.body import read_blocks, story_region
from corpusmill.transforms.extract.cues import TAG_CUES
from corpusmill.transforms.extract.declared import Declared
from corpusmill.transforms.extract.features import Blocks
from corpusmill.transforms.extract.layout import Layout, read_layout


@dataclass
class Example:
    page: dict
    blocks: Blocks
    labels: np.ndarray  # 1 for story, 0 for furniture, NaN for text that may be either.
    is_copy: bool

    @property
    def weights(self) -> np.ndarray:
        """A block counts for its share of the story, as in the score, but long stories for more than short ones."""
        sizes = np.minimum(self.blocks.sizes, 400) + 40
        shares = sizes / (sizes[self.labels == 1].sum() + 800) ** 0.6
        return np.where(np.isnan(self.labels), 0, shares * (0.5 if self.is_copy else 1))


def make_examples(page: dict) -> list[Example]:
    """The page as it is, cut down, and with its story in invented layouts."""
    invented = filter(None, (invent_page(page, seed) for seed in range(3)))
    as_read = _read(page, is_copy=False)[0]
    return [as_read, *_cut_down(page), *(_read(copy, is_copy=True)[0] for copy in invented)]


def _read(page: dict, *, is_copy: bool, entire: bool = False) -> tuple[Example, Layout, Declared]:
    tree = LexborHTMLParser(page["html"])
    declared = Declared(tree)
    layout = read_layout(tree.body if entire else story_region(tree, declared))
    labels = _label(layout.texts, page["body"], page.get("optional") or "")
    blocks = read_blocks(layout, declared)
    labels[_left_out_by_mistake(blocks, labels)] = np.nan
    if blocks.sizes[labels == 1].sum() < 0.7 * len(page["body"]):
        labels[:] = np.nan  # The true body is not in the page's markup, so nothing can be learned from it.
    return Example(page, blocks, labels, is_copy), layout, declared


def _cut_down(page: dict) -> list[Example]:
    """The page as a brief story, and as a site with no telling class names might serve it."""
    whole, layout, declared = _read(page, is_copy=True, entire=True)
    blocks, labels = whole.blocks, whole.labels
    story = np.flatnonzero(labels == 1)
    if not len(story):
        return []
    examples = []
    chance = random.Random(page["url"])
    # A story is cut after a paragraph of its main text, not after a summary or a list of key points.
    main_style = blocks.styles == _story_style(blocks, labels)
    long_ones = [place for place in story if main_style[place] and blocks.sizes[place] > 80] or story
    for paragraphs, nameless, bare in (
        (chance.randint(1, 4), chance.random() < 0.25, chance.random() < 0.4),
        (chance.randint(3, 12), True, chance.random() < 0.3),
    ):
        keep = np.ones(len(labels), bool)
        keep[long_ones[:paragraphs][-1] + 1 : story[-1] + 1] = False
        keep[story[-1] :] &= ~np.isnan(labels[story[-1] :])
        if bare:
            keep[: max(0, story[0] - chance.randint(2, 8))] = False
            keep[story[-1] + chance.randint(1, 6) :] = False
        if nameless or bare:
            declared.articles = []
        copy = _cut(layout, keep, nameless)
        examples.append(Example(page, read_blocks(copy, declared), labels[keep], is_copy=True))
    return examples


def _story_style(blocks: Blocks, labels: np.ndarray) -> int:
    return int(np.bincount(blocks.styles, (labels == 1) * blocks.sizes).argmax())


def _left_out_by_mistake(blocks: Blocks, labels: np.ndarray) -> np.ndarray:
    """Some true bodies stop halfway. Many long paragraphs styled like the story's are no lesson in furniture."""
    alike = (blocks.styles == _story_style(blocks, labels)) & (blocks.link_shares < 0.5) & (labels == 0)
    suspects = np.flatnonzero(alike & (blocks.sizes > 140))
    between = np.zeros(blocks.count, bool)
    if len(suspects) >= 3:
        between[suspects[0] : suspects[-1] + 1] = True
    return between & (labels == 0) & (blocks.link_shares < 0.5)


def _cut(layout: Layout, keep: np.ndarray, nameless: bool) -> Layout:
    places = np.concatenate(([0], keep.cumsum())).tolist()
    numbers, elements = {}, []
    for number, (parent, first, end, cues, tag, classes) in enumerate(layout.elements):
        if places[end] > places[first]:
            numbers[number] = len(elements)
            cues = TAG_CUES.get(tag, 0) if nameless else cues
            elements.append((numbers[parent], places[first], places[end], cues, tag, classes))
    counts = np.array(layout.counts).reshape(len(keep), -1)[keep]
    counts[:, 0] = [numbers[number] for number in counts[:, 0]]
    return Layout([text for text, kept in zip(layout.texts, keep, strict=True) if kept], list(counts.flat), elements)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.replace("\u00ad", ""))


def _label(texts: list[str], body: str, optional: str) -> np.ndarray:
    """Pick the run of blocks that covers most of the body in order, so that a pull quote is not taken for it."""
    truth = _words(body)
    starts, lines, at = defaultdict(list), defaultdict(list), 0
    for place in range(len(truth) - 2):
        starts[tuple(truth[place : place + 3])].append(place)
    for line in map(_words, body.split("\n")):
        lines[tuple(line)].append(at)
        at += len(line)

    matches = []  # A block, where it starts and ends in the body, and the words that it gets right.
    labels = np.zeros(len(texts))
    spare = f" {' '.join(_words(optional))} "
    for block, words in enumerate(map(_words, texts)):
        found = [(at, starts.get(tuple(words[at : at + 3]))) for at in range(len(words) - 2)]
        found = [(at, places) for at, places in found if places]
        if not words or (f" {' '.join(words)} " in spare and (len(words) > 3 or texts[block] in optional.split("\n"))):
            labels[block] = np.nan if words else 0
        elif tuple(words) in lines:
            matches += [(block, start, start + len(words), len(words)) for start in lines[tuple(words)][:8]]
        elif len(words) > 3 and len(found) > 0.6 * (len(words) - 2):
            offset, places = min(found, key=lambda pair: len(pair[1]))
            matches += [(block, at - offset, at - offset + len(words), len(found)) for at in places[:3]]
    if not matches:
        return labels

    block, start, end, gain = np.array(matches).T
    best, previous = gain.astype(float), np.full(len(matches), -1)
    for match in range(1, len(matches)):
        slack = (end[match] - start[match]) * 0.3
        fits = (block[:match] < block[match]) & (end[:match] <= start[match] + slack) & (start[:match] < start[match])
        totals = np.where(fits, best[:match] - 0.05 * (block[match] - block[:match]), 0)
        if totals.max() > 0:
            previous[match] = totals.argmax()
            best[match] += totals.max()
    labels[block[gain > 25]] = np.nan  # A long block that is out of order or repeated is not furniture either.
    match = int(best.argmax())
    while match >= 0:
        labels[block[match]] = 1
        match = previous[match]
    return labels
