"""Counts by day, made into bars of a day, a week, a month or some years."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import accumulate, count, islice
from math import ceil

_MOST_BARS = 64
_GRID_LINES = 4


@dataclass
class Period:
    first: date
    last: date
    earlier: int  # Articles with a stray date before it.
    later: int

    @property
    def day_before(self) -> date:
        return self.first - timedelta(1)

    @property
    def day_after(self) -> date:
        return self.last + timedelta(1)


@dataclass
class Bar:
    first: date
    last: date
    label: str
    parts: list[float]  # One for each series, the lowest first.
    is_doubtful: bool = False  # It is a share of few articles.

    @property
    def total(self) -> float:
        return sum(self.parts)


@dataclass
class Timeline:
    period: Period
    unit: str
    bars: list[Bar]

    @property
    def levels(self) -> list[float]:
        """Of the grid lines, from the top. They are whole numbers if the bars are."""
        tallest = max(bar.total for bar in self.bars)
        is_whole = isinstance(tallest, int)
        steps = (size * 10**power for power in count(0 if is_whole else -4) for size in (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8))
        step = next(step for step in steps if step * _GRID_LINES >= tallest and not (is_whole and step % 1))
        return [step * line for line in range(_GRID_LINES, -1, -1)]


def usual_period(articles: Mapping[date, int]) -> Period:
    """From the first day to the last, without the few dates that a long gap parts from the rest, as in 1970."""
    days = sorted(articles)
    running = [0, *accumulate(articles[day] for day in days)]
    total = running[-1]
    doubted = max(ceil(total / 20), min(total // 5, 10)) if total > 2 else 0
    low, high = bisect_right(running, doubted) - 1, bisect_left(running, total - doubted) - 1
    while True:
        # A few articles are naturally far apart.
        reach = max((days[high] - days[low]).days / 2, 60, 1500 / total)
        if low and (days[low] - days[low - 1]).days <= reach:
            low -= 1
        elif high + 1 < len(days) and (days[high + 1] - days[high]).days <= reach:
            high += 1
        else:
            return Period(days[low], days[high], running[low], total - running[high + 1])


def timeline(*series: Mapping[date, int], period: Period | None = None) -> Timeline | None:
    if not any(series):
        return None
    period = period or usual_period(sum(map(Counter, series), Counter[date]()))
    most = min(_MOST_BARS, max(12, sum(sum(one.values()) for one in series) // 2))  # Few articles make few bars.
    for unit in ("day", "week", "month", "quarter", "year", "decade", "century", "millennium"):
        if len(starts := list(islice(_starts(period, unit), most + 1))) <= most:
            break
    ends = [*(start - timedelta(1) for start in starts[1:]), period.last]
    bars = [Bar(start, end, _label(start, unit), [0] * len(series)) for start, end in zip(starts, ends, strict=True)]
    for part, articles in enumerate(series):
        for day, number in articles.items():
            if period.first <= day <= period.last:
                bars[bisect_right(starts, day) - 1].parts[part] += number
    return Timeline(period, unit, bars)


def _starts(period: Period, unit: str) -> Iterator[date]:
    yield (first := period.first)
    if days := {"day": 1, "week": 7}.get(unit):
        start = first.toordinal() - first.weekday() % days
        yield from map(date.fromordinal, range(start + days, period.last.toordinal() + 1, days))
    else:
        months = {"month": 1, "quarter": 3, "year": 12, "decade": 120, "century": 1200, "millennium": 12000}[unit]
        start, end = (day.year * 12 + day.month - 1 for day in (first, period.last))
        for month in range(start - start % months + months, end + 1, months):
            yield date(month // 12, month % 12 + 1, 1)


def _label(start: date, unit: str) -> str:
    if unit in ("day", "week"):
        return f"{start.day} {start:%b} {start.year}"
    return {"month": f"{start:%b} ", "quarter": f"Q{(start.month + 2) // 3} "}.get(unit, "") + str(start.year)
