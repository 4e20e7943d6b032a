from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from corpusmill.records import Response
from corpusmill.spiders.engine import scrapy_settings
from corpusmill.spiders.fetch import retry_after
from corpusmill.spiders.probe import check_outlets
from corpusmill.spiders.settings import CrawlSettings
from corpusmill.transforms.robots import Robots, TdmRules
from corpusmill.warehouse.storage.site_rules import load_rules
from tests.sites import Reply, in_turn, redirect
from tests.spiders.pages import as_json, gaps, requested


def test_by_default_requests_are_a_second_apart_and_say_who_asks(mill, site):
    site.publish(1, photos=False)
    mill.options["contact"] = "mailto:lab@example.org"
    mill.crawl(f"{site.url}/feed", delay=None)
    assert min(gaps(site)) >= 1
    [agent] = {hit.headers["User-Agent"] for hit in site.log}
    assert agent.startswith("corpusmill/") and "lab@example.org" in agent


def test_scrapys_consoles_are_off():
    settings = scrapy_settings(CrawlSettings())
    assert not (settings["TELNETCONSOLE_ENABLED"] or settings["REMOTE_CONTROL_ENABLED"] or settings["EXTENSIONS_BASE"])


def test_no_option_lowers_a_crawl_delay_even_between_runs(mill, site):
    site.pages["/robots.txt"] = site.robots("Crawl-delay: 2", "Disallow: /.well-known/")
    mill.crawl(f"{site.url}/missing", delay=0)
    mill.crawl(f"{site.url}/missing", delay=0)
    assert len(site.log) == 4
    assert min(gaps(site)) >= 2


def test_a_crawl_delay_holds_for_pages_and_photos_alike(mill, site):
    site.pages["/robots.txt"] = site.robots("Crawl-delay: 0.15")
    site.publish(4)
    assert mill.crawl(site.url).kept == 4
    assert min(gaps(site)) >= 0.15


def test_outlets_and_processes_share_a_hosts_clock(corpusmill, home, site):
    site.publish(12, photos=False)
    home.create()
    names = ("balita", "sports", "showbiz")
    home.settings_file.write_text(
        "".join(f'[outlets.my-{n}]\nurl = "{site.url}/{n}"\npaths = ["/{n}"]\n' for n in names)
    )
    with ThreadPoolExecutor() as pool:
        list(
            pool.map(
                lambda some: corpusmill("crawl", *some, "--delay", 0.2), [["my-balita", "my-sports"], ["my-showbiz"]]
            )
        )
    assert corpusmill.sql("SELECT count(*) AS n FROM articles") == [{"n": 12}]
    assert min(gaps(site)) >= 0.2


def test_retry_after_is_waited_for_and_the_page_fetched_in_the_same_run(mill, site):
    [one] = site.publish(1, photos=False)
    site.pages[one.path] = in_turn(Reply(status=429, headers={"Retry-After": "2"}), one.html())
    assert mill.crawl(site.url).kept == 1
    refused, answered = (hit.time for hit in site.log if hit.path == one.path)
    assert answered - refused >= 2


def test_a_long_retry_after_ends_the_run_and_binds_the_next(mill, site):
    [one] = site.publish(1, photos=False)
    site.pages[one.path] = Reply(status=503, headers={"Retry-After": "7200"})
    first = mill.crawl(site.url)
    site.log.clear()
    second = mill.crawl(site.url)
    assert site.log == []
    assert all(run.status == "failed" and "asks crawlers to wait until" in run.error for run in (first, second))


def test_retry_after_as_a_date_or_as_nonsense():
    now = datetime(2025, 1, 1, tzinfo=UTC)
    values = ["90", format_datetime(now + timedelta(seconds=30), usegmt=True), "soon", "-5", "²", "nan"]
    assert [retry_after(Response("", b"", {"retry-after": value}, now)) for value in values] == [90, 30, *[None] * 4]


@pytest.mark.parametrize("answer", [Reply(status=503), Reply(status=429), None])
def test_nothing_is_fetched_while_robots_txt_is_out_of_order(mill, site, answer):
    site.publish(2)
    site.pages["/robots.txt"] = answer
    run = mill.crawl(site.url)
    assert set(site.paths) == {"/robots.txt"}
    assert (run.status, "robots.txt could not be read" in run.error) == ("failed", True)


def test_robots_txt_binds_pages_photos_and_each_redirect(mill, site):
    barred, moved, allowed = site.publish(3)
    site.pages["/robots.txt"] = site.robots(
        "Disallow:", "User-agent: corpusmill", f"Disallow: {barred.path}", "Disallow: /photos/"
    )
    site.pages[moved.path] = redirect(f"{barred.path}-again")
    run = mill.crawl(site.url)
    assert (run.status, run.failed, mill.stored()) == ("ok", 0, [allowed.path])
    assert not any(path.startswith((barred.path, "/photos")) for path in site.paths)


def test_a_site_that_bars_everything_is_blocked(mill, site):
    site.publish(2)
    site.pages["/robots.txt"] = site.robots("Disallow: /")
    run = mill.crawl(site.url)
    assert (run.status, "robots.txt" in run.error, site.paths) == ("blocked", True, ["/robots.txt"])


@pytest.mark.parametrize("way", ["signal", "tdmrep"])
def test_a_sites_reserved_pages_are_not_downloaded_until_it_lifts_the_reservation(mill, site, way):
    published = site.publish(3)
    if way == "signal":
        site.pages["/robots.txt"] = site.robots(
            "Content-Signal: search=yes, ai-train=no", "Content-Signal: /sports/ ai-train=yes"
        )
    else:
        rules = [{"location": "/sports/*", "tdm-reservation": 0}, {"location": "/", "tdm-reservation": 1}]
        site.pages["/.well-known/tdmrep.json"] = as_json(rules)
    assert [mill.crawl(site.url).status for _ in range(2)] == ["ok", "ok"]
    assert mill.crawl(site.url + published[0].path).status == "blocked"
    assert mill.stored() == requested(site, published) == [published[1].path]
    assert [path for path in site.paths if "photos" in path] == ["/photos/1.jpg"]
    site.pages |= {"/robots.txt": site.robots(), "/.well-known/tdmrep.json": Reply(status=404)}
    assert mill.crawl(site.url).kept == 2


@pytest.mark.parametrize("way", ["signal", "tdmrep"])
def test_a_site_that_opts_out_as_a_whole_is_not_downloaded(mill, site, way):
    site.publish(2)
    mill.crawl(site.url, limit=1)
    if way == "signal":
        site.pages["/robots.txt"] = site.robots("Content-Signal: ai-train=no")
    else:
        rules = as_json([{"location": "/", "tdm-reservation": 1}])
        site.pages["/.well-known/tdmrep.json"] = in_turn(rules, Reply(status=500))
    site.log.clear()
    for run in (mill.crawl(site.url), mill.crawl(site.url)):
        assert (run.status, "opts out of AI training" in run.error) == ("blocked", True)
    assert set(site.paths) == {"/robots.txt", "/.well-known/tdmrep.json"}
    assert load_rules(mill.home)[site.name].reserves_site


def test_rules_for_other_ai_crawlers_are_shown_and_do_not_bind(mill, site):
    site.publish(1)
    site.pages["/robots.txt"] = site.robots("Allow: /", "User-agent: GPTBot", "Disallow: /")
    [check] = check_outlets(mill.home, mill.settings, [site.url], delay=0)
    assert (check.run.kept, check.barred_ai_crawlers) == (1, ["GPTBot"])


@pytest.mark.parametrize(
    ("text", "reserved"),
    [
        ("Content-Signal: ai-train=no", True),
        ("\ufeffUser-Agent: *\r\ncontent-signal: search=yes,AI-Train=No\r\nAllow: /", True),
        ("User-agent: *\nContent-Signal: ai-train=yes, search=no", False),
        ("# Content-Signal: ai-train=no", False),
        ("User-agent: *\nDisallow: /x\nUser-agent: GPTBot\nContent-Signal: ai-train=no", False),
        ("User-agent: *\nContent-Signal: ai-train=no\nUser-agent: corpusmill\nDisallow: /x", True),
        ("User-agent: *\nDisallow: /", False),
    ],
)
def test_content_signals(text, reserved):
    assert Robots(text.encode()).reserves("https://example.org/story") is reserved


@pytest.mark.parametrize("content", [b"", b"<html>", b"[1]", b"[" * 100_000, b'[{"location": 5}]', b"\xff"])
def test_a_broken_tdmrep_reserves_nothing(content):
    assert not TdmRules(content).reserves("https://example.org/story")
