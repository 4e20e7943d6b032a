import gzip
from datetime import UTC, date, datetime
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.sites import Reply, listing, page, redirect, story
from tests.spiders.pages import as_json, paginate, paths, requested, stories


def test_a_bare_address_is_crawled_and_a_second_run_asks_for_no_article(mill, site):
    published = site.publish(14, "ro")
    run = mill.crawl(site.url)
    assert (run.status, run.found, run.fetched, run.kept, run.failed) == ("ok", 14, 14, 14, 0)
    assert mill.sql("SELECT DISTINCT outlet, language, image_path IS NOT NULL FROM articles") == [
        (site.name, "ro", True)
    ]
    assert requested(site, published) == paths(published)

    site.log.clear()
    again = mill.crawl(site.url)
    assert (again.status, again.fetched, set(again.routes) >= {"feed", "sitemap"}) == ("ok", 0, True)
    assert {hit.path: hit.status for hit in site.log} == {
        "/robots.txt": 200,
        "/": 200,
        "/sitemap.xml": 304,
        "/feed": 304,
    }

    new = site.publish(2, "ro")
    assert mill.crawl(site.url).kept == 2
    assert requested(site, published + new) == paths(new)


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


def test_sitemaps_are_read_however_they_are_sent(mill, site):
    twice, as_html, as_text, zipped = (stories(site, [n]) for n in range(4))
    site.pages |= {
        "/sitemap.xml": site.sitemap_index(dict.fromkeys(["/s.xml.gz", "/sitemap.xml?page=2", "/urls.txt", "/z.gz"])),
        "/s.xml.gz": Reply(
            gzip.compress(gzip.compress(site.sitemap(twice).body.encode())), headers={"Content-Encoding": "gzip"}
        ),
        "/sitemap.xml?page=2": Reply("\ufeff\n" + site.sitemap(as_html).body, type="text/html"),
        "/urls.txt": Reply(f"{site.url}{as_text[0].path}\r\n", type="text/plain"),
        "/z.gz": Reply(gzip.compress(site.sitemap(zipped).body.encode()), type="application/x-gzip"),
    }
    mill.crawl(site.url)
    assert mill.stored() == paths(twice + as_html + as_text + zipped)


def test_an_atom_feed_is_discovered_and_fills_what_the_page_lacks(mill, site):
    one, older = story(2), story(1)
    site.add([older])
    site.pages[one.path] = page(
        "<article>" + "".join(f"<p>{text}</p>" for text in one.paragraphs) + "</article>", title=""
    )
    site.pages["/"] = page("", '<link rel="alternate" type="application/atom+xml" href="/x.atom">')
    site.pages["/x.atom"] = (
        '<feed xmlns="http://www.w3.org/2005/Atom"><link rel="next" href="/y.atom"/>'
        "<entry><title>Tubig & ilaw</title>"
        f'<link rel="enclosure" href="/a.mp3"/><link href="{one.path}"/>'
        "<published>2024-02-03T10:00:00+08:00</published>"
        '<author><name>Lito Cruz</name></author><category term="Sports"/></entry></feed>'
    )
    site.pages["/y.atom"] = site.feed([older])
    assert mill.crawl(site.url).routes == ["feed"]
    assert mill.sql("SELECT title, author, published_on, category FROM articles ORDER BY published_on DESC")[0] == (
        "Tubig & ilaw",
        "Lito Cruz",
        date(2024, 2, 3),
        "Sports",
    )
    assert mill.stored() == paths([one, older])


@pytest.mark.parametrize("advertised", [True, False])
def test_the_wordpress_api(mill, site, advertised):
    some = stories(site, range(7), author=None)

    def posts(hit):
        number = int(parse_qs(urlsplit(hit.path).query).get("page", ["1"])[0])
        rows = [
            {
                "link": site.url + one.path,
                "date_gmt": f"{one.published:%Y-%m-%dT%H:%M:%S}",
                "_embedded": {"author": [{"name": "Lito Cruz"}]},
            }
            for one in some[number * 3 - 3 : number * 3]
        ]
        return as_json(rows) if rows else Reply("{}", 400)

    root = "/api/" if advertised else "/wp-json/"
    site.pages[f"{root}wp/v2/posts"] = posts
    site.pages["/"] = page("", f'<link rel="https://api.w.org/" href="{root}">' if advertised else "")
    assert mill.crawl(site.url, limit=2).routes == ["wordpress"]
    assert mill.stored() == paths(some[:2])
    assert not any("&page=" in path for path in site.paths)
    mill.crawl(site.url)
    assert mill.stored() == paths(some)
    assert mill.sql("SELECT DISTINCT author FROM articles") == [("Lito Cruz",)]


def test_gmas_listing_is_read_from_its_highest_page_down(mill, site, other_site):
    some = site.add(story(n, path=f"/news/balitambayan/balita/{900000 + n}/kuwento/story/") for n in range(6))
    english = {"type": "story", "article_url": "topstories/nation/1/english/story/"}
    for number, chunk in ((3, some[:2]), (2, some[2:4]), (1, some[4:])):
        rows = [
            {
                "type": "story",
                "article_url": one.path.removeprefix("/news/"),
                "publish_timestamp": f"{one.published:%Y-%m-%d} 12:00:00",
            }
            for one in chunk
        ]
        other_site.pages[f"/btb/{number}.gz"] = as_json(
            {"data": [*rows, english, {"type": "video", "article_url": "balitambayan/v/"}]}
        )
    other_site.pages["/btb/tracker.gz"] = as_json({"count": 3})
    mill.outlets["gma"] = {
        "url": f"{site.url}/news/balitambayan/",
        "language": "fil",
        "paths": ["/news/balitambayan"],
        "gma_listings": [f"{other_site.url}/btb/"],
    }
    assert mill.crawl("gma", limit=3).routes == ["gma"]
    assert (mill.stored(), other_site.count("/btb/1.gz")) == (paths(some[:3]), 0)
    assert mill.crawl("gma").found == 6
    assert mill.stored() == paths(some)


@pytest.mark.parametrize(
    ("later", "link"),
    [
        ("/page/{}", '<a rel="next" href="{url}">→</a>'),
        ("/?p={}", '<a href="{url}">{number}</a>'),
        ("/arhiva-{}.html", '<a href="{url}">Pagina următoare</a>'),
        ("/?pgno={}", '<nav><a href="{url}"><svg></svg></a></nav>'),
    ],
)
def test_a_site_with_only_listings(mill, site, later, link):
    some = stories(site, range(8))
    paginate(site, some, later=later, link=link)
    mill.crawl(site.url, limit=4)
    assert mill.stored() == paths(some[:4])
    assert mill.crawl(site.url).routes == ["listing"]
    assert mill.stored() == requested(site, some) == paths(some)
    assert mill.sql("FROM rejects") == []


def test_a_listing_is_walked_only_as_far_as_it_is_new(mill, site):
    some = stories(site, range(30))
    popular = listing(some[-1:])
    paginate(site, some, extra=popular)
    mill.crawl(site.url)
    some = stories(site, range(30, 37)) + some
    paginate(site, some, extra=popular)
    mill.crawl(site.url, limit=4)  # Its first page is now all known, with new stories behind it.
    site.log.clear()
    mill.crawl(site.url)
    assert mill.stored() == paths(some)
    assert max(int(path.removeprefix("/page/")) for path in site.paths if path.startswith("/page/")) == 4
    site.log.clear()
    mill.crawl(site.url)
    assert not any(path.startswith("/page/") for path in site.paths)


def test_since_ends_an_undated_listing(mill, site):
    some = stories(site, range(30))
    paginate(site, some)
    mill.crawl(site.url, since=some[4].published.date())
    assert mill.stored() == paths(some[:5])
    assert site.count("/page/4") == 0


def test_sections_are_followed_and_the_sites_own_pages_are_not(mill, site):
    sports, showbiz = stories(site, range(5)), stories(site, range(5, 7))
    menu = '<a href="/sports/">Sports</a><a href="/showbiz/">Showbiz</a><a href="/tag/ulan/">Ulan</a>'
    site.pages["/"] = page(
        f'<nav>{menu}</nav><a href="/termeni-si-conditii-de-utilizare">Termeni și condiții de utilizare</a>'
    )
    paginate(site, sports, "/sports/", "/sports/page/{}/")
    paginate(site, showbiz, "/showbiz/")
    mill.crawl(site.url)
    assert mill.stored() == paths(sports + showbiz)
    assert not any(path.startswith(("/tag", "/termeni")) for path in site.paths)


def test_misleading_feeds_and_sitemaps_do_not_hide_the_articles(mill, site, other_site):
    some = stories(site, range(4))
    other_site.pages["/raw"] = other_site.feed(stories(other_site, [50]))
    mill.options["allow_hosts"] = [other_site.name]
    mill.outlets["paper"] = {"url": site.url, "feeds": ["/rss", "/missing"], "sitemaps": ["/sitemap.xml"]}
    site.pages |= {
        "/": listing(some[:1]),
        "/rss": redirect(f"{other_site.url}/raw"),
        "/sitemap.xml": site.sitemap([story(90, path=path) for path in ("/", "/bansa/", "/about-us/")]),
        "/bansa/": listing(some[1:]),
    }
    assert mill.crawl("paper").status == "ok"
    assert mill.stored() == paths(some)
    assert (mill.sql("FROM rejects"), other_site.paths) == ([], ["/robots.txt", "/raw"])


def test_a_stale_sitemap_does_not_come_before_the_front_page(mill, site):
    site.publish(5, photos=False)
    fresh = stories(site, [100, 101])
    site.pages["/"] = listing(fresh)
    mill.crawl(site.url, limit=2)
    assert mill.stored() == paths(fresh)


def test_loops_endless_pagers_and_bombs_end(mill, site):
    some = stories(site, range(2))
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    site.pages |= {
        "/sitemap.xml": site.sitemap_index(
            dict.fromkeys(["/sitemap.xml", "/deep/1", "/bomb.xml", "/huge.gz", "/loop"])
        ),
        "/bomb.xml": f'<!DOCTYPE x [<!ENTITY e0 "ha">{entities}]><urlset><url><loc>&e12;</loc></url></urlset>',
        "/huge.gz": Reply(gzip.compress(bytes(51 * 2**20), 1)),
        "/loop": redirect("/loop"),
        "/": listing(some, '<a rel="next" href="/page/2">2</a>'),
    }

    def endless(hit):
        kind, _, number = hit.path.rpartition("/")
        if kind == "/deep":
            return site.sitemap_index({f"/deep/{int(number) + 1}": None})
        if kind == "/page":
            return listing([story(1000 + int(number)), *some], f'<a rel="next" href="/page/{int(number) + 1}">»</a>')
        return Reply(status=404)

    site.otherwise = endless
    assert mill.crawl(site.url).status == "ok"
    assert mill.stored() == paths(some)
    assert len(site.log) < 200


def test_two_numbered_addresses_are_two_articles_and_four_spellings_are_one(mill, site):
    first, second, one = story(1, path="/?p=1"), story(2, path="/?p=2"), story(3)
    site.add([first, second])
    html = one.html(f'<link rel="canonical" href="{site.url}{one.path}">')
    spellings = [f"{one.path}?utm_source=x", f"{one.path}/amp", "/short/12345", "/copy/of-the-same-story", one.path]
    site.pages |= dict.fromkeys([one.path, *spellings], html) | {"/short/12345": redirect(one.path)}
    site.pages["/sitemap.xml"] = site.sitemap([first, second, *(story(3, path=path) for path in spellings)])
    mill.crawl(site.url)
    assert mill.stored() == paths([first, second, one])
    site.pages["/sitemap.xml"].body += " "
    site.log.clear()
    mill.crawl(site.url)
    assert not set(site.paths) & {*spellings, first.path, second.path}


@pytest.mark.parametrize(
    ("address", "wanted"),
    [("/feed", slice(10)), ("/sitemap.xml", slice(12)), ("/showbiz/fil-story-number-11", slice(1))],
)
def test_a_pasted_feed_sitemap_or_article_gives_just_that(mill, site, address, wanted):
    published = site.publish(12, photos=False)
    for _ in range(2):
        assert mill.crawl(site.name + address).status == "ok"
    assert mill.stored() == requested(site, published) == paths(published[wanted])


def test_a_pasted_section_keeps_to_itself_and_leaves_the_rest_for_later(mill, site):
    published = site.publish(12, photos=False)
    sports = [one for one in published if one.section == "sports"]
    site.pages["/sports/"] = listing([*sports[:2], published[0]])
    mill.crawl(f"{site.url}/sports/")
    assert mill.stored() == paths(sports)
    mill.crawl(site.url)
    assert mill.stored() == paths(published)


def test_outlets_that_share_a_host_and_a_sitemap_each_take_their_own(mill, site):
    site.publish(9, photos=False)
    for name in ("sports", "showbiz"):
        mill.outlets[name] = {"url": f"{site.url}/{name}", "paths": [f"/{name}"]}
    mill.crawl_all("sports", "showbiz")
    assert mill.sql("SELECT outlet, category_raw, count(*) FROM articles GROUP BY ALL ORDER BY 1") == [
        ("showbiz", "showbiz", 3),
        ("sports", "sports", 3),
    ]


def test_a_run_with_no_limit_ends_in_its_time_and_the_next_goes_on(mill, site, caplog):
    published = site.publish(40, photos=False)
    mill.options["minutes"] = 0.05
    first = mill.crawl(site.url, delay=0.1)
    assert (first.status, "stopped after" in caplog.text) == ("ok", True)
    assert 0 < first.kept < 40
    del mill.options["minutes"]
    mill.crawl(site.url)
    assert mill.stored() == paths(published)


@pytest.mark.parametrize("route", ["/sitemap.xml", "/"])
def test_story_numbers_that_look_like_years_or_pages(mill, site, route):
    some = site.add(story(n, path=path) for n, path in enumerate(["/a/1999", "/a/2024/", "/page7.html", "/a/3"]))
    site.pages[route] = listing(some) if route == "/" else site.sitemap(some)
    mill.crawl(site.url)
    assert mill.stored() == paths(some)


def test_a_story_linked_like_a_section_is_fetched_once(mill, site):
    some = site.add([story(1, path="/baha"), story(2, path="/lindol")])
    site.pages["/"] = page('<a href="/baha">Baha</a> <a href="/lindol">Lindol</a>')
    for _ in range(2):
        assert mill.crawl(site.url).status == "ok"
    assert mill.stored() == requested(site, some) == paths(some)
