"""The dates that a crawl wants, and those of entries and sitemaps that have not been read. Moments are Unix times."""

import math
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from typing import NamedTuple
from zoneinfo import ZoneInfo

from corpusmill.errors import CorpusmillError
from corpusmill.spiders.discovery.entries import Entry
from corpusmill.transforms.dates import parse_date

DAY = 24 * 3600
TIMESTAMP = "%Y%m%d%H%M%S"  # How web archives write a moment, in UTC.
ALL_TIMESTAMPS = ("0" * 14, "9" * 14)
_EDITING_TIME = 2 * DAY  # How long after publication a story is taken to be still edited.
_DAY_IN_ADDRESS = re.compile(r"/((?:19|20)\d\d)[/-](\d\d?)[/-](\d\d?)[/-]")
_MONTH_IN_ADDRESS = re.compile(r"/((?:19|20)\d\d)/(0[1-9]|1[0-2])/")
_FIRST_BELIEVED = 2 * DAY


class Span(NamedTuple):
    earliest: float
    latest: float


class Window:
    """A bare date means that whole day in the outlet's zone or, if that is unknown, as each article prints it."""

    def __init__(
        self, zone: str | None, since: date | None = None, until: date | None = None, language: str | None = None
    ) -> None:
        self._zone_name, self._language = zone, language
        self._zone = ZoneInfo(zone) if zone else UTC
        self._by_wall_clock = zone is None and any(type(bound) is date for bound in (since, until))
        self.since = self._bound(since).earliest if since else -math.inf
        self.until = self._bound(until).latest if until else math.inf
        self.is_bounded = bool(since or until)
        future = datetime.now(UTC).timestamp() + 2 * DAY
        self._last_believed = future if self.until < future else math.inf

    @cached_property
    def timestamps(self) -> tuple[str, str]:
        """Its bounds as a web archive writes them."""
        first, last = (
            f"{datetime.fromtimestamp(bound, UTC):{TIMESTAMP}}" if math.isfinite(bound) else endless
            for bound, endless in zip((self.since, self.until), ALL_TIMESTAMPS, strict=True)
        )
        return first, last

    def days(self, first: date, after_last: date) -> Span:
        start, end = (datetime.combine(day, time(), self._zone).timestamp() for day in (first, after_last))
        return Span(start, end - 0.001)

    def read(self, text: str | None) -> Span | None:
        moment = parse_date(text, self._zone_name, language=self._language) if text else None
        if not (text and moment):
            return None
        if ":" not in text and moment.time() == time():
            return self._bound(moment.date())
        return self._bound(moment.replace(tzinfo=None) if self._by_wall_clock else moment)

    def span(self, entry: Entry) -> Span | None:
        if published := self._read_listed(entry.published):
            return published
        modified = self._read_listed(entry.modified)
        if found := _DAY_IN_ADDRESS.search(entry.url):
            with suppress(ValueError):
                day = self._bound(date(*map(int, found.groups())))
                return Span(day.earliest, modified.latest) if modified and _overlap(day, modified) else day
        return Span(modified.earliest - _EDITING_TIME, modified.latest) if modified else None

    def published(self, entry: Entry) -> Span | None:
        """None if at most its last edit is known, which may have come years after its publication."""
        return self.span(Entry(entry.url, entry.published))

    def may_be_older(self, entry: Entry) -> bool:
        """Whether an entry that was edited after the window may have been published in it."""
        if self.published(entry):
            return False
        if found := _MONTH_IN_ADDRESS.search(entry.url):
            month = self.days(*_bounds(int(found[1]), int(found[2])))
            return _overlap(month, Span(self.since - DAY, self.until + DAY))
        return True

    def stamp(self, entry: Entry) -> Span | None:
        """When its source says that the article last changed."""
        return max(filter(None, map(self.read, (entry.modified, entry.published))), default=None)

    def zone_doubt(self, entry: Entry) -> float:
        """How much later than it reads an entry's stamp may be."""
        moment = parse_date(entry.modified or entry.published or "")
        is_sure = self._zone_name or (moment and moment.tzinfo and not self._by_wall_clock)
        return 0 if is_sure else DAY / 2

    def _read_listed(self, text: str | None) -> Span | None:
        """A date in 1970 or in the future is a fault of the site, and must not rule an article out."""
        span = self.read(text)
        return span if span and _FIRST_BELIEVED < span.earliest < self._last_believed else None

    def _bound(self, bound: date) -> Span:
        if not isinstance(bound, datetime):
            return self.days(bound, bound + timedelta(days=1))
        moment = bound.replace(tzinfo=bound.tzinfo or self._zone).timestamp()
        return Span(moment, moment)


def check_dates(since: date | None, until: date | None) -> None:
    if (window := Window(None, since, until)).since > window.until:
        raise CorpusmillError(f"The first date, {since}, is after the last, {until}.")


def _overlap(one: Span, other: Span) -> bool:
    return one.earliest <= other.latest and other.earliest <= one.latest


_FEW = 10  # So many undated sitemaps are simply all read.
_ALWAYS_ASKED = 2  # The newest sitemaps are requested even if the index says that they have not changed.
_NO_ARTICLES = re.compile(
    r"(?<![a-z])(?:categor(?:y|ies|ii)|tags?|authors?|autori|users|taxonomies|attachment|etichete)(?![a-z])"
    r"|(?<![a-z])page-sitemap|posts-page-"
)
_PERIOD = re.compile(
    r"(?<!\d)((?:19|20)\d\d)(?:(?:[-_/]?(?=\d\d)|&(?:mm|month)=)(\d\d?)(?:(?:[-_/]?(?=\d\d)|&(?:dd|day)=)(\d\d?))?)?(?!\d)"
)
_ANY_TIME = Span(-math.inf, math.inf)


@dataclass
class Child:
    url: str
    span: Span = _ANY_TIME
    stamp: float | None = None  # A date long past; while the index repeats it, the sitemap has not changed.
    is_dated: bool = True  # If not, `stamp` is only the end of the period in its name.
    inward: Iterator[str] | None = None  # For one end of a numbered series: its neighbours, nearest first.


def order_sitemaps(listed: list[Entry], window: Window) -> Iterator[Child]:
    series = defaultdict(list)
    for entry in listed:
        if not _NO_ARTICLES.search(_name(entry.url)):
            series[re.sub(r"\d+", "", entry.url)].append(entry)
    for members in series.values():
        yield from _order_series(members, window)


def _order_series(members: list[Entry], window: Window) -> list[Child]:
    modified = [span.latest if (span := window.read(member.modified)) else None for member in members]
    dates = [moment for moment in modified if moment is not None]
    if periods := _periods(members, window):
        spans = list(map(_stretched, periods, modified))
    # Many sitemaps with the dates of one day were only written anew together, which says nothing of their stories.
    elif len(dates) == len(members) and (max(dates) - min(dates) > DAY or len(members) <= _FEW):
        spans = [Span(-math.inf, moment) for moment in dates]
    elif len(members) <= _FEW:
        return [Child(member.url) for member in members]
    else:
        # Either end may be the newest, so both are read, and their dates decide which way to go on.
        urls = deque(sorted((member.url for member in members), key=lambda url: (len(url), url)))
        return [Child(urls.popleft(), inward=_taking(urls, True)), Child(urls.pop(), inward=_taking(urls, False))]
    long_ago = datetime.now(UTC).timestamp() - 2 * DAY
    children = [
        Child(member.url, span, stamp if (stamp := moment or span.latest) < long_ago else None, moment is not None)
        for member, span, moment in zip(members, spans, modified, strict=True)
    ]
    children.sort(key=lambda child: child.span.latest, reverse=True)
    for child in children[:_ALWAYS_ASKED]:
        child.stamp = None
    return children


def _taking(urls: deque[str], from_left: bool) -> Iterator[str]:
    while urls:
        yield urls.popleft() if from_left else urls.pop()


def _stretched(period: Span, modified: float | None) -> Span:
    """A site that divides its sitemaps in another zone lets each run some hours into our next day."""
    return Span(period.earliest, modified) if modified and 0 < modified - period.latest < DAY * 0.6 else period


def _periods(members: list[Entry], window: Window) -> list[Span] | None:
    """The year, month or day in each address, if all have one. Numbers that are weeks or parts fail for some."""
    found = [_PERIOD.search(_name(member.url)) for member in members]
    numbers = [[int(part) for part in match.groups() if part] if match else [] for match in found]
    for precision in range(min(map(len, numbers)), 0, -1):
        with suppress(ValueError):
            return [window.days(*_bounds(*parts[:precision])) for parts in numbers]
    return None


def _bounds(year: int, month: int | None = None, day: int | None = None) -> tuple[date, date]:
    if month is None:
        return date(year, 1, 1), date(year + 1, 1, 1)
    if day is None:
        return date(year, month, 1), date(year + month // 12, month % 12 + 1, 1)
    return date(year, month, day), date(year, month, day) + timedelta(days=1)


def _name(url: str) -> str:
    return url.split("/", 3)[-1].lower()
