"""Whole posts from a site's WordPress API. A sample of each hundred is compared with what readers are shown."""

import asyncio
import html
import math
import random
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple
from urllib.parse import urljoin

import msgspec
from msgspec import structs
from w3lib.url import add_or_replace_parameters

from corpusmill.config.outlets import Outlet, site_name
from corpusmill.records import Lead, Page, Response
from corpusmill.spiders.archives.job import SECONDS_AN_ANSWER, Job, extent
from corpusmill.spiders.discovery.addresses import Scope
from corpusmill.spiders.discovery.documents import MAX_BYTES, text_at, wordpress_entry, wordpress_posts
from corpusmill.spiders.discovery.entries import Entry, absolute
from corpusmill.spiders.discovery.listings import Listing
from corpusmill.spiders.discovery.window import DAY, Window
from corpusmill.spiders.failures import FetchError, reserved
from corpusmill.spiders.fetch import Fetcher, RequestContext
from corpusmill.text import composed
from corpusmill.transforms.extract import extract_page
from corpusmill.transforms.extract.parsing import parse_html

_FIELDS = "link,date,date_gmt,modified,modified_gmt,title,content,_links,_embedded"
_EMBEDDED = "author,wp:term,wp:featuredmedia"
_LOCAL_TIME = "%Y-%m-%dT%H:%M:%S"
_PER_REQUEST = 100
_PAGE_BYTES = 150_000  # For estimates.
_DEAD_SAMPLES = 10
_PHRASE_WORDS = 5
# Of the phrases of one text, the share that the other may lack. A page can have a standfirst or a credit of its own.
_STRAY_IN_POST, _STRAY_IN_PAGE = 0.1, 1 / 3
_STRAY_PHRASES = 30
_WORD = re.compile(r"\w+")
_REFUSALS = {
    "opt_out": "opts out of AI training",
    "paywalled": "is behind a paywall",
    "challenge": "is a bot challenge",
}
_RESUME = "before"


class _Post(NamedTuple):
    entry: Entry
    response: Response
    page: Page


class _Stop(Exception):
    """The API may not stand in for this site's pages."""


class _NoApi(Exception):
    pass


def backfill_wordpress(job: Job) -> None:
    async def read(fetcher: Fetcher, outlet: Outlet) -> None:
        try:
            await _Site(job, fetcher, outlet).run()
        except _NoApi as error:
            job.leave_out(outlet, f"it has no open WordPress API ({error}). Use another source, or `corpusmill crawl`")
        except _Stop as error:
            job.report.failures.append(f"{outlet.name}: stopped, because {error}. Use `corpusmill crawl` for the rest.")
        except FetchError as error:
            if error.kind == "reserved":
                job.leave_out(outlet, str(error))
            else:
                job.report.failures.append(f"{outlet.name}: {error}.")

    async def read_all(fetcher: Fetcher) -> None:
        with job.intake:
            job.intake.catch_up()
            outcomes = await asyncio.gather(*(read(fetcher, one) for one in job.outlets), return_exceptions=True)
            for error in filter(None, outcomes):
                raise error

    with job.alone("wordpress", sorted(outlet.name for outlet in job.outlets)):
        job.live.visit(read_all)


class _Site:
    def __init__(self, job: Job, fetcher: Fetcher, outlet: Outlet) -> None:
        self._job, self._fetcher, self._outlet, self._intake = job, fetcher, outlet, job.intake
        self._window, self._scope = Window(outlet.zone, job.since, job.until), Scope(outlet)
        self._ledger = job.ledger("wordpress", extent(outlet), job.since, job.until, job.intake.undone_at)

    async def run(self) -> None:
        job, done = self._job, 0
        if (await self._fetcher.rules(self._outlet.url)).reserves_site:
            raise reserved()
        async for reply, records in self._replies():
            total = _number(reply, "x-wp-total")
            if job.dry_run:
                return await self._estimate(reply, len(records), total)
            posts = await self._new_posts(reply, records)
            await self._check(posts)
            for post in posts:
                self._intake.finish(self._intake.read(post.response, self._lead(post)))
            with suppress(ValueError, IndexError):  # Posts of the same second may be on both sides of the break.
                oldest = datetime.fromisoformat(text_at(records[-1], "date") or "")
                self._ledger.add(_RESUME, f"{oldest + timedelta(seconds=1):{_LOCAL_TIME}}")
            job.progress(self._outlet.name, done := done + len(records), max(total, done) if total else 0)
        if not job.dry_run:
            self._ledger.add(_RESUME)

    async def _replies(self) -> AsyncIterator[tuple[Response, list[Any]]]:
        """Newest first, from where an unfinished run stopped."""
        query = {"_fields": _FIELDS, "_embed": _EMBEDDED}
        if math.isfinite(self._window.since):  # WordPress compares it with its own local time.
            query["after"] = f"{datetime.fromtimestamp(self._window.since - DAY, UTC):{_LOCAL_TIME}}"
        if resume := self._ledger.note(_RESUME):
            query["before"] = resume
        refusal: object = None
        for api in await self._apis():
            first = add_or_replace_parameters(wordpress_posts(api, self._window.until), query)
            try:
                reply, records = await self._list(first)
                break
            except FetchError as error:
                if error.passing or error.kind not in ("gone", "blocked", "disallowed"):
                    raise
                refusal = refusal or error
                if error.kind != "gone":  # Another address for the same API would be a way round the refusal.
                    raise _NoApi(error) from error
        else:
            raise _NoApi(refusal)
        number, last = 1, None
        while records and records != last:
            yield reply, records
            if number >= (_number(reply, "x-wp-totalpages") or math.inf):
                return
            number, last = number + 1, records
            try:
                reply, records = await self._list(add_or_replace_parameters(first, {"page": str(number)}))
            except FetchError as error:
                if error.response and error.response.status == 400:  # The answer to a page after the last.
                    return
                raise FetchError(error.kind, f"page {number} of its API: {error}") from error

    async def _apis(self) -> list[str]:
        url = self._outlet.url
        with suppress(FetchError):
            front = await self._get(url)
            self._scope.moved_to.update({site_name(front.url)} - self._outlet.sites)
            if api := Listing(front).wordpress_api:
                return [api]
            url = front.url
        return list(dict.fromkeys(urljoin(url, path) for path in ("wp-json/", "/wp-json/", "/?rest_route=/")))

    async def _list(self, url: str) -> tuple[Response, list[Any]]:
        reply = await self._get(url, max_bytes=MAX_BYTES)
        content = reply.body.removeprefix(b"\xef\xbb\xbf").lstrip()
        try:
            return reply, msgspec.json.decode(content, type=list)
        except (ValueError, RecursionError):
            raise FetchError("failed" if content[:1] == b"[" else "gone", "the answer is not a list of posts") from None

    async def _get(self, url: str, **options: Any) -> Response:
        self._job.report.requests += 1
        response = await self._fetcher.get(url, **options)
        self._job.report.bytes += len(response.body)
        return response

    async def _estimate(self, reply: Response, listed: int, total: int) -> None:
        report, pages = self._job.report, _number(reply, "x-wp-totalpages") or math.ceil(total / _PER_REQUEST) or 1
        requests = pages * (1 + _sample_size(listed))
        report.requests += requests - 1
        report.bytes += (pages - 1) * len(reply.body) + (requests - pages) * _PAGE_BYTES
        gap = max(self._job.crawl.delay, (await self._fetcher.robots(reply.url)).crawl_delay)
        report.seconds = max(report.seconds, requests * (gap + SECONDS_AN_ANSWER))  # Outlets are read side by side.

    async def _new_posts(self, reply: Response, records: list[Any]) -> list[_Post]:
        posts, report = [], self._job.report
        for record in records:
            entry, content = wordpress_entry(record, reply.url), text_at(record, "content", "rendered")
            if not (entry and self._scope.has(entry.url)) or self._is_outside_period(entry):
                continue
            known = self._intake.lookup([entry.url]).get(entry.url)
            if known and known.status != "notice":
                report.known += known.status != "removed"
            elif await self._fetcher.is_reserved(entry.url) or not await self._is_allowed(entry.url):
                report.opted_out += 1
            elif not content or record["content"].get("protected"):
                report.missing += 1
            else:
                photo = absolute(text_at(record, "_embedded", "wp:featuredmedia", 0, "source_url"), entry.url)
                response = _as_page(entry, content, photo, reply)
                posts.append(_Post(entry, response, extract_page(response, selector="#post")))
        if records and not any(isinstance(record, dict) and "content" in record for record in records):
            raise _Stop("its API gives posts without their text")
        return posts

    async def _is_allowed(self, url: str) -> bool:
        return (await self._fetcher.robots(url)).allows(url)

    def _is_outside_period(self, entry: Entry) -> bool:
        span = self._window.read(entry.published)
        return span is not None and (span.latest < self._window.since or span.earliest > self._window.until)

    async def _check(self, posts: list[_Post]) -> None:
        """Raises `_Stop` unless the sampled posts are what their pages show."""
        for post in posts:
            if why := _REFUSALS.get(post.page.problem or ""):
                raise _Stop(f"{post.entry.url} {why}")
        if not (posts := [post for post in posts if post.page.body]):
            return
        # A site may lock only its archive, its news or its long reads. A second run draws the same sample.
        drawn = random.Random(posts[0].entry.url).sample(posts, len(posts))
        order = [posts[-1], posts[0], drawn[0], max(posts, key=lambda post: len(post.page.body)), *drawn]
        compared, dead = 0, 0
        for post in {post.entry.url: post for post in order}.values():
            try:
                shown = await self._get(post.entry.url, context=RequestContext(post.entry.url, is_article=True))
            except FetchError as error:
                if error.kind in ("blocked", "reserved") and not error.passing:
                    raise _Stop(f"{post.entry.url} is refused to readers like us ({error})") from error
                if error.kind == "unavailable":
                    raise
                if (dead := dead + 1) >= _DEAD_SAMPLES:
                    break
                continue
            self._compare(post, shown)
            if (compared := compared + 1) >= _sample_size(len(posts)):
                break
        if not compared:
            raise _Stop(f"no post's page could be read for comparison, such as {posts[-1].entry.url}")

    def _compare(self, post: _Post, shown: Response) -> None:
        page = extract_page(shown, selector=self._outlet.body)
        if why := _REFUSALS.get(page.problem or ""):
            raise _Stop(f"{post.entry.url} {why}")
        if page.problem == "too_large":
            raise _Stop(f"{post.entry.url} is too large to compare")
        # Each is looked for in all of the other's text, so that a slip of the extractor is no difference.
        phrases, lacking = _missing(post.page.body, shown)
        if lacking > _STRAY_IN_POST * phrases and not page.next_page:
            raise _Stop(f"the API's text of {post.entry.url} is not what its page shows")
        phrases, lacking = _missing(page.body, post.response)
        if lacking > max(_STRAY_IN_PAGE * phrases, _STRAY_PHRASES):
            raise _Stop(f"the API lacks part of the text that {post.entry.url} shows")

    def _lead(self, post: _Post) -> Lead:
        entry, outlet = post.entry, self._outlet
        fields = {"title": entry.title, "body": post.page.body, "author": entry.author, "category_raw": entry.category}
        scraped = {name: value for name, value in (fields | {"date_text": entry.published}).items() if value}
        return Lead(outlet.name, outlet.language, entry.url, source="wordpress", title=entry.title, scraped=scraped)


def _as_page(entry: Entry, content: str, photo: str | None, reply: Response) -> Response:
    """The post as a page without a theme. It has the reply's headers, since those can opt out."""
    title = html.escape(entry.title or "")
    image = f'<meta property="og:image" content="{html.escape(photo)}">' if photo else ""
    page = (
        f'<!doctype html><html><head><title>{title}</title><meta property="og:type" content="article">{image}</head>'
        f'<body><article><h1>{title}</h1><div id="post" class="entry-content">{content}</div></article></body></html>'
    )
    headers = reply.headers | {"content-type": "text/html; charset=utf-8"}
    return structs.replace(reply, url=entry.url, body=page.encode(errors="replace"), headers=headers)


def _missing(text: str, page: Response) -> tuple[int, int]:
    """How many phrases the text has, and how many of them the page does not show."""
    tree = parse_html(page.body, page.headers.get("content-type"), page.url)
    tree.strip_tags(["script", "style", "template"])
    # Scripts without spaces, and tags inside a word, make the page's own words unreliable, so its letters are joined.
    shown = "".join(_WORD.findall(composed(tree.text()).casefold()))
    phrases = [
        "".join(words[start : start + _PHRASE_WORDS])
        for words in map(_WORD.findall, composed(text).casefold().split("\n"))
        for start in range(max(len(words) - _PHRASE_WORDS + 1, 1))
    ]
    return len(phrases), sum(phrase not in shown for phrase in phrases)


def _sample_size(posts: int) -> int:
    return min(posts, 2 + posts // 40)


def _number(reply: Response, header: str) -> int:
    value = reply.headers.get(header, "").strip()
    return int(value) if value.isdecimal() and len(value) < 10 else 0
