"""Corrections arrive, and a site that stamps every page as new is not crawled all over again."""

import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.sites import Reply, listing, page, photo, story
from tests.spiders.pages import as_json, paths, requested, stories

CORRECTION = "Itinama ng patnugot ang pangalan ng bayan sa balitang ito."
LATER = datetime(2025, 6, 1, 9, tzinfo=UTC)


def correct(site, *some):
    for one in some:
        one.paragraphs.append(CORRECTION)
    site.add(some)


def corrected(mill):
    found = mill.sql(f"SELECT url FROM articles WHERE contains(body, '{CORRECTION}')")
    return sorted("/" + url.split("/", 3)[3] for (url,) in found)


def sitemap(site, stamps):
    rows = "".join(
        f"<url><loc>{site.url}{path}</loc><lastmod>{stamp}</lastmod></url>" for path, stamp in stamps.items()
    )
    return Reply(f"<urlset>{rows}</urlset>", type="text/xml")


def crawl(mill, site, some, **options):
    """The stories that one crawl asks for."""
    site.log.clear()
    assert mill.crawl(site.url, **options).status == "ok"
    return requested(site, some)


@pytest.mark.parametrize("pattern", ["%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d", "%Y-%m-%d %H:%M:%S"])
@pytest.mark.parametrize("state", ["long ago", "was a day", "now", "lost"])
def test_a_newer_lastmod_fetches_that_story_once(mill, site, pattern, state):
    some = stories(site, range(6))
    stamps = {one.path: one.published.strftime("%Y-%m-%d" if state == "was a day" else pattern) for one in some}
    site.pages["/sitemap.xml"] = sitemap(site, stamps)
    crawl(mill, site, some)
    identities = mill.sql("SELECT id, split FROM articles ORDER BY id")
    if state == "lost":
        [file] = mill.home.state.glob("outlets/*.msgpack")
        file.unlink()
    correct(site, some[4])
    stamps[some[4].path] = (datetime.now(UTC) if state in ("now", "lost") else LATER).strftime(pattern)
    site.pages["/sitemap.xml"] = sitemap(site, stamps)
    assert crawl(mill, site, some) == corrected(mill) == [some[4].path]
    assert crawl(mill, site, some) == []
    assert mill.sql("SELECT id, split FROM articles ORDER BY id") == identities


def test_an_edit_later_on_the_day_of_a_bare_date_arrives_the_next_day(mill, site, monkeypatch):
    some = stories(site, range(3))
    today = datetime.now(UTC)
    site.pages["/sitemap.xml"] = sitemap(site, {one.path: one.published for one in some} | {some[0].path: today.date()})
    crawl(mill, site, some)
    correct(site, some[0])
    monkeypatch.setattr("corpusmill.spiders.discovery.updates.time", lambda: (today + timedelta(days=1)).timestamp())
    assert crawl(mill, site, some) == corrected(mill) == [some[0].path]
    assert crawl(mill, site, some) == []


def test_an_unchanged_feed_does_not_hide_the_sitemaps_stamp_or_a_second_edit_in_one_second(mill, site):
    some = site.publish(4, photos=False)
    changed = {"Last-Modified": format_datetime(datetime.now(UTC) + timedelta(minutes=1), usegmt=True)}
    site.pages["/sitemap.xml"].headers = changed
    crawl(mill, site, some)
    correct(site, some[2])
    site.pages["/sitemap.xml"] = sitemap(site, {one.path: one.published for one in some} | {some[2].path: LATER})
    assert crawl(mill, site, some) == corrected(mill) == [some[2].path]
    assert not any(hit.headers["If-Modified-Since"] for hit in site.log)


def test_a_site_that_stamps_everything_is_sampled(mill, site):
    some = stories(site, range(40))
    site.pages["/sitemap.xml"] = lambda _: sitemap(site, dict.fromkeys(paths(some), datetime.now(UTC).isoformat()))
    crawl(mill, site, some)
    assert len(crawl(mill, site, some)) == 8
    correct(site, some[1])
    assert len(crawl(mill, site, some)) == 10
    assert corrected(mill) == [some[1].path]
    correct(site, some[0], *some[2:])
    crawl(mill, site, some)
    assert corrected(mill) == paths(some)


def test_edits_among_many_idle_stamps_arrive_in_turn(mill, site):
    some = stories(site, range(12))
    site.pages["/sitemap.xml"] = site.sitemap(some)
    crawl(mill, site, some)
    correct(site, some[7])
    site.pages["/sitemap.xml"] = sitemap(site, dict.fromkeys(paths(some), LATER))
    assert sorted(path for _ in range(4) for path in crawl(mill, site, some)) == paths(some)
    assert corrected(mill) == [some[7].path]


@pytest.mark.parametrize("route", ["wordpress", "feed", "monthly sitemaps"])
def test_an_edit_is_found_beyond_the_newest_page(mill, site, route):
    some = stories(site, range(0, 120, 10))
    stamps = {one.path: one.published for one in some}

    def chunk(hit):
        query = parse_qs(urlsplit(hit.path).query)
        number = int(query.get("page", ["1"])[0])
        ordered = sorted(some, key=lambda one: stamps[one.path], reverse=True) if "orderby" in query else some
        return number, [(site.url + one.path, one.published, stamps[one.path]) for one in ordered[number * 3 - 3 :][:3]]

    def posts(hit):
        names = ("link", "date", "modified")
        return as_json(
            [dict(zip(names, map(str, row), strict=True)) for row in chunk(hit)[1]], **{"X-WP-TotalPages": 4}
        )

    def feed(hit):
        number, rows = chunk(hit)
        entry = '<entry><link href="{}"/><published>{}</published><updated>{}</updated></entry>'
        onward = f'<link rel="next" href="/feed?page={number + 1}"/>' * (number < 4)
        return f"<feed>{onward}{''.join(entry.format(*row) for row in rows)}</feed>"

    def month(hit):
        return sitemap(site, {one.path: stamps[one.path] for one in some if f"{one.published:%Y-%m}" in hit.path})

    months = {f"/sitemap-2024-0{number}.xml": month for number in range(1, 5)}
    site.pages |= {
        "wordpress": {"/wp-json/wp/v2/posts": posts},
        "feed": {"/feed": feed},
        "monthly sitemaps": {"/sitemap.xml": site.sitemap_index(dict.fromkeys(months)), **months},
    }[route]
    assert crawl(mill, site, some) == paths(some)
    assert crawl(mill, site, some) == []
    correct(site, some[-1])
    stamps[some[-1].path] = LATER
    assert crawl(mill, site, some) == corrected(mill) == [some[-1].path]


def test_an_edit_that_a_limit_or_a_failure_put_off_still_arrives(mill, site):
    some = stories(site, range(6))
    site.pages["/sitemap.xml"] = site.sitemap(some)
    crawl(mill, site, some)
    correct(site, *some[:3])
    site.pages["/sitemap.xml"] = sitemap(site, {one.path: LATER if one in some[:3] else one.published for one in some})
    site.pages[some[0].path] = Reply(status=404)
    crawl(mill, site, some, limit=1)
    site.add(some)
    crawl(mill, site, some)
    assert corrected(mill) == paths(some[:3])


def test_a_page_that_was_a_list_is_fetched_again_once_a_feed_has_it(mill, site):
    some = stories(site, range(4))
    late = story(9, path="/baha")
    site.pages |= {"/sitemap.xml": site.sitemap([*some, late]), late.path: listing(some)}
    crawl(mill, site, some)
    site.add([late])
    site.pages |= {"/": listing([], head='<link type="application/rss+xml" href="/feed">'), "/feed": site.feed([late])}
    assert crawl(mill, site, [late]) == [late.path]
    assert mill.stored() == paths([*some, late])


def test_an_edit_arrives_though_the_index_keeps_its_sitemaps_old_date(mill, site):
    some = stories(site, range(0, 40, 10))
    names = {f"/post-sitemap{number}.xml": one for number, one in enumerate(some)}
    site.pages |= {name: site.sitemap([one]) for name, one in names.items()}
    site.pages["/sitemap.xml"] = site.sitemap_index({name: one.published for name, one in names.items()})
    crawl(mill, site, some)
    correct(site, some[3])
    site.pages["/post-sitemap3.xml"] = sitemap(site, {some[3].path: LATER})
    assert crawl(mill, site, some) + crawl(mill, site, some) == corrected(mill) == [some[3].path]


def test_a_new_author_day_or_photo_is_a_new_version(mill, site):
    some = site.publish(5)
    crawl(mill, site, some)
    identities = mill.sql("SELECT id, split FROM articles ORDER BY id")
    some[0].author = "Maria Santos"
    some[1].published -= timedelta(days=30)
    site.pages[some[2].image] = Reply(photo(99), type="image/jpeg")
    some[3].published = datetime.now(UTC) + timedelta(minutes=1)  # The time of an edit.
    some[4].author, site.pages[some[4].image] = None, Reply(status=404)
    site.add(some)
    site.pages["/sitemap.xml"] = sitemap(site, {one.path: LATER for one in some})
    assert crawl(mill, site, some) == paths(some)
    assert sorted(mill.sql("SELECT reason, url FROM rejects")) == [
        ("superseded", site.url + p) for p in paths(some[:3])
    ]
    query = "SELECT author, published_on, image_path FROM articles WHERE url = '{}'"
    now = [mill.sql(query.format(site.url + one.path))[0] for one in some]
    assert (now[0][0], now[1][1]) == ("Maria Santos", some[1].published.date())
    assert (mill.home.root / now[2][2]).read_bytes() == photo(99)
    assert mill.sql("SELECT id, split FROM articles ORDER BY id") == identities


def test_a_correction_keeps_what_only_a_feed_gave(mill, site):
    [one] = site.publish(1, photos=False)

    def serve_bare():
        site.pages[one.path] = page(f"<article><h1>{one.title}</h1><p>{'</p><p>'.join(one.paragraphs)}</p></article>")

    serve_bare()
    more = "<author>Lito Sampaga</author><category>Palakasan</category></item>"
    site.pages["/feed"].body = site.pages["/feed"].body.replace("</item>", more)
    crawl(mill, site, [one])
    correct(site, one)
    serve_bare()
    site.pages |= {"/feed": site.feed([]), "/sitemap.xml": sitemap(site, {one.path: LATER})}
    assert crawl(mill, site, [one]) == corrected(mill) == [one.path]
    facts = mill.sql("SELECT epoch(published_at), author, category_raw FROM articles")
    assert facts == [(one.published.timestamp(), "Lito Sampaga", "Palakasan")]


@pytest.mark.parametrize("fault", ["notice", "error", "cut off"])
def test_one_page_that_a_passing_fault_spoiled_is_fetched_again(mill, site, fault):
    some = site.publish(3, photos=False)
    one, html = some[1], some[1].html()
    notice = (
        "Paumanhin, hindi mabasa ang balitang ito sa ngayon dahil inaayos ang aming mga server. Ginagawa ng aming mga "
        "kawani ang lahat upang maibalik ito agad. Mangyaring bumalik na lamang pagkalipas ng ilang minuto."
    )
    site.pages[one.path] = {
        "notice": replace(one, paragraphs=[notice]).html(),
        "error": replace(one, paragraphs=["Error establishing a database connection"]).html(),
        "cut off": html[: html.index(one.paragraphs[-1]) + 30],
    }[fault]
    crawl(mill, site, some)
    site.pages[one.path] = html
    assert crawl(mill, site, some) == [one.path]
    assert mill.sql(f"SELECT body FROM articles WHERE url LIKE '%{one.path}'") == [("\n".join(one.paragraphs),)]
    assert (mill.stored(), crawl(mill, site, some)) == (paths(some), [])


def test_a_story_that_is_just_short_is_fetched_again_in_the_next_run_and_a_day_later(mill, site, monkeypatch):
    some = site.publish(2, photos=False)
    del some[0].paragraphs[1:]
    site.add(some)
    assert [crawl(mill, site, some) for _ in range(3)] == [paths(some), [some[0].path], []]
    for days, expected in ((2, [some[0].path]), (4, [])):
        monkeypatch.setattr("corpusmill.spiders.log.time", SimpleNamespace(time=lambda n=days: time.time() + n * 86400))
        assert crawl(mill, site, some) == expected
    assert (mill.stored(), mill.sql("FROM rejects")) == (paths(some), [])


def test_stories_that_go_behind_a_paywall_stay_as_they_were_stored(mill, site):
    some = stories(site, range(6))
    stamps = {one.path: one.published.isoformat() for one in some}
    site.pages["/sitemap.xml"] = sitemap(site, stamps)
    crawl(mill, site, some)
    before = mill.sql("SELECT id, body FROM articles ORDER BY id")
    site.add(replace(one, paragraphs=["Subscribe to read the full story."]) for one in some[:4])
    site.pages["/sitemap.xml"] = sitemap(site, stamps | {one.path: LATER.isoformat() for one in some[:4]})
    statuses = [mill.crawl(site.url).status for _ in range(4)]
    assert mill.sql("SELECT id, body FROM articles ORDER BY id") == before
    assert mill.sql("SELECT DISTINCT reason FROM rejects") == [("paywalled",)]
    assert statuses == ["ok"] * 4
