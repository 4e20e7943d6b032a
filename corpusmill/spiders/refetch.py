"""Fetching a given list of articles, as politely as a crawl and with no discovery."""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple
from urllib.parse import urljoin

from corpusmill.config.home import Home
from corpusmill.config.outlets import Outlet, load_outlets, site_name
from corpusmill.config.settings import Settings
from corpusmill.records import Lead
from corpusmill.spiders.discovery.entries import Entry, absolute, key_of
from corpusmill.spiders.discovery.frontier import Candidate
from corpusmill.spiders.discovery.site import read_site_images
from corpusmill.spiders.discovery.window import Window
from corpusmill.spiders.harvest import Harvest, Visit
from corpusmill.spiders.outcomes import Outcome
from corpusmill.spiders.runs import OutletRun, Progress, Work, crawl_settings, run_outlets
from corpusmill.transforms.urls import url_key
from corpusmill.warehouse.storage.removals import load_removals

Result = Literal["stored", "gone", "failed"]


class Wanted(NamedTuple):
    url: str
    outlet: str
    language: str | None


def fetch_articles(
    home: Home,
    settings: Settings,
    wanted: Iterable[Wanted],
    *,
    delay: float | None = None,
    allow_hosts: Iterable[str] = (),
    on_progress: Callable[[Progress], None] | None = None,
) -> dict[str, Result]:
    """What became of each address: `stored` now or before, `gone` for good, or `failed` and worth another call.

    Someone else may have written the list, so it cannot name a private host. `allow_hosts`, or the settings, must.
    """
    options, outlets, removals = crawl_settings(settings, delay), load_outlets(settings), load_removals(home)
    outcomes: dict[str, Result] = {}
    by_outlet = defaultdict(list)
    for article in wanted:
        is_removed = article.outlet in removals.outlets or removals.has_address([url_key(article.url)])
        if is_removed or absolute(article.url, "") is None or not site_name(article.url):
            outcomes[article.url] = "gone"
        else:
            outcomes[article.url] = "failed"
            by_outlet[article.outlet].append(article)
    works: list[tuple[Outlet, Work]] = []
    for name, articles in by_outlet.items():
        outlet = outlets.get(name) or Outlet(name, urljoin(articles[0].url.strip(), "/"), articles[0].language)
        works.append((outlet, _ListFetch(outlet, articles, outcomes)))
    if works:
        named = [*allow_hosts, *(outlet.url for outlet in outlets.values())]
        run_outlets(home, settings, options, works, named, on_progress)
    return outcomes


@dataclass
class _ListFetch:
    outlet: Outlet
    articles: list[Wanted]
    outcomes: dict[str, Result]

    async def __call__(self, shift: OutletRun) -> None:
        log = shift.log
        log.routes["address"] = None
        by_key = {key_of(article.url): article for article in self.articles}
        unknown = set(shift.intake.unknown(article.url for article in by_key.values()))
        for key, article in by_key.items():
            log.mark(key, Outcome.WAITING if article.url in unknown else Outcome.KNOWN)
        site_images = await read_site_images(shift.web, next(iter(unknown))) if unknown else ()
        gone = set()

        async def candidates() -> AsyncIterator[Candidate]:
            for key, article in by_key.items():
                if log.outcomes.get(key) is Outcome.WAITING:
                    yield Candidate(Entry(article.url), key, "address")

        def lead(candidate: Candidate) -> Lead:
            return Lead(self.outlet.name, by_key[candidate.key].language, run=shift.run, site_images=site_images)

        def on_visit(visit: Visit) -> None:
            if visit.outcome is Outcome.NO_ARTICLE or (visit.error and visit.error.kind == "gone"):
                gone.add(visit.candidate.key)
            shift.report()

        try:
            await Harvest(self.outlet, shift.web, shift.intake, log, Window(None), lead, on_visit).gather(candidates())
        finally:
            shift.intake.flush()
        for article in self.articles:
            if log.outcomes.get(key := key_of(article.url)) in (Outcome.STORED, Outcome.KNOWN):
                self.outcomes[article.url] = "stored"
            elif key in gone:
                self.outcomes[article.url] = "gone"
