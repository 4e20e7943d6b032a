"""What a site has reserved, and what was removed, stays out of releases."""

import json
import shutil
from datetime import UTC, datetime

import pyarrow.parquet as pq
import pytest

from corpusmill.api.corpus import Corpus
from corpusmill.config.home import Home
from corpusmill.config.model_record import ModelRecord
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.records import Lead, Response
from corpusmill.warehouse.release import Selection, releases_holding_removed
from corpusmill.warehouse.release.ledger import rows_file
from corpusmill.warehouse.release.publishing import publish
from corpusmill.warehouse.release.removed import barred_releases, in_words
from corpusmill.warehouse.release.restore import Links, restore_text
from corpusmill.warehouse.release.takedown import undo_imports
from corpusmill.warehouse.release.withdrawal import to_withdraw, withdraw
from corpusmill.warehouse.storage.intake import CrawlIntake
from corpusmill.warehouse.storage.site_rules import record_rules
from tests.release.corpus import all_text, by_number, model_folder, release, row, rows_of, store, take_down, url
from tests.release.test_contents import FOOTER
from tests.release.test_site_rules import NO_TRAINING, tdm
from tests.sites import story


def other(number, **changes):
    return row(number, **{"outlet": "iba", "url": f"https://m.iba.example/balita/kuwento-{number}"} | changes)


def card(made):
    return (made.folder / "README.md").read_text()


def adds_up(made):
    funnel = made.manifest.funnel
    return funnel.stored - sum(funnel.rejected.values()) - sum(funnel.left_out.values()) == made.rows


@pytest.mark.parametrize("layout", [{}, {"links_only": True}, {"balitanlp": True}])
def test_a_site_that_opts_out_leaves_new_releases_until_it_relents(home, layout):
    settings = {"outlets": {"iba": {"url": "https://iba.example/", "language": "fil"}}}
    store(home, [*range(10), other(10), other(11, url=None), other(12, outlet="salin")])
    before = release(home, settings=settings, **layout)
    record_rules(home, "https://www.iba.example/robots.txt", 200, NO_TRAINING)
    made = release(home, settings=settings, **layout)
    assert (made.version, made.rows, made.withheld, adds_up(made)) == (2, 10, {"opt_out": 3}, True)
    assert json.loads((made.folder / "manifest.json").read_text())["withheld"] == {"opt_out": 3}
    assert "reserved from AI training by the publisher: 3." in card(made) and "3 opt_out" in made.notes[0]
    assert "iba.example" not in all_text(made.folder) and row(11).body[:60] not in all_text(made.folder)
    record_rules(home, "https://www.iba.example/robots.txt", 404)
    assert release(home, settings=settings, **layout).hash == before.hash


def test_a_reserved_folder_takes_only_its_own_pages(home):
    store(
        home,
        [*range(10), other(10), other(11, url="iba.example/balita/k-11"), other(12, url="http://iba.example/k-12")],
    )
    record_rules(home, "https://iba.example/.well-known/tdmrep.json", 200, tdm(("/balita/", 1)))
    assert sorted(by_number(release(home).folder)) == [*range(10), 12]
    assert release(home, selection=Selection("fil", where="outlet = 'tala'")).withheld == {}


def test_rules_for_other_crawlers_are_shown_and_leave_nothing_out(home):
    store(home, [row(n, outlet="tala.example") for n in range(10)])
    assert "GPTBot" not in card(release(home))
    record_rules(home, "https://tala.example/robots.txt", 200, b"User-agent: GPTBot\nUser-agent: CCBot\nDisallow: /")
    made = release(home)
    assert made.rows == 10 and "| tala.example | CCBot, GPTBot |" in card(made) and "do not bind" in card(made)


def test_a_restored_release_has_neither_reserved_pages_nor_one_page_many_times(home, tmp_path):
    section = "https://tala.example/seksyon-99"
    maker = Home.find(tmp_path / "maker")
    store(maker, [*range(10), other(10), row(11, url=section), row(12, url=section)])
    links = Links.read(release(maker, links_only=True).folder)
    store(home, [*range(10), other(10), row(99, url=section)])
    record_rules(home, "https://iba.example/robots.txt", 200, NO_TRAINING)
    restored = restore_text(home, Settings(), links, dict.fromkeys(links.rows["url"].to_pylist(), "stored"), "b", None)
    assert restored.outcomes == {"same": 10, "opt_out": 1, "no_address": 2}
    assert restored.release.withheld == {"opt_out": 1} and sorted(by_number(restored.release.folder)) == [*range(10)]


MORE = f"Sumasagot sa 0917 555 0101 ang kapitan ng barangay tuwing umaga.\n{FOOTER}"
MISTAKES = {
    "outlet": {"outlet": "mali"},
    "no address": {"url": None},
    "teaser": {"body": row(50).body},
    "both in other columns": {"url": None, "body": row(50).body, "extra": {"kawing": f"{url(0)}?utm_source=x"}},
    "text in another column": {
        "url": None,
        "body": row(50).body,
        "extra": {"buo": row(0, MORE).body.replace("\n", "\n\n")},
    },
}


@pytest.mark.parametrize(
    ("mistake", "ledger"),
    [*((mistake, "now") for mistake in MISTAKES), *((mistake, "0.1.0") for mistake in list(MISTAKES)[:4])],
)
def test_a_release_is_named_though_the_removed_row_was_imported_anew(home, tmp_path, mistake, ledger):
    store(home, [row(0, MORE, **MISTAKES[mistake]), *(row(n, FOOTER) for n in range(1, 15))])
    made = release(home)
    clean = release(home, "clean", Selection("fil", where="line > 2"))
    for one in (made, clean) if ledger == "0.1.0" else ():
        listed = rows_file(home, one.manifest)
        pq.write_table(pq.read_table(listed).drop_columns(["keys", "capture"]), listed)
    undo_imports(home, Settings(), ["private-scrape.csv"])
    store(home, [row(0, MORE), *(row(n, FOOTER) for n in range(1, 15))])
    take_down(home, 0)
    for _ in range(2):  # An old ledger has its keys by the second time.
        assert [record.label for record in releases_holding_removed(home)] == ["news@v1"]
    with pytest.raises(CorpusmillError, match="holds removed text"):
        publish(home, "news", "tester/news", dry_run=True)
    assert publish(home, "clean", "tester/news", dry_run=True).files
    assert publish(home, release(home).folder, "tester/news", dry_run=True).tag == "v2"


def test_a_release_from_another_data_folder_is_checked_by_its_shards(home, tmp_path):
    maker = Home.find(tmp_path / "maker")
    store(maker, [row(0, MORE, url=None, outlet="mali"), *range(1, 10)])
    folder = shutil.copytree(release(maker).folder, tmp_path / "copy")
    store(home, [row(0, MORE)])
    take_down(home, 0)
    with pytest.raises(CorpusmillError, match="holds removed text"):
        publish(home, folder, "tester/news", dry_run=True)


def test_a_new_release_leaves_out_a_row_that_quotes_a_removed_text_whole(home):
    store(home, [*range(10), row(10, extra={"kaugnay": row(0).body})])
    take_down(home, 0)
    made = release(home)
    assert (len(rows_of(made.folder)), made.manifest.funnel.left_out, adds_up(made)) == (9, {"removed": 1}, True)
    assert releases_holding_removed(home) == []


def page_of(number, html=None, status=200, **changes):
    """What a crawl of the row's address hands over."""
    body = (story(number, **changes).html() if html is None else html).encode()
    return Response(url(number), body, {"content-type": "text/html"}, datetime.now(UTC), status)


def crawl(home, *responses):
    with CrawlIntake(home, Settings()) as intake:
        for response in responses:
            intake.finish(intake.read(response, Lead("tala", "fil", requested_url=response.url)))


def reserved_page(number):
    return page_of(number, story(number).html().replace("<head>", '<head><meta name="tdm-reservation" content="1">'))


@pytest.mark.parametrize("layout", [{}, {"links_only": True}, {"balitanlp": True}])
def test_deleted_and_reserved_stories_are_counted_once_each(home, layout):
    store(home, range(10))
    crawl(home, page_of(10), page_of(11))
    links = Links.read(release(home, "links", links_only=True).folder)
    crawl(home, page_of(0, "", 410), page_of(10, "", 410), reserved_page(11))
    made = release(home, **layout)
    assert (made.withheld, sorted(by_number(made.folder))) == ({"gone": 2, "opt_out": 1}, [*range(1, 10)])
    assert made.manifest.funnel.rejected == {"refusal": 3, "gone": 2, "opt_out": 1} and adds_up(made)
    assert "they were deleted by the publisher: 2." in card(made) and url(10) not in all_text(made.folder)
    restored = restore_text(home, Settings(), links, {}, "restored", None)
    assert restored.outcomes == {"same": 9, "gone": 2, "opt_out": 1}


def test_a_correction_makes_a_version_and_a_removal_names_both(home, corpusmill):
    store(home, range(10))
    crawl(home, page_of(10))
    first = release(home)
    mended = "Itinama ng pulisya ang bilang ng mga nasugatan ngayong gabi matapos ang pulong."
    crawl(home, page_of(10, paragraphs=[*story(10).paragraphs, mended]), page_of(1, "", 410))
    assert "1 gone (deleted by the publisher)" in corpusmill("release", "news", "--language", "fil").stderr
    second = release(home)
    before, after = (by_number(made.folder)[10] for made in (first, second))
    assert (after["id"], after["split"]) == (before["id"], before["split"]) and after["body"].endswith(mended)
    assert (second.version, second.manifest.changes.changed) == (2, 1)
    assert "| Rejected: superseded | −1 | an earlier version" in card(second)
    take_down(home, 10)
    assert [record.label for record in releases_holding_removed(home)] == ["news@v1", "news@v2"]


def test_removing_an_outlet_names_the_releases_made_under_its_former_name(home):
    store(home, [*(row(n, outlet="mali") for n in range(10)), *(other(n, source="iba.csv") for n in range(10, 20))])
    release(home, selection=Selection("fil", outlets=("mali",)))
    release(home, "clean", Selection("fil", outlets=("iba",)))
    undo_imports(home, Settings(), ["private-scrape.csv"])
    store(home, range(10))
    take_down(home, "tala")
    assert [record.label for record in releases_holding_removed(home)] == ["news@v1"]


@pytest.mark.parametrize("layout", [{}, {"links_only": True}])
def test_an_older_release_is_not_published_while_its_site_opts_out(home, hub, tmp_path, layout):
    maker = Home.find(tmp_path / "maker")
    for one in (home, maker):
        store(one, [*range(10), other(10), other(11)])
    releases = [release(home, **layout).folder, release(maker, "theirs", **layout).folder]
    record_rules(home, "https://iba.example/robots.txt", 200, NO_TRAINING)
    for folder in releases:
        with pytest.raises(CorpusmillError, match="2 reserved from AI training"):
            publish(home, folder, "tester/news")
    assert not hub.log and publish(home, release(home, **layout).folder, "tester/new").is_new
    record_rules(home, "https://iba.example/robots.txt", 404)
    assert publish(home, releases[0], "tester/news").is_new


def test_nor_is_one_with_a_story_that_was_since_deleted_or_reserved(home):
    store(home, range(10))
    crawl(home, page_of(10), page_of(11))
    release(home, settings={"release": {"omit_columns": ["url"]}})
    crawl(home, page_of(0, "", 410), page_of(10, "", 410), reserved_page(11))
    with pytest.raises(CorpusmillError, match="2 deleted by the publisher, 1 reserved"):
        publish(home, "news", "tester/news", dry_run=True)
    assert publish(home, release(home).folder, "tester/news", dry_run=True).tag == "v2"


@pytest.mark.parametrize("state", ["whole", "damaged", "moved"])
def test_withdraw_takes_releases_with_stories_since_deleted_or_reserved(home, tmp_path, state):
    store(home, [*range(10), *map(other, range(10, 20))])
    folders = [release(home, name, Selection("fil", outlets=(name,))).folder for name in ("iba", "tala")]
    for folder in folders:
        if state == "damaged":
            (shard := next(folder.glob("data/train*"))).unlink()
            shard.write_bytes(b"cut")
        elif state == "moved":
            folder.rename(tmp_path / folder.parent.name)
    assert to_withdraw(home) == []
    record_rules(home, "https://iba.example/robots.txt", 200, NO_TRAINING)
    assert [record.label for record in to_withdraw(home)] == ["iba@v1"]
    crawl(home, page_of(0, "", 410))
    clean = release(home, "tala", Selection("fil", outlets=("tala",)))
    assert sorted(record.label for record in to_withdraw(home)) == ["iba@v1", "tala@v1"]
    withdraw(home, to_withdraw(home))
    assert [folder.exists() for folder in (*folders, clean.folder)] == [False, False, True]
    assert to_withdraw(home) == []


def bar(home, how, number):
    if how == "removed":
        take_down(home, number)
    elif how == "deleted":
        crawl(home, page_of(number, "", 410))
    else:
        record_rules(home, "https://tala.example/.well-known/tdmrep.json", 200, reserving(number))


def reserving(number):
    return json.dumps([{"location": f"/fil/kuwento-{number}$", "tdm-reservation": 1}]).encode()


@pytest.mark.parametrize("how", ["removed", "deleted", "reserved"])
def test_a_model_is_refused_only_for_text_that_it_was_trained_on(home, hub, tmp_path, how):
    store(home, range(10))
    model = model_folder(tmp_path / "model", made := release(home))
    bar(home, how, 4)  # In the test split.
    assert in_words(barred_releases(home)["news@v1"]).startswith(f"1 {how}")
    assert publish(home, model, "tester/model", dry_run=True).files
    with pytest.raises(CorpusmillError, match="Make a new release"):
        publish(home, "news@v1", "tester/news")
    bar(home, how, 0)
    for asked in (home, Home.find(tmp_path / "no-data")):
        with pytest.raises(CorpusmillError, match=f"trained on text that may no longer be released: 1 {how}"):
            publish(asked, model, "tester/model")
    withdraw(home, to_withdraw(home))
    with pytest.raises(CorpusmillError, match=f"1 {how}"):
        publish(home, model, "tester/model")
    assert not hub.repos and not made.folder.exists()
    assert publish(home, model, "tester/model", allow_removed=True).tag == "v1"


def test_a_model_is_refused_for_the_text_of_its_base_and_a_release_has_no_way_round(home, tmp_path):
    store(home, range(10))
    first = release(home)
    take_down(home, 0)
    model = model_folder(tmp_path / "model", release(home))
    assert publish(home, model, "tester/model", dry_run=True).files
    model_folder(tmp_path / "base-model", first)
    with pytest.raises(CorpusmillError, match=r"The base of .* 1 removed"):
        publish(home, model, "tester/model")
    with pytest.raises(CorpusmillError, match="only for models"):
        publish(home, "news@v1", "tester/news", allow_removed=True)
    with pytest.raises(CorpusmillError, match="holds removed text"):
        publish(Home.find(tmp_path / "no-data"), first.folder, "tester/news")


def test_a_folder_with_the_name_of_a_new_shape_is_not_a_models_base(home, tmp_path, monkeypatch):
    store(home, range(10))
    model_folder(tmp_path / "tiny", release(home))
    take_down(home, 0)
    record = ModelRecord.find(model := model_folder(tmp_path / "model", release(home)))
    record.settings["base"] = "tiny"
    record.save(model)
    monkeypatch.chdir(tmp_path)
    assert publish(home, model, "tester/model", dry_run=True).files


def test_a_removal_deletes_only_the_reports_that_quote_the_article(home, tmp_path):
    corpus = Corpus(home)
    store(home, range(1, 3))
    earlier = corpus.report(tmp_path / "earlier.html")
    store(home, [0])
    later = corpus.report(tmp_path / "later.html")
    assert row(0).title in later.read_text("utf-8")
    assert corpus.remove(url(0), dry_run=True).reports == [] and later.exists()
    assert f"Deleted the report {later}" in repr(corpus.remove(url(0)))
    assert earlier.exists() and not later.exists()
