"""Damaged and hostile documents. Each is read or refused; none may raise anything else.

FUZZ_ROUNDS=100000 pytest tests/spiders/test_fuzz.py runs for longer.
"""

import gzip
import json
import os
import random
from contextlib import suppress
from datetime import UTC, date, datetime

import pytest

from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.records import Response
from corpusmill.spiders.discovery import documents
from corpusmill.spiders.discovery.addresses import Scope
from corpusmill.spiders.discovery.documents import read_document
from corpusmill.spiders.discovery.entries import key_of
from corpusmill.spiders.discovery.listings import Listing
from corpusmill.spiders.discovery.window import Window, order_sitemaps
from corpusmill.spiders.failures import FetchError
from corpusmill.spiders.guard import NamedHosts
from corpusmill.spiders.targets import find_targets
from corpusmill.transforms.robots import Robots, TdmRules

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 400))
SITE = "https://example.org/"
STORY = f"{SITE}2024/03/05/o-stire-de-azi-12345"
WHEN = "2024-03-05T10:00:00+02:00"
DOCUMENTS = {
    "rss": f"""<?xml version="1.0" encoding="utf-8"?><rss><channel><link rel="next" href="?page=2"/>
    <item><title>A</title><link>{STORY}</link>
    <pubDate>Tue, 05 Mar 2024 10:00:00 GMT</pubDate><author>a@b (Ana)</author></item></channel></rss>""",
    "atom": f"""<feed xmlns="http://www.w3.org/2005/Atom"><entry><link href="{STORY}"/><updated>{WHEN}</updated>
    <author><name>Ana</name></author><category term="sport"/></entry></feed>""",
    "sitemap": f"<urlset><url><loc>{STORY}</loc><lastmod>{WHEN}</lastmod><n:news><n:title>A</n:title></n:news></url>",
    "index": f"""<sitemapindex><sitemap><loc>/s-2024-12-31.xml</loc><lastmod>{WHEN}</lastmod></sitemap>
    <sitemap><loc>/s?yyyy=2024&mm=3&dd=5</loc></sitemap></sitemapindex>""",
    "text": f"{STORY}\n{SITE}?p=1\n",
    "wordpress": json.dumps(
        [{"link": STORY, "date_gmt": WHEN[:19], "title": {"rendered": "A &#8211; B"}, "_embedded": {"author": [{}]}}]
    ),
    "gma": json.dumps({"count": "12", "data": [{"article_url": "a/1", "publish_timestamp": WHEN}], "next_url": "2"}),
    "listing": f"""<base href="/"><link type="application/rss+xml" href="/feed">
    <meta property="og:image" content="/a.jpg">
    <nav><a href="/sport">Sport</a></nav><li><h2><a href="{STORY}"><img src="/b.jpg">O știre de azi</a></h2>
    <time datetime="{WHEN}"></time></li><a href="/page/2">2</a><a class="next" href="?pg=2">Următoarea</a>""",
}
ROBOTS = "User-agent: *\nAllow: /a*$\nCrawl-delay: 2\nRequest-rate: 1/5s 0100-0200\nContent-Signal: /a ai-train=no\n"
TDM = '[{"location": "/2024/*", "tdm-reservation": 1}]'
# fmt: off
PIECES = [
    *"<>&\"'/?#%@:[]{},=*$\\ \n\r\t\x00²٣℀İș\u2028\ufeff", "//", "http://", "http://[", ":99999", "xn--", "..", "%00",
    "%ff", "&#0;", "&#xd800;", "&#55357;", "&#xfffff;", "&#9999999;", "&#xfffe;", "&#" + "9" * 5000 + ";", "&x;",
    "\\ud800", "<![CDATA[", "]]>", "<!--", "null", "1e999", "nan", "-1", "9" * 5000, "a" * 70,
    "0001-01-01", "9999-12-31", "2999-12-31T23:59:59-23:59", "1000-01-01T00:00+23:59",
]
# fmt: on


def damaged(text, chance):
    for _ in range(chance.randint(1, 4)):
        start = chance.randrange(len(text) + 1)
        end = start + chance.choice([0, 0, 1, 4, 10, 40])
        text = text[:start] + chance.choice([*PIECES, "", text[start:end] * 2]) + text[end:]
    return text


def response(content):
    return Response(f"{SITE}3.gz", content, {}, datetime(2025, 1, 1, tzinfo=UTC))


def read(content):
    return read_document(response(content.encode()), SITE)


@pytest.mark.parametrize("kind", DOCUMENTS)
def test_a_damaged_source_gives_only_web_addresses(kind):
    chance, window = random.Random(kind), Window("Asia/Manila", date(2024, 1, 1))
    scope, found = Scope(find_targets(Settings(), [SITE], None, False)[0].outlet, subdomains=True), 0
    for _ in range(ROUNDS):
        content = damaged(DOCUMENTS[kind], chance).encode(chance.choice(["utf-8", "utf-8", "cp1250"]), "replace")
        if chance.random() < 0.1:
            content = gzip.compress(content)[: chance.choice([None, -3, 40])]
        with suppress(FetchError):
            if not (document := read_document(response(content), SITE)):
                page = Listing(response(content))
                document = page.document()
                assert all(url.startswith("http") for url in (*page.feeds, *page.site_images, *page.sitemaps))
            for entry in document.entries + document.sitemaps:
                assert entry.url.startswith(("http://", "https://")) and key_of(entry.url) >= 0
                found += scope.has(entry.url) and bool(window.span(entry) or entry.url)
            assert len(list(order_sitemaps(document.sitemaps, window))) <= len(document.sitemaps)
    assert found > ROUNDS / 10


def test_damaged_rules_still_give_a_verdict():
    chance, verdicts = random.Random(1), set()
    for _ in range(ROUNDS):
        robots, tdm = Robots(damaged(ROBOTS, chance).encode()), TdmRules(damaged(TDM, chance).encode())
        assert 0 <= robots.crawl_delay < float("inf")
        verdicts |= {robots.allows(STORY), robots.reserves(STORY), tdm.reserves(STORY)}
    assert verdicts == {True, False}


def test_a_damaged_outlet_or_address_is_used_or_named():
    chance, used = random.Random(2), 0
    whole = {"url": SITE, "zone": "Asia/Manila", "language": "ro", "body": "div.story"}
    lists = {"hosts": "old.example.org", "feeds": "/feed", "paths": "/stiri", "gma_listings": f"{SITE}gma/"}
    for _ in range(ROUNDS // 4):
        name = chance.choice([*whole, *lists, "typed"])
        entry = whole | {name: damaged(whole[name], chance)} if name in whole else dict(whole)
        entry |= {name: [damaged(lists[name], chance)]} if name in lists else {}
        typed = damaged("example.com:8080/stiri", chance) if name == "typed" else "mine"
        with suppress(CorpusmillError):
            [target] = find_targets(Settings({"outlets": {"mine": entry}}), [typed], None, False)
            NamedHosts(target.named_addresses)
            used += target.outlet.claim(STORY) >= 0
    assert 0 < used < ROUNDS // 4


@pytest.mark.parametrize(
    "content",
    [
        "<urlset><url>" + "<a/>" * 300_000 + "</url>",
        "<rss><channel><item><title>" + "&" * 300_000 + "</item>",
        "[" + "[]," * 1_100_000 + "[]]",
        "http://" + "ab " * 600_000,
    ],
    ids=["tags", "entities", "json", "text"],
)
def test_what_would_fill_the_memory_is_refused(content):
    with pytest.raises(FetchError, match="more than the limit"):
        read(content)


def test_a_sitemap_is_never_cut_short_in_silence(monkeypatch):
    monkeypatch.setattr(documents, "_MOST_ENTRIES", 3)
    assert len(read("<urlset>" + "<url><loc>/a</loc></url>" * 3).entries) == 3
    with pytest.raises(FetchError, match="limit of 3 entries"):
        read("<urlset>" + "<url><loc>/a</loc></url>" * 4)


@pytest.mark.parametrize("fault", ["&#55357;&#56832;", "&#0;", "\x0b", "<br>", "</b>", "a < b", "&nbsp;", "]]>"])
def test_a_fault_in_one_entry_leaves_the_others_whole(fault):
    items = (
        f"<item><link>/?p={n}&amp;a&#038;b</link><title>{fault if n == 1 else 'A'}</title></item>" for n in range(4)
    )
    entries = read(f"<rss><channel>{''.join(items)}</channel></rss>").entries
    assert [entry.url for entry in entries] == [f"{SITE}?p={n}&a&b" for n in range(4)]


def test_an_address_in_an_attribute_is_unescaped():
    feed = read('<feed><link rel="next" href="/?a&amp;b"/><entry><link href="/?c&#38;d&e"/></entry></feed>')
    assert (feed.next_page, feed.entries[0].url) == (f"{SITE}?a&b", f"{SITE}?c&d&e")


def test_what_only_looks_like_an_entry_is_none():
    content = f"""<?xml version="1.0" encoding="windows-1250"?><rss><channel><!-- <item><link>/no</link></item> -->
    <item><description><![CDATA[</item><item>{"A" * 3_000_000}]]></description><m:item>x</m:item>
    <title>Ţară &amp;#8211; &#x21B;</title><link><![CDATA[/da?a&section=1]]></link></item>"""
    [entry] = read_document(response(content.encode("cp1250")), SITE).entries
    assert (entry.url, entry.title) == (f"{SITE}da?a&section=1", "Ţară \u2013 ț")


@pytest.mark.parametrize("agent", ["corpusmill", "Corpusmill/1.0 (news corpus crawler)", "*corpusmill*", "* # all"])
def test_rules_for_this_robot_apply_however_it_is_named(agent):
    others = "".join(f"User-agent: robot-{number}\n" for number in range(3000))
    rules = "".join(f"Disallow: /{number}\n" for number in range(3000))
    robots = Robots(f"{others}user agent : {agent}\n{rules}User-agent: corpusmill-next\nDisallow: /".encode())
    assert (robots.allows(STORY), robots.allows(f"{SITE}sport")) == (False, True)


def test_a_rule_that_the_size_limit_cuts_is_left_out():
    rules = "User-agent: *\n#".ljust(512 * 1024 - len("\nDisallow: /")) + "\nDisallow: /private\n"
    assert Robots(rules.encode()).allows(STORY)
