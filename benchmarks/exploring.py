"""`sql`, `status`, `report`, `search` and the explorer's pages, on 350,000 articles.

By default the articles have made-up words and a year of hourly crawls, but no archive and no release. With
`--set text=real`, they are imported from real sentences and released, so an article's original and the audit count too.
`--set articles=N` changes the size. `--set folder=DIR` keeps the data folder, and uses it again if it is there.
`--set parts=report,search,explorer` chooses what to time. `--set exact=1` also counts unique words in full.

The queries are chosen from the texts, by their rank. A search is the median of five calls for the count and the first
20 articles. Its peer is a DuckDB scan that selects the same rows. Each page is timed on its first request.
"""

import os
import re
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from html import unescape
from itertools import islice, pairwise
from pathlib import Path
from urllib.parse import urlencode

from starlette.testclient import TestClient

from benchmarks.harness import Bench, Figure
from benchmarks.importing import GROUP_BY
from benchmarks.support.articles import synthetic_articles, write
from benchmarks.support.measure import corpusmill
from benchmarks.support.warehouse import VOCABULARY, fill
from benchmarks.warehouse_commands import write_warc
from corpusmill import Corpus
from corpusmill.explorer.app import Explorer
from corpusmill.progress import silent
from corpusmill.warehouse.report.figures import count_unique_words, split_sizes
from corpusmill.warehouse.report.summary import Summary
from corpusmill.warehouse.search import BLIND, Query


def run(bench: Bench) -> Iterator[Figure]:
    corpus = Corpus(Path(bench.options.get("folder", bench.work / "data")), progress=silent)
    if not corpus.home.exists:
        articles = bench.count("articles", 350_000, 100)
        if bench.options.get("text") == "real":
            import_and_release(bench, corpus, articles)
        else:
            fill(corpus.home, articles, 26, bench.size(24 * 365, 24), bench.size(VOCABULARY, 2000))
    yield Figure("Articles", corpus.sql("SELECT count(*) FROM articles").fetchall()[0][0])
    queries = chosen_queries(corpus)
    parts = {"report": report, "search": partial(search, queries), "explorer": partial(explorer, queries)}
    for name in bench.options.get("parts", ",".join(parts)).split(","):
        yield from parts[name](bench, corpus)


def import_and_release(bench: Bench, corpus: Corpus, articles: int) -> None:
    """A sixth are Filipino, and a few are web pages. There are some more, since one in twenty is a copy."""
    romanian, file = synthetic_articles(bench, "ro"), bench.work / "articles.jsonl"
    filipino = (one | {"url": one["url"].replace("ziar", "balita")} for one in synthetic_articles(bench, "fil"))
    write_warc(list(islice(romanian, 5000)), bench.work / "pages.warc.gz")
    corpus.import_files([bench.work / "pages.warc.gz", write(romanian, articles * 88 // 100, file)], language="ro")
    corpus.import_files([write(filipino, articles * 17 // 100, file)], language="fil")
    corpus.release("all", language=["ro", "fil"])


def chosen_queries(corpus: Corpus) -> dict[str, str]:
    batch = "SELECT min(batch) FROM articles WHERE language = (SELECT mode(language) FROM articles)"
    sample = f"SELECT body FROM articles WHERE batch >= ({batch}) ORDER BY batch, id LIMIT 200"
    texts = [BLIND.words(body) for (body,) in corpus.sql(sample).fetchall()]
    words = [word for word, _ in Counter(word for text in texts for word in text).most_common()]
    phrases = [f'"{a} {b}"' for (a, b), _ in Counter(pair for text in texts for pair in pairwise(text)).most_common()]
    return {
        "The commonest word": words[0],
        "A common word": words[50],
        "A rare word": words[len(words) // 2],
        "The commonest phrase": phrases[0],
        "A common phrase": phrases[50],
        "A rare phrase": phrases[len(phrases) // 2],
        "A prefix": f"{words[100][:3]}*",
        "An exclusion": f"{words[50]} -{words[60]}",
    }


def report(bench: Bench, corpus: Corpus) -> Iterator[Figure]:
    (corpus.home.state / "health-checkpoint.msgpack").unlink(missing_ok=True)
    commands = {"The first `report`, which judges every run": (("report",), 5)}
    if not bench.toy:
        commands["A later `report`"] = ("report",), 5
        commands["`status`"] = ("status",), None
        commands["`sql`, a GROUP BY"] = ("sql", GROUP_BY), None
    for name, (words, target) in commands.items():
        done = corpusmill(corpus.path, *words)
        yield Figure(f"{name} ({done.cpu:.1f} CPU-s, {done.peak_mb:,.0f} MB)", done.wall, "s", at_most=target)
    if bench.toy or "exact" in bench.options:
        with corpus.connect() as sql:
            Summary(sql).register(sql)
            estimates, counts = split_sizes(sql), split_sizes(sql)
            count_unique_words(sql, estimates)
            _, cpu = timed(partial(count_unique_words, sql, counts, exact=True))
        yield Figure("Counting unique words exactly", cpu, "CPU-s")
        errors = [abs(one.unique_words / other.unique_words - 1) for one, other in zip(estimates, counts, strict=True)]
        yield Figure("The largest error in a split's estimate", max(errors), "%")


def search(queries: dict[str, str], bench: Bench, corpus: Corpus) -> Iterator[Figure]:
    index = corpus.home.state / "search"
    if not bench.toy and not index.exists():
        done = corpusmill(corpus.path, "search", "a")
        yield Figure(f"The first `search`, which builds the index ({done.cpu:.0f} CPU-s)", done.wall, "s")
    done = corpusmill(corpus.path, "search", queries["A common word"])
    yield Figure("The whole `search` command", done.wall, "s", at_most=1)
    yield Figure("Disk for the index", sum(one.stat().st_size for one in index.rglob("*")) / 1e6, "MB")
    for name, query in queries.items():
        total, (wall, cpu) = corpus.search(query).total, timed(partial(corpus.search, query), bench.size(5, 1))
        yield Figure(f"{name}, `{query}`, in {total:,} ({cpu * 1000:.0f} CPU-ms)", wall * 1000, "ms", at_most=100)
        if name == "A common word":
            scan, start = corpus.sql(f"SELECT count(*) FROM articles WHERE {Query(query).sql()}"), time.process_time()
            assert scan.fetchall() == [(total,)]
            yield Figure("Speed against a scan, in CPU time", (time.process_time() - start) / cpu, "×", at_least=100)


def explorer(queries: dict[str, str], bench: Bench, corpus: Corpus) -> Iterator[Figure]:
    app = Explorer(corpus.home)
    yield Figure("Starting the explorer", timed(partial(app.prepare, silent))[1], "CPU-s")
    with TestClient(app) as client:

        def figure(name: str, *pages: str) -> Figure:
            times = [timed(lambda page=page: client.get(f"/{page}").raise_for_status()) for page in pages]
            wall, cpu = map(max, zip(*times, strict=True))
            return Figure(f"{name}{', at worst' * (len(pages) > 1)} ({cpu:.2f} CPU-s)", wall, "s", at_most=0.3)

        def links(page: str, target: str) -> list[str]:
            return list(map(unescape, re.findall(rf'href="({target}\?[^"]+)', client.get(f"/{page}").text)))

        yield figure("The overview and the lists", "", "outlets", "models", "articles", "articles?rows=rejects")
        yield figure("An outlet", *links("", "outlet")[:2])
        articles = [*links("articles?order=random", "article")[:3], *links("articles?rows=rejects", "article")[:2]]
        for (row_id,) in corpus.sql("SELECT id FROM articles WHERE requested_url IS NOT NULL LIMIT 2").fetchall():
            articles.append(f"article?id={row_id}")
        yield figure("An article, with its original", *articles)
        yield figure("A late page of all articles", f"articles?page={bench.size(500, 2)}")
        browsed = [queries[name] for name in ("A common word", "The commonest word", "A common phrase", "A prefix")]
        for tab in ("articles", "concordance", "frequency", "collocates"):
            yield figure(f"A search's {tab}", *(f"{tab}?{urlencode({'q': q})}" for q in browsed[: bench.size(4, 1)]))
        for release in corpus.releases()[-1:]:
            audit = f"audit?{urlencode({'release': release.label, 'marker': 'benchmark'})}"
            yield figure("The list of audits", "audit")
            yield figure("An audit's first row", audit)
            yield figure("Its later rows", *(f"{audit}&at={place}" for place in (2, 3, 4)))
        for name, page in {"overview": "", "search": f"articles?{urlencode({'q': browsed[0]})}"}.items():
            for table in ("news", "runs"):  # As a commit does, this changes each table's last file.
                os.utime(max((corpus.home.tables / table).glob("[0-9]*.parquet")))
            yield figure(f"The first {name} after the tables change", page)


def timed(work: Callable[[], object], times: int = 1) -> tuple[float, float]:
    """The medians of the wall time and the CPU time."""
    walls, cpus = [], []
    for _ in range(times):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    return statistics.median(walls), statistics.median(cpus)
