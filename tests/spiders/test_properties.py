import math
from datetime import UTC, datetime
from xml.sax.saxutils import escape

from hypothesis import given, settings
from hypothesis import strategies as st

from corpusmill.records import Response
from corpusmill.spiders.discovery.documents import read_document
from corpusmill.spiders.discovery.entries import Entry
from corpusmill.spiders.discovery.frontier import Candidate, Chain, Frontier, Source
from corpusmill.spiders.discovery.window import Window, order_sitemaps
from corpusmill.spiders.log import CrawlLog
from corpusmill.spiders.outcomes import Outcome, TempDatabase
from corpusmill.spiders.settings import CrawlSettings
from corpusmill.spiders.state import CrawlState

SITE = "https://example.org/"


def response(content):
    return Response(SITE, content, {}, datetime(2025, 1, 1, tzinfo=UTC))


@given(st.lists(st.text("abș/?&=-1", max_size=12), max_size=8), st.booleans())
def test_a_sitemap_gives_back_its_addresses_whether_or_not_they_were_escaped(tails, escaped):
    urls = [SITE + tail for tail in tails]
    items = "".join(f"<url><loc>{escape(url) if escaped else url}</loc></url>" for url in urls)
    assert [entry.url for entry in read_document(response(f"<urlset>{items}</urlset>".encode()), SITE).entries] == urls


@given(
    st.dates(datetime(1995, 1, 1).date(), datetime(2030, 1, 1).date()),
    st.sampled_from(["%Y-%m", "%Y%m%d", "%Y/%m/%d", "%Y"]),
)
def test_a_sitemaps_period_holds_the_day_that_it_was_named_for(day, pattern):
    window = Window("Asia/Manila", day, day)
    [child] = order_sitemaps([Entry(f"{SITE}sitemap-{day.strftime(pattern)}.xml")], window)
    assert window.since - 366 * 86400 < child.span.earliest <= window.since < window.until <= child.span.latest


@given(st.lists(st.tuples(st.sampled_from([0, 1.5, math.inf]), st.integers(0, 2), st.integers(-9, 9)), max_size=12))
def test_the_frontier_keeps_one_order_on_disk_and_in_memory(places):
    frontier = Frontier(TempDatabase())
    for number, place in enumerate(places):
        in_hand = response(b"") if number % 3 == 0 else None
        frontier.add(Candidate(Entry(SITE), 2**64 - 1 - number, "feed", None, in_hand), *place)
    order = sorted(range(len(places)), key=lambda n: (-places[n][0], *places[n][1:]))
    assert [2**64 - 1 - frontier.pop().key for _ in places] == order and not frontier


def test_no_source_is_read_while_too_many_articles_wait(monkeypatch):
    monkeypatch.setattr("corpusmill.spiders.discovery.frontier._MOST_WAITING", 2)
    frontier = Frontier(TempDatabase())
    frontier.add_source(Source(SITE, "sitemap"))
    for key in range(2):
        frontier.add(Candidate(Entry(SITE), key, "sitemap"), 0)
    assert [type(frontier.pop()) for _ in range(3)] == [Candidate, Source, Candidate]


def test_thousands_of_sitemaps_with_one_date_do_not_hold_up_the_articles():
    frontier = Frontier(TempDatabase())
    for _ in range(1000):
        frontier.add_source(Source(SITE, "sitemap"))
    for key in range(2):
        frontier.add(Candidate(Entry(SITE), key, "sitemap"), 0)
    assert [type(frontier.pop()) for _ in range(204)] == [Source] * 200 + [Candidate] * 2 + [Source] * 2


def test_sitemaps_that_were_written_anew_together_are_read_from_both_ends():
    listed = [Entry(f"{SITE}posts-{n}.xml", modified=f"2024-03-05T03:{n:02}:00Z") for n in range(1, 31)]
    assert [child.url for child in order_sitemaps(listed, Window(None))] == [listed[0].url, listed[-1].url]


@settings(max_examples=300)
@given(
    st.integers(1, 30),
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9), st.integers(0, 6), st.booleans()), max_size=6),
)
def test_a_listing_loses_no_story_however_its_crawls_are_cut_short(total, days):
    """Between runs stories are published, and a feed may bring in the newest. A run stops at a limit, or is killed."""
    state, stored = CrawlState(), set()
    for published, limit, from_feed, killed in [*days, (0, 1000, 0, False)]:
        total += published
        newest_first = list(range(total, 0, -1))
        stored.update(newest_first[:from_feed])
        log = CrawlLog("paper", state, CrawlSettings())
        chain, page = Chain("listing", log), ("1", 1)
        while page and limit:
            number = int(page[0])
            keys = [*newest_first[number * 3 - 3 : number * 3], 1]  # Story 1 is in every page's sidebar.
            for key in keys:
                log.mark(key, Outcome.KNOWN if key in stored else Outcome.WAITING)
            page = chain.advance(*page, keys, str(number + 1) if number * 3 < total else None)
            for key in [key for key in dict.fromkeys(keys) if key not in stored][:limit]:
                stored.add(key)
                log.mark(key, Outcome.STORED)
                limit -= 1
        if not killed:
            chain.remember()
    assert stored == set(range(1, total + 1))


def test_atoms_bases_are_nested():
    feed = b"""<feed xmlns="http://www.w3.org/2005/Atom" xml:base="/stiri/"><link rel="next" href="2.atom"/>
    <entry><link href="a"/></entry><entry xml:base='2024/'><link href="b"/></entry>
    <entry xml:base="https://alt.example/x/"><link xml:base="y/" href="c"/></entry><entry><link href="d"/></entry>"""
    document = read_document(response(feed), SITE)
    expected = [f"{SITE}stiri/a", f"{SITE}stiri/2024/b", "https://alt.example/x/y/c", f"{SITE}stiri/d"]
    assert ([entry.url for entry in document.entries], document.next_page) == (expected, f"{SITE}stiri/2.atom")
