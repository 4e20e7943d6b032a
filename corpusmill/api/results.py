"""What the API returns."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from corpusmill.api.display import Fields, Note, Result, Table
from corpusmill.text import counted

if TYPE_CHECKING:
    from corpusmill.config.model_record import Outcome
    from corpusmill.training.evaluation.scores import Score
    from corpusmill.warehouse.health.outlets import OutletHealth, Reading
    from corpusmill.warehouse.health.status import Collection, Source
    from corpusmill.warehouse.release.manifest import Manifest
    from corpusmill.warehouse.storage.history import Run
    from corpusmill.warehouse.storage.store import Tally

_READINGS = {"yield": ".0f", "words": ".0f", "no_date": ".0%", "no_photo": ".0%", "fallback": ".0%", "blocked": ".0%"}
_SIZES = ((1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB"))
_TIMES = ((86_400, "days"), (3600, "hours"), (60, "minutes"), (1, "seconds"))


class Curated(Fields):
    """A text after curation. It also has each column of its kind's steps and of the user's."""

    body: str
    reason: str | None  # Why it is rejected. None if it is kept.
    detail: str | None
    title: str | None
    language: str | None


class Extracted(Fields):
    url: str | None
    title: str | None
    body: str
    author: str | None
    published_at: str | None  # In ISO 8601.
    category_raw: str | None
    image_url: str | None
    extractor: str
    problem: str | None  # Why the page is no usable article, such as `paywalled`.


class Runs(Result, list["Run"]):
    """The rows that a crawl added to `runs`: one for each outlet."""

    @property
    def failures(self) -> list["Run"]:
        return [run for run in self if run.status != "ok"]

    @property
    def kept(self) -> int:
        return sum(run.kept for run in self)

    def describe(self) -> Iterator[str | Table]:
        columns = ("outlet", "status", "found", "fetched", "kept", "rejected", "failed")
        rows = [[*(getattr(run, name) for name in columns), ", ".join(run.routes)] for run in self]
        yield Table((*columns, "routes"), rows)
        for run in self.failures:
            yield Note(f"Error: {run.outlet} {'is ' if run.status == 'blocked' else ''}{run.status}. {run.error}")


@dataclass(frozen=True, repr=False)
class Imported(Result):
    files: list[Path | str]  # An address is text, without its credentials.
    kept: int
    updated: int  # Stored articles that a later or fuller text replaced.
    rejected: int
    reasons: dict[str, int]  # Of the rejected, commonest first.
    known: int
    removed: int
    skipped: int
    other_outlets: int
    warnings: list[str]

    def describe(self) -> Iterator[str | Table]:
        reasons = ", ".join(f"{reason} {count:,}" for reason, count in self.reasons.items())
        parts = [f"Kept {self.kept:,}", f"rejected {self.rejected:,}" + (f" ({reasons})" if reasons else "")]
        others = {
            "updated": self.updated,
            "already imported": self.known,
            "removed earlier": self.removed,
            "in other languages": self.skipped,
            "from other outlets": self.other_outlets,
        }
        yield ", ".join(parts + [f"{count:,} {why}" for why, count in others.items() if count]) + "."
        yield from map(Note, self.warnings)


@dataclass(frozen=True, repr=False)
class Backfilled(Result):
    """In a dry run, `requests`, `bytes` and `seconds` are estimates for the real one."""

    kept: int
    updated: int
    rejected: int
    reasons: dict[str, int]
    known: int
    removed: int
    photos: int  # Added to stored articles.
    opted_out: int
    missing: int  # Listed, but not served.
    finished_files: int  # Files and parts of an index that an earlier run read.
    new_sites: dict[str, int]  # Sites that are not outlets, with the number of their articles.
    requests: int
    bytes: int
    seconds: float
    notes: list[str]
    failures: list[str]
    dry_run: bool

    def describe(self) -> Iterator[str | Table]:
        size = next(f"{self.bytes / n:,.1f} {unit}" for n, unit in _SIZES if self.bytes >= n or unit == "kB")
        time = next(f"{self.seconds / n:,.1f} {unit}" for n, unit in _TIMES if self.seconds >= 2 * n or n == 1)
        cost = f"{counted(self.requests, 'request')}, {size} and {time}"
        others = {
            "updated": self.updated,
            "already stored": self.known,
            "removed earlier": self.removed,
            "opted out": self.opted_out,
            "not served": self.missing,
            "files finished earlier": self.finished_files,
        }
        reasons = ", ".join(f"{reason} {count:,}" for reason, count in self.reasons.items())
        stored = f"Kept {self.kept:,}, rejected {self.rejected:,}" + (f" ({reasons})" if reasons else "")
        stored = f"Added {counted(self.photos, 'photo')}" if self.photos else stored
        first = f"This would take about {cost}" if self.dry_run else stored
        parts = [f"{count:,} {why}" for why, count in others.items() if count]
        yield ("; " if self.dry_run else ", ").join([first, *parts]) + ("." if self.dry_run else f". It took {cost}.")
        if self.new_sites:
            title = "Sites to add with `corpusmill outlets add`"
            yield Table(["site", "articles"], list(self.new_sites.items()), title)
        yield from map(Note, self.notes)
        yield from (Note(f"Error: {failure}") for failure in self.failures)


class Rebuilt(Result, dict[str, "Tally"]):
    """The counts of each kind."""

    def describe(self) -> Iterator[str | Table]:
        yield Table(["kind", "kept", "rejected"], [(kind, tally.kept, tally.rejected) for kind, tally in self.items()])


@dataclass(frozen=True, repr=False)
class Removed(Result):
    documents: int
    photos: int
    look_alikes: Sequence[tuple[str, str | None, str | None]]  # The id, address and title of similar ones that stay.
    releases: list[str]  # Those that hold removed text, and should be withdrawn.
    reports: list[Path]  # Those written with `out=` that quoted a removed document, and were deleted.
    stuck_reports: list[Path]  # Those that could not be read or deleted.
    for_good: bool
    dry_run: bool

    def describe(self) -> Iterator[str | Table]:
        documents, copies = counted(self.documents, "document"), ", copies included," * self.for_good
        if self.dry_run:
            yield f"This would remove {documents}."
        else:
            yield f"Removed {documents}{copies} and {counted(self.photos, 'photo')}."
            if self.for_good and not self.documents:
                yield Note("No stored document matched. Later crawls and imports will still leave out what you named.")
        yield from (f"Deleted the report {report}, which quoted removed text." for report in self.reports)
        yield from (f"Could not delete the report {report}. Delete it yourself." for report in self.stuck_reports)
        if self.look_alikes:
            yield "These similar articles were not removed. To remove them too, give their ids:"
            yield from ("  ".join(["", *filter(None, one)]) for one in self.look_alikes)
        if self.releases:
            yield f"These releases still hold text that was removed, now or earlier: {', '.join(self.releases)}."


@dataclass(frozen=True, repr=False)
class Status(Result):
    collections: list["Collection"]
    sources: list["Source"]
    health: list["OutletHealth"]

    @property
    def unhealthy(self) -> list["OutletHealth"]:
        return [health for health in self.health if health.faults]

    def describe(self) -> Iterator[str | Table]:
        if not self.collections and not self.health:
            yield "There is no data yet."
        yield from (table for table in (self._collections(), self._sources(), self._health()) if table.rows)
        for health in self.unhealthy:
            yield f"{health.outlet} is unhealthy since {health.first_fault.since:%Y-%m-%d %H:%M} UTC: {health.why}."
        for health in self.health:
            for fault in health.past_faults:
                yield (
                    f"{health.outlet} has recovered from a fault that began on {fault.since:%Y-%m-%d}: {fault.why}. "
                    "Releases leave out those articles until you rebuild them correctly or clear the outlet."
                )

    def _collections(self) -> Table:
        from corpusmill.records import SPLITS

        rows = []
        for one in self.collections:
            splits = (one.splits.get(split, 0) for split in SPLITS)
            reasons = ", ".join(f"{reason} {count}" for reason, count in one.reasons.items())
            rows.append((one.kind, one.language or "unknown", one.kept, *splits, one.rejected, reasons))
        return Table(["kind", "language", "kept", *SPLITS, "rejected", "reasons"], rows)

    def _sources(self) -> Table:
        rows = [(one.outlet, one.articles, one.rejected, one.photos, one.last_published) for one in self.sources]
        return Table(["outlet", "articles", "rejected", "photos", "newest"], rows)

    def _health(self) -> Table:
        def pair(reading: "Reading", form: str) -> str:
            latest, usual = ("-" if value is None else format(value, form) for value in (reading.latest, reading.usual))
            return latest if reading.usual is None else f"{latest} ({usual})"

        rows = []
        for one in self.health:
            readings = (pair(one.readings[name], form) for name, form in _READINGS.items())
            rows.append((one.outlet, one.state, f"{one.last_run_at:%Y-%m-%d %H:%M}", *readings))
        columns = ["outlet", "health", "last run, UTC", *(name.replace("_", " ") for name in _READINGS)]
        return Table(columns, rows, "Latest run (usual)")


@dataclass(frozen=True, repr=False)
class Released(Result):
    """A release. It can stand wherever its folder can."""

    folder: Path
    name: str
    version: int
    label: str  # NAME@vN.
    hash: str
    rows: int
    counts: dict[str, int]  # By split.
    is_new: bool  # False if nothing has changed, and this is the last version again.
    manifest: "Manifest"
    damaged_photos: Sequence[Path]
    withheld: dict[str, int]  # Stored stories that are now `gone` or `opt_out`.
    notes: Sequence[str]

    def __fspath__(self) -> str:
        return os.fspath(self.folder)

    def describe(self) -> Iterator[str | Table]:
        yield from map(Note, [*self._remarks(), *self.notes])
        yield str(self.folder)

    def _remarks(self) -> Iterator[str]:
        manifest = self.manifest
        photos = f"; {sum(manifest.image_counts.values()):,} with a photo" if manifest.image_counts else ""
        yield f"{self.label}{'' if self.is_new else ' is unchanged'}: {manifest.counts_in_words}{photos}."
        if manifest.boilerplate:
            yield f"Repeated lines dropped: {len(manifest.boilerplate):,}. manifest.json lists them."
        if left_out := {why: count for why, count in manifest.funnel.left_out.items() if why not in self.withheld}:
            yield f"Left out: {', '.join(f'{count:,} {reason}' for reason, count in left_out.items())}."
        if manifest.links_only and manifest.without_address:
            yield f"{manifest.without_address:,} rows have no address, so nobody can restore their text."
        if damaged := self.damaged_photos:
            more = f" and {len(damaged) - 1:,} more" * (len(damaged) > 1)
            yield f"Left out a missing or damaged photo: {damaged[0]}{more}. Restore from a backup, and release again."


@dataclass(frozen=True, repr=False)
class Restored(Result):
    release: Released
    outcomes: dict[str, int]
    report: Path

    def describe(self) -> Iterator[str | Table]:
        yield from self.release.describe()
        outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in self.outcomes.items())
        yield Note(f"Compared with the original: {outcomes}. {self.report} lists the differences.")


@dataclass(frozen=True, repr=False)
class Published(Result):
    repo: str
    url: str | None  # None in a dry run.
    tag: str | None
    public: bool
    is_new: bool  # False if the repository had this version already.
    files: dict[str, int]  # Sizes, by path in the repository.

    def describe(self) -> Iterator[str | Table]:
        visibility = "public" if self.public else "private"
        if self.url:
            yield Note(f"{'Published' if self.is_new else 'Already published'} as {self.tag} ({visibility}).")
            yield self.url
        else:
            yield Table(["file", "bytes"], list(self.files.items()))
            size = f"{sum(self.files.values()) / 1e6:,.1f} MB"
            yield Note(f"Nothing was sent. {size} would go to {self.repo} ({visibility}).")


@dataclass(frozen=True, repr=False)
class Trained(Result):
    """A model. It can stand wherever its folder can."""

    folder: Path
    recipe: str
    release_hash: str
    settings: dict[str, Any]
    outcome: "Outcome"
    already_finished: bool

    def __fspath__(self) -> str:
        return os.fspath(self.folder)

    def describe(self) -> Iterator[str | Table]:
        outcome = self.outcome
        yield f"{'Already trained' if self.already_finished else 'Trained'}: {self.folder}"
        if classes := self.settings.get("classes"):
            yield f"Learned {len(classes):,} classes of `{self.settings['label']}`: {', '.join(classes[:20])}."
            return
        yield (
            f"{outcome.parameters:,} parameters, {outcome.steps:,} steps on {outcome.device} in {outcome.precision}. "
            f"Kept step {outcome.best_step:,}, with validation loss {outcome.validation_loss:.3f}."
        )
        if (conditions := self.settings.get("condition_on", "none")) != "none":
            encoder = f" Image encoder: {self.settings['image_encoder']}." * (conditions in ("image", "both"))
            yield f"Conditioned on: {conditions}.{encoder}"


def format_score(score: "Score | None") -> str:
    if score is None:
        return ""
    if score.low is None:
        return f"{score.value:,}" if isinstance(score.value, int) else f"{score.value:.3f}"
    digits = 1 if score.value >= 100 else 3
    return f"{score.value:,.{digits}f} ({score.low:,.{digits}f} to {score.high:,.{digits}f})"
