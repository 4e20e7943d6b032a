import gzip
from datetime import date
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.sites import Reply, listing, page, redirect, story
from tests.spiders.pages import as_json, paths, requested, stories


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
        "/.well-known/tdmrep.json": 404,
        "/robots.txt": 200,
        "/": 200,
        "/sitemap.xml": 304,
        "/feed": 304,
    }

    new = site.publish(2, "ro")
    assert mill.crawl(site.url).kept == 2
    assert requested(site, published + new) == paths(new)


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
