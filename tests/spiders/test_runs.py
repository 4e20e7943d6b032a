import asyncio
import multiprocessing
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
from warcio import ArchiveIterator

from corpusmill.errors import CorpusmillError
from corpusmill.spiders import outcomes as database
from corpusmill.spiders.refetch import Wanted, fetch_articles
from tests.sites import Reply, Site, in_turn, listing, page, photo, story
from tests.spiders.pages import CHALLENGE, paths, requested


def test_faults_are_retried_in_the_same_run(mill, site):
    published = site.publish(3, photos=False)
    for one, fault in zip(published, [Reply(status=500), Reply(status=429), None], strict=True):
        site.pages[one.path] = in_turn(fault, one.html())
    assert mill.crawl(site.url).kept == 3


def test_a_failing_page_is_tried_on_later_runs_a_bounded_number_of_times(mill, site):
    mends, never, _ = site.publish(3, photos=False)
    mill.options |= {"tries": 1, "runs_to_retry": 3}
    site.pages[mends.path] = site.pages[never.path] = Reply(status=500)
    assert mill.crawl(site.url).failed == 2
    site.pages |= {
        mends.path: mends.html(),
        "/": listing([]),
        "/feed": site.feed([]),
        "/sitemap.xml": site.sitemap(site.stories[1:]),
    }
    runs = [mill.crawl(site.url) for _ in range(4)]
    assert [(run.status, run.kept, run.failed) for run in runs] == [
        ("ok", 1, 1),
        ("ok", 0, 1),
        ("ok", 0, 0),
        ("ok", 0, 0),
    ]
    assert site.count(never.path) == 3


@pytest.mark.parametrize(
    "wall",
    [
        Reply(CHALLENGE, 202),
        Reply(CHALLENGE, 403),
        Reply(CHALLENGE),
        Reply(status=503, headers={"cf-mitigated": "challenge"}),
    ],
)
def test_a_challenge_is_counted_not_stored_and_tried_again_later(mill, site, wall):
    walled, open_ = site.publish(2, photos=False)
    site.pages[walled.path] = in_turn(wall, walled.html())
    run = mill.crawl(site.url)
    assert (run.status, run.blocked, run.failed, run.fetched, mill.stored()) == ("ok", 1, 1, 1, [open_.path])
    assert mill.crawl(site.url).kept == 1


def test_what_a_long_outage_made_it_give_up_is_fetched_once_the_site_recovers(mill, site):
    mends, never, _ = site.publish(3, photos=False)
    mill.options |= {"tries": 1, "runs_to_retry": 1}
    site.pages[mends.path] = site.pages[never.path] = Reply(status=403)
    assert [mill.crawl(site.url).failed for _ in range(2)] == [2, 0]
    site.pages[mends.path] = mends.html()
    for _ in range(4):
        site.publish(1, photos=False)
        mill.crawl(site.url)
    assert (mends.path in mill.stored(), site.count(never.path)) == (True, 2)


@pytest.mark.parametrize("notice", [Reply(), Reply(status=304), page("<h1>Page not found</h1>", title="404")])
def test_articles_that_a_passing_notice_stood_in_for_are_fetched_later(mill, site, notice):
    mill.options["tries"] = 1
    published = site.publish(6, photos=False)
    site.pages |= {one.path: in_turn(notice, one.html()) for one in published}
    mill.crawl(site.url)
    assert mill.crawl(site.url).kept == 6


def test_a_crawl_that_keeps_nothing_says_why(mill, site, caplog):
    site.publish(2, "ro", photos=False)
    mill.crawl(site.url, language="fil")
    assert "every page was rejected (2 language)" in caplog.text


def test_a_full_temporary_folder_is_named_and_loses_nothing(mill, site, monkeypatch):
    published = site.publish(150, photos=False)
    with monkeypatch.context() as patch:
        patch.setattr(database, "_SETUP", f"PRAGMA max_page_count = 6;{database._SETUP}")
        assert "temporary folder: database or disk is full" in mill.crawl(site.url).error
    mill.crawl(site.url)
    assert mill.stored() == paths(published)


def test_a_site_that_refuses_its_articles_is_soon_left_alone(mill, site):
    published = site.publish(60, photos=False)
    site.pages |= dict.fromkeys(paths(published), Reply(status=403))
    run = mill.crawl(site.url)
    assert (run.status, "HTTP 403" in run.error) == ("blocked", True)
    assert len(requested(site, published)) < 30


def test_a_sitemap_of_dead_links_is_not_tried_to_its_end_in_one_run(mill, site, monkeypatch):
    monkeypatch.setattr("corpusmill.spiders.log._MOST_DEAD", 20)
    [alive] = site.add([story(0)])
    site.pages["/sitemap.xml"] = site.sitemap([alive, *map(story, range(1, 36))])
    assert "too many failures in a row" in mill.crawl(site.url, limit=1).error
    assert mill.crawl(site.url, limit=1).kept == 1


def test_failing_outlets_name_their_cause_and_stop_no_other(corpusmill, site, other_site):
    site.publish(2)
    other_site.otherwise = Reply("Forbidden", 403)
    with Site({"/": listing([])}) as empty, Site(otherwise=lambda hit: None) as dead:
        result = corpusmill("crawl", other_site.url, empty.url, dead.url, site.url, "--delay", 0, ok=False)
    assert "HTTP 403" in result.stderr and "No articles were found" in result.stderr
    rows = corpusmill.sql("SELECT outlet, status, kept FROM runs")
    assert {row["outlet"]: (row["status"], row["kept"]) for row in rows} == {
        site.name: ("ok", 2),
        other_site.name: ("blocked", 0),
        empty.name: ("failed", 0),
        dead.name: ("failed", 0),
    }


def test_outlets_are_crawled_side_by_side(mill, site, other_site):
    both = threading.Barrier(2, timeout=20)
    for served, language in ((site, "fil"), (other_site, "ro")):
        [one] = served.publish(1, language)
        served.pages[one.path] = lambda hit, one=one: (both.wait(), one.html())[1]
    assert [run.kept for run in mill.crawl_all(site.url, other_site.url)] == [1, 1]


def test_an_unwritable_folder_is_named(mill, site):
    mill.home.create()
    mill.home.state.write_text("A file where the folder should be.")
    with pytest.raises(CorpusmillError, match=f"Cannot write to the data folder {mill.home.root}"):
        mill.crawl(site.url)


def test_the_sites_logo_is_no_articles_photo(mill, site):
    some = site.add(story(n, image="/files/share.jpg") for n in range(2))
    site.pages["/files/share.jpg"] = Reply(photo(1, (1200, 630)), type="image/jpeg")
    site.pages["/"] = listing(some, head='<meta property="og:image" content="/files/share.jpg">')
    mill.crawl(site.url + some[0].path)
    mill.crawl(site.url)
    assert mill.sql("SELECT image_url, image_path FROM articles") == [(None, None)] * 2


def test_a_missing_or_unreadable_photo_leaves_the_article(mill, site):
    site.publish(2)
    site.pages |= {"/photos/0.jpg": Reply(status=404), "/photos/1.jpg": Reply("<html>", type="image/jpeg")}
    mill.crawl(site.url)
    assert mill.sql("SELECT image_path FROM articles") == [(None,)] * 2


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_crawl_resumes_with_nothing_lost_or_doubled(corpusmill, mill, site, ending):
    published = site.publish(40)
    reached, release = threading.Event(), threading.Event()
    site.pages[published[25].path] = lambda hit: (reached.set(), release.wait(60), published[25].html())[-1]
    process = corpusmill.start(
        "crawl", site.url, "--delay", 0, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    assert reached.wait(60)
    process.send_signal(ending)
    _, stderr = process.communicate(timeout=25)
    release.set()
    assert process.returncode != 0 and "Traceback" not in stderr
    if ending == signal.SIGINT:
        assert mill.sql("SELECT status, kept FROM runs") == [("interrupted", len(mill.stored()))]
    mill.crawl(site.url)
    assert mill.stored() == paths(published)
    assert mill.sql("SELECT count(image_path), (SELECT count(*) FROM rejects) FROM articles") == [(40, 0)]
    assert len(requested(site, published)) <= 40 + 8
    archived = []
    for file in mill.home.archive.rglob("*.warc*"):
        with file.open("rb") as stream:
            archived += [r.rec_headers["WARC-Target-URI"] for r in ArchiveIterator(stream) if r.rec_type == "response"]
    assert sorted(archived) == [site.url + path for path in paths(published)]


def test_two_crawls_of_one_outlet_fetch_each_article_once(mill, site):
    published = site.publish(10, photos=False)
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(mill.crawl, [site.url] * 2))
    assert sorted(run.kept for run in runs) == [0, 10]
    assert requested(site, published) == paths(published)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_it_runs_in_a_daemon_process_and_under_an_event_loop(mill, site):
    site.publish(3, photos=False)
    child = multiprocessing.get_context("fork").Process(
        target=mill.crawl, args=[site.url], kwargs={"limit": 1}, daemon=True
    )
    child.start()
    child.join(60)
    progress = []

    async def notebook():
        return mill.crawl(site.url, progress=lambda *step: progress.append(step))

    assert (child.exitcode, asyncio.run(notebook()).kept) == (0, 2)
    assert progress[-1] == (site.name, 2, 2)


def test_a_given_list_is_fetched_with_no_discovery(mill, site, other_site):
    known, new, gone, failing, _ = site.publish(5)
    other_site.publish(1)
    mill.crawl(site.url, limit=1)
    site.pages |= {gone.path: Reply(status=410), failing.path: Reply(status=500)}
    site.log.clear()
    urls = [*(site.url + one.path for one in (known, new, gone, failing)), other_site.url + story(0).path, "N/A"]
    outcomes = fetch_articles(
        mill.home, mill.settings, [Wanted(url, "paper", "fil") for url in urls], delay=0, allow_hosts=[site.name]
    )
    assert [outcomes[url] for url in urls] == ["stored", "stored", "gone", "failed", "failed", "gone"]
    assert mill.sql("SELECT url, image_path IS NOT NULL FROM articles WHERE outlet = 'paper'") == [(urls[1], True)]
    assert not {known.path, "/feed", "/sitemap.xml"} & set(site.paths) and other_site.log == []


def test_an_outlet_that_was_taken_down_is_not_crawled(corpusmill, mill, site):
    site.publish(1)
    mill.crawl(site.url)
    corpusmill("remove", site.name, "--yes")
    with pytest.raises(CorpusmillError, match="taken down"):
        mill.crawl(site.url)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"limit": 0}, "limit must be"),
        ({"delay": float("nan")}, "delay must be"),
        ({"since": date(2024, 2, 1), "until": date(2024, 1, 1)}, "is after"),
        ({"language": "tl"}, "no language `tl`"),
    ],
)
def test_mistakes_are_caught_before_any_request(mill, site, options, message):
    with pytest.raises(CorpusmillError, match=message):
        mill.crawl(site.url, **options)
    assert site.log == []
