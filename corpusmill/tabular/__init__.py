"""Tables as people really save them: JSON, JSON Lines, CSV, Parquet and spreadsheets, compressed or not."""

from corpusmill.tabular.cells import is_url
from corpusmill.tabular.columns import snake_case
from corpusmill.tabular.reader import Row, read_table, whole_rows
from corpusmill.tabular.source import first_bytes
from corpusmill.tabular.writer import write_csv

__all__ = ["Row", "first_bytes", "is_url", "read_table", "snake_case", "whole_rows", "write_csv"]
