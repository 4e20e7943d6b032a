"""Cutting a stream into lists, so that only one of them need be in memory."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    pending = iter(items)
    return iter(lambda: list(islice(pending, size)), [])


def batches_by_bytes(sized: Iterable[tuple[Item, int]], enough_bytes: int, most_items: int) -> Iterator[list[Item]]:
    """A batch ends with the item that brings it to either figure."""
    batch: list[Item] = []
    total = 0
    for item, size in sized:
        batch.append(item)
        total += size
        if total >= enough_bytes or len(batch) >= most_items:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
