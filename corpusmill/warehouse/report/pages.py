"""What the report and the explorer both need in order to fill their templates."""

import re
from collections.abc import Callable
from datetime import date
from importlib.metadata import version
from importlib.resources import files
from urllib.parse import unquote

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from corpusmill.registry import DEFAULT_KIND, kinds
from corpusmill.text import counted
from corpusmill.transforms.masking import mask, mask_address

STYLE = (files(__package__) / "style.css").read_text("utf-8")
_NOTHING = "–"
_WEB_ADDRESS = re.compile(r"https?://\S{1,2000}", re.IGNORECASE)
_ESCAPED_WORD = re.compile(r"(?<!\S)[^\s%]*+%\S+")


def environment(*packages: str, address: Callable[..., str | None] = lambda *_, **__: None) -> Environment:
    """With the templates of further `packages`. `address(page, **filters)` gives a figure's link, if it has one."""
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(package) for package in (*packages, __package__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    filters = (number, compact, percent, score, day, counted, masked, masked_address, shortened, web_link, short_name)
    templates.filters |= {one.__name__: one for one in filters}
    templates.filters["noun"] = lambda kind: kinds()[kind].release.noun
    templates.globals |= {"address": address, "default_kind": DEFAULT_KIND, "version": version("corpusmill")}
    return templates


def masked(text: str | None) -> str:
    """As a release masks it, and also where a link spells a contact with escapes, as in `ion%40ziar.ro`."""
    text = mask(text or "")
    return _ESCAPED_WORD.sub(lambda word: masked_address(word[0]), text) if "%" in text else text


def masked_address(url: str) -> str:
    plain = unquote(unquote(url))
    return url if (hidden := mask_address(plain)) == plain else hidden


def web_link(url: str | None) -> str | None:
    """The address, if it is safe to follow and gives no contact away."""
    return url if url and _WEB_ADDRESS.fullmatch(url) and masked_address(url) == url else None


def shortened(text: str | None, most: int = 180) -> str:
    text = " ".join(masked((text or "")[: most + 500]).split())
    return text if len(text) <= most else text[:most].rsplit(" ", 1)[0] + "…"


def short_name(path: str) -> str:
    return "/".join(path.split("/")[-2:])


def number(value: float | None) -> str:
    return _NOTHING if value is None else f"{value:,.0f}"


def compact(value: float) -> str:
    for size, letter in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value >= size * 0.9995:
            return f"{value / size:.3g}{letter}"
    return number(value)


def percent(share: float | None) -> str:
    if share is None:
        return _NOTHING
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def score(value: float | None) -> str:
    if value is None or float(value).is_integer() or abs(value) >= 1000:
        return number(value)
    return f"{value:.{1 if abs(value) >= 100 else 3}f}"


def day(value: date | None) -> str:
    return f"{value.day} {value:%b} {value.year}" if value else _NOTHING
