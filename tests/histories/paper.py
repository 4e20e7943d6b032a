"""A newspaper on a loopback server, which knows its true stories whatever it serves for them."""

import json
import re
import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime
from html import escape

from tests.sites import Reply, Site, page, redirect, story

ADDRESSES = {
    "slug": "/local/o-stire-din-oras-{}",
    "script": "/stire.php?newsid={}",
    "ref": "/articol.php?ref={}",
}
BACK_SOON = (
    "Lucrăm chiar acum la îmbunătățirea site-ului nostru și vom reveni în cel mai scurt timp cu toate știrile zilei. "
    "Vă mulțumim pentru răbdare și vă rugăm să reveniți puțin mai târziu."
)
CONSENT = (
    "Înainte de a continua, spuneți-ne dacă sunteți de acord ca noi și partenerii noștri să prelucrăm datele "
    "dumneavoastră pentru măsurarea audienței și pentru reclame. Vă puteți răzgândi oricând din pagina de setări."
)
OUTAGES = ("long notice", "short notice", "soft 404", "consent wall", "status 500")
CANONICALS = ("none", "own", "script", "section", "one story")


def now():
    return datetime.now(UTC)


@dataclass
class Story:
    number: int
    path: str
    title: str
    paragraphs: list[str]
    pages: int
    published: datetime = field(default_factory=now)
    modified: datetime = field(default_factory=now)
    state: str = "live"  # Or "404", "410" or "opted out".
    is_listed: bool = True
    texts: set[str] = field(default_factory=set)  # All that it has been, and its teasers.

    @property
    def text(self):
        return "\n".join(self.paragraphs)

    @property
    def teaser(self):
        return self.paragraphs[0] + " " + " ".join(self.paragraphs[1].split()[:8]) + "…"

    def change(self, paragraphs=None, state=None):
        self.paragraphs, self.state, self.modified = paragraphs or self.paragraphs, state or self.state, now()
        self.texts |= {self.text, self.teaser}


class Paper(Site):
    def __init__(self, addresses, source, has_metadata):
        super().__init__(otherwise=self._answer)
        self.addresses, self.source, self.has_metadata = addresses, source, has_metadata
        self.canonical, self.session_ids, self.outage, self.opt_out = "none", False, None, None

    def write(self, pages):
        number = len(self.stories) + 1
        made = story(number, "ro")
        paragraphs = made.paragraphs + story(1000 + number, "ro").paragraphs[: 2 * pages - 2]
        self.stories.append(Story(number, ADDRESSES[self.addresses].format(number), made.title, paragraphs, pages))
        self.stories[-1].change()

    def _link(self, one, page_number=1):
        fields = [f"page={page_number}"] * (page_number > 1) + [f"PHPSESSID={secrets.token_hex(16)}"] * self.session_ids
        return self.url + one.path + ("&" if "?" in one.path else "?") * bool(fields) + "&".join(fields)

    def _answer(self, hit):
        path = re.sub(r"[?&]PHPSESSID=\w+", "", hit.path)
        if path == "/robots.txt":
            signal = ["Content-Signal: ai-train=no"] * (self.opt_out == "robots.txt")
            return self.robots(*signal, *[f"Sitemap: {self.url}/sitemap.xml"] * ("sitemap" in self.source))
        if path == "/.well-known/tdmrep.json" and self.opt_out == "tdmrep.json":
            return Reply('[{"location": "/", "tdm-reservation": 1}]', type="application/json")
        if path == "/":
            return page("", '<link rel="alternate" type="application/atom+xml" href="/feed">' * ("feed" in self.source))
        if path == "/feed" and "feed" in self.source:
            entry = "<entry><link href='{}'/><published>{}</published><updated>{}</updated></entry>"
            return self._list("feed", entry)
        if path == "/sitemap.xml" and "sitemap" in self.source:
            return self._list("urlset", "<url><loc>{0}</loc><lastmod>{2}</lastmod></url>")
        if path.startswith("/acord"):
            return page(f"<h1>Acordul dumneavoastră</h1><p>{CONSENT}</p>", title="Acord")
        address, *number = re.split(r"[?&]page=", path)
        one = next((one for one in self.stories if one.path == address), None)
        if one and self.outage:
            return self._notice(one)
        if not one or one.state in ("404", "410"):
            return Reply("Nu există", int(one.state) if one else 404)
        return self._page(one, int(number[0]) if number else 1)

    def _list(self, root, entry):
        listed = [one for one in reversed(self.stories) if one.is_listed]
        rows = (
            entry.format(escape(self._link(one)), one.published.isoformat(), one.modified.isoformat()) for one in listed
        )
        return Reply(f"<{root} >{''.join(rows)}</{root}>", type="text/xml")

    def _notice(self, one):
        if self.outage == "consent wall":
            return redirect(f"/acord?inapoi={one.number}")
        if self.outage == "status 500":
            return Reply("Eroare", 500)
        text = {
            "long notice": BACK_SOON,
            "short notice": "Revenim în curând, vă mulțumim pentru răbdare.",
            "soft 404": f"Ne pare rău, dar ceea ce căutați nu se află aici. Cererea a fost făcută la {now()}. "
            "Încercați să porniți din nou de la prima pagină sau scrieți redacției noastre.",
        }[self.outage]
        return page(f"<h1>Ziarul</h1><p>{text}</p>", title="Ziarul")

    def _page(self, one, number):
        size = -(-len(one.paragraphs) // one.pages)
        text = "".join(f"<p>{escape(line)}</p>" for line in one.paragraphs[size * (number - 1) : size * number])
        canonical = {
            "own": one.path,
            "script": one.path.partition("?")[0] if "?" in one.path else "/index.php",
            "section": "/local/",
            "one story": self.stories[0].path,
        }.get(self.canonical)
        head = f'<link rel="canonical" href="{canonical}">' * bool(canonical)
        head += '<meta name="robots" content="noai">' * (one.state == "opted out")
        if self.has_metadata:
            facts = {"@type": "NewsArticle", "headline": one.title, "datePublished": one.published.isoformat()}
            head += f'<script type="application/ld+json">{json.dumps(facts)}</script>'
        links = (f'<a href="{escape(self._link(one, n))}">{n}</a>' for n in range(1, one.pages + 1) if n != number)
        body = f'<article><h1>{escape(one.title)}</h1><div class="story">{text}</div></article>'
        return page(f"{body}<nav>{' '.join(links)}</nav>", head, one.title)
