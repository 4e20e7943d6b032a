from filelock import FileLock

from corpusmill.config.home import Home
from corpusmill.files import writing_to
from corpusmill.registry import kinds
from corpusmill.warehouse.storage import schemas
from corpusmill.warehouse.storage.catalog import refresh_catalog
from corpusmill.warehouse.storage.rows import table_schema
from corpusmill.warehouse.storage.segments import Segments


def prepare_home(home: Home) -> None:
    """Create the data folder, with empty tables and the catalog, where they are not there yet."""
    home.create()
    with writing_to(home.root), FileLock(home.state / "setup.lock"):
        for table, schema in (("runs", schemas.RUNS), ("evaluations", schemas.EVALUATIONS)):
            Segments(home.tables / table).create(schema)
        for kind in kinds():
            # Once a kind has an archive, an empty table would be a wrong one: its writer restores it instead.
            if not (home.archive / kind).exists():
                Segments(home.tables / kind).create(table_schema(kind))
    refresh_catalog(home)
