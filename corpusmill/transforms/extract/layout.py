"""One walk over the tree, which cuts a page into blocks of text and notes the elements around them."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from selectolax.lexbor import LexborNode

from corpusmill.transforms.extract.cues import CUES, TAG_CUES, cue_bits, name_cues, name_number
from corpusmill.transforms.extract.parsing import TooLarge

MOST_BLOCKS = 60_000

_BLOCK, _SKIP, _BREAK, _IMAGE, _CELL, _SPAN, _LINK, _BOLD, _ITALIC, _TIME, _MENU = range(11)
_ROLES = {
    tag: role
    for role, tags in {
        _BLOCK: "div p li ol dl dt dd h1 h2 h3 h4 h5 h6 article section main aside figure figcaption blockquote pre "
        "table thead tbody tfoot tr caption form fieldset legend label address center details summary dialog hgroup",
        _SKIP: "script style noscript template svg select textarea button iframe object canvas video audio head title "
        "meta link source input rt rp -comment wbr noframes noembed map datalist",
        _BREAK: "br hr",
        _IMAGE: "img amp-img",
        _CELL: "td th",
        _SPAN: "span font u s sub sup small big abbr acronym mark code kbd samp tt del ins bdi bdo nobr ruby rb q data "
        "var dfn strike o:p picture math mi mo mn mrow",
        _LINK: "a",
        _BOLD: "b strong",
        _ITALIC: "i em cite",
        _TIME: "time",
        _MENU: "nav ul header footer",
    }.items()
    for tag in tags.split()
}
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_ASIDE = cue_bits("caption byline media related onward advert share")
_DEEPEST_MENU = 40  # Looking into each of many nested lists would take quadratic time.
_HIDDEN, _OVERLAY = CUES["hidden"], CUES["overlay"]


@dataclass
class Layout:
    """Blocks in reading order, and the elements that hold any, parents before their children."""

    texts: list[str] = field(default_factory=list)
    # A block's element; its links; the images since the block before; whether a line break began it; its characters
    # after the last link; and those in links, bold, italics and inline asides. Nine numbers a block.
    counts: list[int] = field(default_factory=list)
    # An element's parent, first block, the block after its last, cues, tag and class. The first is the root.
    elements: list[tuple[int, int, int, int, int, int]] = field(default_factory=list)
    marked: list[tuple[int, int]] = field(default_factory=list)  # The blocks of each node that was asked for.
    images: list[tuple[int, LexborNode]] = field(default_factory=list)  # Each with the block that follows it.
    times: dict[int, list[LexborNode]] = field(default_factory=dict)  # The <time> elements of a block.


def read_layout(root: LexborNode, wanted: Collection[int] = ()) -> Layout:
    """Cut `root` into blocks. `wanted` holds the `mem_id` of nodes whose blocks the caller needs to know."""
    layout = Layout()
    texts, counts = layout.texts, layout.counts
    elements: list = layout.elements
    parts: list[str] = []
    linked = bold = italic = aside = links = images = broken = after_links = 0  # Of the block being gathered.
    in_link = in_bold = in_italic = 0
    element = 0

    def close_block() -> None:
        nonlocal linked, bold, italic, aside, links, images, broken, after_links
        text = "".join(parts).strip()
        # Most text has only single spaces, and finding that out is quicker than making it so.
        texts.append(text if text.isprintable() and "  " not in text else " ".join(text.split()))
        counts.extend((element, links, images, broken, after_links, linked, bold, italic, aside))
        linked = bold = italic = aside = links = images = broken = after_links = 0
        parts.clear()
        if len(texts) > MOST_BLOCKS:
            raise TooLarge

    # This loop is most of the time that a page takes, hence one function, and no attribute read until it is needed.
    elements.append(None)
    stack: list[tuple[Iterator[LexborNode], LexborNode, str, int, int, int]] = []
    children = root.iter(include_text=True)
    while True:
        for node in children:
            tag = node.tag or "-comment"
            if tag == "-text":
                text = node.text_content or ""
                if text and not text.isspace():
                    parts.append(text)
                    if in_link:
                        linked += len(text.strip())
                        after_links = 0
                    elif linked:
                        after_links += len(text.strip())
                    if in_bold:
                        bold += len(text)
                    if in_italic:
                        italic += len(text)
                elif parts:
                    parts.append(text)
                continue
            role = _ROLES.get(tag)
            if role is None:  # A custom element is inline where it is part of a sentence.
                role = _SPAN if parts or (stack and stack[-1][2] == "p") else _BLOCK
            if parts and role != _BLOCK and (previous := node.prev) is not None and previous.is_empty_text_node:
                parts.append(" ")
            if role == _SKIP:
                continue
            if role == _IMAGE:
                images += 1
                layout.images.append((len(texts), node))
                continue
            if role == _BREAK:
                if parts:
                    close_block()
                    broken = 1
                continue
            if role == _MENU:
                if len(stack) < _DEEPEST_MENU and _is_menu(node):
                    if parts:
                        close_block()
                    continue
                role = _BLOCK
            elif role == _LINK and "href" not in (attributes := node.attrs) and "name" in attributes:
                role = _SPAN
            elif role == _CELL:
                role = _SPAN if _is_short_cell(node) else _BLOCK
                if parts:
                    parts.append(" ")
            if role == _BLOCK:
                if parts:
                    close_block()
                broken = 0
                stack.append((children, node, tag, role, len(texts), element))
                element = len(elements)
                elements.append(None)
                children = node.iter(True, True)  # Without the indentation between tags, a third of all nodes.
            else:
                stack.append((children, node, tag, role, len(texts), len(parts)))
                if role == _LINK:
                    in_link += 1
                elif role == _BOLD:
                    in_bold += 1
                elif role == _ITALIC:
                    in_italic += 1
                elif role == _TIME:
                    layout.times.setdefault(len(texts), []).append(node)
                children = node.iter(True)
            break
        else:
            if not stack:
                break
            children, node, tag, role, first, before = stack.pop()
            if role == _BLOCK:
                if parts:
                    close_block()
                if len(texts) > first:
                    cues, classes = describe(node, tag)
                    elements[element] = (before, first, len(texts), cues, name_number(tag), name_number(classes[:24]))
                else:
                    elements.pop()
                element = before
            elif role == _LINK:
                in_link -= 1
                links += len(parts) > before
            elif role == _BOLD:
                in_bold -= 1
            elif role == _ITALIC:
                in_italic -= 1
            elif len(parts) > before and len(texts) == first:
                cues = describe(node, tag)[0]
                # A short run with a tooltip's class is the word that opens it, and a long one is what opens.
                if before and (cues & _HIDDEN or (cues & _OVERLAY and len("".join(parts[before : before + 40])) > 80)):
                    linked = max(linked - sum(map(len, parts[before:])), 0)
                    del parts[before:]
                elif cues & (_ASIDE | _HIDDEN):
                    aside += sum(map(len, parts[before : before + 20]))
            if wanted and node.mem_id in wanted:
                layout.marked.append((first, len(texts) + bool(parts)))
    if parts:
        close_block()
    elements[0] = (0, 0, len(texts), 0, 0, 0)
    if root.mem_id in wanted:
        layout.marked.append((0, len(texts)))
    return layout


def _is_menu(node: LexborNode) -> bool:
    """Many links of a few words each. Menus are half of a page's nodes, and the parser can tell them quickly."""
    links = len(node.css("a")) if node.tag != "nav" else None
    if links is not None and (links < 4 or len(node.text(strip=True)) > 25 * links):
        return False
    return node.css_first("h1, article, main, time") is None  # An unclosed menu swallows the page.


def _is_short_cell(cell: LexborNode) -> bool:
    """Cells of data join into one line for their row; cells that lay out a page stay apart."""
    for count, node in enumerate(cell.traverse(include_text=True)):
        if count > 12 or node.tag in ("div", "p", "table", "br") or len(node.text_content or "") > 200:
            return False
    return True


def describe(node: LexborNode, tag: str) -> tuple[int, str]:
    """An element's cues and class."""
    cues = TAG_CUES.get(tag, 0)
    classes = ""
    for name, value in node.attributes.items():
        if name == "class":
            classes = value or ""
            cues |= name_cues(classes[:400])
        elif name in ("id", "role", "itemprop", "data-testid", "data-component"):
            cues |= name_cues((value or "")[:100])
        elif name == "hidden" or (name == "style" and value and _HIDING_STYLE.search(value)):
            cues |= _HIDDEN | CUES["undisplayed"]
        elif name == "aria-hidden" and value == "true":
            cues |= _HIDDEN
    return cues, classes


Floats = NDArray[np.floating]
Integers = NDArray[np.integer]
Flags = NDArray[np.bool_]


class Outline:
    def __init__(self, layout: Layout) -> None:
        self.count = len(layout.texts)
        columns = np.fromiter(chain.from_iterable(layout.elements), np.intp).reshape(len(layout.elements), -1)
        self.parents, self.firsts, self.ends, self.cues, self.tags, self.classes = columns.T.copy()
        self.spans = self.ends - self.firsts
        # A wrapper that adds no block to its child's comes right before that child.
        self.is_outermost = self.spans[self.parents] > self.spans
        self.larger = self.parents[np.maximum.accumulate(self.is_outermost * np.arange(len(self.spans)))]

    def totals(self, values: Floats) -> Floats:
        """For each element, the sums of its blocks' `values`."""
        sums = running_sums(values)
        return sums.take(self.ends, -1) - sums.take(self.firsts, -1)

    def inherited(self, values: Integers) -> Integers:
        """For each block, the sums of the `values` of all the elements around it."""
        places, by_end = np.arange(self.count), self.ends.argsort()
        opened = running_sums(values).take(self.firsts.searchsorted(places, "right"), -1)
        return opened - running_sums(values.take(by_end, -1)).take(self.ends[by_end].searchsorted(places, "right"), -1)


def running_sums(values: NDArray) -> NDArray:
    """Sums such that `sums[..., end] - sums[..., first]` is that of a run."""
    sums = np.zeros((*values.shape[:-1], values.shape[-1] + 1), values.dtype)
    np.add.accumulate(values, -1, out=sums[..., 1:])
    return sums


def as_shares(mass: Floats) -> Floats:
    return mass / (mass.sum() + 1e-9)
