"""Reading the dates that pages, feeds and users' files print."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from zoneinfo import ZoneInfo

from corpusmill.config import cldr
from corpusmill.config.languages import Language, load_languages
from corpusmill.config.settings import Settings
from corpusmill.transforms.calendars import in_english, to_gregorian
from corpusmill.transforms.words import ascii_digits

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
        rf"(?<!\d){_YEAR}\.?[-/ ]{_MONTH_NAME}[-/ ]{_DAY}(?![\d:])",
    )
]
# These count only in a text with no year of four digits. What follows must show that the number is no hour or count.
_SHORT_YEAR = r"['’]?(?P<year>\d\d)(?=$|[,;)|]| [-–|@•·]| (?:at |la |ora |เวลา )?\d\d?[:.h]\d\d|\.(?!\d))"
_SHORT_SHAPES = [
    re.compile(shape)
    for shape in (
        r"(?<![\d:/-])(?<!\d\.)(?P<either>\d\d?)(?P<mark>[-/.])(?P<other>\d\d?)(?P=mark)(?P<year>\d\d)(?![-/.:]?\d)",
        rf"(?<![\d:]){_DAY}[-./ ]{{0,2}}{_MONTH_NAME}[-/ ]{_SHORT_YEAR}",
        rf"\b{_MONTH_NAME} {_DAY},(?: ?(?=['’])| (?=\d\d(?:$| \d))){_SHORT_YEAR}",
    )
]
_LONG_YEAR = re.compile(r"(?<![\d+-])[12]\d{3}(?!\d)")
_OTHER_SCRIPT = re.compile("[\u0370-\u1dff]")
_THAI = re.compile("[\u0e01-\u0e2e]")
_LAST_SHORT_YEAR = 68  # As in POSIX, 68 is 2068 and 69 is 1969.
_BUDDHIST_YEARS = range(2484, 2644)  # From 1941, when the Thai year began to start in January.
_BUDDHIST_ERA = 543
_CLOCK = re.compile(
    r"(?<![\d:+])(?P<hour>\d\d?)(?:[:h.](?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?(?!\d)|(?= ?[ap]\.?m\b))"
    r" ?(?:(?P<half>[ap])\.? ?m\b\.?)?"
    r"[ (]{0,2}(?P<zone>[a-z]{1,4}\b)?"
    r"(?: ?(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?(?!\d))?"
)
_UNIX_TIME = re.compile(r"(\d{9,10})(?:\d{3}|\.\d+)?")
_COMPACT = re.compile(r"((?:19|20|25)\d{6})t?(\d{4}(?:\d\d)?(?:z|[-+]\d{4})?)?")


def parse_date(
    text: str,
    zone: str | None = None,
    months: Sequence[str] = (),
    *,
    language: Language | str | None = None,
) -> datetime | None:
    """The first date in `text`, or None unless it has an unambiguous year, month and day.

    The result is aware if the text gives an offset or `zone` is given. `months` adds a language's month names to
    the English and built-in ones: January first, with the spellings of one month separated by spaces. `language` is
    a profile, or a code such as a page's `lang`. It gives month names, the calendar, and the order of 03/04/2024.
    """
    home = ZoneInfo(zone) if zone else None
    try:
        if not (moment := _read_iso(text)):
            profile = _profile(language) if isinstance(language, str) else language
            moment = _read_printed(text, home, tuple(months or (profile.months if profile else ())), profile)
    except (ValueError, OverflowError):
        return None
    if moment is None or not 1000 <= moment.year < 3000:  # Content systems print year 1 or 9999 for "never".
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=home)


def published_day(moment: datetime, zone: str) -> date:
    """The day in `zone`, or as written if the offset is one of the zone's: some sites print summer's all year."""
    local = moment.astimezone(ZoneInfo(zone)).date()
    return moment.date() if local != moment.date() and moment.utcoffset() in _offsets(zone, moment.year) else local


def date_order(language: Language) -> cldr.DateOrder | None:
    return language.date_order or (cldr.date_order(tag) if (tag := language.tag) else None)


def slash_order(language: Language) -> cldr.DateOrder | None:
    """For a table. In a language that writes dots, dates with slashes come from some program, in its own order."""
    tag = language.tag
    return language.date_order or (cldr.date_order(tag) if tag and "." not in cldr.short_date(tag) else None)


def full_year(year: int, language: Language | None) -> int:
    """A year of two digits in full. In Thai, 67 is the Buddhist year 2567, which is 2024."""
    if year >= 100:
        return year
    if year >= 40 and _country(language) == "TH":
        return 2500 + year - _BUDDHIST_ERA
    return year + (2000 if year <= _LAST_SHORT_YEAR else 1900)


@cache
def _offsets(zone: str, year: int) -> set[timedelta | None]:
    return {ZoneInfo(zone).utcoffset(datetime(year, month, 15)) for month in range(1, 13)}


@cache
def _built_in() -> dict[str, Language]:
    return load_languages(Settings())


@lru_cache(256)
def _profile(code: str) -> Language | None:
    first, *rest = code.strip().lower().replace("_", "-").split("-")
    first = "fil" if first == "tl" else first
    whole = "-".join([first, *(part.upper() if len(part) == 2 else part.title() for part in rest)])
    if first in list(_built_in()):
        return _built_in()[first]
    return _built_in().get(whole) or _built_in().get(first)


def _country(language: Language | None) -> str:
    return tag.country if language and (tag := language.tag) else ""


def _read_iso(text: str) -> datetime | None:
    """The quick way, for the years that are Gregorian in any language."""
    if "1900" <= text < "2050" and text[4:5] == "-" == text[7:8] and text[10:11] in ("T", " ", ""):
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
    return None


def _read_printed(
    text: str,
    home: tzinfo | None,
    months: tuple[str, ...],
    language: Language | None,
) -> datetime | None:
    text = ascii_digits(" ".join(text[:_LONGEST_TEXT].lower().split()))
    if compact := _COMPACT.fullmatch(text):
        start = _gregorian(int(text[:4]), int(text[4:6]), int(text[6:8]), language)
        return datetime.fromisoformat(f"{start:%Y%m%d}T{(compact[2] or '00').upper()}")
    if unix := _UNIX_TIME.fullmatch(text):
        return datetime.fromtimestamp(int(unix[1]), home or UTC)
    if not any(map(str.isdigit, text)):
        return None
    if language and language.code not in ("fil", "ro") and language.tag:  # Those two list their own months.
        text = in_english(text, language.tag, months)
    names = _month_numbers(months)
    dates = _find_dates(text, names)
    if not dates and _OTHER_SCRIPT.search(text):
        if _THAI.search(text):
            language = _profile("th")  # For its years of two digits.
        dates = _find_dates(text := in_english(text, None), names)
    if not dates:
        return None
    first = min(dates, key=re.Match.start)
    day = _calendar_day(first.groupdict(), names, language)
    # The clock after a second date, such as that of an update, is not this one's.
    end = min((match.start() for match in dates if match.start() >= first.end()), default=len(text))
    inside = first[0] if ":" in first[0] else ""
    clock = _CLOCK.search(text[first.end() : end]) or _CLOCK.search(text[: first.start()] + inside[:-5])
    return _with_clock(day, clock, home) if day and clock else day


def _find_dates(text: str, names: dict[str, int]) -> list[re.Match[str]]:
    def matches(shapes: list[re.Pattern[str]]) -> list[re.Match[str]]:
        found = (match for shape in shapes for match in shape.finditer(text))
        return [match for match in found if "name" not in match.re.groupindex or match["name"] in names]

    return matches(_DATE_SHAPES) or ([] if _LONG_YEAR.search(text) else matches(_SHORT_SHAPES))


@cache
def _month_numbers(months: tuple[str, ...]) -> dict[str, int]:
    built_in = [language.months for language in _built_in().values()]
    return {
        name.lower().rstrip("."): number
        for calendar in (*built_in, _ENGLISH_MONTHS, months)
        for number, spellings in enumerate(calendar, start=1)
        for name in spellings.split()
    }


def _calendar_day(parts: dict[str, str], names: dict[str, int], language: Language | None) -> datetime | None:
    year = int(parts["year"])
    if "name" in parts:
        return _gregorian(full_year(year, language), names[parts["name"]], int(parts["day"]), None)
    if "either" not in parts:
        return _gregorian(year, int(parts["month"]), int(parts["day"]), language)
    day, month = int(parts["either"]), int(parts["other"])
    is_open = day != month and max(day, month) <= 12
    order = date_order(language) if (is_open or year < 100) and language else None
    if order == "ymd" and len(parts["year"]) == 2 and len(parts["either"]) == 2 and month <= 12:
        year, day = day, year
    elif is_open and parts.get("mark") != ".":  # Countries that write dots put the day first.
        if order not in ("dmy", "mdy"):
            return None
        day, month = (day, month) if order == "dmy" else (month, day)
    elif month > 12 and parts.get("mark") != ".":  # With dots, 10.30.15 is a time.
        day, month = month, day
    return _gregorian(full_year(year, language), month, day, language)


def _gregorian(year: int, month: int, day: int, language: Language | None) -> datetime:
    """The year shows the calendar, since no news is from 2567 or from 1402."""
    if year in _BUDDHIST_YEARS:
        return datetime(year - _BUDDHIST_ERA, month, day)
    if 1300 <= year < 1500 and language and "Arab" in language.own_scripts():
        calendar = "persian" if _country(language) in ("IR", "AF") else "islamic-umalqura"
        return to_gregorian(calendar, year, month, day)
    if year >= 2050 and _country(language) == "NP":
        raise ValueError("ICU cannot convert Nepal's calendar")
    return datetime(year, month, day)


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
