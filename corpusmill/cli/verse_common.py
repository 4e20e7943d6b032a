"""Options, input and output that the `poem` and `haiku` commands share."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from corpusmill.batching import batches
from corpusmill.cli.common import progress_bars
from corpusmill.cli.model_common import SeedOption, TemperatureOption, TopKOption, TopPOption, sampling_from
from corpusmill.errors import CorpusmillError

if TYPE_CHECKING:
    from corpusmill.training.progress import Progress
    from corpusmill.training.sampling import Sampling

EncodingOption = Annotated[str, typer.Option(metavar="NAME", help="Of text files, such as utf-16 or cp932.")]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Print the calls and tokens, and send nothing.")]


@dataclass(frozen=True)
class SamplingOptions:
    temperature: TemperatureOption = None
    top_k: TopKOption = None
    top_p: TopPOption = None
    seed: SeedOption = None

    def over(self, defaults: "Sampling") -> "Sampling":
        from msgspec import structs

        given = {name: value for name, value in asdict(self).items() if value is not None}
        return sampling_from(**structs.asdict(defaults) | given)


@contextmanager
def file_or_stdin(file: Path) -> Iterator[Path]:
    """`-` is saved first, since the readers open a file twice."""
    if str(file) != "-":
        yield file
        return
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "stdin.txt")
        with copy.open("wb") as stream:
            shutil.copyfileobj(sys.stdin.buffer, stream)
        try:
            yield copy
        except CorpusmillError as error:
            raise CorpusmillError(str(error).replace(str(copy), "standard input")) from error


def print_rows(rows: Iterable[dict[str, Any]], columns: Sequence[str], output_format: str) -> None:
    """JSON Lines has all of each row. CSV has `columns`, and a table those of them that some row fills."""
    if output_format == "jsonl":
        from msgspec.json import Encoder

        sys.stdout.writelines(Encoder().encode_lines(batch).decode() for batch in batches(rows, 256))
    elif output_format == "csv":
        from corpusmill.tabular import write_csv

        write_csv(([_cell(row.get(name)) for name in columns] for row in rows), columns, sys.stdout)
    elif rows := list(rows):
        from corpusmill.cli.tables import print_table

        filled = [name for name in columns if any(row.get(name) is not None for row in rows)]
        print_table(filled, ([_rounded(_cell(row.get(name))) for name in filled] for row in rows))


def _cell(value: object) -> object:
    return " ".join(map(str, value)) if isinstance(value, list) else value


def _rounded(value: object) -> object:
    return round(value, 3) if isinstance(value, float) else value


@contextmanager
def stage_bars() -> Iterator["Progress"]:
    """A bar for each stage, in a terminal."""
    with progress_bars() as bars:
        tasks: dict[str, Any] = {}

        def show(stage: str, done: int, total: int, detail: str = "") -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)

        yield show
