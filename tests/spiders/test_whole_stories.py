"""Further pages, meta refreshes and cookies."""

from dataclasses import replace

import pytest

from tests.sites import Reply, page, redirect, story


def in_pages(site, one, count=3):
    """Serve a story in several pages. Gives their paths, and its whole text."""
    paths = [one.path, *(f"{one.path}?page={number}" for number in range(2, count + 1))]
    parts = [story(100 + number).paragraphs for number in range(count)]
    for number, path in enumerate(paths):
        head = f'<link rel="next" href="{paths[number + 1]}">' if number + 1 < count else ""
        site.pages[path] = replace(one, paragraphs=parts[number]).html(head)
    return paths, "\n".join(line for part in parts for line in part)


@pytest.mark.parametrize("listed", [[0], [0, 1, 2], [2, 1, 0], [1], [1, 2]])
def test_a_storys_pages_make_one_article_whichever_are_listed(mill, site, listed):
    paths, text = in_pages(site, one := story(1))
    site.pages["/sitemap.xml"] = site.sitemap([replace(one, path=paths[number]) for number in listed])
    assert mill.crawl(site.url).status == "ok"
    assert mill.sql("SELECT url, body FROM articles") == [(site.url + one.path, text)]
    assert mill.sql("SELECT reason FROM rejects") == []
    site.log.clear()
    assert (mill.crawl(site.url).status, set(paths) & set(site.paths)) == ("ok", set())


@pytest.mark.parametrize("fault", [Reply(status=404), Reply(status=503), page("<p>Babalik kami agad.</p>")])
def test_a_story_whose_later_page_fails_stays_due(mill, site, fault):
    paths, text = in_pages(site, one := story(1))
    site.pages["/feed"] = site.feed([one])
    last, site.pages[paths[2]] = site.pages[paths[2]], fault
    assert (mill.crawl(site.url).failed, mill.stored()) == (1, [])
    site.pages[paths[2]] = last
    mill.crawl(site.url)
    assert mill.sql("SELECT body FROM articles") == [(text,)]


def test_a_story_without_an_end_is_not_followed_for_ever(mill, site, monkeypatch):
    monkeypatch.setattr("corpusmill.spiders.pipeline._MOST_PAGES", 3)
    paths, _ = in_pages(site, one := story(1), count=6)
    site.pages["/feed"] = site.feed([one])
    assert "more than 3 pages" in mill.crawl(site.url).error
    assert (mill.stored(), site.count(paths[3])) == ([], 0)


def refresh(target):
    return page("", f'<meta http-equiv="refresh" content="0; url={target}">')


@pytest.mark.parametrize("start", ["", story(1).path])
def test_a_meta_refresh_is_a_redirect(mill, site, start):
    moved, looping, barred = story(1), story(2), story(3)
    [target] = site.add([replace(moved, path="/bago/fil-story-number-1")])
    site.pages |= {
        "/robots.txt": site.robots("Disallow: /private"),
        "/feed": site.feed([moved, looping, barred]),
        moved.path: refresh(target.path),
        looping.path: refresh(f"{looping.path}-again"),
        f"{looping.path}-again": refresh(looping.path),
        barred.path: refresh("/private/story"),
    }
    assert mill.crawl(site.url + start).failed == (0 if start else 1)
    assert (mill.stored(), site.count("/private/story")) == ([target.path], 0)


def by_cookie(answers):
    return lambda hit: answers[hit.headers["Cookie"]]


def test_a_cookie_lasts_for_one_chain_of_redirects_and_one_host(mill, site, other_site):
    mill.options["allow_hosts"] = [other_site.name]
    published = site.publish(3)
    for one in published:
        token = f"seen={one.path[-1]}"
        gate = Reply(status=302, headers={"Location": f"{other_site.url}/hop?{one.path}", "Set-Cookie": token})
        site.pages[one.path] = by_cookie({token: one.html(), None: gate})
    other_site.pages["/hop"] = lambda hit: redirect(site.url + hit.path.partition("?")[2])
    assert mill.crawl(site.url).kept == 3
    assert sorted(hit.path for hit in site.log + other_site.log if hit.headers["Cookie"]) == mill.stored()
