"""Trying a site out: a small real crawl into a folder that is then thrown away."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from corpusmill.config.home import Home
from corpusmill.config.outlets import Outlet, site_name
from corpusmill.config.settings import Settings
from corpusmill.spiders.crawl import crawl_outlet
from corpusmill.spiders.log import Reading
from corpusmill.spiders.runs import OutletRun, Visit, Work, crawl_settings, run_outlets
from corpusmill.spiders.targets import Target, find_targets
from corpusmill.warehouse.storage.catalog import connect
from corpusmill.warehouse.storage.history import Run
from corpusmill.warehouse.storage.site_rules import SiteRules, load_rules

_COLUMNS = "url, language, title, author, published_on, category_raw, image_path IS NOT NULL AS photo, words, extractor"
_ROWS = f"""SELECT outlet, {_COLUMNS}, NULL AS reason, NULL AS detail FROM articles
UNION ALL SELECT outlet, {_COLUMNS}, reason, detail FROM rejects"""


@dataclass
class Check:
    outlet: Outlet
    run: Run
    readings: list[Reading]
    rows: list[dict[str, Any]]  # The articles, as the warehouse would hold them.
    failures: list[tuple[str, str]]  # Address and cause.
    barred_ai_crawlers: list[str]  # Other crawlers that robots.txt keeps out. Their rules do not bind this one.

    @property
    def problem(self) -> str | None:
        if self.run.kept or self.run.error:
            return self.run.error
        details = {row["reason"]: row["detail"] for row in self.rows}
        reasons = ", ".join(f"{reason} ({detail})" if detail else reason for reason, detail in sorted(details.items()))
        return f"Every article was rejected: {reasons}."


@dataclass
class _Trial:
    trial_home: Home
    target: Target
    articles: int
    readings: list[Reading] = field(default_factory=list)
    failures: list[tuple[str, str]] = field(default_factory=list)

    async def __call__(self, run: OutletRun) -> None:
        self.readings = run.log.readings
        run.on_visit.append(self._note)
        await crawl_outlet(self.trial_home, self.target, self.articles, None, None, run)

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
    targets = find_targets(settings, names, language, backfill=False)
    options = crawl_settings(settings, delay)
    home.create()
    with tempfile.TemporaryDirectory(prefix="corpusmill-check-") as folder:
        trial_home = Home(Path(folder).resolve())
        trials = [_Trial(trial_home, target, articles) for target in targets]
        works: list[tuple[Outlet, Work]] = [(trial.target.outlet, trial) for trial in trials]
        named = [address for target in targets for address in target.named_addresses]
        runs = run_outlets(trial_home, settings, options, works, named, clocks=home)
        with connect(trial_home) as database:
            rows = database.sql(f"{_ROWS} ORDER BY published_on DESC, url").to_arrow_table().to_pylist()
        rules = load_rules(trial_home)
    return [
        Check(
            trial.target.outlet,
            run,
            trial.readings,
            [row for row in rows if row["outlet"] == run.outlet],
            trial.failures,
            rules.get(site_name(trial.target.outlet.url), SiteRules()).barred_ai_crawlers,
        )
        for trial, run in zip(trials, runs, strict=True)
    ]
