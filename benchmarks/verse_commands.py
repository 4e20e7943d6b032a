"""Time the commands for poems and haiku at a usual size and at ten times it, with tiny models and a scripted judge.

OMP_NUM_THREADS=1 python benchmarks/verse_commands.py DATA
"""

import gzip
import os
import sys
import tempfile
from pathlib import Path

from measure import corpusmill

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.haiku.poet import Poet
from tests.llm_server import LlmServer

PROSE = "Chiều nay gió thổi qua làng, và mẹ tôi ngồi vá áo bên cửa sổ. "
TINY = ["--base", "tiny", "--max-steps", 5]


def sample(source: Path, target: Path, count: int) -> Path:
    """Rows spread evenly over the file."""
    rows = gzip.decompress(source.read_bytes()).splitlines(keepends=True)
    target.write_bytes(b"".join(rows[:: len(rows) // count][:count]))
    return target


def poem_commands(data: Path, work: Path, times: int) -> dict[str, list]:
    poems = sample(data / "vi_poems.jsonl.gz", work / "poems.jsonl", 2000 * times)
    release, model = ["--release", work / "poems"], work / "poet"
    return {
        "poem score": ["poem", "score", poems, "--format", "jsonl"],
        "import --kind poem": ["import", poems, "--kind", "poem", "--language", "vi"],
        "release --kind poem": ["release", "poems", "--kind", "poem", "--language", "vi", "--out", release[1]],
        "poem pairs": ["poem", "pairs", *release, "--offline", "--out", work / "pairs.jsonl"],
        "poem export": ["poem", "export", *release, "--out", work / "hosted"],
        "train vietnamese-poems": ["train", "vietnamese-poems", *release, *TINY, "--out", model],
        "poem write": ["poem", "write", "mùa thu", "--lines", 8, "-n", 100 * times, "--model", model],
        "poem rewrite": ["poem", "rewrite", PROSE * 30 * times, "--model", model],
        "poem evaluate": ["poem", "evaluate", model, "--limit", 10 * times],
    }


def haiku_commands(data: Path, work: Path, times: int, llm: str) -> dict[str, list]:
    haiku = sample(data / "ja_haiku.jsonl.gz", work / "haiku.jsonl", 2000 * times)
    entries = sample(data / "ja_haiku.jsonl.gz", work / "entries.jsonl", 200 * times)
    release, model, judge = work / "haiku", work / "haijin", ["--llm", "judge", "--llm-url", llm]
    return {
        "haiku kigo": ["haiku", "kigo", sample(data / "kigo.jsonl.gz", work / "kigo.jsonl", 800 * times)],
        "haiku check": ["haiku", "check", haiku, "--format", "jsonl"],
        "import --kind haiku": ["import", haiku, "--kind", "haiku", "--language", "ja"],
        "release --kind haiku": ["release", "haiku", "--kind", "haiku", "--language", "ja", "--out", release],
        "haiku select": ["haiku", "select", entries, "--theme", "車のある暮らし", "--top", 30, *judge],
        "train haiku": ["train", "haiku", "--release", release, *TINY, "--out", model],
        "haiku generate": ["haiku", "generate", model, "--samples", 200 * times],
    }


if __name__ == "__main__":
    data = Path(sys.argv[1], "verse")
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as folder, LlmServer(Poet()) as llm:
            work = Path(folder)
            os.environ["CORPUSMILL_CACHE"] = str(work / "cache")
            for name, command in (
                poem_commands(data, work, times) | haiku_commands(data, work, times, llm.url)
            ).items():
                print(f"{times}x {name}: {corpusmill(work / 'home', *command)}", flush=True)
