from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest

from tests.sites import Reply, listing, story
from tests.spiders.pages import as_json, paths, requested, stories


def test_limit_takes_the_newest_and_loses_none_of_the_rest(mill, site):
    published = site.publish(13, photos=False)
    site.pages["/sitemap.xml"] = site.sitemap(published[::-1])
    mill.crawl(site.url, limit=4)
    assert mill.stored() == requested(site, published) == paths(published[:4])
    mill.crawl(site.url, limit=7)
    assert mill.stored() == paths(published[:11])
    mill.crawl(site.url)
    assert mill.stored() == requested(site, published) == paths(published)


def monthly_site(site, name, with_lastmod):
    months = {
        month: stories(site, [(date(2024, month, day) - date(2024, 1, 1)).days for day in (5, 20)])
        for month in range(1, 13)
    }
    site.pages |= {name.format(month): site.sitemap(some) for month, some in months.items()}
    index = {name.format(month): some[0].published if with_lastmod else None for month, some in months.items()}
    site.pages |= {
        "/index.xml": site.sitemap_index(index),
        "/robots.txt": site.robots(f"Sitemap: {site.url}/index.xml"),
    }
    return months


@pytest.mark.parametrize(
    ("name", "with_lastmod", "older_read"),
    [
        ("/sitemap-articles-2024-{:02}.xml", False, []),
        ("/sitemap.xml?yyyy=2024&mm={:02}", False, []),
        ("/post-sitemap{}.xml", True, []),
        ("/wp-sitemap-posts-post-{}.xml", False, [1, 10]),
    ],
)
def test_since_reads_no_older_sitemaps_than_it_must(mill, site, name, with_lastmod, older_read):
    months = monthly_site(site, name, with_lastmod)
    everything = [one for some in months.values() for one in some]
    assert mill.crawl(site.url, since=date(2024, 11, 1)).status == "ok"
    assert mill.stored() == requested(site, everything) == paths(months[11] + months[12])
    assert [month for month in range(1, 11) if site.count(name.format(month))] == older_read
    mill.crawl(site.url)
    assert mill.stored() == requested(site, everything) == paths(everything)


def test_a_window_of_days_and_then_the_days_that_it_left_out(mill, site):
    months = monthly_site(site, "/sitemap-2024-{:02}.xml", True)
    mill.crawl(site.url, since=date(2024, 3, 20), until=date(2024, 4, 5))
    assert mill.stored() == paths([months[3][0], months[4][1]])
    assert [path for path in site.paths if "sitemap-" in path] == ["/sitemap-2024-04.xml", "/sitemap-2024-03.xml"]
    mill.crawl(site.url)
    site.log.clear()
    assert mill.crawl(site.url).status == "ok"
    assert len(mill.stored()) == 24
    assert [path for path in site.paths if "sitemap-" in path] == ["/sitemap-2024-12.xml", "/sitemap-2024-11.xml"]


def test_an_old_story_edited_lately_is_left_out_and_fetched_only_once_to_tell(mill, site):
    old, new = story(1), story(100)
    site.add([old, new])
    site.pages["/sitemap.xml"] = site.sitemap([story(1, published=new.published), new])
    for _ in range(2):
        assert mill.crawl(site.url, since=date(2024, 3, 1)).status == "ok"
    assert (mill.stored(), site.count(old.path)) == ([new.path], 1)
    mill.crawl(site.url)
    assert mill.stored() == paths([old, new])


def test_a_day_begins_in_the_outlets_zone(mill, site):
    before, after = (story(n, published=datetime(2024, 5, 31, hour, tzinfo=UTC)) for n, hour in ((1, 15), (2, 17)))
    site.pages["/feed"] = site.feed(site.add([before, after]))
    mill.crawl(site.url, language="fil", since=date(2024, 6, 1))
    assert mill.stored() == [after.path]


def test_a_run_with_no_limit_ends_in_its_time_and_the_next_goes_on(mill, site, caplog):
    published = site.publish(40, photos=False)
    mill.options["minutes"] = 0.05
    first = mill.crawl(site.url, delay=0.1)
    assert (first.status, "stopped after" in caplog.text) == ("ok", True)
    assert 0 < first.kept < 40
    del mill.options["minutes"]
    mill.crawl(site.url)
    assert mill.stored() == paths(published)


def test_until_finds_a_story_that_was_edited_long_afterwards(mill, site, monkeypatch, caplog):
    monkeypatch.setattr("corpusmill.spiders.discovery.selection._MANY_EDITED_LATER", 2)
    early, edited, later, undated, in_feed = (story(n) for n in (1, 2, 50, 60, 70))
    site.add([early, edited, later, in_feed])
    site.pages[undated.path] = undated.html().replace("datePublished", "unknown")
    site.pages["/sitemap.xml"] = site.sitemap([early, later, undated, in_feed, story(2, published=story(90).published)])
    site.pages["/feed"] = site.feed([in_feed])
    site.pages["/"] = listing([], head='<link rel="alternate" type="application/rss+xml" href="/feed">')
    for is_told in (True, False):
        caplog.clear()
        assert mill.crawl(site.url, until=date(2024, 1, 10)).status == "ok"
        assert (mill.stored(), "Up to 2 remain" in caplog.text) == (paths([early, edited]), is_told)
    assert [site.count(one.path) for one in (edited, later, undated, in_feed)] == [
        1,
        1,
        1,
        1,
    ]  # The last tests the feed.
    mill.crawl(site.url)
    assert mill.stored() == paths([early, edited, later, undated, in_feed])


JANUARY = {"since": date(2024, 1, 1), "until": date(2024, 1, 31)}
EDITED = datetime(2025, 6, 1, tzinfo=UTC)


def edited_lately(site, some):
    return site.sitemap([story(0, path=one.path, published=EDITED) for one in some])


def test_one_crawl_checks_every_page_that_was_edited_later_unless_its_url_has_the_month(mill, site):
    later = site.add(story(n, paragraphs=story(n).paragraphs[:2]) for n in range(40, 245))
    wanted = site.add([story(1), story(2, path="/2024/01/baha")])
    filed_later = site.add([story(3, path="/2024/05/lindol")])
    site.pages["/sitemap.xml"] = edited_lately(site, later + filed_later + wanted)
    assert mill.crawl(site.url, **JANUARY).status == "ok"
    assert (mill.stored(), requested(site, filed_later)) == (paths(wanted), [])


@pytest.mark.parametrize("is_whole", [True, False])
def test_wordpress_dates_the_posts_that_its_sitemap_shows_as_edited_later(mill, site, is_whole):
    later, wanted, other_type = stories(site, [50, 60]), stories(site, [1, 2]), stories(site, [3])
    posts = [{"link": site.url + one.path, "date": str(one.published)} for one in wanted]
    first_page = as_json(posts, **{"X-WP-TotalPages": 1}) if is_whole else as_json(posts[:1])
    site.pages |= {
        "/": listing([], head='<link rel="https://api.w.org/" href="/api/">'),
        "/api/wp/v2/posts": lambda hit: Reply(status=404) if "&page=" in hit.path else first_page,
        "/sitemap.xml": site.sitemap_index(dict.fromkeys(["/post-sitemap.xml", "/column-sitemap.xml"])),
        "/post-sitemap.xml": edited_lately(site, later + wanted),
        "/column-sitemap.xml": edited_lately(site, other_type),
    }
    mill.crawl(site.url, **JANUARY)
    assert (mill.stored(), requested(site, later)) == (paths(wanted + other_type), [] if is_whole else paths(later))


def test_pages_that_were_edited_later_outlast_an_outage(mill, site):
    mill.options["runs_to_retry"] = 1
    some = [story(n) for n in range(5)]
    site.pages["/sitemap.xml"] = edited_lately(site, some)
    mill.crawl(site.url, **JANUARY)
    site.add(some)
    mill.crawl(site.url, **JANUARY)
    assert mill.stored() == paths(some)


def test_a_feeds_impossible_dates_rule_nothing_out(mill, site):
    some = stories(site, range(3))
    dates = [datetime(year, 1, 1, tzinfo=UTC) for year in (1970, 2099, 1900)]
    site.pages["/feed"] = site.feed(
        [story(0, path=one.path, published=day) for one, day in zip(some, dates, strict=True)]
    )
    mill.crawl(site.url, **JANUARY)
    assert mill.stored() == paths(some)


def test_since_looks_behind_an_index_whose_dates_have_stopped(mill, site):
    months = monthly_site(site, "/post-sitemap{}.xml", True)
    site.pages["/index.xml"] = site.sitemap_index({f"/post-sitemap{n}.xml": story(2 * n).published for n in months})
    mill.crawl(site.url, since=date(2024, 11, 1))
    assert mill.stored() == paths(months[11] + months[12])
    assert [month for month in months if site.count(f"/post-sitemap{month}.xml")] == [10, 11, 12]


def test_one_old_story_in_a_new_sitemap_does_not_end_the_search(mill, site):
    months = monthly_site(site, "/posts-{}.xml", False)
    site.pages["/posts-12.xml"] = site.sitemap([*months[12], months[1][0]])
    mill.crawl(site.url, since=date(2024, 11, 1))
    assert mill.stored() == paths(months[11] + months[12])


def test_since_finds_new_stories_after_the_site_has_abandoned_its_sitemaps(mill, site):
    months = monthly_site(site, "/sitemap-2024-{:02}.xml", False)
    mill.crawl(site.url, since=date(2024, 12, 1))
    site.pages["/"] = listing(new := stories(site, [400, 401]))
    mill.crawl(site.url, since=date(2024, 12, 1))
    assert mill.stored() == paths(months[12] + new)


@pytest.mark.parametrize("source", ["feed", "sitemap"])
@pytest.mark.parametrize(
    "listed",
    [
        lambda _: datetime(2019, 5, 5, tzinfo=UTC),
        lambda _: datetime.now(UTC),
        lambda published: published.replace(year=2023),
        lambda published: published - timedelta(hours=8),
    ],
    ids=["stuck", "now", "another year", "another zone"],
)
def test_a_source_with_wrong_dates_hides_no_story(mill, site, source, listed):
    some = stories(site, range(1000, 1012))
    for number, one in enumerate(some):
        one.published = datetime(2024, 3, 20 - number, 4, tzinfo=UTC)
    site.add(some)
    entries = [replace(one, published=listed(one.published)) for one in some]
    site.pages |= {"/feed": site.feed(entries)} if source == "feed" else {"/sitemap.xml": site.sitemap(entries)}
    for _ in range(2):
        site.log.clear()
        assert mill.crawl(site.url, since=date(2024, 3, 12), until=date(2024, 3, 16)).status == "ok"
        assert mill.stored() == paths(some[4:9])
    assert requested(site, some) == []


def test_one_page_confirms_a_source_with_nothing_in_the_window_and_a_dead_one_is_no_failure(mill, site):
    some = stories(site, range(6))
    site.pages["/sitemap.xml"] = site.sitemap(some)
    html = site.pages.pop(some[0].path)
    assert mill.crawl(site.url, since=date(2024, 6, 1)).status == "ok"
    site.pages[some[0].path] = html
    for expected in ([some[0].path], []):
        site.log.clear()
        assert mill.crawl(site.url, since=date(2024, 6, 1)).status == "ok"
        assert (requested(site, some), mill.stored()) == (expected, [])
