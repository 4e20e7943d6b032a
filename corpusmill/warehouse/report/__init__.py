"""The corpus report: one HTML page that loads nothing and runs nothing."""

import base64
import hashlib
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from corpusmill.config.home import Home
from corpusmill.config.languages import load_languages
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.files import write_atomically
from corpusmill.registry import DEFAULT_KIND, kinds
from corpusmill.text import counted
from corpusmill.warehouse.health.status import query_status
from corpusmill.warehouse.report import figures, samples
from corpusmill.warehouse.storage.catalog import connect

_NOTHING = "–"
_STYLE = (files(__package__) / "style.css").read_text("utf-8")
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
CONTENT_SECURITY_POLICY = (
    f"default-src 'none'; img-src data:; style-src 'sha256-{_STYLE_HASH}'; base-uri 'none'; form-action 'none'"
)


def write_report(home: Home, settings: Settings, out: Path | None = None, *, exact: bool = False) -> Path:
    home.require()
    target = (out or home.report).expanduser().resolve()
    if target.is_dir():
        target /= home.report.name
    elif target.is_file() and target.suffix.lower() not in (".html", ".htm"):
        raise CorpusmillError(f"{target} exists and is no web page, so it is not overwritten. Give another `out=`.")
    page = render_report(home, settings, exact=exact).encode(errors="replace")
    try:
        write_atomically(target, page)
    except (FileExistsError, NotADirectoryError) as error:
        raise CorpusmillError(f"A file stands where {target} needs a folder. Give another `out=`.") from error
    return target


def render_report(home: Home, settings: Settings, *, exact: bool = False) -> str:
    """`exact` counts unique words in full, where a large corpus would have them estimated."""
    with connect(home) as sql, ThreadPoolExecutor(1) as aside:
        # Judging the outlets is mostly Python, and the rest is mostly DuckDB, so they overlap well.
        pending = aside.submit(query_status, home, sql.cursor())
        facts = {
            "splits": figures.split_sizes(sql, exact=exact),
            "rejects": samples.rejects(sql),
            "classes": figures.classes(sql),
            "lengths": figures.lengths(sql),
            "samples": samples.articles(home, sql),
            "scores": figures.scores(sql),
            "status": (status := pending.result()),
            "growth": figures.growth_charts(sql, status.sources),
            "funnel": figures.funnel(status.collections),
        }
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {one.__name__: one for one in (number, compact, percent, score, day, counted)}
    templates.filters["noun"] = lambda kind: kinds()[kind].release.noun
    return templates.get_template("report.html").render(
        **facts,
        language_names={code: language.name for code, language in load_languages(settings).items()},
        default_kind=DEFAULT_KIND,
        name=home.root.name,
        made_at=datetime.now(UTC),
        version=version("corpusmill"),
        style=_STYLE,
        policy=CONTENT_SECURITY_POLICY,
    )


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
    if value is None or value.is_integer() or abs(value) >= 1000:
        return number(value)
    return f"{value:.{1 if abs(value) >= 100 else 3}f}"


def day(value: date | None) -> str:
    return f"{value.day} {value:%b %Y}" if value else _NOTHING
