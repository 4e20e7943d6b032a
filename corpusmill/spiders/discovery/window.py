"""The dates that a crawl wants, and when an entry's article may have been published. Moments are Unix times."""

import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from corpusmill.spiders.discovery.entries import Entry
from corpusmill.transforms.dates import parse_date

DAY = 24 * 3600
_EDITING_TIME = 2 * DAY  # How long after publication a story is taken to be still edited.
_DAY_IN_ADDRESS = re.compile(r"/((?:19|20)\d\d)[/-](\d\d?)[/-](\d\d?)[/-]")


class Span(NamedTuple):
    earliest: float
    latest: float


class Window:
    """A bare date means that whole day in the outlet's zone or, if that is unknown, as each article prints it."""

    def __init__(self, zone: str | None, since: date | None = None, until: date | None = None) -> None:
        self._zone_name = zone
        self._zone = ZoneInfo(zone) if zone else UTC
        self._by_wall_clock = zone is None and any(type(bound) is date for bound in (since, until))
        self.since = self._bound(since).earliest if since else -math.inf
        self.until = self._bound(until).latest if until else math.inf
        self.is_bounded = bool(since or until)

    def days(self, first: date, after_last: date) -> Span:
        start, end = (datetime.combine(day, time(), self._zone).timestamp() for day in (first, after_last))
        return Span(start, end - 0.001)

    def read(self, text: str | None) -> Span | None:
        moment = parse_date(text, self._zone_name) if text else None
        if not (text and moment):
            return None
        if ":" not in text and moment.time() == time():
            return self._bound(moment.date())
        return self._bound(moment.replace(tzinfo=None) if self._by_wall_clock else moment)

    def span(self, entry: Entry) -> Span | None:
        if published := self.read(entry.published):
            return published
        modified = self.read(entry.modified)
        if found := _DAY_IN_ADDRESS.search(entry.url):
            with suppress(ValueError):
                day = self._bound(date(*map(int, found.groups())))
                return Span(day.earliest, modified.latest) if modified and _overlap(day, modified) else day
        return Span(modified.earliest - _EDITING_TIME, modified.latest) if modified else None

    def _bound(self, bound: date) -> Span:
        if not isinstance(bound, datetime):
            return self.days(bound, bound + timedelta(days=1))
        moment = bound.replace(tzinfo=bound.tzinfo or self._zone).timestamp()
        return Span(moment, moment)


def _overlap(one: Span, other: Span) -> bool:
    return one.earliest <= other.latest and other.earliest <= one.latest
