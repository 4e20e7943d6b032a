"""The facts that the report and the explorer's first page both show."""

from typing import TYPE_CHECKING, Any

from corpusmill.config.home import Home
from corpusmill.config.languages import load_languages
from corpusmill.config.settings import Settings
from corpusmill.warehouse.health.status import query_status
from corpusmill.warehouse.report import figures
from corpusmill.warehouse.report.samples import read_samples
from corpusmill.warehouse.report.scores import comparisons
from corpusmill.warehouse.report.summary import Summary

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def overview(home: Home, settings: Settings, sql: "DuckDBPyConnection", summary: Summary) -> dict[str, Any]:
    """The variables of the template `overview.html`."""
    summary.register(sql)
    growth, dates = figures.growth(sql)
    articles, rejects = read_samples(home, sql, summary)
    status, languages = query_status(home, sql), load_languages(settings)
    codes = {collection.language for collection in status.collections}
    return {
        "status": status,
        "language_names": {code: language.name for code in codes if code and (language := languages.get(code))},
        "funnel": figures.funnel(status.collections),
        "growth": growth,
        "dates": dates,
        "splits": figures.split_sizes(sql),
        "classes": figures.classes(sql),
        "lengths": figures.lengths(sql),
        "rejects": rejects,
        "samples": articles,
        "comparisons": comparisons(home, sql),
    }
