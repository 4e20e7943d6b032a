"""Backfilling from an archive that has an index: list an outlet's articles, and fetch those that are not stored."""

import re
from collections import defaultdict
from collections.abc import Callable
from urllib.parse import urlsplit

from corpusmill.config.outlets import Outlet, outlet_for_url, site_name
from corpusmill.records import Lead, Response
from corpusmill.spiders.archives.indexes import Index, Row
from corpusmill.spiders.archives.job import SECONDS_AN_ANSWER, Job, extent
from corpusmill.spiders.archives.service import TRIES
from corpusmill.spiders.discovery import addresses
from corpusmill.spiders.discovery.entries import key_of
from corpusmill.spiders.failures import FetchError
from corpusmill.spiders.unfinished import is_cut_off, is_short
from corpusmill.transforms.notices import AGAINST, evidence_of
from corpusmill.transforms.urls import is_listing_address, names_a_story, url_key
from corpusmill.warehouse.storage.intake import Fetched

_CAPTURES_TRIED = 3  # Of one address. The newest may be an error page, or a parked domain's.
_MOST_PAGES = 50  # Of one story.
_WORTH_AN_OLDER_CAPTURE = ("not_article", "challenge", "shell", "truncated")
_NOT_A_SECTION = re.compile(r"[-_\d]|\.(?:s?html?|php|aspx?)$")
_FETCHED, _MISSING, _FAILED = "fetched", "missing", "failed"


def backfill_indexed(open_index: Callable[[Job], Index], job: Job) -> None:
    index, report = open_index(job), job.report
    with index.clients[0], index.clients[1], job.intake:
        try:
            for outlet in job.consenting(job.outlets):
                subject = (type(index).__name__, index.clients[0].service.url, extent(outlet), job.intake.undone_at)
                with job.alone(subject):
                    job.intake.catch_up()
                    _OutletBackfill(job, index, outlet, subject).run()
        finally:
            report.requests += sum(client.requests for client in set(index.clients))
            report.bytes += sum(client.bytes for client in set(index.clients))
    service = index.clients[0].service
    report.seconds += index.clients[0].requests * (service.scaled(service.index_gap) + SECONDS_AN_ANSWER)


class _OutletBackfill:
    def __init__(self, job: Job, index: Index, outlet: Outlet, subject: object) -> None:
        self._job, self._index, self._outlet, self._intake = job, index, outlet, job.intake
        self._parts = job.ledger(subject, job.since, job.until)
        self._tried = job.ledger(subject)  # What came of each capture.
        self._counted: set[int] = set()  # Each crawl lists many of the same addresses.
        self._captures: dict[str, list[Row]] = {}  # Those of the present part, by address, the best first.
        self._failed: set[str] = set()  # Addresses, in this run.
        self._done = self._due = 0

    def run(self) -> None:
        job = self._job
        job.progress(self._outlet.name, 0, 0, "asking the index")
        for prefix in _prefixes(self._outlet):
            for name, rows in self._index.pages(prefix, self._is_finished):
                failures = len(job.report.failures)
                withheld = self._take(rows)
                if name and not job.dry_run and len(job.report.failures) == failures:
                    self._parts.add(name, withheld=withheld)
        if not (self._counted or job.report.finished_files or job.report.failures):
            job.report.notes.append(f"{self._outlet.name}: the archive lists no article for that period.")

    def _is_finished(self, name: str) -> bool:
        is_finished = self._job.is_finished(self._parts, name)
        self._job.report.finished_files += is_finished
        return is_finished

    def _take(self, rows: list[Row]) -> list[str]:
        """Gives the addresses that the site reserves."""
        job, report = self._job, self._job.report
        self._captures = _by_address([row for row in rows if outlet_for_url(row.url, job.registry) == self._outlet])
        urls = [rows[0].url for rows in self._captures.values() if _may_be_article(rows[0].url)]
        job.live.read_rules({site_name(url): url for url in urls}.values())
        withheld = dict.fromkeys(filter(job.live.reserves, urls))
        wanted = [url for url in urls if url not in withheld]
        new = {url for url in urls if hash(url_key(url)) not in self._counted}
        self._counted.update(hash(url_key(url)) for url in new)
        report.opted_out += len(new.intersection(withheld))
        known = self._intake.lookup(new.difference(withheld))
        report.known += sum(found.status in ("stored", "doubtful") for found in known.values())
        if job.dry_run:
            self._estimate([rows[0] for url in new.difference(withheld) if (rows := self._untried(url))])
            return []
        # A notice shows only once it is stored beside others, and the next round then tries an older capture.
        for _ in range(_CAPTURES_TRIED):
            if not (wanted := [url for url in wanted if self._untried(url)]):
                break
            self._due += len(wanted)
            for url in wanted:
                self._fetch_article(self._untried(url))
                self._done += 1
                job.progress(self._outlet.name, self._done, self._due)
            self._intake.flush()
        return list(withheld)

    def _estimate(self, rows: list[Row]) -> None:
        report, service = self._job.report, self._index.clients[1].service
        report.requests += len(rows)
        report.bytes += sum(row.length for row in rows)
        report.seconds += len(rows) * (service.scaled(service.data_gap) + SECONDS_AN_ANSWER)
        self._due += len(rows)
        self._job.progress(self._outlet.name, self._due, 0, "articles to fetch")

    def _untried(self, url: str) -> list[Row]:
        """The captures that may give what the warehouse lacks."""
        rows, known = self._captures[url_key(url)], self._intake.lookup([url]).get(url)
        notes = [self._tried.note(_name(row)) for row in rows]
        if url in self._failed or (known and known.status in ("stored", "removed")):
            return []
        if _FETCHED in notes and not (known and known.status == "notice"):
            return []
        return [row for row, note in zip(rows, notes, strict=True) if note in (None, _FAILED)]

    def _fetch_article(self, rows: list[Row]) -> None:
        """Store the first capture that is a sound article or, failing that, the first of the least faulty."""
        best: Fetched | None = None
        served = []
        try:
            for row in rows:
                if response := self._fetch(row):
                    served.append(row)
                    lead = Lead(self._outlet.name, self._outlet.language, requested_url=row.url, source=row.source)
                    fetched = self._intake.read(response, lead)
                    is_better = not best or _fault(fetched) < _fault(best)
                    if best:
                        self._intake.discard(best if is_better else fetched)
                    best = fetched if is_better else best
                    if not _fault(fetched):
                        break
            if best:
                further = self._further_pages(best)
        except FetchError:  # The next run tries the whole story again.
            self._failed.add(rows[0].url)
            if best:
                self._intake.discard(best)
            return
        if not best:
            self._job.report.missing += bool(rows)
            return
        self._intake.finish(best, further_pages=[response for _, response in further])
        for row in (*served, *(row for row, _ in further)):
            self._tried.add(_name(row), _FETCHED)

    def _further_pages(self, fetched: Fetched) -> list[tuple[Row, Response]]:
        further: list[tuple[Row, Response]] = []
        page = fetched.page
        while page.next_page and not page.problem and len(further) < _MOST_PAGES:
            rows = self._captures.get(url_key(page.next_page))
            if not rows or any(rows[0] == row for row, _ in further) or not (response := self._fetch(rows[0])):
                break
            further.append((rows[0], response))
            page = self._intake.read_further(fetched, [response for _, response in further])
        return further

    def _fetch(self, row: Row) -> Response | None:
        """None if the capture cannot be had, now or later."""
        job, has_failed = self._job, self._tried.note(_name(row)) == _FAILED
        try:
            response = self._index.fetch(row, 2 if has_failed else TRIES)
        except FetchError as error:
            # An archive answers 403 both when it is busy and for a page that it has been asked to withhold.
            if has_failed and error.response and error.response.status == 403:
                return None
            if error.kind in ("gone", "refused"):
                self._tried.add(_name(row), _MISSING)
                return None
            self._tried.add(_name(row), _FAILED)
            job.fail("data", row.url, error, is_new=not has_failed)
            raise
        job.failures_in_a_row["data"] = 0
        is_elsewhere = url_key(response.url) != url_key(row.url) and not (
            outlet_for_url(response.url, job.registry) == self._outlet and _may_be_article(response.url)
        )
        if is_elsewhere or not response.body or job.live.reserves(response.url):
            self._tried.add(_name(row), _MISSING)
            return None
        return response


def _fault(fetched: Fetched) -> int:
    """0 for a sound page. A few words under the story's own title are sound, as they may be its retraction."""
    page, capture = fetched.page, fetched.entry.capture
    if page.problem in _WORTH_AN_OLDER_CAPTURE:
        return 3
    if is_short(page) and evidence_of(page, capture.lead, capture.response.url) in ("none", *AGAINST):
        return 2
    return int(not page.problem and is_cut_off(capture.response.body))


def _prefixes(outlet: Outlet) -> list[str]:
    """An index counts `www.` as no part of a host."""
    given = (address if "//" in address else f"//{address}" for address in (*outlet.hosts, outlet.url))
    hosts = {site_name(address): urlsplit(address).netloc for address in given}
    return [f"{host}/{folder.strip('/')}" for host in hosts.values() for folder in outlet.paths or [""]]


def _by_address(rows: list[Row]) -> dict[str, list[Row]]:
    """The plain page comes before its AMP copy, and the newest capture, which has the corrections, before the rest."""
    found = defaultdict(list)
    for row in sorted(rows, key=lambda row: (not _is_amp(row.url), row.timestamp), reverse=True):
        found[url_key(row.url)].append(row)
    return {address: found[address][:_CAPTURES_TRIED] for address in sorted(found)}


def _is_amp(url: str) -> bool:
    return "amp" in re.split(r"[/?&=.]", url.lower())


def _may_be_article(url: str) -> bool:
    if addresses.is_irrelevant(url) or addresses.is_list(url) or is_listing_address(url):
        return False
    return names_a_story(url) or bool(_NOT_A_SECTION.search(url_key(url).rpartition("/")[2]))


def _name(row: Row) -> str:
    """Not the address itself, which may spell out a headline that is removed later."""
    return f"{key_of(row.url):x} {row.timestamp}"
