"""Crawls of real material, served from this machine. Run them from the repository's root.

python benchmarks/crawl_real.py pages DATA  the saved outlet pages; prints each row, to be read against its page
python benchmarks/crawl_real.py news DATA   a site made of every real article; checks that none is missing
"""

import gzip
import json
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

from measure import corpusmill
from saved_pages import rewritten, saved_articles
from warcio import ArchiveIterator

sys.path.insert(0, str(Path(__file__).parents[1]))
from corpusmill.config.outlets import load_outlets, outlet_for_url
from corpusmill.config.settings import Settings
from tests.sites import FIRST_DAY, Reply, Site, Story, photo

OUTCOMES = "SELECT 'kept' AS outcome, count(*) FROM articles UNION ALL SELECT reason, count(*) FROM rejects GROUP BY 1"


def query(home: Path, sql: str) -> list[dict]:
    return [json.loads(line) for line in corpusmill(home, "sql", sql, "--format", "jsonl").output.split("\n") if line]


def pages(data: Path, home: Path) -> None:
    by_host, built_in, entries = defaultdict(list), load_outlets(Settings()), []
    for row, page in saved_articles(data):
        by_host[row["file"].split("/")[0]].append((row, page))
    with ExitStack() as stack:
        for host, saved in by_host.items():
            site = stack.enter_context(Site(otherwise=_photo_or_nothing))
            for row, page in saved:
                path = urlsplit(row.get("url") or "").path or f"/{row['file']}"
                site.pages[path] = Reply(rewritten(page, site.url), type="text/html")
            site.pages["/list.xml"] = site.sitemap([Story(path, "", [], FIRST_DAY) for path in site.pages])
            outlet = outlet_for_url(saved[0][0].get("url") or "", built_in)
            selector = f"body = {json.dumps(outlet.body)}\n" if outlet and outlet.body else ""
            entries.append(f'[outlets."{host}"]\nurl = "{site.url}/list.xml"\n{selector}')
        (home / "corpusmill.toml").write_text("\n".join(entries))
        print(corpusmill(home, "crawl", *by_host, "--delay", 0).output)
    columns = "outlet, url, title, author, published_at, category_raw, category, image_url, words, extractor"
    columns += ", left(body, 160) AS opening, right(body, 160) AS ending"
    rows = f"SELECT {columns}, NULL AS reason FROM articles UNION ALL SELECT {columns}, reason FROM rejects"
    for row in query(home, f"{rows} ORDER BY outlet, url"):
        print(json.dumps(row, ensure_ascii=False))
    print(sum(map(len, by_host.values())), "pages served\n", corpusmill(home, "sql", OUTCOMES).output)


def _photo_or_nothing(hit) -> Reply:
    is_photo = any(suffix in hit.path.lower() for suffix in (".jpg", ".jpeg", ".png", ".webp"))
    return Reply(photo(len(hit.path)), type="image/jpeg") if is_photo else Reply(status=404)


def news(data: Path, home: Path) -> None:
    with Site() as fil, Site() as ro:
        sites, served = {"fil": fil, "ro": ro}, set()
        for language, site in sites.items():
            with gzip.open(data / f"news/{language}.jsonl.gz", "rt", encoding="utf-8") as lines:
                stories = site.add(_story(number, json.loads(line)) for number, line in enumerate(lines))
            months = defaultdict(list)
            for story in stories:
                months[f"/sitemap-{story.published:%Y-%m}.xml"].append(story)
            site.pages |= {path: site.sitemap(month) for path, month in months.items()}
            site.pages["/sitemap.xml"] = site.sitemap_index(dict.fromkeys(months))
            served |= {site.url + story.path for story in stories}
        entries = (f'[outlets.{code}]\nurl = "{site.url}"\nlanguage = "{code}"\n' for code, site in sites.items())
        (home / "corpusmill.toml").write_text("\n".join(entries))
        for attempt in ("first", "second"):
            crawl = corpusmill(home, "crawl", *sites, "--delay", 0)
            asked = sum(site.url + path in served for site in sites.values() for path in site.paths)
            print(f"{crawl.output}\n{attempt} crawl: {crawl}; {asked:,} requests for articles")
            for site in sites.values():
                site.log.clear()
    stored = [row["url"] for row in query(home, "SELECT url FROM articles UNION ALL SELECT url FROM rejects")]
    archived = []
    for file in (home / "archive").rglob("*.warc*"):
        with file.open("rb") as stream:
            records = ArchiveIterator(stream, check_digests="raise")
            archived += [one.rec_headers["WARC-Target-URI"] for one in records if one.rec_type == "response"]
    print(corpusmill(home, "sql", OUTCOMES).output)
    print(f"{len(served):,} served, {len(stored):,} rows, {len(archived):,} responses read by warcio")
    if not sorted(served) == sorted(stored) == sorted(archived):
        sys.exit("Target missed: each article once in the tables, and once in the archive.")


def _story(number: int, row: dict) -> Story:
    paragraphs = (row["body"] or "").split("\n")
    title = row["title"] or " ".join(paragraphs[0].split()[:9])
    published = FIRST_DAY + timedelta(hours=number)
    return Story(f"/news/{100_000 + number}", title, paragraphs, published, row["category"] or "news", row["author"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        {"pages": pages, "news": news}[sys.argv[1]](Path(sys.argv[2]), Path(folder))
