"""From the scorer's chances to the story's text, with the few rules that must hold whatever it learned."""

import numpy as np

from corpusmill.transforms.extract.cues import BOILERPLATE, CUES, FURNITURE
from corpusmill.transforms.extract.declared import Declared
from corpusmill.transforms.extract.features import HEADLINE, OTHER, SUBHEADING, Blocks, Flags, Floats
from corpusmill.transforms.extract.layout import Layout
from corpusmill.transforms.extract.title import declared_titles

_LIKELY, _POSSIBLE, _CONCEIVABLE = 0.45, 0.2, 0.03
_NEVER_STORY = CUES["caption"] | CUES["comments"] | CUES["consent"]
_SHORTEST_REPEAT = 60


def read_blocks(layout: Layout, declared: Declared) -> Blocks:
    description = declared.first("og:description", "description") or ""
    return Blocks(
        layout,
        titles=declared_titles(declared),
        description=description,
        declared_body=declared.first("ld:articleBody") or "",
        credits=[name for name in map(declared.first, ("ld:author", "author", "og:site_name")) if name],
    )


def choose(blocks: Blocks, chances: Floats) -> Flags:
    """The blocks of the story."""
    chances = chances / max(chances.max(), 0.1)
    keep = chances > _LIKELY
    if not keep.any():
        return keep
    mass = keep * blocks.sizes
    minor = blocks.shares(mass) < 0.5
    plain = (blocks.link_shares < 0.5) & ~blocks.inside(FURNITURE, minor)

    # What is dressed like the story, or stands between its paragraphs, needs less evidence.
    keep |= plain & (blocks.names == np.bincount(blocks.names, mass).argmax()) & (chances > _POSSIBLE)
    keep |= plain & _between(keep) & (blocks.kinds != OTHER) & (chances > _CONCEIVABLE)
    keep &= ~blocks.inside(_NEVER_STORY, minor) & ~_pointers(blocks) & ~_next_stories(blocks, keep)
    keep[blocks.title_place] &= not (
        blocks.is_title[blocks.title_place] or blocks.kinds[blocks.title_place] == HEADLINE
    )
    return _trim(blocks, keep, chances)


def _next_stories(blocks: Blocks, keep: Flags) -> Flags:
    """Pages that scroll without end go on with other stories, each under a headline like the first."""
    title = blocks.title_place
    alike = (blocks.kinds == HEADLINE) & (blocks.styles == blocks.styles[title]) & ~blocks.is_title
    apart = blocks.ancestors[0] != blocks.ancestors[0, title]
    return np.logical_or.accumulate(alike & apart & ((keep * blocks.sizes * (blocks.from_title > 0)).cumsum() > 200))


def _trim(blocks: Blocks, keep: Flags, chances: Floats) -> Flags:
    """Drop appeals to the reader at the end or in doubt, and headings and labels with nothing kept under them."""
    places = np.flatnonzero(keep).tolist()
    doubtful = np.flatnonzero(keep & (chances < 0.8)).tolist()
    for place in {*places[1:][-3:], *doubtful[:40]}:
        text = blocks.texts[place]
        keep[place] = len(text) > 400 or text[0] in '“„"«' or not BOILERPLATE.search(text.lower())
    for place in places[::-1]:
        text, following = blocks.texts[place], place + 1
        introduces = blocks.kinds[place] == SUBHEADING or (text[-1] == ":" and len(text) < 40)
        if introduces and not keep[following : following + 1].any() and len(places) > 1:
            over_links = following < blocks.count and blocks.link_shares[following] > 0.5 and len(text) < 40
            keep[place] &= keep[following:].any() and not over_links
    return keep


def _between(keep: Flags) -> Flags:
    return np.logical_or.accumulate(keep) & np.logical_or.accumulate(keep[::-1])[::-1]


def _pointers(blocks: Blocks) -> Flags:
    """Another story's headline as a link, perhaps after a label."""
    return blocks.ends_in_link & (blocks.links == 1) & (blocks.link_shares > 0.55) & (blocks.sizes > 30)


def story(blocks: Blocks, keep: Flags) -> str:
    """A line for each block. A page may hold a paragraph twice, for two sizes of screen."""
    lines = {}
    for place in np.flatnonzero(keep).tolist():
        text = blocks.texts[place]
        lines[text if len(text) >= _SHORTEST_REPEAT else place] = text
    return "\n".join(lines.values())
