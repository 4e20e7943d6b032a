"""A loopback news site for tests, with a log of its requests. All its text is model-written.

with Site() as site:
    stories = site.publish(5, language="ro")  # Pages, photos, /feed, /sitemap.xml, /robots.txt and a front page.
    site.pages["/odd"] = Reply("No.", status=403)
    ...crawl site.url...
    assert site.count(stories[0].path) == 1
"""

import hashlib
import io
import json
import random
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.message import Message
from email.utils import format_datetime
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image

# A sentence takes one phrase from each group, so that no two stories are near duplicates.
PHRASES = {
    "fil": [
        "Noong Lunes ng umaga|Kahapon ng hapon|Matapos ang mahabang pulong|Sa kabila ng malakas na ulan|"
        "Bago sumapit ang gabi|Ayon sa bagong ulat|Sa unang pagkakataon|Nitong nakaraang linggo",
        "ay sinimulan|ay tinalakay|ay sinuri|ay ipinagpaliban|ay inaprubahan|ay binantayan|ay ipinaliwanag|ay tinapos",
        "ng mga guro|ng alkalde|ng mga mangingisda|ng konseho|ng mga magsasaka|ng mga nars|ng kapitan|ng mga tsuper",
        "ang pagkukumpuni ng tulay|ang pamamahagi ng bigas|ang paglilinis ng ilog|ang pagtatayo ng paaralan|"
        "ang pagtatanim ng bakawan|ang pagbubukas ng palengke|ang libreng bakuna|ang bagong ruta ng dyip",
        "sa kabilang bayan|sa tabi ng dagat|sa paanan ng bundok|sa gitna ng lungsod|sa kanilang barangay|"
        "sa buong lalawigan|sa likod ng simbahan|sa dulo ng isla",
        "upang makatulong sa mga pamilya|dahil marami ang humiling nito|habang hinihintay ang pondo|"
        "kahit kulang pa ang mga gamit|para sa kaligtasan ng mga bata|bago dumating ang tag-ulan",
    ],
    "ro": [
        "Luni dimineață|Ieri după-amiază|După o ședință lungă|În ciuda ploii puternice|Înainte de lăsarea serii|"
        "Potrivit unui nou raport|Pentru prima dată|Săptămâna trecută",
        "profesorii|consilierii locali|pescarii|inginerii|fermierii|medicii|voluntarii|șoferii",
        "au început|au discutat|au verificat|au amânat|au aprobat|au urmărit|au explicat|au încheiat",
        "repararea podului|împărțirea ajutoarelor|curățarea râului|construirea școlii|plantarea pădurii|"
        "deschiderea pieței|campania de vaccinare|modernizarea gării",
        "din orașul vecin|de lângă mare|de la poalele muntelui|din centrul orașului|din comuna lor|"
        "din nordul țării|din spatele bisericii|de la marginea județului",
        "pentru a ajuta familiile|fiindcă mulți au cerut acest lucru|în așteptarea banilor|"
        "deși lipsesc încă utilajele|pentru siguranța copiilor|înainte să vină iarna",
    ],
}
SECTIONS = {"fil": ("balita", "sports", "showbiz"), "ro": ("actualitate", "sport", "economie")}
FIRST_DAY = datetime(2024, 1, 1, 4, tzinfo=UTC)


@dataclass
class Story:
    path: str
    title: str
    paragraphs: list[str]
    published: datetime
    section: str = "balita"
    author: str | None = "Ana Reyes"
    image: str | None = None

    def html(self, head=""):
        facts = {
            "@context": "https://schema.org",
            "@type": "NewsArticle",
            "headline": self.title,
            "datePublished": self.published.isoformat(),
            "articleSection": self.section,
            **({"author": {"@type": "Person", "name": self.author}} if self.author else {}),
        }
        script = json.dumps(facts).replace("<", "\\u003c")
        image = f'<meta property="og:image" content="{escape(self.image)}">' if self.image else ""
        text = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in self.paragraphs)
        return page(
            f'<article><h1>{escape(self.title)}</h1><div class="story">{text}</div></article>',
            f'<script type="application/ld+json">{script}</script>{image}{head}',
            self.title,
        )


def story(number, language="fil", **changes):
    """The same story for the same number. A higher number is a day newer."""
    chance = random.Random(f"{language}{number}")
    groups = [group.split("|") for group in PHRASES[language]]

    def sentence():
        return " ".join(chance.choice(group) for group in groups)

    section = SECTIONS[language][number % 3]
    made = {
        "path": f"/{section}/{language}-story-number-{number}",
        "title": " ".join(sentence().split()[:10]),
        "paragraphs": [f"{sentence()}. {sentence()}." for _ in range(4)],
        "published": FIRST_DAY + timedelta(days=number),
        "section": section,
    }
    return Story(**made | changes)


def photo(number, size=(320, 240)):
    """A JPEG that differs for each number."""
    pixels = Image.frombytes("RGB", (8, 6), random.Random(number).randbytes(8 * 6 * 3))
    file = io.BytesIO()
    pixels.resize(size).save(file, "JPEG")
    return file.getvalue()


def page(body, head="", title="Pahayagan"):
    return (
        f'<!doctype html><html><head><meta charset="utf-8"><title>{escape(title)}</title>{head}</head>'
        f"<body>{body}</body></html>"
    )


def listing(stories, more="", head=""):
    cards = "".join(f'<li><h2><a href="{escape(one.path)}">{escape(one.title)}</a></h2></li>' for one in stories)
    return page(f"<main><ul>{cards}</ul>{more}</main>", head)


@dataclass
class Reply:
    body: str | bytes = b""
    status: int = 200
    type: str = "text/html; charset=utf-8"
    headers: dict[str, str] = field(default_factory=dict)


def redirect(target, status=302):
    return Reply(status=status, headers={"Location": target})


def in_turn(*replies):
    """A page that gives each of these once, and then keeps to the last."""
    waiting = list(replies)
    return lambda hit: waiting.pop(0) if len(waiting) > 1 else waiting[0]


@dataclass
class Hit:
    path: str
    headers: Message
    time: float
    status: int | None = None


class Site:
    """`pages` maps a path, with or without its query, to HTML, a `Reply`, or a function from a `Hit` to either.

    None drops the connection. `otherwise` answers every other path. Replies carry an ETag and honour it.
    """

    def __init__(self, pages=None, otherwise=None, tls=None):
        self.pages = dict(pages or {})
        self.otherwise = otherwise or Reply("Not found", 404)
        self.stories = []
        self.log = []
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.site = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.name = f"127.0.0.1:{self._server.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.name}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def paths(self):
        return [hit.path for hit in self.log]

    def count(self, path):
        return self.paths.count(path)

    def add(self, stories):
        """Serve these stories without listing them anywhere. Gives them back newest first."""
        stories = sorted(stories, key=lambda one: one.published, reverse=True)
        self.pages |= {one.path: one.html() for one in stories}
        return stories

    def publish(self, count, language="fil", photos=True, first=0):
        """Serve `count` more stories, listed in a feed, a sitemap and the front page. Gives them newest first."""
        numbers = range(first + len(self.stories), first + len(self.stories) + count)
        new = self.add(story(n, language, image=f"/photos/{n}.jpg" if photos else None) for n in numbers)
        self.pages |= {f"/photos/{n}.jpg": Reply(photo(n), type="image/jpeg") for n in numbers if photos}
        self.stories = new + self.stories
        self.pages["/"] = listing(
            self.stories[:10], head='<link rel="alternate" type="application/rss+xml" href="/feed">'
        )
        self.pages["/feed"] = self.feed(self.stories[:10])
        self.pages["/sitemap.xml"] = self.sitemap(self.stories)
        self.pages.setdefault("/robots.txt", self.robots(f"Sitemap: {self.url}/sitemap.xml"))
        return new

    def robots(self, *lines):
        return Reply("\n".join(["User-agent: *", *lines, ""]), type="text/plain")

    def feed(self, stories):
        items = "".join(
            f"<item><title>{escape(one.title)}</title><link>{escape(self.url + one.path)}</link>"
            f"<pubDate>{format_datetime(one.published)}</pubDate></item>"
            for one in stories
        )
        return Reply(f'<rss version="2.0"><channel><title>Feed</title>{items}</channel></rss>', type="text/xml")

    def sitemap(self, stories):
        return self._sitemap("urlset", "url", {one.path: one.published for one in stories})

    def sitemap_index(self, modified_by_path):
        return self._sitemap("sitemapindex", "sitemap", modified_by_path)

    def _sitemap(self, root, item, modified_by_path):
        items = "".join(
            f"<{item}><loc>{escape(self.url + path)}</loc>"
            + (f"<lastmod>{modified.isoformat()}</lastmod>" if modified else "")
            + f"</{item}>"
            for path, modified in modified_by_path.items()
        )
        namespace = "http://www.sitemaps.org/schemas/sitemap/0.9"
        return Reply(f'<?xml version="1.0"?><{root} xmlns="{namespace}">{items}</{root}>', type="text/xml")


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, request, client_address):
        """Crawlers get killed in mid-request here; that is no news."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        site = self.server.site
        hit = Hit(self.path, self.headers, time.monotonic())
        site.log.append(hit)
        reply = site.pages.get(self.path, site.pages.get(self.path.partition("?")[0], site.otherwise))
        reply = reply(hit) if callable(reply) else reply
        if reply is None:
            self.close_connection = True
            return
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        etag = f'"{hashlib.sha1(body).hexdigest()}"'
        unchanged = reply.status == 200 and self.headers["If-None-Match"] == etag
        hit.status, body = (304, b"") if unchanged else (reply.status, body)
        self.send_response(hit.status)
        headers = {"Content-Type": reply.type, "Content-Length": len(body), "ETag": etag, **reply.headers}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
