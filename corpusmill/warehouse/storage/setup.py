import shutil

from filelock import FileLock

from corpusmill.config.home import FORMAT_VERSION, Home
from corpusmill.files import write_atomically, writing_to
from corpusmill.registry import kinds
from corpusmill.warehouse.storage import schemas
from corpusmill.warehouse.storage.rows import table_schema
from corpusmill.warehouse.storage.segments import Segments
from corpusmill.warehouse.storage.views import refresh_catalog, upgrade_marker


def prepare_home(home: Home) -> None:
    """Create the data folder, with empty tables and the catalog, where they are not there yet."""
    home.create()
    with writing_to(home.root), FileLock(home.state / "setup.lock"):
        if home.format < FORMAT_VERSION:  # From here on an older corpusmill leaves the folder alone.
            write_atomically(upgrade_marker(home), b"")
            home.set_format()
        for table, schema in (("runs", schemas.RUNS), ("evaluations", schemas.EVALUATIONS)):
            Segments(home.tables / table).create(schema)
        for kind in kinds():
            # Once a kind has an archive, an empty table would be a wrong one: its writer restores it instead.
            if not (home.archive / kind).exists():
                if upgrade_marker(home).exists():
                    shutil.rmtree(home.tables / kind, ignore_errors=True)
                Segments(home.tables / kind).create(table_schema(kind))
    refresh_catalog(home)
