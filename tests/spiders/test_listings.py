import re
from datetime import date, timedelta

import pytest

from tests.sites import Reply, listing, page, story
from tests.spiders.pages import paginate, paths, requested, stories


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


@pytest.mark.parametrize("day", ["/calendar/{:%Y/%m/%d}", "/calendar?zi={:%Y%m%d}", "/evenimente/{:%Y-%m-%d}"])
@pytest.mark.parametrize("text", ["", "Nu sunt evenimente.", "Nu avem evenimente pentru ziua de {}, reveniți. " * 5])
def test_an_endless_calendar_of_empty_pages_ends_quickly(mill, site, day, text):
    some = stories(site, range(3))
    site.pages["/"] = listing(some, f'<a href="{day.format(date(2024, 3, 1))}">Toate evenimentele din calendar</a>')

    def calendar(hit):
        if len(digits := re.sub(r"\D", "", hit.path)) != 8:
            return Reply(status=404)
        today = date.fromisoformat(digits)
        links = [f'<a href="{day.format(today + timedelta(n))}">Vezi evenimentele din {n}</a>' for n in range(-3, 9)]
        onward = f'<a rel="next" href="{day.format(today + timedelta(30))}">»</a>'
        return page(f"<h1>Calendar</h1><p>{text.replace('{}', str(today))}</p>{''.join(links)}{onward}")

    site.otherwise = calendar
    assert mill.crawl(site.url).status == "ok"
    assert set(paths(some)) <= set(mill.stored())
    assert len(site.log) < 50


@pytest.mark.parametrize(
    ("start", "target", "wanted"), [("/", "/acasa/", 3), ("/stiri/", "/acasa/", 3), ("/s/4821", "/baha", 1)]
)
def test_a_start_address_may_be_a_meta_refresh(mill, site, start, target, wanted):
    some = site.add([story(1), story(2), story(3, path="/baha")])
    site.pages |= {start: page("", f'<meta http-equiv="refresh" content="0; url={target}">'), "/acasa/": listing(some)}
    assert mill.crawl(site.url + start).status == "ok"
    assert mill.stored() == paths(some[:wanted])
