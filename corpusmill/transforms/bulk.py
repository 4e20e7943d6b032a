"""Doing a step's costly part for many documents at once, and only once for exact copies."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from corpusmill.records import Document

_GROUP_CHARACTERS = 250_000  # Enough to spread the cost of NumPy's calls, and few enough for the processor's cache.


class Bulk(NamedTuple):
    work: Callable[[Sequence[Document], Any], Sequence[Any]]  # Given documents of one language, and their context.
    reads: Callable[[Document], object]  # All that the work reads of a document, beside its language.

    def values(self, documents: Sequence[Document], context_of: Callable[[str | None], Any]) -> list[Any]:
        """None where the step is to work alone. So it does in a group that fails, and fails for the one at fault."""
        if len(documents) == 1:
            return [None]
        originals = list(self._originals(documents))
        found: dict[int, Any] = {}
        for places in _groups(documents, dict.fromkeys(originals)):
            group = [documents[place] for place in places]
            context = context_of(group[0].language)
            with suppress(Exception):
                found.update(zip(places, self.work(group, context), strict=True))
        return list(map(found.get, originals))

    def _originals(self, documents: Sequence[Document]) -> Iterator[int]:
        """For each document, the place of an earlier copy, or else its own. Hashing whole bodies would be slow."""
        firsts: dict[Hashable, int] = {}
        for place, one in enumerate(documents):
            first = firsts.setdefault((one.language, len(one.body), one.body[:40]), place)
            yield first if first == place or self.reads(documents[first]) == self.reads(one) else place


def _groups(documents: Sequence[Document], places: Iterable[int]) -> Iterator[list[int]]:
    groups: dict[str | None, list[int]] = {}
    size = 0
    for place in places:
        groups.setdefault(documents[place].language, []).append(place)
        size += len(documents[place].body) + 100
        if size >= _GROUP_CHARACTERS:
            yield from groups.values()
            groups, size = {}, 0
    yield from groups.values()
