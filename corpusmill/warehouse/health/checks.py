"""Judging one outlet's runs, oldest first, against the runs before them.

Only runs that looked normal teach what normal is, so a fault that goes on stays a fault.
"""

from collections import Counter
from datetime import UTC, datetime
from math import exp, lgamma, log
from typing import NamedTuple

from msgspec import Struct, field

_MEMORY_PAGES = 200  # Older pages fade out of what counts as usual.
_LEARNING_PAGES = 3
_RECOVERY_PAGES = 3
_HOPELESS_PAGES = 5
_LEAST_RISE = 0.3
_FALSE_ALARMS = 0.05  # The chance to beat is this over the pages remembered: a longer history has had more chances.
_SHRUNK, _SWOLLEN = 0.5, 3
_DAY = 86_400
_LEAST_SILENCE = 3 * _DAY  # A weekend is no fault.
_RHYTHM_RUNS = 5
_DATE_GAP = 365 * _DAY  # A crawl that goes further back does not leap so far.
_DATE_AHEAD = 2 * _DAY


class Observation(NamedTuple):
    """One outlet's part in one run. A run that was killed has pages and no status."""

    after_batch: int  # The outlet's last batch before this run.
    run: str
    at: float  # Seconds since the epoch.
    status: str | None
    error: str | None
    tried: int
    blocked: int
    failed: int  # Notices such as "back soon" are among these, and not among the pages.
    pages: int
    rejected: int
    commonest_reason: str | None
    kept: int
    fallback: int
    no_title: int
    no_date: int
    no_photo: int
    no_author: int
    no_section: int
    words: list[int]
    titles: list[int]  # Their hashes.
    dates: list[float]  # Of the stories that should be recent, so none from a backfill.
    is_archive: bool  # It is a backfill of stories that are months old.

    @property
    def started_at(self) -> datetime:
        return datetime.fromtimestamp(self.at, UTC)


class Symptom(NamedTuple):
    phrase: str
    among: str = "kept"
    least: int = 3  # Two briefs or two galleries in a quiet hour prove nothing.


# Each name down to `no_section` is a count in `Observation`.
SYMPTOMS = {
    "blocked": Symptom("were blocked", "tried"),
    "failed": Symptom("could not be fetched", "tried"),
    "rejected": Symptom("were rejected", "pages"),
    "fallback": Symptom("needed the fallback extractor"),
    "no_title": Symptom("have no title", least=2),
    "no_date": Symptom("have no date", least=2),
    "no_photo": Symptom("have no photo"),
    "no_author": Symptom("have no author"),
    "no_section": Symptom("have no section"),
    "short": Symptom("are under half the usual length"),
    "long": Symptom("are over three times the usual length"),
    "same_title": Symptom("have the same title as another"),
    "odd_date": Symptom("have a date far from the outlet's other dates"),
}
# Good articles often lack these. Like lengths, they differ in an outlet's old stories.
HABITS = frozenset({"no_photo", "no_author", "no_section"})
_FETCHING = ("blocked", "failed")
# Pages did not arrive, which casts no doubt on those that did.
OUTAGES = frozenset({*_FETCHING, "run_blocked", "run_failed", "yield"})
# The stored articles are wrong, and stay so when the site recovers.
_LASTING = SYMPTOMS.keys() - HABITS - OUTAGES - {"rejected"}


class Mean(Struct):
    total: float = 0
    count: float = 0

    @property
    def value(self) -> float | None:
        return self.total / self.count if self.count else None

    @property
    def rest(self) -> "Mean":
        """Of a share: the pages that it leaves out."""
        return Mean(self.count - self.total, self.count)

    def add(self, total: float, count: float) -> None:
        self.total += total
        self.count += count

    def remember(self, total: float, count: float) -> None:
        total, count = self.total + total, self.count + count
        if count > _MEMORY_PAGES:
            total, count = total * _MEMORY_PAGES / count, _MEMORY_PAGES
        self.total, self.count = total, count


class Finding(NamedTuple):
    name: str
    since: Observation  # The run that it began with.
    why: str
    until_batch: int | None = None  # The outlet's last batch with the fault, if that has ended.


class ShareCheck(Struct):
    """The share of pages with one symptom. Runs that look wrong are pooled until they prove it, or one looks right."""

    name: str
    usual: Mean = field(default_factory=Mean)
    latest: float | None = None
    latest_run: str = ""
    suspect: Mean = field(default_factory=Mean)
    since: Observation | None = None
    alarmed: bool = False
    past: list[Finding] = []  # Alarms that have ended, but have left wrong articles behind.
    _mending: Mean = field(default_factory=Mean)  # The pages that have looked right since the alarm's last bad run.
    _mending_after_batch: int = 0

    def see(self, run: Observation, bad: int, pages: int, retried: int = 0) -> None:
        """`retried` of the bad pages were counted in an earlier run, so they are no further evidence."""
        self.latest, self.latest_run = bad / pages, run.run
        if retried == pages:
            return
        if bad and self._looks_wrong(self.latest):
            self.suspect.add(self._mending.total + bad - retried, self._mending.count + pages - retried)
            self.since, self._mending = self.since or run, Mean()
            self.alarmed = self.alarmed or self._is_proved()
            return
        if self.alarmed and self.since:
            if not self._mending.count:
                self._mending_after_batch = run.after_batch
            self._mending.add(bad, pages)
            if not self._is_mended():
                return
            if self.name in _LASTING:
                self.past.append(Finding(self.name, self.since, self.describe(), self._mending_after_batch))
            self.forget_suspects()
        elif self.since:
            self.usual.remember(self.suspect.total, self.suspect.count)
            self.forget_suspects()
        self.usual.remember(bad - retried, pages - retried)

    def accept(self) -> None:
        self.past = []
        if self.alarmed:
            self.usual = Mean()
            self.usual.remember(self.suspect.total, self.suspect.count)
            self.forget_suspects()

    def describe(self) -> str:
        usually = f" (usually {self.usual.value:.0%})" if self.usual.count else ""
        return f"{self.suspect.total:,.0f} of {self.suspect.count:,.0f} pages {SYMPTOMS[self.name].phrase}{usually}"

    def forget_suspects(self) -> None:
        self.suspect, self._mending, self.since, self.alarmed = Mean(), Mean(), None, False

    def _looks_wrong(self, share: float) -> bool:
        if self.usual.count < _LEARNING_PAGES:
            return self.name == "rejected" and share == 1  # That is wrong whatever the history.
        usual = (self.usual.total + 1) / (self.usual.count + 2)  # Three good pages do not show that all are good.
        return share - usual >= max((1 - usual) / 2, _LEAST_RISE)

    def _is_proved(self) -> bool:
        if self.usual.count < _LEARNING_PAGES:
            return self.suspect.count >= _HOPELESS_PAGES
        return self.suspect.total >= SYMPTOMS[self.name].least and _is_no_accident(self.suspect, self.usual)

    def _is_mended(self) -> bool:
        """It takes as much to end an alarm as to raise one, or a fault in most pages would end by luck."""
        mending, suspect = self._mending, self.suspect
        if mending.count < _RECOVERY_PAGES:
            return False
        since_it_began = (suspect.total + mending.total) / (suspect.count + mending.count)
        return not self._looks_wrong(since_it_began) or _is_no_accident(mending.rest, suspect.rest)


def _is_no_accident(seen: Mean, before: Mean) -> bool:
    return chance_of(int(seen.total), int(seen.count), before) < _FALSE_ALARMS / min(before.count, _MEMORY_PAGES)


def chance_of(bad: int, pages: int, usual: Mean) -> float:
    """Of at least so many bad pages, had nothing changed: a beta-binomial tail, so a short history claims less."""
    a, b = usual.total + 0.5, max(usual.count - usual.total, 0) + 0.5

    def log_beta(x: float, y: float) -> float:
        return lgamma(x) + lgamma(y) - lgamma(x + y)

    return sum(
        exp(log_beta(k + a, pages - k + b) - log_beta(a, b) - log_beta(k + 1, pages - k + 1)) / (pages + 1)
        for k in range(bad, pages + 1)
    )


class OutletChecks(Struct):
    """Everything that is checked of one outlet."""

    shares: dict[str, ShareCheck] = field(default_factory=lambda: {name: ShareCheck(name) for name in SYMPTOMS})
    runs: int = 0
    usual_yield: Mean = field(default_factory=Mean)  # Of runs, not pages.
    _log_words: Mean = field(default_factory=Mean)
    _odd_log_words: Mean = field(default_factory=Mean)  # Since the lengths began to look wrong.
    _trouble: Finding | None = None  # With the run as a whole.
    _accepted_trouble: str | None = None
    _last_fruitful: float | None = None
    _fruitful_runs: int = 0
    _longest_silence: float = 0
    _reason: str | None = None
    _blocked: int = 0  # In the last run that tried any page. The next one tries them again.
    _failed: int = 0
    _titles: list[int] = []  # Of the last run that had any.
    _oldest: float | None = None  # Of the dates that looked right,
    _last_oldest: float | None = None  # and of those in the last run that had any.

    @property
    def usual_words(self) -> float | None:
        return exp(self._log_words.total / self._log_words.count) if self._log_words.count else None

    def see(self, run: Observation) -> None:
        self.runs += 1
        was_failing = self._trouble and self._trouble.name == "run_failed"
        self._see_whole(run)
        if was_failing and run.status == "ok" and not run.pages and run.failed <= self._failed:
            self.shares["failed"].forget_suspects()  # They were dead links, and a quiet outlet has no page to show it.
        if not (run.tried or run.pages):
            return
        self._reason = run.commonest_reason or self._reason
        if run.tried:
            self.shares["blocked"].see(run, run.blocked, run.tried, run.blocked and min(run.blocked, self._blocked))
            self.shares["failed"].see(run, run.failed, run.tried, run.failed and min(run.failed, self._failed))
            self._blocked, self._failed = run.blocked, run.failed
        for name, among in _COUNTED:
            if not (pages := getattr(run, among)):
                continue
            check = self.shares[name]
            if run.is_archive and name in HABITS:
                check.latest, check.latest_run = getattr(run, name) / pages, run.run
            else:
                check.see(run, getattr(run, name), pages)
        if run.words and not run.is_archive:
            self._see_lengths(run)
        if run.titles:
            self._see_titles(run)
        if run.dates:
            self._see_dates(run)

    def accept(self) -> None:
        """Take the present state as normal."""
        if self.shares["short"].alarmed or self.shares["long"].alarmed:
            self._log_words, self._odd_log_words = self._odd_log_words, Mean()
            self.shares |= {name: ShareCheck(name) for name in ("short", "long")}
        for check in self.shares.values():
            check.accept()
        if self._trouble:
            self._accepted_trouble, self._trouble = self._trouble.name, None

    def faults(self) -> list[Finding]:
        faults = [self._trouble] if self._trouble else []
        for name, check in self.shares.items():
            if check.alarmed and check.since and not (faults and name in _FETCHING):
                mostly = f", mostly as {self._reason}" if name == "rejected" else ""
                faults.append(Finding(name, check.since, check.describe() + mostly))
        return faults

    def past_faults(self) -> list[Finding]:
        return [fault for check in self.shares.values() for fault in check.past]

    def _see_whole(self, run: Observation) -> None:
        silence = run.at - (self._last_fruitful or run.at)
        name, why = None, ""
        if run.status in ("blocked", "failed"):
            name, why = f"run_{run.status}", f"the crawl {'was blocked' if run.status == 'blocked' else 'failed'}"
            why += f": {run.error.rstrip('.')}" if run.error else ""
        elif run.pages:
            pass
        elif run.status != "ok":  # Interrupted before it had shown anything.
            return
        elif self._fruitful_runs >= _RHYTHM_RUNS and silence > max(_LEAST_SILENCE, 3 * self._longest_silence):
            name, why = "yield", f"nothing new for {silence / _DAY:.0f} days, over three times its longest pause"

        if run.pages:
            if not self._trouble:
                self._longest_silence = max(self._longest_silence, silence)
            self._last_fruitful = run.at
            self._fruitful_runs += 1
        if not name:
            self._trouble = self._accepted_trouble = None
            if self.runs > 1:  # The first run takes everything that the site has.
                self.usual_yield.remember(run.kept, 1)
        elif name != self._accepted_trouble:
            self._trouble = Finding(name, self._trouble.since if self._trouble else run, why)

    def _see_lengths(self, run: Observation) -> None:
        words = run.words
        log_words = sum(map(log, words))
        usual = self.usual_words or exp(log_words / len(words))
        short, long = self.shares["short"], self.shares["long"]
        short.see(run, sum(count < usual * _SHRUNK for count in words), len(words))
        long.see(run, sum(count > usual * _SWOLLEN for count in words), len(words))
        self._odd_log_words.add(log_words, len(words))
        if not (short.since or long.since):
            self._log_words.remember(log_words, len(words))
            self._odd_log_words = Mean()

    def _see_titles(self, run: Observation) -> None:
        titles, shared = run.titles + self._titles, 0
        if len(set(titles)) < len(titles):
            counts = Counter(titles)
            shared = sum(counts[title] > 1 for title in run.titles)
        self.shares["same_title"].see(run, shared, len(run.titles))
        self._titles = run.titles

    def _see_dates(self, run: Observation) -> None:
        """A date looks right if it follows on from the last run's, or from the oldest that any run has reached."""
        right: list[float] = []
        floor = self._last_oldest
        for date in sorted(run.dates, reverse=True):
            if date > run.at + _DATE_AHEAD:
                continue
            if floor is None or date >= floor - _DATE_GAP or abs(date - (self._oldest or floor)) <= _DATE_GAP:
                right.append(date)
                floor = date if floor is None else min(floor, date)
        self.shares["odd_date"].see(run, len(run.dates) - len(right), len(run.dates))
        if right:
            self._last_oldest, self._oldest = right[-1], min(right[-1], self._oldest or right[-1])


_COUNTED = [
    (name, symptom.among) for name, symptom in SYMPTOMS.items() if name in Observation._fields and name not in _FETCHING
]
