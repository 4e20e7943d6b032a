"""Articles by outlet over time, as the outlines of a stacked chart."""

from dataclasses import dataclass
from datetime import date, timedelta
from itertools import accumulate, count
from math import ceil
from typing import TYPE_CHECKING

from corpusmill.warehouse.health.status import Source

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_COLOURS = 7  # In style.css, beside the grey of the rest.
_STEPS = 120
_GRID_LINES = 4
_STRAY_SHARE = 0.002  # So that a few dates in 1970 or 2099 do not flatten the chart.


@dataclass
class Band:
    name: str
    colour: str
    articles: int
    outline: str  # In a box of 100 by 100. It reaches the floor, so bands are drawn from the top one down.


@dataclass
class Chart:
    title: str
    bands: list[Band]  # The lowest first.
    levels: list[int]  # Of the grid lines, from the top.
    days: list[date]  # Evenly spread along the axis.


def growth_charts(sql: "DuckDBPyConnection", sources: list[Source]) -> list[Chart]:
    outlets = [source.outlet for source in sources if source.articles]
    clocks = {"By day of publication": "published_on", "By day of collection": "fetched_at::TIMESTAMP::DATE"}
    charts: list[Chart] = []
    for title, clock in clocks.items():
        counts = sql.execute(
            f"""SELECT {clock} AS day, coalesce(list_position(?::VARCHAR[], outlet) - 1, {_COLOURS}), count(*)
            FROM articles WHERE day IS NOT NULL GROUP BY ALL ORDER BY day""",
            [outlets[:_COLOURS]],
        ).fetchall()
        # One day is no growth, but is drawn if there is nothing better.
        if counts and (counts[0][0] != counts[-1][0] or not charts):
            charts.append(_chart(title, counts, outlets))
    return charts


def _chart(title: str, counts: list[tuple[date, int, int]], outlets: list[str]) -> Chart:
    running = list(accumulate(articles for _, _, articles in counts))
    total = running[-1]
    first, last = (
        next(day for (day, _, _), so_far in zip(counts, running, strict=True) if so_far >= share * total)
        for share in (_STRAY_SHARE, 1 - _STRAY_SHARE)
    )
    span = (last - first).days + 1
    days_a_step = ceil(span / _STEPS)  # Whole days, or a steady growth would look jagged.
    steps = ceil(span / days_a_step)
    added = [[0] * (steps + 1) for _ in range(_COLOURS + 1)]
    for day, band, articles in counts:
        added[band][min(max((day - first).days // days_a_step + 1, 0), steps)] += articles

    gap = _round_step(total / _GRID_LINES)
    rest = outlets[_COLOURS:]
    names = [*outlets[:_COLOURS], rest[0] if len(rest) == 1 else f"{len(rest):,} others"]
    bands, heights = [], [0] * (steps + 1)
    for colour, (name, own) in enumerate(zip(names, added, strict=False)):
        if any(own):
            heights = [below + height for below, height in zip(heights, accumulate(own), strict=True)]
            points = (f"{100 * x / steps:.2f},{100 - 100 * y / (gap * _GRID_LINES):.2f}" for x, y in enumerate(heights))
            bands.append(Band(name, f"c{colour}", sum(own), f"M0,100 {' '.join(points)} 100,100Z"))
    days = list(dict.fromkeys(first + timedelta((span - 1) * part // 2) for part in range(3)))
    return Chart(title, bands, [gap * line for line in range(_GRID_LINES, -1, -1)], days)


def _round_step(least: float) -> int:
    steps = (int(size * 10**power) for power in count() for size in (1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8))
    return next(step for step in steps if step >= least)
