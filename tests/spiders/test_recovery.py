"""No story is lost to a notice, an outage or a wall, and a run that met one says so."""

import shutil

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.spiders.discovery.entries import Entry, key_of
from corpusmill.spiders.failures import FetchError
from corpusmill.spiders.log import CrawlLog
from corpusmill.spiders.outcomes import Outcome
from corpusmill.spiders.settings import CrawlSettings
from corpusmill.spiders.state import CrawlState
from tests.sites import Reply, listing, page, redirect, story
from tests.spiders.pages import as_json, paginate, paths, requested

BACK_SOON = page(
    "<article><h1>Babalik kami agad</h1><p>Kasalukuyang inaayos ang aming website upang mas mapabuti ang serbisyo para "
    "sa inyong lahat. Mangyaring bumalik na lamang mamaya, at maraming salamat po sa inyong mahabang pasensya at "
    "pang-unawa.</p></article>"
)
OUTAGES = {
    "notice": BACK_SOON,
    "short notice": page("<p>Babalik kami agad, salamat sa inyong pasensya.</p>"),
    "consent": lambda hit: redirect(f"/consent?back={hit.path}"),
    "front page": redirect("/"),
    "json": as_json({"status": "maintenance"}),
    "403": Reply(status=403),
    "404": Reply(status=404),
    "503": Reply(status=503),
}


def move_on(site):
    site.pages |= {"/": listing([]), "/feed": site.feed([]), "/sitemap.xml": site.sitemap(site.stories[-1:])}


@pytest.fixture
def crawled(mill, site):
    """A site with one story that is stored already, and a crawler that soon backs off."""
    mill.options |= {"tries": 1, "runs_to_retry": 2}
    site.pages["/consent"] = BACK_SOON
    site.publish(1, photos=False)
    mill.crawl(site.url)


@pytest.mark.parametrize("outage", OUTAGES)
def test_a_long_outage_is_never_ok_and_loses_nothing(mill, site, crawled, outage):
    new = site.publish(6, photos=False)
    site.pages |= dict.fromkeys(paths(new), OUTAGES[outage])
    runs = [mill.crawl(site.url) for _ in range(4)]
    assert "ok" not in [run.status for run in runs]
    assert (runs[0].failed, mill.stored()) == (6, paths(site.stories[-1:]))
    assert len(requested(site, new)) < 4 * 6
    site.add(new)
    move_on(site)
    assert mill.crawl(site.url).status == "ok"
    assert mill.stored() == paths(site.stories)


@pytest.mark.parametrize("outage", ["notice", "short notice", "404"])
def test_a_lone_story_outlasts_an_outage_too(mill, site, crawled, outage):
    [one] = site.publish(1, photos=False)
    site.pages[one.path] = OUTAGES[outage]
    for _ in range(4):
        mill.crawl(site.url)
    site.add([one])
    mill.crawl(site.url)
    assert mill.sql("SELECT title FROM articles ORDER BY published_on DESC") == [(s.title,) for s in site.stories]


def test_notices_come_back_when_the_crawls_state_is_lost(mill, site, crawled):
    new = site.publish(4, photos=False)
    site.pages |= dict.fromkeys(paths(new), BACK_SOON)
    mill.crawl(site.url)
    shutil.rmtree(mill.home.state / "outlets")
    site.add(new)
    move_on(site)
    assert mill.crawl(site.url).kept == 4


def test_what_the_first_release_had_given_up_or_passed_is_fetched(mill, site):
    unlisted, hub, passed = site.add([story(9)]) + site.publish(2, photos=False)
    url = site.url + unlisted.path
    earlier = {
        "failures": {key_of(url): {"entry": {"url": url}, "runs": 5, "reason": "HTTP 404", "is_final": True}},
        "hubs": [key_of(site.url + hub.path)],
        "passed": [key_of(site.url + passed.path)],
    }
    (folder := mill.home.state / "outlets").mkdir(parents=True)
    (folder / f"{site.name.replace(':', '%3A')}.msgpack").write_bytes(msgspec.msgpack.encode(earlier))
    assert mill.crawl(site.url).kept == 3


def test_stories_that_a_wall_left_untried_are_fetched_after_the_feed_has_moved_on(mill, site, crawled):
    new = site.add(story(n) for n in range(10, 50))
    site.pages |= {"/feed": site.feed(new), **dict.fromkeys(paths(new), Reply(status=403))}
    assert (mill.crawl(site.url).status, len(requested(site, new)) < 40) == ("blocked", True)
    site.add(new)
    move_on(site)
    assert mill.crawl(site.url).kept == 40


def test_an_old_dead_link_leaves_quiet_runs_ok_and_is_asked_for_ever_more_rarely(mill, site):
    mill.options["runs_to_retry"] = 1
    dead, _ = site.publish(2, photos=False)
    site.pages[dead.path] = Reply(status=404)
    runs = [mill.crawl(site.url) for _ in range(5)]
    assert [(run.status, run.failed) for run in runs] == [("ok", failed) for failed in (1, 0, 0, 1, 0)]


def test_dead_links_fail_a_quiet_outlet_only_while_they_are_new(mill, site, crawled):
    site.pages |= dict.fromkeys(paths(site.publish(3, photos=False)), Reply(status=404))
    assert [mill.crawl(site.url).status for _ in range(6)] == ["failed"] * 4 + ["ok"] * 2
    site.pages |= dict.fromkeys(paths(site.publish(1, photos=False)), Reply(status=404))
    assert mill.crawl(site.url).status == "failed"


@pytest.mark.parametrize("outage", ["404", "short notice", "front page"])
def test_a_listing_is_walked_on_once_its_later_pages_are_back(mill, site, outage):
    some = site.add(map(story, range(9)))
    paginate(site, some)
    site.pages["/page/2"] = OUTAGES[outage]
    mill.crawl(site.url)
    paginate(site, some)
    mill.crawl(site.url)
    assert mill.stored() == paths(some)


def test_a_doubtful_page_is_fetched_again_in_the_next_run(mill, site):
    site.publish(1, photos=False)
    short = story(7, path="/a/123456")
    site.pages |= {short.path: BACK_SOON, "/sitemap.xml": site.sitemap([*site.stories, short])}
    for _ in range(3):
        mill.crawl(site.url)
    assert site.count(short.path) == 2


def test_a_page_that_was_a_hub_can_become_a_story(mill, site):
    older = site.publish(3, photos=False)
    one = story(8)
    site.pages |= {one.path: listing(older), "/sitemap.xml": site.sitemap([one, *older])}
    mill.crawl(site.url)
    site.add([one])
    mill.crawl(site.url)
    assert mill.stored() == paths([one, *older])


def test_crawling_a_storys_address_brings_its_correction_its_removal_and_its_return(mill, site):
    [one] = site.publish(1, photos=False)
    mill.crawl(site.url)
    one.paragraphs.append("Itinama ng patnugot ang pangalan ng alkalde sa ulat na ito.")
    site.add([one])
    assert mill.crawl(site.url + one.path).status == "ok"
    assert mill.sql("SELECT body FROM articles") == [("\n".join(one.paragraphs),)]
    site.pages[one.path] = Reply("Gone", 410)
    assert (mill.crawl(site.url + one.path).status, mill.stored()) == ("ok", [])
    site.add([one])
    mill.crawl(site.url)
    assert mill.stored() == [one.path]


def test_corrections_beside_one_notice_are_an_ok_run(mill, site):
    stories = site.publish(4, photos=False)
    mill.crawl(site.url)
    for one in stories:
        one.paragraphs.append("Nadagdagan ang ulat na ito ngayong gabi.")
    site.pages |= {one.path: one.html() for one in stories} | {stories[0].path: BACK_SOON}
    [run] = mill.crawl_all(*(site.url + one.path for one in stories))
    assert (run.status, run.kept, run.failed) == ("ok", 3, 1)


def test_a_lone_notice_leaves_when_its_address_answers_404(mill, site):
    [one] = site.publish(1, photos=False)
    site.pages[one.path] = BACK_SOON
    mill.crawl(site.url)
    site.pages[one.path] = Reply(status=404)
    mill.crawl(site.url)
    assert mill.stored() == []
    site.add([one])
    mill.crawl(site.url)
    assert mill.sql("SELECT title FROM articles") == [(one.title,)]


def test_a_410_after_a_notice_still_takes_the_story_out(mill, site):
    published = site.publish(4, photos=False)
    mill.crawl(site.url)
    site.pages |= dict.fromkeys(paths(published), BACK_SOON)
    assert mill.crawl_all(*(site.url + path for path in paths(published)))[0].status == "failed"
    site.add(published)
    site.pages[published[0].path] = Reply("Gone", 410)
    mill.crawl(site.url)
    assert mill.stored() == paths(published[1:])


@given(st.integers(1, 6), st.integers(1, 30), st.integers(1, 40), st.booleans(), st.sampled_from(["gone", "blocked"]))
def test_one_crawl_after_any_outage_fetches_all_that_it_kept_back(runs_to_retry, pages, runs, others_served, kind):
    """A page that fails nearly alone, while others are served, only has to come back in time."""
    state, settings = CrawlState(), CrawlSettings(runs_to_retry=runs_to_retry)

    def crawl(is_well):
        state.runs += 1
        log = CrawlLog("paper", state, settings)
        log.plan({})
        log.served = int(others_served)
        for batch in (lambda: range(pages) if state.runs == 1 else filter(log.is_due, range(pages)), log.release):
            for key in list(batch()):
                if is_well:
                    log.succeed(key, Outcome.STORED)
                    log.note_article()
                else:
                    log.fail(key, Entry("https://example.org/"), "feed", FetchError(kind, "no"))
        log.close()

    for _ in range(runs):
        crawl(is_well=False)
    for _ in range(65 if others_served and pages < 3 else 1):
        crawl(is_well=True)
    assert state.failures == {}
