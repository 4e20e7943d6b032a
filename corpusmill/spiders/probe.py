"""Trying a site out: a small real crawl into a folder that is then thrown away."""

import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from corpusmill.config.home import Home
from corpusmill.config.outlets import Outlet, load_outlets, outlet_for_url, site_name
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.files import replacing
from corpusmill.spiders.crawl import OutletCrawl
from corpusmill.spiders.discovery import addresses
from corpusmill.spiders.harvest import Visit
from corpusmill.spiders.ledger import Reading
from corpusmill.spiders.runs import Shift, Work, crawl_settings, run_outlets
from corpusmill.spiders.targets import Target, find_targets, parse_address
from corpusmill.transforms.urls import url_key
from corpusmill.warehouse.catalog import connect
from corpusmill.warehouse.history import Run

_NAME = re.compile(r"[a-z0-9][a-z0-9._:-]{0,99}")
_COLUMNS = "url, language, title, author, published_on, category_raw, image_path IS NOT NULL AS photo, words, extractor"
_ROWS = (
    f"SELECT outlet, {_COLUMNS}, NULL AS reason FROM articles UNION ALL SELECT outlet, {_COLUMNS}, reason FROM rejects"
)


@dataclass
class Check:
    outlet: Outlet
    run: Run
    readings: list[Reading]
    rows: list[dict[str, Any]]  # The articles, as the warehouse would hold them.
    failures: list[tuple[str, str]]  # Address and cause.

    @property
    def problem(self) -> str | None:
        if self.run.kept or self.run.error:
            return self.run.error
        reasons = ", ".join(sorted({row["reason"] for row in self.rows}))
        return f"Every article was rejected: {reasons}."


@dataclass
class _Trial:
    scratch: Home
    target: Target
    articles: int
    readings: list[Reading] = field(default_factory=list)
    failures: list[tuple[str, str]] = field(default_factory=list)

    async def __call__(self, shift: Shift) -> None:
        self.readings = shift.ledger.readings
        await OutletCrawl(self.scratch, self.target, self.articles, on_visit=self._note)(shift)

    def _note(self, visit: Visit) -> None:
        if visit.error:
            self.failures.append((visit.candidate.entry.url, str(visit.error)))


def check_outlets(
    home: Home,
    settings: Settings,
    names: Sequence[str],
    *,
    language: str | None = None,
    articles: int = 3,
    delay: float | None = None,
) -> list[Check]:
    """Fetch a few articles of each outlet or address. Nothing is added to the warehouse."""
    return _check(home, settings, find_targets(settings, names, language, backfill=False), articles, delay)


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
        raise CorpusmillError(f"There is already an outlet `{name}`. Choose another with --name.")
    if not _NAME.fullmatch(name):
        raise CorpusmillError(f"`{name}` cannot name an outlet. Give --name in lower-case letters, digits and hyphens.")

    own = settings.tables.get("outlets", {}) | {name: {"url": url}}
    with_entry = Settings(settings.tables | {"outlets": own}, settings.origin)
    [check] = _check(home, with_entry, find_targets(with_entry, [name], language, backfill=False), 3, delay)
    if check.problem:
        advice = " Give its --language." if "language" in check.problem and not language else ""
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


def _check(home: Home, settings: Settings, targets: list[Target], articles: int, delay: float | None) -> list[Check]:
    options = crawl_settings(settings, delay)
    home.create()
    with tempfile.TemporaryDirectory(prefix="corpusmill-check-") as folder:
        scratch = Home(Path(folder).resolve())
        trials = [_Trial(scratch, target, articles) for target in targets]
        works: list[tuple[Outlet, Work]] = [(trial.target.outlet, trial) for trial in trials]
        named = [address for target in targets for address in target.named_addresses]
        runs = run_outlets(scratch, settings, options, works, named, clocks=home)
        with connect(scratch) as database:
            rows = database.sql(f"{_ROWS} ORDER BY published_on DESC, url").to_arrow_table().to_pylist()
    return [
        Check(trial.target.outlet, run, trial.readings, [r for r in rows if r["outlet"] == run.outlet], trial.failures)
        for trial, run in zip(trials, runs, strict=True)
    ]


def _write_entry(home: Home, name: str, entry: dict[str, object]) -> None:
    """The rest of the file keeps its comments and layout, and the file its permissions: it may hold keys."""
    file = home.settings_file.resolve()
    document = tomlkit.parse(file.read_text("utf-8-sig") if file.exists() else "")
    document.setdefault("outlets", tomlkit.table(is_super_table=True))[name] = entry
    with replacing(file) as scratch:
        scratch.touch(file.stat().st_mode if file.exists() else 0o666)
        scratch.write_bytes(tomlkit.dumps(document).encode())
