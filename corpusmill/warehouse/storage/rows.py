"""From archived entries to rows, for any kind. Each row is made without looking at any other."""

import pickle
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import pyarrow as pa
from msgspec import structs

from corpusmill.config.home import Home
from corpusmill.config.languages import Language, load_languages
from corpusmill.config.outlets import Aliases, Outlet, load_outlets, outlet_for_url, site_name
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.records import Capture, Document, Lead, Page
from corpusmill.registry import DEFAULT_KIND, find_kind, load
from corpusmill.transforms.curate import FAULTS_OF_THE_MACHINE, Pipeline, describe
from corpusmill.transforms.notices import evidence_of
from corpusmill.transforms.steps import CurationSettings
from corpusmill.transforms.urls import article_key, without_session
from corpusmill.warehouse.storage.batches import Entry, PageEntry, RowEntry
from corpusmill.warehouse.storage.removals import load_removals
from corpusmill.warehouse.storage.schemas import document_schema

_SCRAPED = ("title", "body", "author", "date_text", "category_raw", "image_url")


@dataclass
class Rules:
    """All that decides what row a document of one kind becomes. Making it imports the user's steps, or fails."""

    kind: str
    languages: dict[str, Language]
    outlets: dict[str, Outlet]
    curation: CurationSettings
    home: Home  # For what a kind keeps in the archive beside its documents.
    repeats: Mapping[str, frozenset[str]] = field(default_factory=dict)  # What each outlet puts around its stories.

    def __post_init__(self) -> None:
        zones = {name: outlet.zone for name, outlet in self.outlets.items() if outlet.zone}
        self.pipeline = Pipeline(find_kind(self.kind), self.languages, self.curation, zones)
        self.aliases = Aliases(self.outlets)
        self.schema = document_schema(*self.pipeline.fields)  # With the columns of the user's steps.

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker finds the steps by their names, so they need not be picklable."""
        names = [name.removeprefix("__main__:") for name in self.curation.steps if name.startswith("__main__:")]
        notebook = None
        if names and sys.platform != "linux":  # Workers are spawned there, and cannot import a notebook.
            import cloudpickle

            notebook = cloudpickle.dumps({name: getattr(sys.modules["__main__"], name) for name in names})
        return _in_worker, (notebook, self.kind, self.languages, self.outlets, self.curation, self.home, self.repeats)

    @classmethod
    def load(cls, home: Home, settings: Settings, kind: str = DEFAULT_KIND) -> "Rules":
        curation = settings.section("curation", CurationSettings)
        return cls(kind, load_languages(settings), load_outlets(settings), curation, home)

    def selector(self, outlet: str) -> str | None:
        return self.outlets[outlet].body if outlet in self.outlets else None

    def check(self, entries: list[Entry]) -> None:
        """Refuse, before they are accepted, entries that `make_rows` could not finish."""
        kind, rows = find_kind(self.kind), [entry.row for entry in entries if isinstance(entry, RowEntry)]
        if len(rows) < len(entries) and not kind.pages:
            raise CorpusmillError(f"{kind.release.noun.capitalize()} are imported from tables, and not from web pages.")
        if kind.check:
            load(kind.check, f"The check of the kind `{kind.name}`")(rows)


def _in_worker(notebook: bytes | None, *fields: Any) -> Rules:
    if notebook:
        vars(sys.modules["__main__"]).update(pickle.loads(notebook))
    return Rules(*fields)


@cache
def table_schema(kind: str) -> pa.Schema:
    """The columns of a kind's table, without those of the user's own steps."""
    return document_schema(*Pipeline(find_kind(kind), {}, CurationSettings()).fields)


def read_page(capture: Capture, rules: Rules) -> Page:
    from corpusmill.transforms.extract import extract_page  # An import of rows has no need of an HTML parser.

    lead = capture.lead
    selector, further = rules.selector(lead.outlet), capture.further_pages
    page = extract_page(capture.response, selector=selector, site_images=lead.site_images, further_pages=further)
    page = structs.replace(page, **{name: lead.scraped[name] for name in _SCRAPED if name in lead.scraped})
    if lead.scraped.get("body"):  # The spider knows that this is an article, and where all of it is.
        page.declares_article, page.extractor, page.next_page = True, "selector", None
        page.problem = None if page.problem in ("not_article", "shell") else page.problem
    return page


def make_rows(entries: list[Entry], rules: Rules) -> tuple[pa.Table, list[bool]]:
    """A row for each entry, and whether nothing speaks against its being in its language.

    A document that trips a bug becomes a reject. Its batch is accepted already, and would block all later ones.
    An entry that is extracted here keeps its `page`, so that it need not be again.
    """
    rules.pipeline.load_data(rules.home)
    rules.pipeline.repeats = rules.repeats
    barred = load_removals(rules.home).outlets
    try:
        documents = [_from_row(entry) if isinstance(entry, RowEntry) else _from_page(entry, rules) for entry in entries]
        for document in documents:
            if document.outlet not in barred:  # What was removed under an alias must not return under the name.
                document.outlet = rules.aliases.resolve(document.outlet)
        confirmed = _curate(documents, rules)
        return _table(documents, rules), confirmed
    except FAULTS_OF_THE_MACHINE:
        raise
    except Exception as error:
        if len(entries) == 1:
            entry = entries[0]
            document = _from_row(entry) if isinstance(entry, RowEntry) else _from_response(entry, entry.capture.lead)
            document.reason, document.detail = "error", describe(error)
            return _table([document], rules), [True]
    middle = len(entries) // 2
    first, second = make_rows(entries[:middle], rules), make_rows(entries[middle:], rules)
    return pa.concat_tables([first[0], second[0]]), first[1] + second[1]


def _curate(documents: list[Document], rules: Rules) -> list[bool]:
    # A page with a problem still has its title cleaned and its language judged. But what was wrong on arrival explains
    # more than what a filter then makes of it, so that is put back.
    pages = find_kind(rules.kind).pages
    faulty = [(one, one.reason, one.detail, one.body) for one in documents if one.reason and pages]
    for document, *_ in faulty:
        document.reason = document.detail = None
    rules.pipeline.run_kinds_steps(documents)
    confirmed = [not pages or document.reason in (None, "error") for document in documents]
    for document, reason, detail, body in faulty:
        document.reason, document.detail, document.body = reason, detail, "" if reason == "opt_out" else body
    rules.pipeline.run_users_steps(documents)
    return confirmed


def _table(documents: list[Document], rules: Rules) -> pa.Table:
    rows = pa.array(list(map(vars, documents)), pa.struct(rules.schema))  # Arrow looks the names up, and not Python.
    return pa.Table.from_arrays(rows.flatten(), schema=rules.schema)


def _from_row(entry: RowEntry) -> Document:
    row = entry.row
    return Document(
        id=entry.id,
        capture=entry.id,
        url=row.url and without_session(row.url),
        outlet=row.outlet,
        language=row.language,
        title=row.title,
        body=row.body,
        author=row.author,
        date_texts=(row.date_text,),
        category_raw=row.category_raw,
        image_url=row.image_url,
        image_path=row.image_path,
        fetched_at=entry.imported_at,
        split=row.split,
        source=row.source,
        line=row.line,
        addresses=addresses(row.url),
        extra=dict(row.extra),
        reason="bad_row" if row.problem else None,
        detail=row.problem,
    )


def _from_response(entry: PageEntry, lead: Lead) -> Document:
    """What is known of a page without reading it."""
    response = entry.capture.response
    return Document(
        id=entry.id,
        capture=entry.id,
        url=without_session(response.url) or None,  # A saved page may give none.
        outlet=lead.outlet,
        language=lead.language,
        image_path=lead.image_path,
        fetched_at=response.fetched_at.replace(microsecond=0),  # As the archive records it.
        run=lead.run,
        requested_url=lead.requested_url or response.url or None,
        source=lead.source,
        addresses=addresses(response.url, lead.requested_url),
    )


def _from_page(entry: PageEntry, rules: Rules) -> Document:
    if not entry.page:
        entry.capture = structs.replace(entry.capture, lead=_as_registered(entry.capture, rules))
        entry.page = read_page(entry.capture, rules)
    response, lead, page = entry.capture.response, entry.capture.lead, entry.page
    document = _from_response(entry, lead)
    document.url = page.canonical_url or document.url
    document.addresses = addresses(page.canonical_url, response.url, lead.requested_url)
    document.evidence = evidence_of(page, lead, response.url)
    document.title, document.body, document.author = page.title or lead.title, page.body, page.author or lead.author
    document.date_texts = (page.date_text, lead.date_text)
    document.category_raw, document.image_url = page.category_raw or lead.category_raw, page.image_url
    document.extractor = page.extractor
    document.selector_missed = bool(rules.selector(lead.outlet)) and page.extractor != "selector"
    document.reason = "opt_out" if lead.opted_out else page.problem
    if response.status == 404:
        document.reason, document.evidence = "gone", "missing"
    return document


def _as_registered(capture: Capture, rules: Rules) -> Lead:
    """A site that was stored under its host, and has become an outlet since, takes the outlet's name and language."""
    response, lead = capture.response, capture.lead
    if lead.outlet in rules.outlets or lead.outlet != site_name(response.url):
        return lead
    outlet = outlet_for_url(response.url, rules.outlets)
    return structs.replace(lead, outlet=outlet.name, language=outlet.language or lead.language) if outlet else lead


def addresses(*urls: str | None) -> list[str]:
    return list(dict.fromkeys(key for url in urls if url and (key := article_key(url))))
