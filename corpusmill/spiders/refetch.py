"""Fetching a given list of articles, as politely as a crawl and with no discovery."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Iterable
from functools import partial
from typing import Literal, NamedTuple
from urllib.parse import urljoin

from msgspec import structs

from corpusmill.config.home import Home
from corpusmill.config.outlets import Outlet, load_outlets, site_name
from corpusmill.config.settings import Settings
from corpusmill.progress import Progress, silent
from corpusmill.records import Lead
from corpusmill.spiders.discovery.entries import Entry, absolute, key_of
from corpusmill.spiders.discovery.frontier import Candidate
from corpusmill.spiders.discovery.site import read_site_images
from corpusmill.spiders.engine import OutletCrawler
from corpusmill.spiders.news import ArticleSpider, opts_out
from corpusmill.spiders.outcomes import Outcome
from corpusmill.spiders.runs import OutletRun, Visit, Work, crawl_settings, run_outlets
from corpusmill.transforms.urls import url_key
from corpusmill.warehouse.storage.removals import load_removals

Result = Literal["stored", "gone", "failed", "opt_out"]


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
    progress: Progress = silent,
) -> dict[str, Result]:
    """What became of each address: `stored` now or before, `gone`, `opt_out`, or `failed` and worth another call.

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
        works.append((outlet, partial(_fetch_list, articles, outcomes)))
    if works:
        named = [*allow_hosts, *(outlet.url for outlet in outlets.values())]
        run_outlets(home, settings, options, works, named, progress)
    return outcomes


class ListSpider(ArticleSpider):
    name = "list"
    articles: dict[int, Wanted]
    _site_images: tuple[str, ...] = ()

    async def candidates(self) -> AsyncGenerator[Candidate, None]:
        run, log = self.run, self.run.log
        known = run.intake.lookup([article.url for article in self.articles.values()])
        missing = {
            key: article.url
            for key, article in self.articles.items()
            if article.url not in known or known[article.url].status in ("notice", "doubtful")
        }
        for key in self.articles:
            log.mark(key, Outcome.WAITING if key in missing else Outcome.KNOWN)
        if missing and not (await opts_out(run, urljoin(next(iter(missing.values())), "/"))):
            self._site_images = await read_site_images(run.web, next(iter(missing.values())))
            for key, url in missing.items():
                if log.outcomes.get(key) is Outcome.WAITING:
                    yield Candidate(Entry(url), key, "address")

    def lead(self, candidate: Candidate) -> Lead:
        lead = self.run.lead_for(candidate.entry, self._site_images)
        return structs.replace(lead, language=self.articles[candidate.key].language)


async def _fetch_list(articles: list[Wanted], results: dict[str, Result], run: OutletRun) -> None:
    log = run.log
    refused: dict[int, Result] = {}
    log.routes["address"], run.is_backfill = None, True

    def note(visit: Visit) -> None:
        if visit.error and visit.error.kind in ("gone", "reserved"):
            refused[visit.candidate.key] = "gone" if visit.error.kind == "gone" else "opt_out"

    run.on_visit.append(note)
    try:
        await OutletCrawler(ListSpider, run).run_spider(run=run, articles={key_of(one.url): one for one in articles})
    finally:
        run.confirm()
    for article in articles:
        outcome = log.outcomes.get(key := key_of(article.url))
        if key in refused or outcome is Outcome.NO_ARTICLE:
            results[article.url] = refused.get(key, "gone")
        elif outcome is Outcome.WAITING and log.stop and log.stop.kind == "reserved":
            results[article.url] = "opt_out"
        elif outcome in (Outcome.STORED, Outcome.KNOWN):
            results[article.url] = "stored"
