from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Tally:
    """What became of the documents that were offered."""

    kept: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    known: int = 0  # Stored before, so left alone.
    removed: int = 0  # Taken down before, so not stored.
    skipped: int = 0  # Not in the wanted language, so not stored.

    @property
    def rejected(self) -> int:
        return self.reasons.total()

    def count(self, reason: str | None) -> None:
        if reason:
            self.reasons[reason] += 1
        else:
            self.kept += 1

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.kept + other.kept,
            self.reasons + other.reasons,
            self.known + other.known,
            self.removed + other.removed,
            self.skipped + other.skipped,
        )
