"""What Unicode's CLDR knows of a language: its name, scripts, time zone and way of writing dates.

Babel is imported only when a question is asked, which the built-in profiles seldom need to do.
"""

import re
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from babel import Locale

DateOrder = Literal["dmy", "mdy", "ymd"]

_TAG = re.compile(r"([a-z]{2,3})(?:[-_]([A-Z][a-z]{3}))?(?:[-_]([A-Z]{2}))?")
_NOT_LANGUAGES = ("und", "mul", "mis", "zxx")
# CLDR names writing systems, some of which use several of Unicode's scripts.
_SCRIPTS = {
    "Hans": ("Hani",), "Hant": ("Hani",), "Jpan": ("Hani", "Hira", "Kana"), "Kore": ("Hang", "Hani"), "Aran": ("Arab",),
}  # fmt: skip
# CLDR lists a country's zones in no order. These are the zones of the capitals or the largest cities.
_MAIN_ZONES = {
    "Africa/Kinshasa", "America/Argentina/Buenos_Aires", "America/Buenos_Aires", "America/Godthab", "America/Guayaquil",
    "America/Mexico_City", "America/New_York", "America/Nuuk", "America/Santiago", "America/Sao_Paulo",
    "America/Toronto", "Asia/Almaty", "Asia/Hebron", "Asia/Jakarta", "Asia/Kuala_Lumpur", "Asia/Nicosia",
    "Asia/Shanghai", "Asia/Tashkent", "Asia/Ulaanbaatar", "Australia/Sydney", "Europe/Berlin", "Europe/Kyiv",
    "Europe/Lisbon", "Europe/Madrid", "Europe/Moscow", "Pacific/Auckland", "Pacific/Majuro", "Pacific/Pohnpei",
    "Pacific/Port_Moresby", "Pacific/Tahiti", "Pacific/Tarawa",
}  # fmt: skip


class Tag(NamedTuple):
    """A language as CLDR spells it, with the script and the country that it is most likely to have."""

    language: str
    script: str
    country: str  # Empty for English, which is at home in too many.

    @property
    def zone(self) -> str:
        zones = _table("territory_zones").get(self.country, ())
        return next((zone for zone in zones if len(zones) == 1 or zone in _MAIN_ZONES), "UTC")


def _table(name: Any) -> Any:
    from babel.core import get_global

    return get_global(name)


@cache
def names() -> dict[str, str]:
    """The English name of each language that has one."""
    from babel import Locale

    found = Locale("en").languages
    return {code: name for code, name in found.items() if "_" not in code and code not in _NOT_LANGUAGES}


@cache
def read_tag(code: str) -> Tag | None:
    """Of a code such as `am`, `amh`, `pt-PT` or `srp_Latn`."""
    if not (given := _TAG.fullmatch(code)) or given[1] in _NOT_LANGUAGES:
        return None
    usual = _TAG.fullmatch(_table("language_aliases").get(given[1], given[1])) or given
    language, script, country = usual[1], given[2] or usual[2], given[3] or usual[3]
    subtags = _table("likely_subtags")
    likely = subtags.get(f"{language}_{script or country}") or subtags.get(language)
    if not likely or (country and country not in _table("territory_zones")):
        return None
    if script and script not in _SCRIPTS and not is_script(script):
        return None
    _, usual_script, usual_country = likely.split("_")
    return Tag(language, script or usual_script, country or ("" if language == "en" else usual_country))


def code_of(name: str) -> str | None:
    return next((code for code, known in names().items() if known.casefold() == name.casefold()), None)


@cache
def find_tag(code: str, name: str) -> Tag | None:
    """A profile's code may be the user's own invention, and then its name decides."""
    tag = read_tag(code)
    return tag if tag and tag.language in names() else read_tag(code_of(name) or "") or tag


def is_script(name: str) -> bool:
    import regex

    try:
        return name.isalpha() and bool(regex.compile(rf"\p{{scx={name}}}"))
    except regex.error:
        return False


@cache
def scripts(tag: Tag) -> tuple[str, ...]:
    """Its usual script, and any other in which it is an official language."""
    spoken = (pair for table in _table("territory_languages").values() for pair in table.items())
    prefix = f"{tag.language}_"
    others = [code.removeprefix(prefix) for code, use in spoken if code.startswith(prefix) and use["official_status"]]
    found = (script for system in (tag.script, *others) for script in _SCRIPTS.get(system, (system,)))
    return tuple(filter(is_script, dict.fromkeys(found)))


@cache
def spoken_beside(tag: Tag) -> frozenset[str]:
    """The languages of the countries in which this one is spoken."""
    countries = {
        country: {code.partition("_")[0] for code in table} for country, table in _table("territory_languages").items()
    }
    return frozenset().union(*(own for one, own in countries.items() if one == tag.country or tag.language in own))


@cache
def official_in_other_scripts() -> tuple[str, ...]:
    """The countries' official languages that are not written in Latin letters."""
    spoken = (pair for table in _table("territory_languages").values() for pair in table.items())
    tags = (read_tag(code) for code, use in spoken if use["official_status"] == "official")
    return tuple(sorted({tag.language for tag in tags if tag and tag.script != "Latn"}))


@cache
def locale(tag: Tag) -> "Locale":
    """The language's own conventions or, where CLDR has none, those of its country's main language."""
    from babel import Locale, localedata

    main = _table("likely_subtags").get(f"und_{tag.country}", "en").partition("_")[0]
    for language in (tag.language, main):
        for parts in ((tag.script, tag.country), (tag.country,), (tag.script,), ()):
            if localedata.exists(name := "_".join((language, *parts))):
                found = Locale.parse(name)
                if found.months["format"]["wide"][1] != "M01":  # The placeholder of a locale that has no names yet.
                    return found
    return Locale("en")


@cache
def short_date(tag: Tag) -> str:
    """The pattern of a date in numbers, such as `dd.MM.y`."""
    return str(locale(tag).date_formats["short"].pattern) if tag.country else ""


def date_order(tag: Tag) -> DateOrder | None:
    orders: dict[str, DateOrder] = {"d": "dmy", "M": "mdy", "y": "ymd"}
    return next((orders[letter] for letter in short_date(tag) if letter in orders), None)
