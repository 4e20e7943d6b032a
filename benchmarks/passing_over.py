"""The cost of passing over unwanted pages of a WARC file, and how many wanted ones are kept.

python benchmarks/passing_over.py DATA [PYTHON]     # PYTHON is an interpreter that has fundus, to time that too.

The file holds the saved pages of DATA/pages, none of them Romanian or Filipino. Streams come from a loopback server.
"""

import gzip
import html
import json
import lzma
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from fastwarc.warc import ArchiveIterator, WarcRecordType
from saved_pages import saved_articles

from corpusmill.config.languages import Language, load_languages
from corpusmill.config.outlets import load_outlets
from corpusmill.config.settings import Settings
from corpusmill.records import Response
from corpusmill.spiders.archives.ccnews import Choice, read_file
from corpusmill.spiders.archives.service import Service
from corpusmill.spiders.settings import CrawlSettings
from corpusmill.transforms.language import LanguageTest
from corpusmill.transforms.screening import LanguageScreen
from corpusmill.warehouse.imports import ImportOptions
from corpusmill.warehouse.imports.captures import read_captures
from corpusmill.warehouse.imports.naming import OutletNames

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.spiders.archives import record

LARGEST = 200_000  # This leaves a mean of 110 kB. Larger pages would flatter every ratio.
COPIES, REPEATS, STORIES = 4, 5, 1000
FUNDUS = """
import sys, time
from fundus import PublisherCollection
from fundus.scraping.html import CCNewsSource
source, times = CCNewsSource(PublisherCollection.fr.LeMonde, warc_path=sys.argv[1]), []
for _ in range(5):
    start = time.process_time()
    list(source.fetch())
    times.append(time.process_time() - start)
print(min(times))
"""


def least_seconds(work):
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def speed(pages, folder, python):
    path, settings = folder / "CC-NEWS.warc.gz", Settings()
    path.write_bytes(b"".join(record(url, page) for url, page in pages) * COPIES)
    count, outlets = len(pages) * COPIES, load_outlets(settings)
    print(f"{count} pages of {sum(len(page) for _, page in pages) / len(pages) / 1000:.0f} kB")
    command = [sys.executable, "-u", "-m", "http.server", "0", "--bind", "127.0.0.1", "--directory", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        base = f"http://127.0.0.1:{re.search(r'port ([0-9]+)', server.stdout.readline())[1]}"
        url, service = f"{base}/{path.name}", Service(base, folder / "clocks", CrawlSettings())

        def bare():
            with path.open("rb") as file:
                for one in ArchiveIterator(file, record_types=WarcRecordType.response):
                    one.reader.read()

        def headers_only():
            with path.open("rb") as file:
                sum(1 for _ in ArchiveIterator(file, parse_http=False))

        def imported(**options):
            options = ImportOptions("ro", **options)
            return lambda: list(read_captures(path, options, OutletNames(outlets), Counter(), settings))

        def streamed(names=(), language=None):
            return lambda: read_file(service, Choice(outlets, frozenset(names), language), url)

        works = {
            "bare read": bare,
            "bare read of the headers only": headers_only,
            "import --only-outlet": imported(only_outlets=("digi24",)),
            "import --only-language": imported(only_language=True),
            "backfill by outlet": streamed(["digi24"]),
            "backfill by language": streamed(language=load_languages(settings)["ro"]),
            "the same, without small words": streamed(language=Language(code="ro", name="Romanian")),
        }
        try:
            seconds = {name: least_seconds(work) for name, work in works.items()}
            if python:
                seconds["fundus"] = float(subprocess.check_output([python, "-c", FUNDUS, url]))
        finally:
            server.terminate()
    for name, spent in seconds.items():
        print(f"{name}: {count / spent:,.0f} pages a second, {spent / seconds['bare read']:.2f} times a bare read")


def recall(pages, data):
    """Real stories that pass the language filter, each in the place of a foreign page's paragraphs."""
    shells = [re.sub(rb"<p[ >](?:(?!</p>).){150,3000}</p>", b"", page, flags=re.DOTALL) for _, page in pages]
    for code in ("ro", "fil"):
        language, chance, made = load_languages(Settings())[code], random.Random(18), []
        with gzip.open(data / f"news/{code}.jsonl.gz") as lines:
            bodies = [json.loads(line)["body"] or "" for line in chance.sample(list(lines), STORIES)]
        test = LanguageTest(language)
        for body in (body for body in bodies if len(body.split()) >= language.min_words and test.judge(body).fits):
            before, end, after = chance.choice(shells).rpartition(b"</body")
            made.append(
                before + "".join(f"<p>{html.escape(line)}</p>" for line in body.split("\n")).encode() + end + after
            )
        saved = [page for row, page in saved_articles(data) if row["language"] == code]
        for how, profile in (("", language), (" without small words", Language(code=code, name=language.name))):
            screen = LanguageScreen(profile)
            for name, some in (("saved pages", saved), ("stories", made), ("foreign", [page for _, page in pages])):
                passed = sum(screen.passes(Response("", page, {}, datetime.now(UTC))) for page in some)
                print(f"{code}{how}, {name}: {passed} of {len(some)} pass")


def main(data, python=None):
    pages = []
    for name in ("zyte", "publishers", "newsrooms"):
        with lzma.open(data / f"pages/{name}.jsonl.xz") as lines:
            pages += [(row["url"], row["html"].encode(errors="replace")) for row in map(json.loads, lines)]
    pages = [(url, page) for url, page in pages if len(page) < LARGEST]
    with tempfile.TemporaryDirectory() as folder:
        speed(pages, Path(folder), python)
    recall(pages, data)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
