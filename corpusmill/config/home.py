import os
from dataclasses import dataclass
from pathlib import Path

from corpusmill.errors import CorpusmillError
from corpusmill.files import local_path, write_atomically

FORMAT_VERSION = 2
DEMO_FOLDER = "corpusmill-demo"


@dataclass(frozen=True)
class Home:
    """The data folder."""

    root: Path

    @classmethod
    def find(cls, given: str | os.PathLike[str] | None = None) -> "Home":
        named = given or os.environ.get("CORPUSMILL_HOME") or "corpusmill-data"
        home = cls(local_path(named, "`home=`" if given else "CORPUSMILL_HOME").resolve())
        if any("\ud800" <= character <= "\udfff" for character in str(home.root)):
            raise CorpusmillError(f"The name of {home.root} is not UTF-8. Rename the folder, or give another `home=`.")
        if home.root.exists() and not home.root.is_dir():
            raise CorpusmillError(f"{home.root} is a file, and the data folder must be a folder. Give another `home=`.")
        if home.format > FORMAT_VERSION:
            raise CorpusmillError(
                f"{home.root} is in data format {home.format}, and this corpusmill reads format {FORMAT_VERSION}. "
                "Upgrade corpusmill."
            )
        return home

    def create(self) -> None:
        if not self.exists:
            self.set_format()

    def set_format(self) -> None:
        """Mark the folder as being in the current format."""
        try:
            write_atomically(self._format_file, f"{FORMAT_VERSION}\n".encode())
        except (FileExistsError, FileNotFoundError, NotADirectoryError) as error:
            raise CorpusmillError(f"Cannot write to the data folder {self.root}: {error.strerror}.") from error

    def require(self) -> None:
        if not self.exists:
            raise CorpusmillError(f"There is no data in {self.root}. {self.advice}")

    @property
    def advice(self) -> str:
        """For a user who has found no data here."""
        demo = f""" For the demo's data, add `home="{DEMO_FOLDER}"`.""" if Home(Path(DEMO_FOLDER)).exists else ""
        return f"Crawl or import first, or give `home=`.{demo}"

    @property
    def exists(self) -> bool:
        return self._format_file.is_file()

    @property
    def format(self) -> int:
        """The format that the folder is in. One that is not made yet will be in the current one."""
        if not self.exists:
            return FORMAT_VERSION
        found = self._format_file.read_text("utf-8", "replace").strip()
        if not found.isdecimal() or not int(found):
            raise CorpusmillError(f"{self._format_file} is damaged. It should contain the number {FORMAT_VERSION}.")
        return int(found)

    @property
    def settings_file(self) -> Path:
        return self.root / "corpusmill.toml"

    @property
    def archive(self) -> Path:
        return self.root / "archive"

    @property
    def tables(self) -> Path:
        return self.root / "tables"

    @property
    def releases(self) -> Path:
        return self.root / "releases"

    @property
    def models(self) -> Path:
        return self.root / "models"

    @property
    def report(self) -> Path:
        return self.root / "report.html"

    @property
    def state(self) -> Path:
        """Locks, crawl bookkeeping and the like: nothing that a table is made from."""
        return self.root / "state"

    @property
    def _format_file(self) -> Path:
        return self.root / "FORMAT"
