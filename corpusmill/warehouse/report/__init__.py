"""The corpus report: one HTML page that loads nothing and runs nothing."""

import base64
import hashlib
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.files import write_atomically
from corpusmill.warehouse.report.figures import count_unique_words, split_sizes
from corpusmill.warehouse.report.overview import overview
from corpusmill.warehouse.report.pages import STYLE, environment
from corpusmill.warehouse.report.summary import Summary
from corpusmill.warehouse.storage.catalog import connect

_STYLE_HASH = base64.b64encode(hashlib.sha256(STYLE.encode()).digest()).decode()
CONTENT_SECURITY_POLICY = (
    f"default-src 'none'; img-src data:; style-src 'sha256-{_STYLE_HASH}'; base-uri 'none'; form-action 'none'"
)


def write_report(home: Home, settings: Settings, out: Path | None = None, *, exact: bool = False) -> Path:
    home.require()
    target = (out or home.report).expanduser().resolve()
    if target.is_dir():
        target /= home.report.name
    elif target.is_file() and target.suffix.lower() not in (".html", ".htm"):
        raise CorpusmillError(f"{target} is not an HTML file, so it was not overwritten. Give another `out=`.")
    page = render_report(home, settings, exact=exact).encode(errors="replace")
    try:
        write_atomically(target, page)
    except (FileExistsError, NotADirectoryError) as error:
        raise CorpusmillError(
            f"Cannot write {target}, because part of its path is a file. Give another `out=`."
        ) from error
    return target


def render_report(home: Home, settings: Settings, *, exact: bool = False) -> str:
    """`exact` counts unique words in full, where a large corpus would have them estimated."""
    with connect(home) as sql, sql.cursor() as second, ThreadPoolExecutor(1) as pool:
        summary = Summary(sql)
        summary.register(second)
        # DuckDB reads the texts while Python judges the outlets' runs.
        counting = pool.submit(count_unique_words, second, sizes := split_sizes(second), exact=exact)
        try:
            facts = overview(home, settings, sql, summary) | {"splits": sizes}
            counting.result()
        finally:
            second.interrupt()  # After an error or Ctrl-C, nobody waits for the count.
    page = environment().get_template("report.html")
    return page.render(
        **facts,
        name=home.root.name,
        made_at=datetime.now(UTC),
        style=STYLE,
        policy=CONTENT_SECURITY_POLICY,
    )
