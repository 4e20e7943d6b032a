"""CPU time to turn a file into documents, before curation. Usage: python benchmarks/read_files.py DATA"""

import sys
import tempfile
import time
from pathlib import Path

from corpusmill.config.languages import load_languages
from corpusmill.config.outlets import load_outlets
from corpusmill.config.settings import Settings
from corpusmill.warehouse.imports import ImportOptions
from corpusmill.warehouse.imports.naming import OutletNames
from corpusmill.warehouse.imports.rows import Findings, TableImport

TARGET_MICROSECONDS = 45


def microseconds_a_row(path: Path, scratch: Path) -> float:
    language, names = load_languages(Settings())["ro"], OutletNames(load_outlets(Settings()))
    start = time.process_time()
    rows = sum(1 for _ in TableImport(path, ImportOptions("ro"), language, names, Findings(), scratch))
    return (time.process_time() - start) / rows * 1e6


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        times = sorted(microseconds_a_row(Path(sys.argv[1]) / "news/ro.jsonl.gz", Path(folder)) for _ in range(5))
    print(f"news/ro.jsonl.gz: {times[2]:.1f} µs a row, median of 5 (target: at most {TARGET_MICROSECONDS})")
