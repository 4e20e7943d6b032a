"""Users' own files, on their way into the warehouse."""

from corpusmill.warehouse.imports.job import ImportResult, import_files
from corpusmill.warehouse.imports.options import ImportOptions

__all__ = ["ImportOptions", "ImportResult", "import_files"]
