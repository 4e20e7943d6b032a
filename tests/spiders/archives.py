"""Loopback stand-ins for the web archives and for WordPress, written from their documentation."""

import gzip
import json
import re
from base64 import b32encode
from datetime import datetime
from hashlib import sha1
from urllib.parse import parse_qs, quote_plus, urlsplit

from tests.sites import Reply, Site, redirect
from tests.spiders.pages import as_json


def record(url, html, stamp="20240105120000", head=""):
    """A response, as the gzip member that Common Crawl stores."""
    block = f"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n{head}\r\n".encode()
    block += html.encode() if isinstance(html, str) else html
    headers = (
        f"WARC/1.0\r\nWARC-Type: response\r\nWARC-Target-URI: {url}\r\nWARC-Record-ID: <urn:x:{stamp}>\r\n"
        f"WARC-Block-Digest: sha1:{b32encode(sha1(block).digest()).decode()}\r\n"
        f"WARC-Date: {datetime.strptime(stamp, '%Y%m%d%H%M%S').isoformat()}Z\r\n"
        f"Content-Type: application/http; msgtype=response\r\nContent-Length: {len(block)}\r\n\r\n"
    )
    return gzip.compress(headers.encode() + block + b"\r\n\r\n", 6)


def query(hit):
    return {name: values[-1] for name, values in parse_qs(urlsplit(hit.path).query).items()}


def surt(url):
    return url.partition("://")[2].removeprefix("www.")


def ranged(content, hit):
    if not (asked := re.fullmatch(r"bytes=(\d+)-(\d*)", hit.headers["Range"] or "")):
        return Reply(content, type="binary/octet-stream")
    first, last = int(asked[1]), int(asked[2] or len(content) - 1)
    return Reply(content[first : last + 1], 206, headers={"Content-Range": f"bytes {first}-{last}/{len(content)}"})


def cut(page, share=0.5):
    """The page's answer, with its connection closed part of the way through."""

    def answer(hit):
        reply = page(hit)
        headers = reply.headers | {"Content-Length": len(reply.body), "Connection": "close"}
        return Reply(reply.body[: int(len(reply.body) * share)], reply.status, reply.type, headers)

    return answer


def after_faults(page, *faults):
    waiting = list(faults)

    def answer(hit):
        reply = waiting.pop(0) if waiting else page
        return reply(hit) if callable(reply) else reply

    return answer


class Archive(Site):
    """All three services at one address. An index gives `rows` captures at a time."""

    def __init__(self, rows=3):
        super().__init__({"/cdx/search/cdx": self._wayback_index, "/collinfo.json": self._crawls}, self._replay)
        self.rows, self.captures, self.news, self.data = rows, [], {}, b"padding"
        self.pages["/crawl-data/segment.warc.gz"] = lambda hit: ranged(self.data, hit)

    def add_news(self, stamp, records):
        path = f"crawl-data/CC-NEWS/{stamp[:4]}/{stamp[4:6]}/CC-NEWS-{stamp}-00001.warc.gz"
        self.news[path] = content = b"".join(records)
        self.pages[f"/{path}"] = lambda hit: ranged(content, hit)
        folder = path.rpartition("/")[0]
        listed = "".join(f"{one}\n" for one in self.news if one.startswith(folder))
        self.pages[f"/{folder}/warc.paths.gz"] = Reply(gzip.compress(listed.encode()))
        return f"/{path}"

    def capture(self, url, html, stamp="20240105120000", status="200", mime="text/html", headers=None):
        headers = headers or {}
        member = record(url, html, stamp, "".join(f"{name}: {value}\r\n" for name, value in headers.items()))
        row = {"url": url, "timestamp": stamp, "status": status, "mime": mime, "filename": "crawl-data/segment.warc.gz"}
        self.captures.append(row | {"offset": str(len(self.data)), "length": str(len(member))})
        self.data += member
        original = {f"X-Archive-Orig-{name}": value for name, value in headers.items()}
        original["Memento-Datetime"] = f"{datetime.strptime(stamp, '%Y%m%d%H%M%S'):%a, %d %b %Y %H:%M:%S} GMT"
        self.pages[f"/web/{stamp}id_/{url}"] = Reply(html, int(status), mime, original)
        self.pages[f"/CC-MAIN-{stamp[:4]}-10-index"] = self._common_crawl_index

    @property
    def fetches(self):
        return [hit for hit in self.log if hit.path.startswith("/web/") or hit.path.endswith(".warc.gz")]

    def _matching(self, asked):
        rows = sorted(self.captures, key=lambda row: (surt(row["url"]), row["timestamp"]))
        return [
            row
            for row in rows
            if surt(row["url"]).startswith(asked["url"].removeprefix("www.").removesuffix("*"))
            and asked.get("from", "0") <= row["timestamp"] <= asked.get("to", "9")
        ]

    def _crawls(self, hit):
        years = sorted({row["timestamp"][:4] for row in self.captures}, reverse=True)
        return as_json(
            [
                {
                    "id": f"CC-MAIN-{year}-10",
                    "cdx-api": f"{self.url}/CC-MAIN-{year}-10-index",
                    "from": f"{year}-01-03T00:00:00",
                    "to": f"{year}-12-20T00:00:00",
                }
                for year in years
            ]
        )

    def _common_crawl_index(self, hit):
        asked = query(hit)
        rows = [row for row in self._matching(asked) if f"-{row['timestamp'][:4]}-" in hit.path]
        if "showNumPages" in asked:
            return as_json({"pages": -(-len(rows) // self.rows), "pageSize": 5, "blocks": len(rows)})
        if not (rows := rows[int(asked["page"]) * self.rows :][: self.rows]):
            return Reply('{"message": "No Captures found"}', 404)
        return Reply("".join(json.dumps(row) + "\n" for row in rows), type="text/x-ndjson")

    def _wayback_index(self, hit):
        asked = query(hit)
        rows = [(f"{surt(row['url'])} {row['timestamp']}!", row) for row in self._matching(asked)]
        rows = [(key, row) for key, row in rows if key > asked.get("resumeKey", "")]
        table = [
            [key.split()[0], row["timestamp"], row["url"], row["mime"], row["status"], "X", row["length"]]
            for key, row in rows[: self.rows]
        ]
        more = [[], [quote_plus(rows[self.rows - 1][0])]] if rows[self.rows :] else []
        names = ["urlkey", "timestamp", "original", "mimetype", "statuscode", "digest", "length"]
        return as_json([names, *table, *more] if table else [])

    def _replay(self, hit):
        """A time at which there is no capture leads to one that there is."""
        url = hit.path.partition("id_/")[2]
        other = next((path for path in self.pages if url and path.endswith(f"id_/{url}")), None)
        return redirect(other) if other else Reply("Not found", 404)


def wordpress(site, stories, per_page=100):
    """Serve the stories' pages, and their posts. Gives the posts, newest first, for a test to change."""
    posts = [
        {
            "link": site.url + one.path,
            "date": f"{one.published:%Y-%m-%dT%H:%M:%S}",
            "date_gmt": f"{one.published:%Y-%m-%dT%H:%M:%S}",
            "title": {"rendered": one.title},
            "content": {"rendered": "".join(f"<p>{text}</p>\n" for text in one.paragraphs), "protected": False},
            "_embedded": {
                "author": [{"name": one.author}],
                "wp:term": [[{"name": one.section}]],
                "wp:featuredmedia": [{"source_url": f"{site.url}/photo.jpg"}],
            },
        }
        for one in site.add(stories)
    ]

    def answer(hit):
        asked = query(hit)
        found = [post for post in posts if asked.get("after", "0") < post["date"] < asked.get("before", "9")]
        pages, number = -(-len(found) // per_page), int(asked.get("page", 1))
        if number > max(pages, 1):
            return Reply('{"code": "rest_post_invalid_page_number"}', 400)
        totals = {"X-WP-Total": str(len(found)), "X-WP-TotalPages": str(pages)}
        return as_json(found[(number - 1) * per_page :][:per_page], **totals)

    site.pages["/wp-json/wp/v2/posts"] = answer
    return posts
