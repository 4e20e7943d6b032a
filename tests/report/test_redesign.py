"""Health, judged from real crawls of a site that changes."""

import json

import pytest

from corpusmill.config.settings import Settings
from corpusmill.spiders.crawl import crawl
from corpusmill.warehouse.health.outlets import release_condition, unhealthy_outlets
from corpusmill.warehouse.storage.catalog import connect
from corpusmill.warehouse.storage.rebuild import rebuild
from tests.sites import Reply, Site, listing, page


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


def test_a_paywall_rejects_everything(site, home):
    for story in site.publish(4, "ro"):
        story.paragraphs = ["Abonează-te pentru a citi tot articolul."]
        site.pages[story.path] = story.html()
    assert faults_after_a_crawl(home) == {"rejected"}


def test_discovery_comes_up_empty_and_recovers(site, home):
    site.pages = {"/": page("<p>Revenim în curând.</p>")}
    assert faults_after_a_crawl(home) == {"run_failed"}
    site.publish(1, "ro")
    assert faults_after_a_crawl(home) == set()


def test_a_bot_wall(site, home):
    site.pages |= {story.path: Reply("Forbidden", 403) for story in site.publish(4, "ro")}
    assert faults_after_a_crawl(home) == {"run_blocked"}
