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
from corpusmill.transforms.extract.styles import hides

MOST_BLOCKS = 60_000

_BLOCK, _SKIP, _BREAK, _IMAGE, _CELL, _SPAN, _LINK, _BOLD, _ITALIC, _TIME, _MENU, _STAND_IN, _BUTTON = range(13)
_ROLES = {
    tag: role
    for role, tags in {
        _BLOCK: "div p li ol dl dt dd h1 h2 h3 h4 h5 h6 article section main aside figure figcaption blockquote pre "
        "table thead tbody tfoot tr caption form fieldset legend label address center details summary dialog hgroup",
        _SKIP: "script style template svg select textarea iframe object canvas video audio head title "
        "meta link input rt rp -comment wbr noframes noembed map datalist",
        _BREAK: "br hr",
        _IMAGE: "img amp-img",
        _STAND_IN: "source noscript",
        _BUTTON: "button",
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
_TAG_NUMBERS = {tag: name_number(tag) for tag in _ROLES}
_HEADINGS = frozenset(("h2", "h3", "h4", "h5", "dt"))
_NAMING = frozenset(("id", "role", "itemprop", "data-testid", "data-component"))
_PANEL = re.compile(r"accordion|faq|answer|tab-?pane", re.IGNORECASE)
_TIP = re.compile(
    r"(?:tooltip|popover|popup)[-_]*(?:text|content|body|box|bubble|inner|popup|desc|def)|role tooltip", re.I
)
_TIP_OPENER = re.compile(r"trigger|toggle|anchor|term|label|word", re.IGNORECASE)
_INITIAL = re.compile(r"""["“„«‘']?[^\W\d_]""")
_DROP_CAP = re.compile(r"drop|initial|letter|lettrine|letrin|cap", re.IGNORECASE)
_ASIDE = cue_bits("caption byline media related onward advert share")
_DEEPEST_MENU = 40  # Looking into each of many nested lists would take quadratic time.
_HIDDEN, _UNDISPLAYED, _OVERLAY = CUES["hidden"], CUES["undisplayed"], CUES["overlay"]
_OUT_OF_LINE = _HIDDEN | _OVERLAY


@dataclass
class Layout:
    """Blocks in reading order, and the elements that hold any, parents before their children."""

    texts: list[str] = field(default_factory=list)
    # A block's element; its links; the images since the block before; whether a line break began it; its characters
    # after the last link; where that leads; and its characters in links, bold, italics and inline asides.
    counts: list[int] = field(default_factory=list)
    # An element's parent, first block, the block after its last, cues, tag and class. The first is the root.
    elements: list[tuple[int, int, int, int, int, int]] = field(default_factory=list)
    # The first block, the block after the last, cues, class and node of each element, inline ones too, children first.
    parts: list[tuple[int, int, int, str, LexborNode]] = field(default_factory=list)
    initials: list[int] = field(default_factory=list)  # Drop caps that stood alone, and now open the next block.
    marked: list[tuple[int, int]] = field(default_factory=list)  # The blocks of each node that was asked for.
    images: list[tuple[int, LexborNode]] = field(default_factory=list)  # Each with the block that follows it.
    times: dict[int, list[LexborNode]] = field(default_factory=dict)  # The <time> elements of a block.


def read_layout(root: LexborNode, wanted: Collection[int] = (), site: str = "") -> Layout:
    """Cut a page of `site` into blocks. `wanted` holds the `mem_id` of nodes whose blocks the caller needs to know."""
    layout = Layout()
    texts, counts, described = layout.texts, layout.counts, layout.parts
    elements: list = layout.elements
    runs: list[str] = []
    linked = bold = italic = aside = links = images = broken = after_links = outward = 0  # Of the block being gathered.
    in_link = in_bold = in_italic = 0
    element = count = 0
    initial = ""

    def close_block() -> None:
        nonlocal linked, bold, italic, aside, links, images, broken, after_links, outward, count, initial
        text = "".join(runs).strip()
        if initial and len(text) > 30:
            text = _with_initial(layout, initial, runs[0], text)
        initial = text if len(text) < 3 else ""
        # Most text has only single spaces, and finding that out is quicker than making it so.
        texts.append(text if text.isprintable() and "  " not in text else " ".join(text.split()))
        counts.extend((element, links, images, broken, after_links, outward, linked, bold, italic, aside))
        linked = bold = italic = aside = links = images = broken = after_links = outward = 0
        runs.clear()
        count += 1
        if count > MOST_BLOCKS:
            raise TooLarge

    # This loop is most of the time that a page takes, hence one function, and no attribute read until it is needed.
    elements.append(None)
    stack: list[tuple[Iterator[LexborNode], LexborNode, str, int, int, int]] = []
    children = root.iter(include_text=True)
    role_of = _ROLES.get
    while True:
        for node in children:
            tag = node.tag or "-comment"
            if tag == "-text":
                text = node.text_content or ""
                if text and not text.isspace():
                    runs.append(text)
                    if in_link:
                        linked += len(text.strip())
                        after_links = 0
                    elif linked:
                        after_links += len(text.strip())
                    if in_bold:
                        bold += len(text)
                    if in_italic:
                        italic += len(text)
                elif runs:
                    runs.append(text)
                continue
            role = role_of(tag)
            if role != _BLOCK:
                if role is None:  # A custom element is inline where it is part of a sentence.
                    role = _SPAN if runs or (stack and stack[-1][2] == "p") else _BLOCK
                if runs and (previous := node.prev) is not None and previous.is_empty_text_node:
                    runs.append(" ")
                if role == _SKIP:
                    continue
                if role == _LINK:
                    if href := node.attrs.get("href"):
                        # 1 for another site, and -1 for a place on this page.
                        outward = -1 if href[0] == "#" else href[:4] == "http" and site not in href[:60]
                    elif "name" in node.attrs:
                        role = _SPAN
                elif role == _SPAN:
                    pass
                elif role == _IMAGE or role == _STAND_IN:  # noqa: SIM109
                    images += role == _IMAGE
                    layout.images.append((count, node))
                    continue
                elif role == _BREAK:
                    if runs:
                        close_block()
                        broken = 1
                    continue
                elif role == _BUTTON:  # As a heading it is the question that opens an answer.
                    if not (stack and stack[-1][2] in _HEADINGS):
                        continue
                    role = _SPAN
                elif role == _MENU:
                    if len(stack) < _DEEPEST_MENU and _is_menu(node, tag):
                        if runs:
                            close_block()
                        continue
                    role = _BLOCK
                elif role == _CELL:
                    role = _SPAN if _is_short_cell(node) else _BLOCK
                    if runs:
                        runs.append(" ")
            if role == _BLOCK:
                if runs:
                    close_block()
                broken = 0
                stack.append((children, node, tag, role, count, element))
                element = len(elements)
                elements.append(None)
                children = node.iter(True, True)  # Without the indentation between tags, a third of all nodes.
            else:
                stack.append((children, node, tag, role, count, len(runs)))
                if role == _LINK:
                    in_link += 1
                elif role == _BOLD:
                    in_bold += 1
                elif role == _ITALIC:
                    in_italic += 1
                elif role == _TIME:
                    layout.times.setdefault(count, []).append(node)
                children = node.iter(True)
            break
        else:
            if not stack:
                break
            children, node, tag, role, first, before = stack.pop()
            if role == _BLOCK:
                if runs:
                    close_block()
                if count > first:
                    cues, classes = describe(node, tag)
                    elements[element] = (
                        before,
                        first,
                        count,
                        cues,
                        _TAG_NUMBERS.get(tag) or name_number(tag),
                        name_number(classes[:24]) if classes else 0,
                    )
                    described.append((first, count, cues, classes, node))
                else:
                    elements.pop()
                element = before
            else:
                if role == _LINK:
                    in_link -= 1
                    links += len(runs) > before
                elif role == _BOLD:
                    in_bold -= 1
                elif role == _ITALIC:
                    in_italic -= 1
                if len(runs) > before and count == first and (before or role != _LINK):
                    cues, classes = describe(node, tag)
                    if (cues & _OUT_OF_LINE or "tip" in classes) and _is_out_of_line(node, cues, runs, before):
                        linked = max(linked - sum(map(len, runs[before:])), 0) if in_link or role == _LINK else linked
                        del runs[before:]
                        described.append((first, first, cues, classes, node))
                    else:
                        described.append((first, first + 1, cues, classes, node))
                        if cues & (_ASIDE | _HIDDEN) and role in (_SPAN, _TIME):
                            aside += sum(map(len, runs[before : before + 20]))
            if wanted and node.mem_id in wanted:
                layout.marked.append((first, count + bool(runs)))
    if runs:
        close_block()
    elements[0] = (0, 0, count, 0, 0, 0)
    if root.mem_id in wanted:
        layout.marked.append((0, count))
    return layout


def _with_initial(layout: Layout, initial: str, opening: str, text: str) -> str:
    """A paragraph with its first letter, where that stood before it as a drop cap."""
    place = len(layout.texts) - 1
    is_named = any(first == place and _DROP_CAP.search(classes) for first, _, _, classes, _ in layout.parts[-6:])
    if not (_INITIAL.fullmatch(initial) and initial[-1].isupper() and (is_named or text[0].islower())):
        return text
    layout.initials.append(place)
    return f"{initial} {text}" if opening[0] in " \xa0" and not opening[1:2].isspace() else initial + text


def _is_out_of_line(node: LexborNode, cues: int, runs: list[str], before: int) -> bool:
    """Whether an inline element is hidden or a tooltip, and so no part of the sentence around it."""
    if cues & _UNDISPLAYED:
        return True
    if cues & _HIDDEN:  # A drop cap is hidden from screen readers only.
        return before > 1 or (before == 1 and len(runs[0]) > 2)
    if not before:
        return False
    names = " ".join(f"{name} {value}" for name, value in node.attributes.items() if name in ("class", "role"))
    if len("".join(runs[before : before + 40])) > 80:
        return bool(cues & _OVERLAY) and not _TIP_OPENER.search(names)
    # A short run with a tooltip's class is the word that opens it, unless it follows that word.
    parent, previous = node.parent, node.prev
    if previous is None or parent is None or _TIP_OPENER.search(names):
        return "role tooltip" in names
    is_inside = parent.tag in ("abbr", "dfn") or (parent.tag in ("span", "a") and describe(parent, "")[0] & _OVERLAY)
    return bool(is_inside or _TIP.search(names))


def _is_menu(node: LexborNode, tag: str) -> bool:
    """Many links of a few words each. Menus are half of a page's nodes, and the parser can tell them quickly."""
    if tag != "nav" and ((links := len(node.css("a"))) < 4 or len(node.text(strip=True)) > 25 * links):
        return False
    if tag == "ul":
        previous = node.prev
        previous = previous.prev if previous is not None and previous.is_text_node else previous
        # A list that a paragraph introduces may be the story's.
        if (previous is not None and previous.tag == "p") or re.search("auth?or|byline", node.attrs.get("class") or ""):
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
    attributes = node.attributes
    if not attributes:
        return cues, ""
    if classes := attributes.pop("class", None) or "":
        cues |= name_cues(classes[:400])
    for name, value in attributes.items():
        if name in _NAMING:
            cues |= name_cues((value or "")[:100])
        elif name == "hidden" or (name == "style" and value and hides(value[:600], is_leaf=tag in ("p", "span"))):
            # A reader opens an accordion's answers and a box's tabs.
            is_panel = _PANEL.search(f"{classes} {attributes.get('id')} {attributes.get('role')}")
            cues |= _HIDDEN if is_panel else _HIDDEN | _UNDISPLAYED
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
