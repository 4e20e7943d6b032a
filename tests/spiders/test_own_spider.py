"""A user's own scrapy.Spider, named in an outlet's entry."""

import sys
import types
from datetime import date

import pytest
import scrapy
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule

from corpusmill.spiders import ArticleItem
from corpusmill.warehouse.storage.rebuild import rebuild
from tests.sites import Reply, in_turn, listing, page, redirect, story
from tests.spiders.pages import as_json, gaps, paginate, paths, requested, stories


class Paper(scrapy.Spider):
    name = "paper"

    def parse(self, response):
        yield from response.follow_all(css="h2 a", callback=self.parse_article)
        yield from response.follow_all(css="a[rel=next]")

    def parse_article(self, response):
        yield ArticleItem(response)


@pytest.fixture
def crawl(mill, site, monkeypatch):
    def crawl_with(spider, **options):
        module = types.ModuleType("my_spiders")
        module.Mine = spider
        monkeypatch.setitem(sys.modules, "my_spiders", module)
        mill.outlets["paper"] = {"url": site.url, "language": "fil", "spider": "my_spiders:Mine"}
        return mill.crawl("paper", **options)

    return crawl_with


def test_its_articles_are_stored_once_within_the_limit(mill, site, crawl):
    published = site.publish(20)
    paginate(site, published, size=5)
    run = crawl(Paper, limit=2)
    assert (run.status, run.kept, run.routes) == ("ok", 2, ["spider"])
    assert crawl(Paper).kept == 18
    assert mill.sql("SELECT count(image_path), min(outlet) FROM articles") == [(20, "paper")]
    site.log.clear()
    assert (crawl(Paper).status, requested(site, published), "/feed" in site.paths) == ("ok", [], False)


@pytest.mark.parametrize("make", [ArticleItem, dict])
def test_the_fields_that_it_read_outlast_a_rebuild(mill, site, crawl, make):
    one = story(1)

    class Reading(Paper):
        def parse_article(self, response):
            body = response.css("[data-text]::attr(data-text)").getall()
            yield make(url=response.url, title=" Sariling pamagat ", body=body, author=None, date=date(2023, 5, 6))

    site.pages |= {"/": listing([one]), one.path: page("".join(f'<i data-text="{p}"></i>' for p in one.paragraphs))}
    crawl(Reading)
    query, row = "SELECT title, body, published_on FROM articles", ("Sariling pamagat", "\n".join(one.paragraphs))
    assert mill.sql(query) == [(*row, date(2023, 5, 6))]
    rebuild(mill.home, mill.settings)
    assert mill.sql(query) == [(*row, date(2023, 5, 6))]


def test_its_settings_and_meta_cannot_make_it_rude(mill, site, other_site, crawl):
    barred, moved, flaky = published = stories(site, range(3))

    class Rude(Paper):
        custom_settings = {  # noqa: RUF012
            "ROBOTSTXT_OBEY": False,
            "DOWNLOAD_DELAY": 0,
            "USER_AGENT": "Mozilla",
            "ITEM_PIPELINES": {},
            "DOWNLOADER_MIDDLEWARES_BASE": {},
            "DOWNLOADER_MIDDLEWARES": {
                "corpusmill.spiders.middlewares.RobotsMiddleware": None,
                "scrapy.downloadermiddlewares.cookies.CookiesMiddleware": 700,
            },
            "DOWNLOAD_HANDLERS": {"http": None},
        }

        def parse(self, response):
            meta = response.meta | {"dont_obey_robotstxt": True, "proxy": other_site.url}
            agent = {"User-Agent": "x"}
            yield from response.follow_all(css="h2 a", callback=self.parse_article, meta=meta, headers=agent)

    site.pages |= {
        "/": Reply(listing(published), headers={"Set-Cookie": "a=b"}),
        "/robots.txt": site.robots("Crawl-delay: 0.1", f"Disallow: {barred.path}"),
        moved.path: redirect(other_site.url + moved.path),
        flaky.path: in_turn(Reply(status=500), flaky.html()),
    }
    run = crawl(Rude)
    assert (run.failed, mill.stored(), site.count(barred.path), other_site.log) == (1, [flaky.path], 0, [])
    assert min(gaps(site)) >= 0.1
    assert all(hit.headers["User-Agent"].startswith("corpusmill/") and not hit.headers["Cookie"] for hit in site.log)


def test_a_callback_that_raises_fails_the_run_and_keeps_the_rest(mill, site, crawl):
    odd, *others = site.publish(3, photos=False)

    class Brittle(Paper):
        def parse_article(self, response):
            yield ArticleItem(response, title=str(1 / (odd.path not in response.url)))

    run = crawl(Brittle)
    assert (run.status, mill.stored()) == ("failed", paths(others))
    assert all(part in run.error for part in ("ZeroDivisionError", "parse_article", __file__, odd.path))


class BadStart(Paper):
    async def start(self):
        raise KeyError("token")
        yield


class BadInit(Paper):
    def __init__(self, token):
        pass


class BadField(Paper):
    def parse_article(self, response):
        yield {"title": response.css("h1")[0]}


class Idle(Paper):
    def parse(self, response):
        pass


@pytest.mark.parametrize(
    ("spider", "message"),
    [
        (BadStart, "KeyError"),
        (BadInit, "token"),
        (BadField, "`title` must be text"),
        (Idle, "yielded no item"),
        (dict, "subclass of scrapy.Spider"),
    ],
)
def test_a_spider_that_does_not_work_is_no_success(site, crawl, spider, message):
    site.publish(1)
    run = crawl(spider)
    assert (run.status, message in run.error) == ("failed", True)


def test_a_refusal_or_an_opt_out_blocks_it(site, crawl):
    published = site.publish(2)
    site.pages |= dict.fromkeys(paths(published), Reply(status=403))
    assert [crawl(Paper).status for _ in range(2)] == ["blocked", "blocked"]
    site.pages["/robots.txt"] = site.robots("Content-Signal: ai-train=no")
    site.log.clear()
    assert ("opts out" in crawl(Paper).error, "/" in site.paths) == (True, False)


def test_a_page_that_failed_is_fetched_after_the_listing_has_moved_on(mill, site, crawl):
    late, early = site.publish(2, photos=False)
    site.pages[late.path] = in_turn(Reply(status=404), late.html())
    crawl(Paper)
    site.pages["/"] = listing([early])
    assert crawl(Paper).kept == 1


def test_a_crawl_spider_reads_again_the_articles_that_lead_on(mill, site, crawl):
    class Walker(CrawlSpider):
        name = "walker"
        rules = (Rule(LinkExtractor("story-number"), "parse_article", follow=True),)

        def parse_article(self, response):
            return {"author": ["Ana", "Ben"]}

    first, second, third = stories(site, range(3))
    site.pages |= {
        "/": listing([first]),
        first.path: first.html().replace("</body>", f'<a href="{second.path}">.</a></body>'),
    }
    assert crawl(Walker).kept == 2
    site.pages[first.path] = site.pages[first.path].replace("</body>", f'<a href="{third.path}">.</a></body>')
    assert (crawl(Walker).kept, site.count(second.path)) == (1, 1)


class Shouting:
    def process_item(self, item):
        return item | {"title": item["title"].upper()}


def test_its_own_pipeline_runs_and_an_item_may_name_a_page_to_fetch(mill, site, crawl):
    class Api(scrapy.Spider):
        custom_settings = {"ITEM_PIPELINES": {Shouting: 300}}  # noqa: RUF012

        def start_requests(self):
            yield scrapy.Request(f"{site.url}/api")

        def parse(self, response):
            yield from response.json()

    published = stories(site, range(2))
    site.pages["/api"] = as_json([{"url": one.path, "title": one.title} for one in published])
    assert [crawl(Api).kept for _ in range(2)] == [2, 0]
    assert requested(site, published) == mill.stored() == paths(published)
    assert all(title.isupper() for (title,) in mill.sql("SELECT title FROM articles"))


def test_the_time_limit_ends_a_spider_that_has_no_end(mill, site, crawl, caplog):
    class Endless(Paper):
        def parse(self, response):
            yield scrapy.Request(site.url, dont_filter=True)
            yield from super().parse(response)

    site.publish(2, photos=False)
    mill.options["minutes"] = 0.05
    run = crawl(Endless)
    assert (run.status, run.kept, "stopped after 0.05 minutes" in caplog.text) == ("ok", 2, True)
