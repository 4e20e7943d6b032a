"""Using an outlet's own selector for the body, when what it finds is plausible."""

import re

import numpy as np
from selectolax.lexbor import LexborHTMLParser, SelectolaxError

from corpusmill.transforms.extract.article import Article
from corpusmill.transforms.extract.body import choose
from corpusmill.transforms.extract.cues import CUES
from corpusmill.transforms.extract.scorer import trained_scorer

_ENDS_IN_ID = re.compile(r"#[\w-]+$")


def matching_nodes(tree: LexborHTMLParser, selector: str | None) -> set[int]:
    try:
        nodes = tree.css(selector) if selector else []
    except SelectolaxError:
        return set()
    # An id that is repeated is repeated for the stories that follow this one.
    return {node.mem_id for node in (nodes[:1] if _ENDS_IN_ID.search(selector or "") else nodes)}


def selected_article(generic: Article) -> Article | None:
    """The story within the matched elements, less their captions and links, unless it is a scrap of the real one."""
    blocks, chances = generic.blocks, generic.chances
    within = np.zeros(blocks.count, bool)
    for first, end in generic.layout.marked:
        within[first:end] = True
    if blocks.sizes[generic.keep & within].sum() * 2 <= generic.size:
        # After a redesign, the old class may be on a teaser or a notice.
        within &= ~generic.elsewhere & (blocks.cues & CUES["footer"] == 0)
        if not within.any():
            return None
        chances = trained_scorer().chances(blocks, within)
    # The selector vouches for its text, so less evidence will do.
    keep = choose(blocks, chances**0.6 * within) & within
    standfirst = generic.keep & (blocks.cues & CUES["lead"] != 0) & ~np.logical_or.accumulate(within) & keep.any()
    selected = Article(generic.layout, blocks, chances, keep | standfirst)
    return selected if selected.size > generic.size / 3 else None
