"""Writing a site's entry in the settings, once articles could be read from it."""

import re
from collections import Counter

import tomlkit

from corpusmill.config.home import Home
from corpusmill.config.outlets import load_outlets, outlet_for_url, site_name
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.files import replacing
from corpusmill.spiders.discovery import addresses
from corpusmill.spiders.probe import Check, check_outlets
from corpusmill.spiders.targets import parse_address
from corpusmill.transforms.urls import url_key

_NAME = re.compile(r"[a-z0-9][a-z0-9._:-]{0,99}")


def add_outlet(
    home: Home,
    settings: Settings,
    address: str,
    *,
    name: str | None = None,
    language: str | None = None,
    delay: float | None = None,
) -> Check:
    """Probe a site, and write its entry in the settings file if articles could be read from it."""
    url, outlets = parse_address(address.strip()), load_outlets(settings)
    owner = outlet_for_url(url, outlets)
    if owner and (name is None or url_key(owner.url) == url_key(url)):
        raise CorpusmillError(f"{url} is already in the outlet `{owner.name}`.")
    name = name or site_name(url)
    if name in outlets:
        raise CorpusmillError(f"There is already an outlet `{name}`. Choose another with `name=`.")
    if not _NAME.fullmatch(name):
        raise CorpusmillError(f"`{name}` cannot name an outlet. Give `name=` in lower-case letters, digits and dashes.")

    own = settings.tables.get("outlets", {}) | {name: {"url": url}}
    with_entry = Settings(settings.tables | {"outlets": own}, settings.origin)
    [check] = check_outlets(home, with_entry, [name], language=language, delay=delay)
    if check.problem:
        is_foreign = any(row["reason"] == "language" for row in check.rows)
        advice = f" For a new language, first add [languages.CODE] to {home.settings_file}." if is_foreign else ""
        raise CorpusmillError(f"{url} was not added. {check.problem}{advice}")
    if check.run.routes == ["address"]:
        raise CorpusmillError(f"{url} is one article. Give the site's front page.")
    [(language, _)] = Counter(row["language"] for row in check.rows if not row["reason"]).most_common(1)
    entry: dict[str, object] = {"url": url, "language": language}
    if addresses.is_front_page(url):
        for setting, route in (("feeds", "feed"), ("sitemaps", "sitemap")):
            if found := [one.url for one in check.readings if one.route == route and one.is_root and one.lists]:
                entry[setting] = found
    _write_entry(home, name, entry)
    check.outlet = load_outlets(Settings.load(home))[name]
    return check


def _write_entry(home: Home, name: str, entry: dict[str, object]) -> None:
    """The rest of the file keeps its comments and layout, and the file its permissions: it may hold keys."""
    file = home.settings_file.resolve()
    document = tomlkit.parse(file.read_text("utf-8-sig") if file.exists() else "")
    document.setdefault("outlets", tomlkit.table(is_super_table=True))[name] = entry
    with replacing(file) as scratch:
        scratch.touch(file.stat().st_mode if file.exists() else 0o666)
        scratch.write_bytes(tomlkit.dumps(document).encode())
