"""Reading the dates that pages, feeds and users' files print."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo

from corpusmill.config.languages import load_languages
from corpusmill.config.settings import Settings

_LONGEST_TEXT = 200
_ENGLISH_MONTHS = (
    "january jan", "february feb", "march mar", "april apr", "may", "june jun", "july jul", "august aug",
    "september sept sep", "october oct", "november nov", "december dec",
)  # fmt: skip
_ZONE_HOURS = {
    "z": 0, "ut": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3,
    "msk": 3, "ict": 7, "pht": 8, "phst": 8, "sgt": 8, "hkt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11,
    "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7,
}  # fmt: skip

_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_MONTH_NAME = r"(?P<name>[^\W\d_]{3,12})\.?"
_YEAR = r"(?P<year>[12]\d{3})(?!\d)"
_DATE_SHAPES = [
    re.compile(shape)
    for shape in (
        rf"(?<!\d){_YEAR} ?[-/.年년] ?(?P<month>\d\d?) ?[-/.月월] ?(?P<day>\d\d?)(?!\d)",
        rf"(?<![\d:]){_DAY}[-./ ]{{0,2}}(?:(?:de|of|ng) )?{_MONTH_NAME}[-,/ ]{{0,3}}(?:de )?{_YEAR}",
        # The clock may stand before the year, as in "Tue Jul 9 14:30:00 +0800 2019".
        rf"\b{_MONTH_NAME}[-/ ]?{_DAY}(?: \d\d:\d\d:\d\d(?: [-+\w]{{3,5}})?)?[-,/ ]{{1,3}}{_YEAR}",
        rf"(?<!\d)(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?{_YEAR}",
        rf"(?<!\d)(?P<either>\d\d?)[-/](?P<other>\d\d?)[-/]{_YEAR}",
        rf"(?<!\d){_YEAR}[-/ ]{_MONTH_NAME}[-/ ]{_DAY}(?![\d:])",
    )
]
_CLOCK = re.compile(
    r"(?<![\d:+])(?P<hour>\d\d?)(?:[:h.](?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?(?!\d)|(?= ?[ap]\.?m\b))"
    r" ?(?:(?P<half>[ap])\.? ?m\b\.?)?"
    r"[ (]{0,2}(?P<zone>[a-z]{1,4}\b)?"
    r"(?: ?(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?(?!\d))?"
)
_UNIX_TIME = re.compile(r"(\d{9,10})(?:\d{3}|\.\d+)?")
_COMPACT = re.compile(r"((?:19|20)\d{6})t?(\d{4}(?:\d\d)?(?:z|[-+]\d{4})?)?")


def parse_date(text: str, zone: str | None = None, months: Sequence[str] = ()) -> datetime | None:
    """The first date in `text`, or None unless it has an unambiguous year, month and day.

    The result is aware if the text gives an offset or `zone` is given. `months` adds a language's month names to
    the English and built-in ones: January first, with the spellings of one month separated by spaces.
    """
    home = ZoneInfo(zone) if zone else None
    try:
        moment = _read_iso(text) or _read_printed(" ".join(text[:_LONGEST_TEXT].lower().split()), home, tuple(months))
    except (ValueError, OverflowError):
        return None
    if moment is None or not 1000 <= moment.year < 3000:  # Content systems print year 1 or 9999 for "never".
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=home)


def _read_iso(text: str) -> datetime | None:
    if text[4:5] == "-" == text[7:8] and text[10:11] in ("T", " ", ""):
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
    return None


def _read_printed(text: str, home: tzinfo | None, months: tuple[str, ...]) -> datetime | None:
    if compact := _COMPACT.fullmatch(text):
        return datetime.fromisoformat(f"{compact[1]}T{(compact[2] or '00').upper()}")
    if unix := _UNIX_TIME.fullmatch(text):
        return datetime.fromtimestamp(int(unix[1]), home or UTC)
    names = _month_numbers(months)
    dates = [
        match
        for shape in _DATE_SHAPES
        for match in shape.finditer(text)
        if "name" not in shape.groupindex or match["name"] in names
    ]
    if not dates:
        return None
    first = min(dates, key=re.Match.start)
    day = _calendar_day(first.groupdict(), names)
    # The clock after a second date, such as that of an update, is not this one's.
    end = min((match.start() for match in dates if match.start() >= first.end()), default=len(text))
    inside = first[0] if ":" in first[0] else ""
    clock = _CLOCK.search(text[first.end() : end]) or _CLOCK.search(text[: first.start()] + inside[:-5])
    return _with_clock(day, clock, home) if day and clock else day


@cache
def _month_numbers(months: tuple[str, ...]) -> dict[str, int]:
    built_in = [language.months for language in load_languages(Settings()).values()]
    return {
        name.lower().rstrip("."): number
        for calendar in (*built_in, _ENGLISH_MONTHS, months)
        for number, spellings in enumerate(calendar, start=1)
        for name in spellings.split()
    }


def _calendar_day(parts: dict[str, str], names: dict[str, int]) -> datetime | None:
    if "either" in parts:
        month, day = sorted((int(parts["either"]), int(parts["other"])))
        if month != day and day <= 12:
            return None
    else:
        month, day = names[parts["name"]] if "name" in parts else int(parts["month"]), int(parts["day"])
    return datetime(int(parts["year"]), month, day)


def _with_clock(day: datetime, clock: re.Match[str], home: tzinfo | None) -> datetime:
    hour, minute, second = (int(clock[part] or 0) for part in ("hour", "minute", "second"))
    if clock["half"] and hour <= 12:
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    if hour > 23 or minute > 59:
        return day
    moment = day.replace(hour=hour, minute=minute, second=min(second, 59))
    return moment.replace(tzinfo=_printed_zone(moment, clock, home))


def _printed_zone(moment: datetime, clock: re.Match[str], home: tzinfo | None) -> tzinfo | None:
    if clock["sign"] and int(clock["hours"]) <= 14:
        offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
        return timezone(-offset if clock["sign"] == "-" else offset)
    name = clock["zone"]
    if home and name == (home.tzname(moment) or "").lower():
        return home
    # With no zone to go by, PST could be Manila's time or California's.
    if name not in _ZONE_HOURS or (name == "pst" and home is None):
        return None
    return timezone(timedelta(hours=_ZONE_HOURS[name]))
