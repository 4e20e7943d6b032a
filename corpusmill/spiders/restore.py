"""Rebuilding the text of a links-only release, by crawling its addresses."""

from collections.abc import Iterable
from pathlib import Path

from corpusmill.config.home import Home
from corpusmill.config.settings import Settings
from corpusmill.progress import Progress, silent
from corpusmill.spiders.refetch import Wanted, fetch_articles
from corpusmill.warehouse.release.folders import check_target
from corpusmill.warehouse.release.ledger import check_name, find_folder
from corpusmill.warehouse.release.restore import Links, Restored, restore_text
from corpusmill.warehouse.storage.setup import prepare_home


def restore_release(
    home: Home,
    settings: Settings,
    source: str | Path,
    *,
    name: str | None = None,
    out: Path | None = None,
    delay: float | None = None,
    allow_hosts: Iterable[str] = (),
    progress: Progress = silent,
) -> Restored:
    """Pages go into the warehouse like any crawl's, so a second call fetches only what is still missing."""
    links = Links.read(find_folder(home, source)[0])
    links.languages(settings)  # It refuses other settings than the maker's.
    check_name(name := name or f"{links.manifest.name[:70]}-restored")
    if out:
        check_target(out.expanduser().resolve())
    prepare_home(home)
    listed = zip(*(links.rows[name].to_pylist() for name in ("url", "outlet", "language")), strict=True)
    wanted = [Wanted(url, outlet, language) for url, outlet, language in listed if url]
    fetched = fetch_articles(home, settings, wanted, delay=delay, allow_hosts=allow_hosts, progress=progress)
    return restore_text(home, settings, links, fetched, name, out)
