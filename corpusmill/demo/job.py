"""Choosing a folder for the demo, and filling it by the same jobs that a user would run."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock

from corpusmill.api.corpus import Corpus
from corpusmill.api.results import Released
from corpusmill.config.home import DEMO_FOLDER, Home
from corpusmill.config.settings import Settings
from corpusmill.demo.papers import Paper, Story, load_papers
from corpusmill.demo.site import Site
from corpusmill.errors import CorpusmillError
from corpusmill.files import write_atomically
from corpusmill.progress import silent
from corpusmill.registry import DEFAULT_KIND
from corpusmill.spiders.crawl import crawl
from corpusmill.warehouse.health.status import read_status
from corpusmill.warehouse.storage.catalog import connect
from corpusmill.warehouse.storage.history import Run
from corpusmill.warehouse.storage.inbox import recover_inboxes
from corpusmill.warehouse.storage.removals import load_removals
from corpusmill.warehouse.storage.store import Store

_FIRST_EDITION = 10  # Stories of each paper. The rest come out before a second crawl.
# A tenth of so few articles could leave a split empty.
_SETTINGS = {"languages": {"fil": {"splits": [0.6, 0.2, 0.2]}}}


def choose_home(given: Path | None) -> tuple[Home, Home | None]:
    """The folder for the demo, and the one that the user named if that holds other data."""
    named = Home.find(given) if given or os.environ.get("CORPUSMILL_HOME") else None
    if named and not _holds_other_data(named):
        return named, None
    own = (Home.find(DEMO_FOLDER if number == 1 else f"{DEMO_FOLDER}-{number}") for number in count(1))
    return next(home for home in own if not _holds_other_data(home)), named


def crawl_papers(home: Home) -> list[list[Run]]:
    """Serve the papers and crawl them twice. Gives each crawl's runs; none if the folder has every story."""
    home.create()
    write_atomically(_mark(home), b"")
    with FileLock(home.state / "demo.lock"), ExitStack() as serving:
        recover_inboxes(Store(home, Settings(_SETTINGS), DEFAULT_KIND))
        sites = [serving.enter_context(Site(paper)) for paper in load_papers()]
        outlets = {site.paper.name: {"url": site.url, "language": site.paper.language} for site in sites}
        settings = Settings(_SETTINGS | {"outlets": outlets})
        crawls = []
        for edition in (slice(_FIRST_EDITION), slice(_FIRST_EDITION, None)):
            if names := list(_publish(home, sites, edition)):
                crawls.append(crawl(home, settings, names, delay=0))
                if failed := next((run for run in crawls[-1] if run.status != "ok"), None):
                    raise CorpusmillError(f"The demo could not crawl its own site on 127.0.0.1. {failed.error}")
    return crawls


def release_papers(home: Home) -> dict[str, Released]:
    """One release for each language."""
    languages = sorted({paper.language for paper in load_papers()})
    corpus = Corpus(home, settings=Settings(_SETTINGS), progress=silent)
    return {code: corpus.release(f"demo-{code}", language=code) for code in languages}


def _publish(home: Home, sites: list[Site], edition: slice) -> Iterator[str]:
    """Only what the folder lacks: the ports differ from run to run, so a stored story would come back as a copy."""
    removed = load_removals(home).outlets
    with connect(home) as sql:
        rows = sql.execute("SELECT outlet, url FROM articles UNION ALL SELECT outlet, url FROM rejects").fetchall()
    stored = {(outlet, urlsplit(url or "").path) for outlet, url in rows}

    def missing(paper: Paper) -> list[Story]:
        return [story for story in paper.stories[edition] if (paper.name, story.path) not in stored]

    for site in sites:
        if site.paper.name not in removed and (stories := missing(site.paper)):
            site.publish(stories)
            yield site.paper.name


def _holds_other_data(home: Home) -> bool:
    if not _mark(home).exists():
        return any(folder.exists() for folder in (home.archive, home.releases, home.models))
    status = read_status(home)
    outlets = {source.outlet for source in status.sources} | {health.outlet for health in status.health}
    has_other_kinds = any(collection.kind != DEFAULT_KIND for collection in status.collections)
    return has_other_kinds or bool(outlets - {paper.name for paper in load_papers()})


def _mark(home: Home) -> Path:
    return home.state / "demo"
