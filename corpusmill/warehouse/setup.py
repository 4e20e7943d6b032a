from filelock import FileLock

from corpusmill.config.home import Home
from corpusmill.files import writing_to
from corpusmill.warehouse import schemas
from corpusmill.warehouse.catalog import refresh_catalog
from corpusmill.warehouse.kinds import KINDS, load_kind
from corpusmill.warehouse.segments import Segments


def prepare_home(home: Home) -> None:
    """Create the data folder, with empty tables and the catalog, where they are not there yet."""
    home.create()
    with writing_to(home.root), FileLock(home.state / "setup.lock"):
        for table, schema in (("runs", schemas.RUNS), ("evaluations", schemas.EVALUATIONS)):
            Segments(home.tables / table).create(schema)
        for kind in KINDS:
            # Once a kind has an archive, an empty table would be a wrong one: its writer restores it instead.
            if not (home.archive / kind).exists():
                Segments(home.tables / kind).create(load_kind(kind).SCHEMA)
    refresh_catalog(home)
