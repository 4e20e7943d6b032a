"""Every site and service here is on loopback."""

import gzip
import pickle
import signal
import threading
import time
from collections import Counter
from datetime import UTC, date, datetime

import pytest

from corpusmill.config.outlets import Outlet
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.spiders.archives.backfill import backfill
from corpusmill.spiders.archives.ccnews import Choice, read_file
from corpusmill.spiders.archives.limits import Service
from corpusmill.spiders.settings import CrawlSettings
from corpusmill.warehouse.health.status import read_status
from corpusmill.warehouse.imports.captures import pick_pages
from corpusmill.warehouse.release.takedown import remove, undo_imports
from corpusmill.warehouse.storage.rebuild import rebuild
from corpusmill.warehouse.storage.warc import open_warc
from tests.release.corpus import release, store
from tests.sites import Reply, Site, page, photo, redirect, story
from tests.spiders.archives import Archive, after_faults, cut, ranged, record, wordpress
from tests.spiders.pages import ENGLISH, paths

ARCHIVES = ["ccnews", "commoncrawl", "wayback"]
JANUARY = {"since": date(2024, 1, 1), "until": date(2024, 1, 31)}


@pytest.fixture
def archive():
    with Archive() as served:
        yield served


@pytest.fixture
def run(mill, site, archive):
    mill.outlets["paper"] = {"url": site.url, "language": "fil"}

    def run(source, *targets, wait_factor=0, **options):
        addresses = dict.fromkeys(ARCHIVES, archive.url) | {"wait_factor": wait_factor}
        settings = Settings({"outlets": mill.outlets, "crawl": mill.options, "archives": addresses})
        targets = targets or ([] if "language" in options else ["paper"])
        return backfill(mill.home, settings, targets, source=source, delay=0, **JANUARY | options)

    return run


def hold(archive, site, stories, stamp="20240105120000"):
    """Put the stories in all three archives. Gives the path of the CC-NEWS file."""
    for one in stories:
        archive.capture(site.url + one.path, one.html(), stamp)
    return archive.add_news(stamp, [record(site.url + one.path, one.html(), stamp) for one in stories])


@pytest.mark.parametrize("source", ARCHIVES)
def test_a_closed_site_is_fetched_once_for_each_period(run, mill, archive, source):
    with Site() as closed:
        mill.outlets["paper"]["url"] = closed.url
    mill.options["tries"] = 1
    early, late = [story(n) for n in range(7)], [story(7)]
    hold(archive, closed, early)
    hold(archive, closed, late, "20240201000000")
    for path in ("/", "/sports", "/tag/ulan-sa-bayan", "/contact"):
        archive.capture(closed.url + path, ENGLISH)
    archive.capture(f"{closed.url}/a-story-that-moved-1", "", status="301")

    estimate = run(source, dry_run=True)
    assert estimate.requests and estimate.bytes and estimate.seconds and not archive.fetches
    report = run(source)
    assert (report.tally.kept, report.tally.rejected, report.failures) == (7, 0, [])
    assert report.requests == estimate.requests
    [(origin, fetched)] = mill.sql("SELECT DISTINCT source, epoch(fetched_at) FROM articles")
    assert origin.startswith(source) and fetched == datetime(2024, 1, 5, 12, tzinfo=UTC).timestamp()
    archive.log.clear()
    assert run(source, until=date(2024, 2, 1)).tally.kept == len(archive.fetches) == 1
    assert mill.stored() == paths(early + late)


@pytest.mark.parametrize("source", ARCHIVES)
def test_faults_that_pass_lose_nothing(run, mill, site, archive, source):
    hold(archive, site, stories := [story(n) for n in range(4)])
    for path, answer in archive.pages.items():
        whole = answer if callable(answer) else lambda hit, answer=answer: answer
        faults = Reply(status=403), Reply(status=429), Reply(status=503), cut(whole), None
        archive.pages[path] = after_faults(answer, *faults)
    assert run(source).failures == []
    assert mill.stored() == paths(stories)


@pytest.mark.parametrize("source", ARCHIVES)
def test_a_present_opt_out_covers_archived_pages_until_it_is_lifted(run, mill, site, archive, source):
    hold(archive, site, stories := [story(n) for n in range(3)])
    site.pages["/robots.txt"] = site.robots("Content-Signal: ai-train=no")
    assert "opts out" in run(source).failures[0] and not archive.log
    site.pages["/robots.txt"] = Reply(status=403)  # A fault lifts nothing.
    assert run(source).failures and not archive.log
    site.pages["/robots.txt"] = site.robots("Content-Signal: /sports ai-train=no")
    assert run(source).opted_out == 1 and mill.stored() == paths(stories[::2])
    site.pages["/robots.txt"] = site.robots()
    assert run(source).tally.kept == 1


@pytest.mark.parametrize("source", ["ccnews", "wayback"])
def test_newer_withdrawn_and_removed_stories_stay_as_they_are(run, mill, site, archive, source):
    stories = site.publish(3, photos=False)
    mill.crawl("paper")
    remove(mill.home, mill.settings, [site.url + stories[1].path])
    site.pages[stories[2].path] = Reply(status=410)
    mill.crawl(site.url + stories[2].path)
    before = mill.sql("SELECT url, body, source FROM articles")
    for one in stories:
        one.paragraphs.append("Ito ay isang lumang talata na inalis na ng pahayagan sa kanilang ulat.")
    hold(archive, site, stories)
    assert run(source).failures == []
    assert mill.sql("SELECT url, body, source FROM articles") == before and len(before) == 1
    remove(mill.home, mill.settings, ["paper"])
    with pytest.raises(CorpusmillError, match="taken down"):
        run(source)


@pytest.mark.parametrize("source", ["commoncrawl", "wayback"])
def test_the_newest_usable_capture_is_taken_with_its_further_pages(run, mill, site, archive, source):
    archive.rows, first, long = 50, story(1), story(2)
    archive.capture(site.url + first.path, story(9).html(), "20240104000000")
    archive.capture(site.url + first.path, first.html(), "20240110000000")
    archive.capture(site.url + first.path, page("<h1>404 Not Found</h1>", title="404 Not Found"), "20240120000000")
    archive.capture(site.url + long.path, long.html(f'<link rel="next" href="{long.path}?page=2">'))
    archive.capture(f"{site.url}{long.path}?page=2", story(2, paragraphs=story(8).paragraphs).html())
    archive.capture(site.url + story(3).path, story(3).html(), headers={"X-Robots-Tag": "noai"})
    assert run(source).tally.reasons == {"opt_out": 1}
    bodies = ["\n".join(first.paragraphs), "\n".join(long.paragraphs + story(8).paragraphs)]
    assert sorted(body for (body,) in mill.sql("SELECT body FROM articles")) == sorted(bodies)


def test_wayback_redirects_give_their_own_time_and_never_leave_it(run, mill, site, other_site, archive):
    hold(archive, site, [story(1), story(2)])
    archive.captures[0]["timestamp"] = "20240109000000"
    archive.pages[f"/web/20240105120000id_/{site.url}{story(2).path}"] = redirect(other_site.url)
    assert run("wayback").missing == 1 and not other_site.log
    assert mill.sql("SELECT day(fetched_at) FROM articles") == [(5,)]


def test_the_wayback_machines_own_outage_page_is_no_capture(run, mill, site, archive):
    hold(archive, site, stories := [story(n) for n in range(6)])
    pages = dict(archive.pages)
    archive.pages |= {path: page("<h1>Offline</h1><p>Back soon.</p>") for path in pages if path.startswith("/web/")}
    assert "no capture" in run("wayback").failures[0]
    archive.pages = pages
    assert not run("wayback").failures
    assert (mill.stored(), mill.sql("FROM rejects")) == (paths(stories), [])


@pytest.mark.parametrize("source", ["commoncrawl", "wayback"])
def test_an_older_capture_is_taken_for_one_that_is_cut_off_or_a_lone_notice(run, mill, site, archive, source):
    archive.rows = 10
    hold(archive, site, stories := [story(n) for n in range(3)])
    words = "Paumanhin, inaayos ang aming mga server. Mangyaring bumalik na lamang pagkalipas ng ilang minuto."
    retraction = story(2, paragraphs=[f"Binawi ng patnugot ang balitang ito dahil sa mga maling detalye. {words}"])
    newest = [stories[0].html()[:-200], page(f"<main><h1>Babalik kami</h1><p>{words}</p></main>"), retraction.html()]
    for one, html in zip(stories, newest, strict=True):
        archive.capture(site.url + one.path, html, "20240120120000")
    run(source)
    bodies = ["\n".join(one.paragraphs) for one in (*stories[:2], retraction)]
    assert sorted(body for (body,) in mill.sql("SELECT body FROM articles")) == sorted(bodies)


def test_a_service_that_is_down_ends_the_run_and_the_next_goes_on(run, mill, site, archive):
    hold(archive, site, stories := [story(n) for n in range(6)])
    pages = dict(archive.pages)
    archive.pages |= {path: Reply(status=503) for path in pages if path.startswith("/web/")}
    assert len(run("wayback").failures) == 4 and len({hit.path for hit in archive.fetches}) == 3
    archive.pages = pages
    assert run("wayback").failures == [] and mill.stored() == paths(stories)


def test_ccnews_files_are_finished_for_each_outlet_until_undone(run, mill, site, other_site, archive):
    mill.outlets["other"] = {"url": other_site.url, "language": "ro"}
    pages = [record(site.url + story(1).path, story(1).html())]
    file = archive.add_news("20240105120000", [*pages, record(f"{other_site.url}/a-b-c-1", story(1, "ro").html())])
    assert run("ccnews").tally.kept == run("ccnews", "paper", "other").tally.kept == 1
    assert run("ccnews", "other").finished_files == 1 and archive.count(file) == 2
    undo_imports(mill.home, mill.settings, [mill.sql("SELECT source FROM articles")[0][0]])
    assert run("ccnews").tally.kept == run("ccnews", "other").tally.kept == 1
    assert run("ccnews", "paper", "other").finished_files == 1


def test_a_damaged_file_gives_what_it_can_and_stays_due(run, site, archive):
    records = [record(site.url + story(n).path, story(n).html()) for n in range(2)]
    archive.add_news("20240105120000", [records[0], records[1][:-200]])
    assert "cut short" in run("ccnews").failures[0]
    archive.add_news("20240105120000", records)
    report = run("ccnews")
    assert report.tally.kept + report.tally.known == 2 and not report.failures


def test_a_language_takes_any_site_and_asks_each_what_it_reserves(run, mill, site, other_site, archive):
    with Site() as reserving, Site() as unnamed:
        reserving.pages["/.well-known/tdmrep.json"] = Reply('[{"location": "/", "tdm-reservation": 1}]')
        mill.options["allow_hosts"] = [other_site.name, reserving.name]
        sites = enumerate((site, other_site, reserving, unnamed))
        records = [record(one.url + story(n).path, story(n).html()) for n, one in sites]
        archive.add_news("20240105120000", [*records, record(f"{other_site.url}/harbour-is-closed-1", ENGLISH)])
        report = run("ccnews", language="fil")
    assert (report.tally.kept, report.tally.rejected, report.opted_out) == (3, 0, 1)
    assert report.new_sites == {other_site.name: 1, unnamed.name: 1} and not unnamed.log
    assert run("ccnews").finished_files == 1


def test_a_killed_backfill_goes_on(corpusmill, home, site, archive):
    files = [hold(archive, site, [story(n)], f"2024010{n}120000") for n in (1, 2)]
    home.create()
    home.settings_file.write_text(
        f'[archives]\nccnews = "{archive.url}"\n[outlets.paper]\nurl = "{site.url}"\nlanguage = "fil"'
    )
    killed = threading.Event()
    archive.pages[files[1]] = after_faults(archive.pages[files[1]], lambda hit: killed.wait(60) and None)
    command = ("backfill", "paper", "--from", "ccnews", "--since", "2024-01-01", "--until", "2024-01-31", "--delay", 0)
    process = corpusmill.start(*command)
    assert "0/2" in process.stderr.readline()
    while process.poll() is None and not any(home.state.glob("backfill/*.jsonl")):
        time.sleep(0.05)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    killed.set()
    assert "Kept 1," in corpusmill(*command).stdout
    assert archive.count(files[0]) == 1 and len(corpusmill.sql("SELECT id FROM articles")) == 2


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_cut_stream_goes_on_from_its_last_byte(tmp_path, site, archive, honours_ranges):
    file = hold(archive, site, stories := [story(n) for n in range(5)])
    content = archive.news[file[1:]]
    whole = (lambda hit: ranged(content, hit)) if honours_ranges else (lambda hit: Reply(content))
    archive.pages[file] = after_faults(whole, cut(whole), cut(whole, 0.7))
    choice = Choice({"paper": Outlet("paper", site.url)}, frozenset({"paper"}))
    work = pickle.dumps((read_file, Service(archive.url, tmp_path, CrawlSettings(), 0), choice, archive.url + file))
    function, *arguments = pickle.loads(work)
    reading = pickle.loads(pickle.dumps(function(*arguments)))
    assert [one.response.body.decode() for one in reading.captures()] == [one.html() for one in stories]
    assert archive.log[1].headers["Range"] == f"bytes={len(content) // 2}-"


@pytest.mark.parametrize("size", [1, 8, 9, 100, 700, 1100, 1500])
def test_a_file_that_ends_anywhere_but_between_records_is_noticed(tmp_path, size):
    records = [record("https://a.example/1", ENGLISH * 200), record("https://b.example/1", story(1).html() * 50)]
    content = b"".join(records)[:-size]
    with Site({"/file": Reply(content)}) as server:
        service = Service(server.url, tmp_path, CrawlSettings(), 0)
        reading = read_file(service, Choice({}, frozenset()), f"{server.url}/file")
    assert bool(reading.error) == (content != records[0])


def test_a_backfill_has_a_row_in_runs_that_leaves_health_alone(run, mill, site, other_site, archive):
    mill.outlets["other"] = {"url": other_site.url, "language": "fil"}
    other_site.pages["/robots.txt"] = other_site.robots("Content-Signal: ai-train=no")
    hold(archive, site, [story(1), story(2)])
    run("ccnews", dry_run=True)
    run("ccnews", "paper", "other")
    rows = mill.sql("SELECT outlet, status, kept, routes, error LIKE '%opts out%' FROM runs ORDER BY outlet")
    assert rows == [("other", "failed", 0, ["backfill:ccnews"], True), ("paper", "ok", 2, ["backfill:ccnews"], None)]
    assert not read_status(mill.home).health


def test_photos_follow_a_backfill_and_outlive_a_rebuild(run, mill, site, other_site, archive):
    images = [f"{site.url}/{name}.jpg" for name in ("good", "gone", "late", "barred/one")] + [f"{other_site.url}/a.jpg"]
    hold(archive, site, [story(n, image=image) for n, image in enumerate(images)])
    site.pages |= {"/good.jpg": Reply(photo(0)), "/late.jpg": Reply(status=500), "/barred/one.jpg": Reply(photo(3))}
    site.pages["/robots.txt"], mill.options["tries"] = site.robots("Disallow: /barred/"), 1
    run("wayback")
    assert run("photos", dry_run=True).requests == 5 and not site.count("/good.jpg")
    report = run("photos")
    assert (report.photos, report.missing, report.opted_out, len(report.failures)) == (1, 2, 1, 1)
    site.pages["/late.jpg"] = Reply(photo(2))
    assert run("photos").photos == 1 and site.count("/good.jpg") == site.count("/gone.jpg") == 1
    assert not other_site.log and not site.count("/barred/one.jpg")  # The first is a private address.
    query = "SELECT id, image_url, image_path FROM articles WHERE image_path IS NOT NULL ORDER BY image_url"
    rows = mill.sql(query)
    assert [(mill.home.root / path).read_bytes() for _, _, path in rows] == [photo(0), photo(2)]
    rebuild(mill.home, mill.settings)
    assert mill.sql(query) == rows


def test_the_card_says_how_the_rows_were_collected(run, mill, site, archive):
    for number, source in enumerate(ARCHIVES):
        hold(archive, site, [story(n) for n in range(10 * number, 10 * number + 10)], f"2024010{number + 1}120000")
        run(source)
    store(mill.home, range(30, 35))
    site.add([story(35)])
    mill.crawl(site.url + story(35).path)
    made = release(mill.home, settings={"release": {"drop_crossing": False}})
    assert made.manifest.collected == {"ccnews": 10, "commoncrawl": 10, "wayback": 10, "import": 5, "crawl": 1}
    card = (made.folder / "README.md").read_text("utf-8")
    assert "| Common Crawl | 10 |" in card and "| Imported files | 5 |" in card and "private-scrape" not in card


def test_wordpress_gives_whole_posts_and_resumes(run, mill, site):
    stories = [story(n) for n in range(-1, 12)]
    wordpress(site, stories, per_page=5)
    api = site.pages["/wp-json/wp/v2/posts"]
    assert run("wordpress", dry_run=True).requests > 3 and not set(site.paths) & set(paths(stories))
    site.pages["/wp-json/wp/v2/posts"] = lambda hit: Reply(status=404) if "&page=2" in hit.path else api(hit)
    report = run("wordpress")
    assert report.tally.kept == 5 and "page 2" in report.failures[0]
    site.pages["/wp-json/wp/v2/posts"] = api
    report = run("wordpress")
    assert (report.tally.kept, report.known, report.failures) == (7, 1, [])
    assert len(set(site.paths) & set(paths(stories))) == 6
    rows = mill.sql("SELECT title, body, author, category_raw, image_url, source FROM articles ORDER BY published_at")
    photo = f"{site.url}/photo.jpg"
    assert rows == [(s.title, "\n".join(s.paragraphs), s.author, s.section, photo, "wordpress") for s in stories[1:]]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda n: story(n, paragraphs=story(n).paragraphs[:2]).html(), "not what its page shows"),
        (lambda n: story(n, paragraphs=story(n).paragraphs + story(n + 50).paragraphs).html(), "lacks part"),
        (lambda n: story(n).html('<meta property="article:content_tier" content="locked">'), "paywall"),
        (lambda n: story(n).html('<meta name="robots" content="noai">'), "opts out"),
        (lambda n: Reply(status=402), "refused"),
    ],
)
def test_wordpress_stops_where_the_pages_disagree(run, mill, site, change, cause):
    wordpress(site, stories := [story(n) for n in range(9)], per_page=3)
    site.pages |= {story(n).path: change(n) for n in range(5)}
    assert cause in run("wordpress").failures[0]
    assert mill.stored() == paths(stories[6:])


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("library", {}, "no source"),
        ("ccnews", {"since": None}, "`since=`"),
        ("wayback", {"since": date(2025, 1, 1)}, "after the last"),
        ("ccnews", {"since": date(2010, 1, 1), "until": date(2011, 1, 1)}, "August 2016"),
        ("ccnews", {}, "no list"),
    ],
)
def test_mistakes_are_named(run, source, options, message):
    with pytest.raises(CorpusmillError, match=message):
        run(source, **options)


def test_a_cut_in_a_page_that_is_passed_over_is_noticed(tmp_path):
    whole, counts = gzip.decompress(record("https://a.example/1", ENGLISH * 9)), Counter()
    (tmp_path / "cut.warc").write_bytes(whole + whole[:-900])
    with open_warc(tmp_path / "cut.warc") as stream, pytest.raises((EOFError, OSError)):
        list(pick_pages(stream, lambda url: False, counts))
    assert counts == {"other_outlets": 1}
