"""Health, judged from real crawls of a site that changes."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from corpusmill.api.corpus import Corpus
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.orchestration.crawling import crawl_outlet
from corpusmill.orchestration.releasing import measure_growth
from corpusmill.spiders.crawl import crawl
from corpusmill.warehouse.health import release_condition, unhealthy_outlets
from corpusmill.warehouse.storage.catalog import connect
from corpusmill.warehouse.storage.rebuild import rebuild
from tests.pipeline.test_decisions import CORPUS
from tests.sites import Reply, Site, listing, page
from tests.sites import story as make_story


@pytest.fixture
def site(home):
    """An outlet with one good crawl behind it."""
    with Site() as site:
        home.create()
        home.settings_file.write_text(f'[outlets.ziar]\nurl = "{site.url}"\nlanguage = "ro"\nbody = ".story"\n')
        site.publish(8, "ro")
        assert faults_after_a_crawl(home) == set()
        yield site


def faults_after_a_crawl(home):
    crawl(home, Settings.load(home), ["ziar"], delay=0)
    return {fault.name for health in unhealthy_outlets(home) for fault in health.faults}


def publish_with_the_body_renamed(site, count):
    for story in site.publish(count, "ro"):
        site.pages[story.path] = story.html().replace('class="story"', 'class="text-2025"')


def test_quiet_hours_then_a_renamed_body_then_a_clearing(site, home, corpusmill):
    assert faults_after_a_crawl(home) == set()
    site.publish(2, "ro", photos=False)
    assert faults_after_a_crawl(home) == set()

    publish_with_the_body_renamed(site, 4)
    assert faults_after_a_crawl(home) == {"fallback"}
    with connect(home) as sql:
        condition = release_condition(unhealthy_outlets(home))
        assert sql.execute(f"SELECT count(*), count_if({condition}) FROM articles").fetchone() == (14, 10)
    assert "4 of 4 pages needed the fallback extractor (usually 0%)" in corpusmill("status", "--check", ok=False).stdout

    cleared = corpusmill("status", "--clear", "ziar", "--check", "--format", "json")
    assert "Cleared ziar" in cleared.stderr
    assert json.loads(cleared.stdout)["health"][0]["state"] == "healthy"
    publish_with_the_body_renamed(site, 4)
    assert faults_after_a_crawl(home) == set()


def test_a_mended_selector_and_a_rebuild_mend_the_outlet(site, home):
    publish_with_the_body_renamed(site, 3)
    assert faults_after_a_crawl(home) == {"fallback"}
    home.settings_file.write_text(home.settings_file.read_text().replace(".story", ".story, .text-2025"))
    rebuild(home, Settings.load(home))
    assert unhealthy_outlets(home) == []


def test_pages_of_a_passing_redesign_stay_out_of_automatic_releases_until_they_are_rebuilt(site, home):
    def new_and_held():
        growth = measure_growth(home, CORPUS)
        return growth.new, growth.held

    publish_with_the_body_renamed(site, 4)
    assert faults_after_a_crawl(home) == {"fallback"}
    site.publish(6, "ro")
    assert faults_after_a_crawl(home) == set()
    assert new_and_held() == (14, 4)
    home.settings_file.write_text(home.settings_file.read_text().replace(".story", ".story, .text-2025"))
    rebuild(home, Settings.load(home))
    assert new_and_held() == (18, 0)


def test_photos_and_authors_go_and_bodies_shrink(site, home):
    for story in site.publish(4, "ro", photos=False):
        story.author, story.paragraphs = None, story.paragraphs[:1]
        site.pages[story.path] = story.html()
    assert faults_after_a_crawl(home) >= {"no_photo", "no_author", "short"}


def test_dates_go(site, home):
    stories = site.publish(4, "ro")
    for story in stories:
        site.pages[story.path] = story.html().replace("datePublished", "dateUnknown")
    site.pages |= {"/": listing(stories), "/feed": Reply(status=404), "/sitemap.xml": Reply(status=404)}
    assert faults_after_a_crawl(home) == {"no_date"}


def publish_behind_a_paywall(site, count):
    stories = site.publish(count, "ro")
    for story in stories:
        site.pages[story.path] = replace(story, paragraphs=["Abonează-te pentru a citi tot articolul."]).html()
    return stories


def reasons(home):
    with connect(home) as sql:
        return [reason for (reason,) in sql.execute("SELECT reason FROM rejects").fetchall()]


@pytest.mark.parametrize("count", [4, 9])
def test_a_paywall_rejects_everything(site, home, count):
    publish_behind_a_paywall(site, count)
    assert faults_after_a_crawl(home) == {"rejected"}


def test_a_few_stories_for_subscribers_fail_no_quiet_run(site, home):
    for paid, free in [(1, 3), (1, 3), (1, 3), (0, 0), (0, 0), (1, 0), (0, 0), (0, 2), (0, 0), (1, 0), (0, 0)]:
        publish_behind_a_paywall(site, paid)
        site.publish(free, "ro")
        assert faults_after_a_crawl(home) == set()
    assert reasons(home) == ["paywalled"] * 5
    rebuild(home, Settings.load(home))
    assert reasons(home) == ["paywalled"] * 5
    assert faults_after_a_crawl(home) == set()


@pytest.mark.parametrize(("free", "most_requests", "runs_to_recover"), [(0, 80, 1), (1, 30, 20)])
def test_stories_are_fetched_when_a_long_paywall_is_lifted(site, home, free, most_requests, runs_to_recover):
    """If the site serves nothing else, the paywall may be a fault, and two of its pages are tried in each run."""
    stories = publish_behind_a_paywall(site, 6)
    site.publish(free, "ro")
    for _ in range(25):
        faults_after_a_crawl(home)
    assert sum(site.count(story.path) for story in stories) <= most_requests
    site.pages |= {story.path: story.html() for story in stories}
    for _ in range(runs_to_recover):
        faults_after_a_crawl(home)
    with connect(home) as sql:
        assert sql.execute("SELECT count(*) FROM articles").fetchone() == (14 + free,)


def test_discovery_comes_up_empty_and_recovers(site, home):
    site.pages = {"/": page("<p>Revenim în curând.</p>")}
    assert faults_after_a_crawl(home) == {"run_failed"}
    site.publish(1, "ro")
    assert faults_after_a_crawl(home) == set()


def test_a_bot_wall(site, home):
    site.pages |= {story.path: Reply("Forbidden", 403) for story in site.publish(4, "ro")}
    assert faults_after_a_crawl(home) == {"run_blocked"}


def test_a_bot_wall_fails_every_try_of_the_airflow_task(site, home):
    site.pages |= {story.path: Reply("Forbidden", 403) for story in site.publish(4, "ro")}
    for _ in range(4):
        with pytest.raises(CorpusmillError, match="403"):
            crawl_outlet(Corpus(home), "ziar", delay=0)


def test_one_dead_link_on_quiet_runs(site, home):
    site.pages[site.publish(1, "ro")[0].path] = Reply("Not found.", 404)
    for _ in range(5):
        assert faults_after_a_crawl(home) == set()


def test_every_new_page_gets_one_title(site, home):
    for story in site.publish(4, "ro"):
        story.title = "Ziarul de azi"
        site.pages[story.path] = story.html()
    assert faults_after_a_crawl(home) == {"same_title"}


def test_a_backfill_to_2001_is_healthy_and_new_pages_dated_2001_are_not(site, home):
    old = site.add(
        make_story(number, "ro", published=datetime(2001, 3, number - 99, tzinfo=UTC)) for number in range(100, 106)
    )
    site.pages["/sitemap.xml"] = site.sitemap([*site.stories, *old])
    assert Corpus(home).crawl("ziar", since="2001-01-01", delay=0).kept == 6
    assert unhealthy_outlets(home) == []
    for one in site.publish(4, "ro"):
        site.pages[one.path] = one.html().replace(f'"{one.published.year}-', '"2001-')
    assert faults_after_a_crawl(home) == {"odd_date"}


def test_notices_hold_nothing_back_once_the_site_is_well(site, home):
    stories = site.publish(6, "ro")
    site.pages |= {
        one.path: page("<article><p>Revenim în curând, lucrăm acum la site.</p></article>") for one in stories
    }
    assert faults_after_a_crawl(home)
    assert release_condition(unhealthy_outlets(home)) is None
    site.pages |= {one.path: one.html() for one in stories}
    assert faults_after_a_crawl(home) == set()


def test_a_few_dead_links_do_not_keep_a_quiet_outlet_unhealthy(site, home):
    site.pages |= {story.path: Reply("no", 404) for story in site.publish(3, "ro")}
    assert [faults_after_a_crawl(home) for _ in range(6)] == [{"run_failed"}] * 4 + [set()] * 2
