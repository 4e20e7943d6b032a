"""Putting another language's date into English words, and another calendar's into the Gregorian one."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from corpusmill.config import cldr

MONTHS = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september", "october",
    "november", "december",
)  # fmt: skip
# Of each calendar that ICU converts: the Gregorian day on which its year 1400 began, and its year's length in days.
_YEAR_1400 = {
    "persian": (datetime(2021, 3, 21), 365.2422),
    "islamic-umalqura": (datetime(1979, 11, 21), 354.3667),
    "ethiopic": (datetime(1407, 9, 8), 365.25),
}
# The calendars that a script's readers may use beside the Gregorian one, and a language that has names for them.
_CALENDARS = {
    "Arab": [("persian", "fa"), ("persian", "fa_AF"), ("persian", "ps"), ("islamic-umalqura", "ar")],
    "Ethi": [("ethiopic", "am")],
}
_ETHIOPIAN_ERA = re.compile("ዓ[./]? ?ም")
# Eras, and words for "day" and "year", that stand inside a date and that CLDR's patterns lack.
_FILLERS = ("พ.ศ.", "ค.ศ.", "ພ.ສ.", "ຄ.ສ.", "ቀን", "ዓ.ም", "ខែ", "ឆ្នាំ", "ທີ", "năm", "ရက်", "ခုနှစ်")
_LETTER = r"[^\W\d_]"
_MARKS = re.compile("[\u200b-\u200f\u061c\u202a-\u202e\u2066-\u2069]")
_OTHER_MONTH = re.compile(r"<([a-z-]+) (\d+)>")


class DateWords:
    """Replaces month names with English ones, or with `<calendar number>`, and drops the words between them."""

    def __init__(self, months: Mapping[str, str], fillers: Iterable[str] = (), halves: Mapping[str, str] = {}) -> None:
        self._words = dict.fromkeys(map(_plain, (*_FILLERS, *fillers)), "") | dict(months)
        self._halves = halves
        # Hebrew and Khmer join a filler to the month.
        joined = _any_of(word for word, month in self._words.items() if not month and not word.isascii())
        self._word = re.compile(rf"(?<!{_LETTER})(?:{joined})?({_any_of(self._words)})(?!{_LETTER}|(?<=\d)\d)\.?")
        half, clock = _any_of(halves), r"\d\d?:\d\d(?::\d\d)?"
        self._clock = re.compile(rf"({clock}) ?({half})(?!{_LETTER})|(?<!{_LETTER})({half}) ?({clock})")

    def translate(self, text: str) -> str:
        text = self._clock.sub(lambda at: f" {at[1] or at[4]} {self._halves[at[2] or at[3]]} ", _plain(text, ""))
        return " ".join(self._word.sub(lambda word: f" {self._words[word[1]]} ", text).split())


def _plain(text: str, end: str = ".") -> str:
    text = unicodedata.normalize("NFC", _MARKS.sub("", text)).lower().replace("،", ",").replace("፣", ",")
    return " ".join(text.split()).rstrip(end)


def _any_of(words: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(filter(None, words), key=len, reverse=True))) or "(?!)"


def in_english(text: str, tag: cldr.Tag | None, months: tuple[str, ...] = ()) -> str:
    """With no language, the month names of the official languages in other scripts than Latin are tried."""
    if _ETHIOPIAN_ERA.search(text):  # Tigrinya has the same month names in both calendars.
        words = _ethiopian_words()
    else:
        words = _words_of(tag, months) if tag else _words_of_other_scripts()
    text = words.translate(text)
    if not (month := _OTHER_MONTH.search(text)):
        return text
    name, day, year = re.escape(month[0]), r"(?<![\d:])(?P<day>\d\d?)", r"(?P<year>\d{4})"
    for shape in (f"{day} {name}[ ,]+{year}", f"{name} {day}[ ,/]+{year}", f"{year} {name} {day}"):
        if found := re.search(shape, text):
            moment = to_gregorian(month[1], int(found["year"]), int(month[2]), int(found["day"]))
            return f"{text[: found.start()]}{moment:%Y-%m-%d}{text[found.end() :]}"
    return text


@cache
def _words_of(tag: cldr.Tag, own: tuple[str, ...]) -> DateWords:
    locale = cldr.locale(tag)
    spellings = [table[width] for table in locale.months.values() for width in ("abbreviated", "wide")]
    months = _other_calendars(tag.script)
    months |= {_plain(name): MONTHS[number - 1] for names in spellings for number, name in names.items()}
    if tag.language == "ar":  # The Levant and the Maghreb have their own names.
        months = _unambiguous(_icu_months(code) for code in ("ar_SY", "ar_DZ", "ar_MA")) | months
    months |= {_plain(name): month for month, names in zip(MONTHS, own, strict=False) for name in names.split()}
    patterns = (locale.date_formats[width].format for width in ("long", "full"))
    fillers = [word.strip(",") for pattern in patterns for word in re.sub(r"%\(\w+\)s", " ", pattern).split()]
    periods = locale.day_periods["format"]["abbreviated"]
    return DateWords(
        {name: month for name, month in months.items() if not name[0].isdigit()},  # 3月 is read as a number.
        [word for word in fillers if word[:1].isalpha() and word not in "年月日년월일"],
        {_plain(periods[half]): half for half in ("am", "pm") if half in periods},
    )


@cache
def _words_of_other_scripts() -> DateWords:
    gregorian = _unambiguous(map(_icu_months, (*cldr.official_in_other_scripts(), "ar_SY", "ar_DZ", "ar_MA")))
    names = _other_calendars("Arab") | gregorian
    return DateWords({name: month for name, month in names.items() if name[0] > "\u036f"}, ["ב"])


@cache
def _ethiopian_words() -> DateWords:
    tigrinya = {name: f"<ethiopic {(MONTHS.index(month) + 4) % 12 + 1}>" for name, month in _icu_months("ti").items()}
    return DateWords(tigrinya | _other_calendars("Ethi"))


def _other_calendars(script: str) -> dict[str, str]:
    return _unambiguous(_icu_months(code, calendar) for calendar, code in _CALENDARS.get(script, ()))


def _unambiguous(tables: Iterable[dict[str, str]]) -> dict[str, str]:
    meanings = defaultdict(set)
    for table in tables:
        for name, month in table.items():
            meanings[name].add(month)
    return {name: months.pop() for name, months in meanings.items() if len(months) == 1}


def _icu_months(code: str, calendar: str = "gregorian") -> dict[str, str]:
    months: dict[str, str] = {}
    spellings = _format("{day,date,MMMM}|{day,date,MMM}|{day,date,LLLL}", code, calendar)
    for days in [*range(0, 366, 28), 251]:  # The last falls in Ethiopia's short thirteenth month.
        day = datetime(2023, 1, 1, 12) + timedelta(days)
        month = MONTHS[day.month - 1] if calendar == "gregorian" else f"<{calendar} {_numbers(calendar, day)[1]}>"
        months |= dict.fromkeys(map(_plain, spellings.format({"day": day}).split("|")), month)
    return months


def to_gregorian(calendar: str, year: int, month: int, day: int) -> datetime:
    """ICU converts only the other way, so the days around an estimate are tried."""
    start, length = _YEAR_1400[calendar]
    estimate = start + timedelta(round((year - 1400) * length + (month - 1) * length / 12 + day))
    for shift in range(-9, 9):
        if _numbers(calendar, (found := estimate + timedelta(shift)).replace(hour=12)) == (year, month, day):
            return found
    raise ValueError(f"the {calendar} calendar has no such day")


def _numbers(calendar: str, day: datetime) -> tuple[int, ...]:
    return tuple(map(int, _format("{day,date,y M d}", "en", calendar).format({"day": day}).split()))


@cache
def _format(pattern: str, code: str, calendar: str) -> Any:
    from icu4py.messageformat import MessageFormat

    return MessageFormat(pattern, f"{code}@calendar={calendar}")
