"""The spider that crawls any news site, by its feeds, sitemaps and listings."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, suppress
from typing import Any

import scrapy
from msgspec import structs
from scrapy.exceptions import CloseSpider
from scrapy.http import Response

from corpusmill.records import Lead
from corpusmill.spiders.discovery import addresses
from corpusmill.spiders.discovery.addresses import Scope
from corpusmill.spiders.discovery.entries import Entry, key_of
from corpusmill.spiders.discovery.frontier import Candidate
from corpusmill.spiders.discovery.site import Discovery
from corpusmill.spiders.failures import FetchError, reserved
from corpusmill.spiders.fetch import as_record, context_of
from corpusmill.spiders.outcomes import Outcome
from corpusmill.spiders.pipeline import CandidateItem
from corpusmill.spiders.runs import AlreadyKnown, OutletRun, Visit
from corpusmill.spiders.targets import Target

_MOST_POSTPONED = 500


class ArticleSpider(scrapy.Spider):
    """Requests each of its `candidates`. It asks for the next only when there is room, so nothing piles up."""

    run: OutletRun

    def candidates(self) -> AsyncGenerator[Candidate, None]:
        raise NotImplementedError

    def lead(self, candidate: Candidate) -> Lead:
        raise NotImplementedError

    async def start(self) -> AsyncIterator[scrapy.Request | CandidateItem]:
        run = self.run
        async with aclosing(self.candidates()) as candidates:
            while await run.wait_for_room() and (candidate := await anext(candidates, None)):
                if candidate.key in run.active:  # A later page of it has led there.
                    continue
                run.begin_visit(candidate)
                lead, context = self.lead(candidate), run.context_for(candidate)
                try:
                    if candidate.response:
                        yield CandidateItem(candidate, lead, candidate.response, context)
                    else:
                        yield context.request(errback=self.failed, cb_kwargs={"candidate": candidate, "lead": lead})
                except FetchError as error:
                    run.end_visit(run.failed_visit(candidate, lead, error))
            await run.settle()
            if run.log.stop:
                await self._postpone(candidates)
        raise CloseSpider("finished")

    def parse(self, response: Response, candidate: Candidate, lead: Lead) -> Iterator[CandidateItem]:
        assert response.request
        context = context_of(response.request)
        yield CandidateItem(candidate, lead, as_record(response, context), context)

    def failed(self, failure: Any) -> None:
        failure.trap(FetchError, AlreadyKnown)
        self.run.end_visit(self.run.failed_visit(error=failure.value, **failure.request.cb_kwargs))

    async def _postpone(self, candidates: AsyncIterator[Candidate]) -> None:
        """Remember the stories that are in hand, since their feed may move on before the site is well."""
        self.run.web.fetcher.refusal = self.run.log.stop
        for _ in range(_MOST_POSTPONED):
            if not (candidate := await anext(candidates, None)):
                break
            if candidate.route != "sitemap":
                self.run.log.postpone(candidate.key, candidate.entry)


class NewsSpider(ArticleSpider):
    name = "news"
    target: Target
    discoveries: list[Discovery]

    async def candidates(self) -> AsyncGenerator[Candidate, None]:
        run, log, outlet = self.run, self.run.log, self.target.outlet
        run.on_visit.append(self._tell_discovery)
        run.web.fetcher.on_error = self._note_gone
        scopes = []
        for start in self.target.starts:
            if log.stop or await opts_out(run, start):
                continue
            scope = Scope(outlet, subdomains=not self.target.is_registered)
            self.discoveries.append(discovery := Discovery(start, run.web, run.intake, log, run.window, scope))
            async with aclosing(discovery.candidates(run.settle)) as found:
                async for candidate in found:
                    yield candidate
            await run.settle()
            if start == outlet.url or set(log.routes) - {"address"} or log.unchanged:
                scopes.append(scope)
        if not scopes or log.stop or not log.state.failures:
            return
        for is_released in (False, True):
            if is_released:
                await run.settle()
                run.confirm()
            for entry in log.release().values() if is_released else log.due_entries():
                if self._is_wanted(entry, scopes):
                    log.mark(key := key_of(entry.url), Outcome.WAITING)
                    yield Candidate(entry, key, "retry")

    def lead(self, candidate: Candidate) -> Lead:
        run, entry = self.run, candidate.entry
        is_revisit = candidate.is_update or candidate.key in run.log.state.failures
        # What only a feed gave would be missing from the new version, if the feed has moved on since.
        if is_revisit and (old := run.intake.stored(entry.url, ("published_at", "author", "category_raw"))):
            entry = structs.replace(
                entry,
                published=entry.published or (old["published_at"] and old["published_at"].isoformat()),
                author=entry.author or old["author"],
                category=entry.category or old["category_raw"],
            )
        return run.lead_for(entry, self.discoveries[-1].site_images)

    def _is_wanted(self, entry: Entry, scopes: list[Scope]) -> bool:
        window = self.run.window
        span = window.span(entry)
        is_later = span and span.earliest > window.until and not window.may_be_older(entry)
        is_outside = is_later or (span and span.latest < window.since)
        return not is_outside and any(scope.has(entry.url) for scope in scopes)

    def _tell_discovery(self, visit: Visit) -> None:
        is_dead_link = visit.error is not None and visit.error.kind == "gone"
        outcome = Outcome.STORED if visit.page and visit.outcome is Outcome.KNOWN else visit.outcome
        self.discoveries[-1].visited(visit.candidate, outcome, visit.page, is_dead_link)
        if visit.links and visit.candidate.route != "retry":
            self.discoveries[-1].add_links(visit.links)

    def _note_gone(self, url: str, error: FetchError) -> None:
        """Discovery fetches the address that the user gave, which may be a stored article's."""
        run, key = self.run, key_of(url)
        if url in self.target.starts and key not in run.active and run.hand_over_gone(run.lead_for(Entry(url)), error):
            run.log.mark(key, Outcome.KNOWN)
            run.log.doubt(key, Entry(url), "no_article")


async def opts_out(run: OutletRun, start: str) -> bool:
    """Read the site's rules, as every run must for the releases' sake, and note if they leave nothing to download."""
    with suppress(FetchError):  # The first request will meet it too.
        rules = await run.web.fetcher.rules(start)
        if rules.reserves_site:
            run.log.stop = reserved()
            return True
        if rules.reserves(start) and addresses.looks_like_article(start) and start != run.outlet.url:
            run.log.fail(key_of(start), Entry(start), "address", reserved())
            return True
    return False
