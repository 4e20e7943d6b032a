"""Tables as people really save them: JSON, JSON Lines, CSV, Parquet and spreadsheets, compressed or not."""

from corpusmill.tabular.columns import snake_case
from corpusmill.tabular.reader import Row, read_table
from corpusmill.tabular.writer import write_csv

__all__ = ["Row", "read_table", "snake_case", "write_csv"]
