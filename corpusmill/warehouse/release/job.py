"""Making a release: from a request and the settings to its rows and its manifest."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

import msgspec
from xxhash import xxh3_64_hexdigest

from corpusmill.config.home import Home
from corpusmill.config.languages import Language, find_language, load_languages
from corpusmill.config.outlets import Aliases, load_outlets
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.progress import Progress, silent
from corpusmill.registry import DEFAULT_KIND, Layout, find_kind, kinds
from corpusmill.text import counted
from corpusmill.transforms import masking
from corpusmill.transforms.curate import CurationSettings, user_steps
from corpusmill.warehouse.health.outlets import OutletHealth, misread_outlets, reasons
from corpusmill.warehouse.release.drafts import ReleaseResult, drafting, refuse_empty_splits
from corpusmill.warehouse.release.ledger import list_releases, read_rows
from corpusmill.warehouse.release.manifest import Manifest, ReleaseSettings, Selection
from corpusmill.warehouse.release.overlap import Overlap
from corpusmill.warehouse.release.rows import SHARED_COLUMNS, Columns, added_columns, released_name
from corpusmill.warehouse.release.selection import Chooser, find_columns
from corpusmill.warehouse.release.shards import exports_of, write_contents
from corpusmill.warehouse.storage.relearn import has_learned
from corpusmill.warehouse.storage.removals import load_removals
from corpusmill.warehouse.storage.store import Store

_FORMER_SETTINGS = ("drop_boilerplate", "boilerplate_articles", "boilerplate_share")


def make_release(
    home: Home,
    settings: Settings,
    name: str,
    selection: Selection,
    *,
    out: Path | None = None,
    hold_out: str | None = None,
    links_only: bool = False,
    exports: Sequence[str] = (),
    exclude_overlap: Sequence[Path] = (),
    licence: str | None = None,
    progress: Progress = silent,
) -> ReleaseResult:
    """Rows must also meet `hold_out`, a SQL condition that the manifest does not quote."""
    layout = find_kind(selection.kind).release
    _check_request(layout, selection, exports := sorted(set(exports)), links_only)
    codes, known = selection.languages, load_languages(settings)
    languages = {code: find_language(code, known) for code in codes}
    curation, (options, unused) = settings.section("curation", CurationSettings), _options(settings)
    options = msgspec.structs.replace(options, licence=licence or options.licence)
    hide = masking.mask if options.mask else str
    where, outlets = selection.where and hide(selection.where), tuple(map(hide, selection.outlets))
    is_mixed, names = len(codes) > 1, [language.name for language in languages.values()]
    thresholds = {f"language.{code}" if is_mixed else "language": _thresholds(one) for code, one in languages.items()}
    profiles = {code: table for code, table in settings.tables.get("languages", {}).items() if code in codes}
    manifest = Manifest(
        name=name,
        kind=selection.kind,
        language="+".join(languages),
        language_name=" and ".join(filter(None, [", ".join(names[:-1]), names[-1]])),
        licence=options.licence,
        description=options.description,
        links_only=links_only,
        selection=msgspec.structs.replace(
            selection, language=codes if is_mixed else codes[0], where=where, outlets=outlets
        ),
        settings=msgspec.to_builtins({"curation": curation, "release": options, **thresholds}),
        profile={} if is_mixed else profiles.get(codes[0], {}),
        profiles=profiles if is_mixed else {},
    )
    _check_omitted(home, options.omit_columns)
    overlaps = list({one.benchmark.sha256: one for one in map(Overlap, exclude_overlap)}.values())
    manifest.benchmarks = [overlap.benchmark for overlap in overlaps]
    steps = _named_steps(curation, selection.kind)
    is_unlearned = not has_learned(home, selection.kind) and any((home.archive / selection.kind).glob("*"))
    if is_unlearned and layout.boilerplate and curation.filters != "paper":
        # It is from version 0.1.0, and would regain the lines that its releases dropped.
        Store(home, settings, selection.kind).learn()
    with drafting(home, settings, name, out) as draft:
        chooser = Chooser(draft.sql, selection, layout, Aliases(load_outlets(settings)))
        misread = misread_outlets(home, draft.sql) if selection.kind == DEFAULT_KIND and chooser.any_crawled() else []
        chooser.choose(load_removals(home), draft.sites, misread, hold_out)
        held_back = [_held_back(health, count) for health, count in chooser.held_back]
        manifest.funnel = chooser.funnel
        if options.drop_damaged:
            chooser.leave_out_damaged()
        if options.drop_crossing:
            manifest.crossing = chooser.leave_out_crossing()
        if options.drop_crossing or overlaps:
            manifest.excerpts = chooser.leave_out_shared_text(overlaps, options.drop_crossing, progress)
        if selection.max_outlet_share:
            chooser.cap_outlets(selection.max_outlet_share, _last_released(home, name))
        manifest.collected = chooser.collected()
        chosen = "candidates SEMI JOIN chosen USING (id)"
        found = find_columns(home, draft.sql, selection.kind, chosen, languages.values())
        columns = Columns(selection.kind, found, options.omit_columns, links_only)
        batches = chooser.batches(columns.select())
        damaged_photos = write_contents(
            home, draft.staged, manifest, columns, batches, mask=options.mask, exports=exports, progress=progress
        )
        refuse_empty_splits(manifest, " ".join(held_back) or f"Select or collect more {layout.noun}.")
        return replace(draft.commit(manifest, damaged_photos), steps=steps, unused_settings=unused, held_back=held_back)


def _held_back(health: OutletHealth, count: int) -> str:
    return (
        f"Held out {counted(count, 'article')} that {health.outlet} gave while it was unhealthy: "
        f"{reasons(health.holding_faults)}. Correct the outlet's settings and run `corpusmill rebuild`, "
        f"or accept the change with `corpusmill status --clear {health.outlet}`."
    )


def _check_request(layout: Layout, selection: Selection, exports: Sequence[str], links_only: bool) -> None:
    for export in exports:
        if export not in exports_of(layout):
            known = ", ".join(exports_of(layout))
            raise CorpusmillError(f"A release of {layout.noun} has no `{export}` layout. Choose from {known}.")
        if links_only:
            raise CorpusmillError(
                f"The `{export}` layout contains the text, so you cannot use it with `links_only=True`."
            )
    if selection.since and selection.until and selection.since > selection.until:
        raise CorpusmillError(f"`since=` {selection.since} is after `until=` {selection.until}.")
    if not selection.languages:
        raise CorpusmillError("Choose the language to release with `language=`.")
    if selection.quality not in (None, "strict"):
        raise CorpusmillError(f"`quality=` can only be strict, not {selection.quality}. Leave it out for all rows.")
    if (share := selection.max_outlet_share) is not None and not (isinstance(share, int | float) and 0 < share <= 1):
        raise CorpusmillError(f"`max_outlet_share=` must be above 0 and at most 1, such as 0.3 for 30%, not {share}.")


def _options(settings: Settings) -> tuple[ReleaseSettings, list[str]]:
    """The `[release]` section, and the settings of version 0.1.0 that it still has."""
    table = settings.tables.get("release", {})
    current = {name: value for name, value in table.items() if name not in _FORMER_SETTINGS}
    options = Settings({"release": current}, settings.origin).section("release", ReleaseSettings)
    return options, [name for name in table if name not in current]


def _last_released(home: Home, name: str) -> set[str]:
    """The stored ids in the last version of this name, even if that has been withdrawn."""
    earlier = list_releases(home, name)
    return set(read_rows(home, earlier[-1].manifest, ["stored_id"])["stored_id"].to_pylist() if earlier else ())


def _named_steps(curation: CurationSettings, kind: str) -> list[str]:
    try:
        return list(user_steps(curation, kind))
    except CorpusmillError:  # A release runs no step, so it can be made where their code is not installed.
        return []


def _check_omitted(home: Home, names: Sequence[str]) -> None:
    """A misspelt name would let out the very column that was to stay behind."""
    known = {*SHARED_COLUMNS, "split", *(name for kind in kinds().values() for name in kind.release.columns)}
    known |= {released_name(added.name) for kind in kinds() for added in added_columns(home, kind)}
    if unknown := [name for name in names if name not in known]:
        hint = "".join(f" Did you mean `{near}`?" for near in get_close_matches(unknown[0].lower(), known, 1))
        raise CorpusmillError(f"[release] omit_columns names `{unknown[0]}`, and there is no such column.{hint}")


def _thresholds(language: Language) -> dict[str, object]:
    """A profile's numbers, and a hash that stands for its long lists of phrases as well."""
    fields = msgspec.structs.asdict(language)
    numbers = {name: value for name, value in fields.items() if isinstance(value, int | float) or name == "splits"}
    return numbers | {"profile_hash": xxh3_64_hexdigest(msgspec.json.encode(language, order="sorted"))}
