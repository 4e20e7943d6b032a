"""Each page's template and variables, from the parameters of its address."""

import shlex
from collections.abc import Callable
from datetime import date
from typing import Any

from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException

from corpusmill.errors import CorpusmillError
from corpusmill.explorer.originals import lacking, original
from corpusmill.explorer.snapshot import Row, Snapshot
from corpusmill.explorer.view import View, address
from corpusmill.warehouse.release.audit import DEFECTS, LARGEST_SIZE, USUAL_SIZE, Audit
from corpusmill.warehouse.release.ledger import list_releases
from corpusmill.warehouse.report.figures import REASONS
from corpusmill.warehouse.report.samples import thumbnail

Page = dict[str, Any]

_RUNS = 100
_RELATIVES = 30
_PHOTO = (800, 600)
_LONGEST_COMPARED = 200_000  # Characters.


def _overview(snapshot: Snapshot, _: QueryParams) -> Page:
    return snapshot.overview


def _article(snapshot: Snapshot, parameters: QueryParams) -> Page:
    if not (row := snapshot.row(parameters.get("id", ""))):
        raise HTTPException(404, "No article or reject has this id. It may have been removed.")
    article = row["duplicate_of"] or row["id"]
    places = [*snapshot.summary.places("id", article), *snapshot.summary.places("duplicate_of", article)]
    return {
        "row": row,
        "is_withheld": row["id"] in snapshot.withheld,
        "query": View.read(parameters).query,
        "photo": (path := row.get("image_path")) and thumbnail(snapshot.home.root / path, _PHOTO, crop=False),
        "relatives": _relatives(snapshot, places[:_RELATIVES]) if len(places) > 1 else [],
        "more_relatives": max(len(places) - _RELATIVES, 0),
        "meaning": REASONS.get(row["reason"]),
        **_beside_its_original(snapshot, row),
        **_cuts(snapshot, row),
    }


def _relatives(snapshot: Snapshot, places: list[Row]) -> list[Row]:
    """An article with its versions and copies."""
    rows = snapshot.rows_at(places, "id, outlet, fetched_at, words, reason, epoch(fetched_at) AS moment")
    return sorted(rows, key=lambda row: (row["reason"] or "", -(row["moment"] or 0)))


def _beside_its_original(snapshot: Snapshot, row: Row) -> Page:
    other = snapshot.row(row["duplicate_of"]) if row["duplicate_of"] and row["body"] else None
    if not other or not other["body"]:
        return {"other": None}
    own, others = (one["body"][:_LONGEST_COMPARED] for one in (row, other))
    return {"other": other, "own_text": lacking(own, others), "other_text": lacking(others, own)}


def _cuts(snapshot: Snapshot, row: Row) -> Page:
    if row["id"] in snapshot.withheld:
        return {}
    try:
        before, after = original(snapshot, row), row["body"] or ""
    except CorpusmillError as error:
        return {"cuts_problem": str(error)}
    if len(before) > _LONGEST_COMPARED:
        return {"cuts_problem": "This text is too long to compare with its original."}
    pieces = lacking(before, after)
    return {"cuts": pieces, "words_cut": sum(len(text.split()) for text, is_cut in pieces if is_cut)}


def _outlet(snapshot: Snapshot, parameters: QueryParams) -> Page:
    name, status = parameters.get("name", ""), snapshot.overview["status"]
    source = next((one for one in status.sources if one.outlet == name), None)
    health = next((one for one in status.health if one.outlet == name), None)
    if not source and not health:
        raise HTTPException(404, "No outlet here has this name.")
    return {
        "outlet_name": name,
        "source": source,
        "health": health,
        "dates": snapshot.overview["dates"].get(name),
        "reasons": snapshot.summary.reasons(name),
        "meanings": REASONS,
        "runs": snapshot.query(f"FROM runs WHERE outlet = ? ORDER BY started_at DESC LIMIT {_RUNS}", name),
        "quoted": shlex.quote(name),
    }


def _audit(snapshot: Snapshot, parameters: QueryParams) -> Page:
    marker = " ".join(parameters.get("marker", "").split())
    if not parameters.get("release") or not marker:
        newest_first = sorted(list_releases(snapshot.home), key=lambda record: record.created_at, reverse=True)
        records = [one for one in newest_first if one.folder and not one.manifest.links_only]
        audits = [(record, Audit.open(snapshot.home, record.label).summary()) for record in records]
        return {"audit": None, "audits": audits, "defects": DEFECTS, "size": USUAL_SIZE}
    audit, size = _open_audit(snapshot, parameters), _number(parameters, "size", LARGEST_SIZE) or USUAL_SIZE
    sample, marks = audit.sample(size), audit.marks(marker)
    unmarked = next((place for place, row_id in enumerate(sample, 1) if row_id not in marks), None)
    place = _number(parameters, "at", len(sample)) or unmarked
    row = audit.row(sample[place - 1]) if place else None
    photo = None
    if row and row["id"] in snapshot.withheld:  # Since the release was made.
        row = {"id": row["id"], "is_withheld": True}
    elif row and (stored := snapshot.row(row["id"])) and stored.get("image_path"):
        photo = thumbnail(snapshot.home.root / stored["image_path"])
    return {
        "audit": audit,
        "own": {"release": audit.manifest.label, "marker": marker, "size": size},
        "place": place,
        "dealt": len(sample),
        "done": sum(row_id in marks for row_id in sample),
        "row": row,
        "photo": photo,
        "marked": marks.get(row["id"]) if row else None,
        "defects": DEFECTS,
        "summary": audit.summary(),
    }


def save_mark(snapshot: Snapshot, form: QueryParams) -> str:
    """Gives the address of the next row that this marker has not marked."""
    audit, marker = _open_audit(snapshot, form), form.get("marker", "")
    size = _number(form, "size", LARGEST_SIZE)
    audit.mark(form.get("id", ""), marker, form.getlist("defect"))
    sample, marks, place = audit.sample(size or USUAL_SIZE), audit.marks(marker), _number(form, "at", LARGEST_SIZE) or 0
    following = next((at for at, row_id in enumerate(sample, 1) if at > place and row_id not in marks), None)
    return address("audit", release=audit.manifest.label, marker=marker, size=size, at=following)


def _open_audit(snapshot: Snapshot, parameters: QueryParams) -> Audit:
    """By its label only, so that a browser cannot name a folder."""
    if (label := parameters.get("release")) not in {record.label for record in list_releases(snapshot.home)}:
        raise HTTPException(404, "No release here has this name and version.")
    return Audit.open(snapshot.home, str(label))


def _number(parameters: QueryParams, name: str, most: int) -> int | None:
    if not (text := parameters.get(name)):
        return None
    if not text.isdecimal() or len(text) > 9 or not 1 <= int(text) <= most:
        raise CorpusmillError(f"`{name}` must be a whole number from 1 to {most:,}.")
    return int(text)


def year_range(year: str, view: View) -> dict[str, date]:
    """A year, within the dates that the view already has."""
    first, last = date(int(year), 1, 1), date(int(year), 12, 31)
    return {"since": max(first, view.since or first), "until": min(last, view.until or last)}


# A page's name is also its template's.
PAGES: dict[str, Callable[[Snapshot, QueryParams], Page]] = {
    "home": _overview,
    "outlets": _overview,
    "models": _overview,
    "article": _article,
    "outlet": _outlet,
    "audit": _audit,
}
