"""`Corpus`: every job on one data folder. A job's code is imported when it is called, to keep the start quick."""

import html
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from corpusmill.api import results
from corpusmill.api.arguments import Day, Names, PathLike, Paths, day, listed, moment, optional_path, single
from corpusmill.config.home import Home
from corpusmill.errors import CorpusmillError
from corpusmill.files import local_path
from corpusmill.progress import Progress, bars
from corpusmill.registry import DEFAULT_KIND, find_kind

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

    from corpusmill.api.models import Labelled
    from corpusmill.api.search import Found
    from corpusmill.config.settings import Settings
    from corpusmill.warehouse.languages import Learnt
    from corpusmill.warehouse.release import Record
    from corpusmill.warehouse.release.withdrawal import Withdrawal


def open(path: PathLike | None = None, *, progress: Progress | None = None) -> "Corpus":
    """The corpus in a data folder, which is made if it is missing. By default $CORPUSMILL_HOME, or ./corpusmill-data.

    Jobs draw bars in a terminal or a notebook, unless `progress(stage, done, total, detail="")` is given.
    """
    corpus = Corpus(path, progress=progress)
    _ = corpus.settings  # A mistake in them shows now.
    corpus.home.create()
    return corpus


class Corpus:
    """A data folder. It holds no lock and no open file, so it needs no closing, and other processes may use it too."""

    def __init__(
        self,
        path: PathLike | Home | None = None,
        *,
        settings: "Settings | None" = None,
        progress: Progress | None = None,
    ) -> None:
        """Unlike `corpusmill.open`, this makes no folder. `settings` take the place of its corpusmill.toml."""
        self.home = path if isinstance(path, Home) else Home.find(path)
        self._settings, self._progress = settings, progress

    @property
    def path(self) -> Path:
        return self.home.root

    @property
    def settings(self) -> "Settings":
        """Read afresh for each job, so that an edit needs no new `open`."""
        from corpusmill.config.settings import Settings

        return self._settings or Settings.load(self.home)

    def __repr__(self) -> str:
        return f"Corpus({str(self.path)!r})"

    def _repr_html_(self) -> str:
        return f"<p><code>{html.escape(repr(self))}</code></p>{self.status()._repr_html_()}"

    def crawl(
        self,
        targets: Names | None = None,
        *,
        language: str | None = None,
        limit: int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        delay: float | None = None,
    ) -> results.Runs:
        """Fetch what is new at outlets or addresses or, given none, at every outlet of `language`.

        An outlet that fails does not stop the others, and raises nothing: see the result's `failures`.
        """
        from corpusmill.spiders.crawl import crawl

        with self._showing() as progress:
            runs = crawl(
                self.home,
                self.settings,
                listed(targets, "targets"),
                language=None if language is None else single(language, "language"),
                limit=limit,
                since=moment(since, "since"),
                until=moment(until, "until"),
                delay=delay,
                progress=progress,
            )
        return results.Runs(runs)

    def backfill(
        self,
        targets: Names | None = None,
        *,
        source: Literal["ccnews", "commoncrawl", "wayback", "wordpress", "photos"],
        language: str | None = None,
        since: Day | None = None,
        until: Day | None = None,
        known_only: bool = False,
        dry_run: bool = False,
        delay: float | None = None,
        cluster: str | None = None,
    ) -> results.Backfilled:
        """Fetch the back catalogue of outlets or, given none, of `language`. A second call goes on where one stopped.

        `source="photos"` fetches the photos of articles that were stored without them.
        What could not be fetched raises nothing: see the result's `failures`.
        """
        from corpusmill.spiders.archives.backfill import backfill

        with self._showing() as progress:
            done = backfill(
                self.home,
                self.settings,
                listed(targets, "targets"),
                source=single(source, "source"),
                language=None if language is None else single(language, "language"),
                since=moment(since, "since"),
                until=moment(until, "until"),
                known_only=known_only,
                dry_run=dry_run,
                delay=delay,
                cluster=cluster,
                progress=progress,
            )
        reasons, known = dict(done.tally.reasons.most_common()), done.known + done.tally.known
        return results.Backfilled.of(done, done.tally, reasons=reasons, known=known, dry_run=dry_run)

    def import_files(
        self,
        files: Paths,
        *,
        language: str,
        kind: str = DEFAULT_KIND,
        outlet: str | None = None,
        mapping: Mapping[str, str | int] | None = None,
        keep_splits: bool = False,
        images: PathLike | None = None,
        date_order: Literal["dmy", "mdy"] | None = None,
        encoding: str = "utf-8",
        only_outlets: Names | None = None,
        only_language: bool = False,
        cluster: str | None = None,
    ) -> results.Imported:
        """Curate files, and the data files in folders, into the warehouse. If one cannot be read, nothing changes.

        A file or folder may be at an https://, s3:// or hf:// address. `cluster` is "local", "auto" or Ray's HOST:PORT.
        `mapping` gives a field's column by name or number, as in `{"body": "story_text"}`.
        """
        from corpusmill.warehouse.imports import ImportOptions, import_files
        from corpusmill.warehouse.imports.remote import is_remote

        if date_order not in (None, "dmy", "mdy"):
            raise CorpusmillError(f"`date_order=` is dmy or mdy, not {date_order}.")
        paths = [file if is_remote(file) else local_path(file, "A file to import") for file in listed(files, "files")]
        options = ImportOptions(
            language=single(language, "language"),
            kind=find_kind(single(kind, "kind")).name,
            outlet=None if outlet is None else single(outlet, "outlet"),
            mapping={field: str(column) for field, column in (mapping or {}).items()},
            keep_splits=keep_splits,
            images=optional_path(images, "images"),
            date_order=date_order,
            encoding=encoding,
            only_outlets=tuple(listed(only_outlets, "only_outlets")),
            only_language=only_language,
        )
        with self._showing() as progress:
            done = import_files(self.home, self.settings, paths, options, progress, cluster)
        reasons = dict(done.tally.reasons.most_common())
        return results.Imported.of(done, done.tally, reasons=reasons)

    def sql(self, query: str, params: Any = None) -> "DuckDBPyRelation":
        """A DuckDB relation over the views as they are now. Later writes change only what later calls see.

        `params` is a list for `?`, or a dict for `$name`. A statement that is no query, such as COPY, runs at once.
        """
        from corpusmill.api.queries import relation

        return relation(self.home, query, params)

    def connect(self) -> AbstractContextManager["DuckDBPyConnection"]:
        """For a `with` block in which several statements share one connection and one state of the views."""
        from corpusmill.warehouse.storage.catalog import connect

        return connect(self.home)

    def search(
        self,
        query: str,
        *,
        language: Names | None = None,
        outlets: Names | None = None,
        category: Names | None = None,
        split: Names | None = None,
        since: Day | None = None,
        until: Day | None = None,
        kind: str = DEFAULT_KIND,
        rejects: bool = False,
        match_case: bool = False,
        match_diacritics: bool = False,
        order: Literal["relevance", "newest", "oldest", "random"] = "relevance",
        limit: int | None = 20,
        offset: int = 0,
        context: int = 60,
    ) -> "Found":
        """Documents whose title or body has the words, "phrases" and prefixes*, and none of the -exclusions.

        Each comes with its matches, between `context` characters. The result's `total` counts them all.
        """
        from corpusmill.api.search import search
        from corpusmill.warehouse.search import Filters, Query

        if not isinstance(query, str):
            raise CorpusmillError(f"A query is one text, and {query!r} is not.")
        values = {
            "language": listed(language, "language"),
            "outlet": listed(outlets, "outlets"),
            "category": listed(category, "category"),
            "split": listed(split, "split"),
        }
        filters = Filters(values, day(since, "since"), day(until, "until"), rejects=rejects)
        parsed = Query(query, match_case=match_case, match_diacritics=match_diacritics)
        with self._showing() as progress:
            return search(self, single(kind, "kind"), parsed, filters, order, limit, offset, context, progress)

    def status(self) -> results.Status:
        """What the warehouse holds, and the health of each crawled outlet."""
        from corpusmill.warehouse.health.status import read_status

        return results.Status.of(read_status(self.home))

    def clear_health(self, outlets: Names) -> dict[str, str]:
        """Accept the outlets' present state as normal. Gives those that had faults, past ones too, and why."""
        from corpusmill.warehouse.health.outlets import clear_outlets, reasons

        cleared = clear_outlets(self.home, listed(outlets, "outlets"))
        return {health.outlet: reasons(health.all_faults) for health in cleared}

    def report(self, out: PathLike | None = None, *, exact: bool = False) -> Path:
        """Write one self-contained HTML page about the corpus, by default report.html in the data folder."""
        from corpusmill.warehouse.release.reports import note_report
        from corpusmill.warehouse.report import write_report

        written = write_report(self.home, self.settings, optional_path(out, "out"), exact=exact)
        note_report(self.home, written)
        return written

    def rebuild(self, *, cluster: str | None = None) -> results.Rebuilt:
        """Make the tables again from the archive, offline, with today's settings and steps."""
        from corpusmill.warehouse.cluster import open_cluster
        from corpusmill.warehouse.storage.rebuild import rebuild

        self.home.require()
        with self._showing() as progress, open_cluster(cluster, self.home, self.settings) as executor:
            return results.Rebuilt(rebuild(self.home, self.settings, progress, cluster=executor))

    def learn_language(
        self, language: str, files: Paths | None = None, *, against: Mapping[str, PathLike] | None = None
    ) -> "Learnt":
        """Learn a language's common words from sample texts, or from its stored articles, into corpusmill.toml."""
        from corpusmill.warehouse.languages import learn_language

        paths = [local_path(file, "A sample") for file in listed(files, "files")]
        others = {name: local_path(file, "`against=`") for name, file in (against or {}).items()}
        return learn_language(self.home, self.settings, single(language, "language"), paths, others)

    def label(self, model: PathLike | None = None, *, clear: bool = False) -> "Labelled":
        """Fill `predicted_category` and `predicted_confidence` with a classifier, for stored and later articles.

        `clear=True`, in place of a model, takes every classifier and its predictions away.
        """
        from corpusmill.api.models import label

        with self._showing() as progress:
            return label(self.home, self.settings, model, clear=clear, progress=progress)

    def remove(self, targets: Names, *, dry_run: bool = False) -> results.Removed:
        """Take addresses, ids or whole outlets down for good, from later crawls and imports too. It does not ask."""
        from corpusmill.warehouse.release import releases_holding_removed
        from corpusmill.warehouse.release.takedown import remove

        done = remove(self.home, self.settings, listed(targets, "targets"), dry_run=dry_run)
        releases = [] if dry_run else [release.label for release in releases_holding_removed(self.home)]
        return results.Removed.of(done, releases=releases, for_good=True, dry_run=dry_run)

    def undo_import(self, files: Paths, *, dry_run: bool = False) -> results.Removed:
        """Delete the rows that came from these files. Unlike removed rows, they can be imported again."""
        from corpusmill.warehouse.imports.remote import Remote, is_remote
        from corpusmill.warehouse.release.takedown import undo_imports

        names = [str(Remote.parse(file)) if is_remote(file) else file for file in listed(files, "files")]
        done = undo_imports(self.home, self.settings, names, dry_run=dry_run)
        return results.Removed.of(done, releases=[], for_good=False, dry_run=dry_run)

    def release(
        self,
        name: str,
        *,
        language: Names,
        out: PathLike | None = None,
        kind: str = DEFAULT_KIND,
        outlets: Names | None = None,
        since: Day | None = None,
        until: Day | None = None,
        where: str | None = None,
        hold_out: str | None = None,
        quality: Literal["strict"] | None = None,
        max_outlet_share: float | None = None,
        exclude_overlap: Paths | None = None,
        links_only: bool = False,
        exports: Names | None = None,
        balitanlp: bool = False,
        licence: str | None = None,
    ) -> results.Released:
        """Freeze a dataset. If nothing has changed since the last version of `name`, that one is returned.

        Rows must meet the SQL conditions `where` and `hold_out`. The manifest quotes only the first.
        What an outlet gave while its pages were misread is always held out, even after it recovers.
        `exclude_overlap` names benchmark files whose text is kept out.
        `exports` names further layouts, such as "jsonl"; `balitanlp=True` is short for one of them.
        """
        from corpusmill.warehouse.release import Selection, last_release, make_release

        chosen = tuple(sorted(set(listed(outlets, "outlets"))))
        languages, dates = tuple(listed(language, "language")), (day(since, "since"), day(until, "until"))
        selection = Selection(languages, single(kind, "kind"), chosen, *dates, where, quality, max_outlet_share)
        benchmarks = [local_path(file, "`exclude_overlap=`") for file in listed(exclude_overlap, "exclude_overlap")]
        last = last_release(self.home, name)
        with self._showing() as progress:
            made = make_release(
                self.home,
                self.settings,
                name,
                selection,
                out=optional_path(out, "out"),
                hold_out=hold_out,
                exclude_overlap=benchmarks,
                links_only=links_only,
                exports=sorted({*listed(exports, "exports"), *["balitanlp"] * balitanlp}),
                licence=licence,
                progress=progress,
            )
        notes = []
        if last and (was := last.manifest).subject != made.manifest.subject:
            notes.append(f"{last.label} holds {was.language_name} {was.kind}. `{name}` now means this one.")
        return results.Released.of(made, notes=[*notes, *made.notes])

    def releases(self) -> list["Record"]:
        """The ledger's record of every release."""
        from corpusmill.warehouse.release import list_releases

        return list_releases(self.home)

    def restore(
        self,
        release: PathLike,
        *,
        name: str | None = None,
        out: PathLike | None = None,
        delay: float | None = None,
        allow_hosts: Names | None = None,
    ) -> results.Restored:
        """Crawl the addresses of a links-only release into a full one. A second call fetches what is still missing."""
        from corpusmill.spiders.restore import restore_release

        with self._showing() as progress:
            done = restore_release(
                self.home,
                self.settings,
                single(release, "release"),
                name=name,
                out=optional_path(out, "out"),
                delay=delay,
                allow_hosts=listed(allow_hosts, "allow_hosts"),
                progress=progress,
            )
        return results.Restored.of(done, release=results.Released.of(done.release, notes=done.release.notes))

    def publish(
        self,
        source: PathLike,
        repo: str,
        *,
        public: bool = False,
        token: str | None = None,
        allow_removed: bool = False,
        dry_run: bool = False,
    ) -> results.Published:
        """Upload a release (NAME, NAME@v3 or its folder) or a model's folder to the Hugging Face Hub.

        A model that was trained on removed, deleted or opted-out stories is refused, unless `allow_removed` is true.
        """
        from corpusmill.warehouse.release.publishing import publish

        source = single(source, "source")
        done = publish(
            self.home, source, repo, public=public, token=token, allow_removed=allow_removed, dry_run=dry_run
        )
        return results.Published.of(done, repo=repo, public=public)

    def withdraw(self, releases: Paths | None = None, *, token: str | None = None) -> "Withdrawal":
        """Delete releases here and on the Hub, unasked: by default all with removed, deleted or opted-out stories."""
        from corpusmill.warehouse.release.withdrawal import to_withdraw, withdraw

        return withdraw(self.home, to_withdraw(self.home, listed(releases, "releases")), token=token)

    def _showing(self) -> AbstractContextManager[Progress]:
        return nullcontext(self._progress) if self._progress else bars()
