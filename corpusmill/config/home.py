import os
from dataclasses import dataclass
from pathlib import Path

from corpusmill.errors import CorpusmillError
from corpusmill.files import write_atomically

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Home:
    """The data folder."""

    root: Path

    @classmethod
    def find(cls, given: Path | str | None = None) -> "Home":
        home = cls(Path(given or os.environ.get("CORPUSMILL_HOME") or "corpusmill-data").expanduser().resolve())
        if any("\ud800" <= character <= "\udfff" for character in str(home.root)):
            raise CorpusmillError(f"The name of {home.root} is not UTF-8. Rename the folder, or give another --home.")
        if home.root.exists() and not home.root.is_dir():
            raise CorpusmillError(f"{home.root} is a file, and the data folder must be a folder. Give another --home.")
        home._check_format()
        return home

    def create(self) -> None:
        if self.exists:
            return
        try:
            write_atomically(self._format_file, f"{FORMAT_VERSION}\n".encode())
        except (FileExistsError, FileNotFoundError, NotADirectoryError) as error:
            raise CorpusmillError(f"Cannot write to the data folder {self.root}: {error.strerror}.") from error

    def require(self) -> None:
        if not self.exists:
            raise CorpusmillError(f"There is no data in {self.root}. Crawl or import first, or give --home.")

    @property
    def exists(self) -> bool:
        return self._format_file.is_file()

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

    def _check_format(self) -> None:
        if self.exists and (found := self._format_file.read_text("utf-8", "replace").strip()) != str(FORMAT_VERSION):
            if not found.isdecimal():
                raise CorpusmillError(f"{self._format_file} is damaged. It should hold the number {FORMAT_VERSION}.")
            raise CorpusmillError(
                f"{self.root} is in data format {found}, and this corpusmill reads format {FORMAT_VERSION}. "
                "Upgrade corpusmill."
            )
