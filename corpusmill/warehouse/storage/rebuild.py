"""Making the tables again from the archive, offline."""

from collections.abc import Iterable

from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.files import writing_to
from corpusmill.registry import kinds
from corpusmill.warehouse.storage.inbox import recover_inboxes
from corpusmill.warehouse.storage.store import Progress, Store, Tally


def rebuild(
    home: Home, settings: Settings, on_progress: Progress | None = None, only: Iterable[str] = ()
) -> dict[str, Tally]:
    """Apply today's settings and code to every archived document, in the order in which they arrived."""
    home.require()
    tallies: dict[str, Tally] = {}
    for kind in only or kinds():
        store = Store(home, settings, kind)
        if not store.archive.folder.exists():
            continue
        tally = Tally()
        with writing_to(home.root), store.lock, store.replacement() as table:
            for prepared in store.replay(store.archive.batches()):
                for reason in table.apply(prepared)["reason"].to_pylist():
                    tally.count(reason)
                if on_progress:
                    on_progress(len(prepared.rows))
        tallies[kind] = tally + recover_inboxes(store)
    return tallies
