"""Full-text search, on tantivy. The index is derived from a kind's table, and brought level before each use."""

from corpusmill.warehouse.search.folding import BLIND, Folding
from corpusmill.warehouse.search.index import Filters, Order, Page, SearchIndex
from corpusmill.warehouse.search.parts import open_index, purge_index
from corpusmill.warehouse.search.query import Match, Query
from corpusmill.warehouse.search.schema import FACETS, WITHHELD, Hit

__all__ = [
    "BLIND",
    "FACETS",
    "WITHHELD",
    "Filters",
    "Folding",
    "Hit",
    "Match",
    "Order",
    "Page",
    "Query",
    "SearchIndex",
    "open_index",
    "purge_index",
]
