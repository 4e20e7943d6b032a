import pytest

from tests.sites import listing, redirect, story
from tests.spiders.pages import paths, requested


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
    assert mill.stored() == paths(published[wanted])
    times = 2 if wanted == slice(1) else 1  # Crawling an article's own address fetches it again.
    assert requested(site, published) == paths(published[wanted] * times)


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
