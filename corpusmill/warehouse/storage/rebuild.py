"""Making the tables again from the archive, offline."""

from collections import Counter
from collections.abc import Iterable

from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.files import writing_to
from corpusmill.parallel import Executor, parallel_map
from corpusmill.progress import Progress, counter, silent
from corpusmill.registry import kinds
from corpusmill.warehouse.storage.inbox import recover_inboxes
from corpusmill.warehouse.storage.relearn import load_repeats, recount, relearn
from corpusmill.warehouse.storage.segments import read_segment
from corpusmill.warehouse.storage.setup import prepare_home
from corpusmill.warehouse.storage.store import Store, Tally
from corpusmill.warehouse.storage.views import upgrade_marker


def rebuild(
    home: Home,
    settings: Settings,
    progress: Progress = silent,
    only: Iterable[str] = (),
    cluster: Executor | None = None,
) -> dict[str, Tally]:
    """Apply today's settings and code to every archived document, in the order in which they arrived."""
    home.require()
    tallies: dict[str, Tally] = {}
    advance = counter(progress, "Documents")
    for kind in only or kinds():
        if not (home.archive / kind).exists():
            continue
        store, tally = Store(home, settings, kind), Tally()
        with writing_to(home.root), store.lock, store.replacement() as table:
            store.rules.repeats = load_repeats(home, kind)
            for prepared in store.replay(store.archive.batches(), cluster.map if cluster else parallel_map):
                table.apply(prepared)
                advance(len(prepared.rows))
            recount(home, kind)
            relearn(table, store.archive, store.rules, Counter(), [], {})
            for segment in table.segments.paths():
                for reason in read_segment(segment, ["reason"])["reason"].to_pylist():
                    tally.count(reason)
        tallies[kind] = tally + recover_inboxes(store)
    return tallies


def finish_upgrade(home: Home) -> None:
    """Bring every table to the current data format. A writer does that for its own table as it starts."""
    prepare_home(home)
    for kind in kinds():
        if (home.archive / kind).exists():
            with Store(home, Settings.load(home), kind).writing():
                pass
    upgrade_marker(home).unlink(missing_ok=True)
