"""An address is evidence, not identity: notices, different texts at one address, and stories that change."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.records import Capture, Lead, Response
from corpusmill.warehouse.imports import ImportOptions, import_files
from corpusmill.warehouse.release.takedown import remove, undo_imports
from corpusmill.warehouse.storage import segments, warc
from corpusmill.warehouse.storage.intake import CrawlIntake
from corpusmill.warehouse.storage.rebuild import rebuild
from tests.sites import page, story
from tests.warehouse.documents import every_row, query, row, store, text

BACK_SOON = (
    "Site-ul nostru este în mentenanță în aceste momente și lucrăm pentru ca totul să revină la normal cât mai "
    "repede. Vă mulțumim pentru răbdare și vă rugăm să reveniți mai târziu."
)
COUNTIES = "Alba Arad Argeș Bacău Bihor Brăila Brașov Buzău Cluj Dolj Galați Gorj Iași Ilfov Mureș Neamț Olt Sibiu"
SECTION = "https://ziar.example/stiri"


@pytest.fixture(autouse=True, params=[2000, None], ids=["many files", "one file"])
def _same_rows_after_a_rebuild(home, monkeypatch, request):
    if request.param:
        monkeypatch.setattr(segments, "SEGMENT_BYTES", request.param)
    yield
    before = every_row(home)
    assert len({one[0] for one in before}) == len(before)
    rebuild(home, Settings())
    assert every_row(home) == before


def url(number):
    return f"https://site.example/stire.php?id={number}"


def answer(number, html=None, *, status=200, at=None, title=None, **changes):
    html = story(number, "ro", **changes).html() if html is None else html
    response = Response(at or url(number), html.encode(), {"content-type": "text/html"}, datetime.now(UTC), status)
    return Capture(response, Lead("site", "ro", requested_url=url(number), title=title))


def crawl(home, *captures, one_by_one=False):
    with CrawlIntake(home, Settings()) as intake:
        for capture in captures:
            intake.finish(intake.read(capture.response, capture.lead))
            if one_by_one:
                intake.flush()
    return intake.tallies["site"]


def statuses(home, numbers):
    with CrawlIntake(home, Settings()) as intake:
        return [known.status for known in intake.lookup(map(url, numbers)).values()]


def articles(home):
    return query(home, "SELECT id, split, body FROM articles ORDER BY url, line")


def corrected(number):
    return [*story(number, "ro").paragraphs[:3], "Bilanțul a fost corectat de autorități în cursul acestei seri."]


NOTICES = {
    "back soon": lambda n: answer(n, page(f"<p>{BACK_SOON}</p>", title="Revenim")),
    "seven words": lambda n: answer(n, page("<p>Revenim imediat, vă mulțumim frumos pentru răbdare.</p>")),
    "with a time": lambda n: answer(
        n, page(f"<p>{BACK_SOON} /stire.php?id={n} 2027-01-04 10:{n:02}:07 a3f{n}c9e01</p>")
    ),
    "long consent": lambda n: answer(
        n, page("".join(f"<p>{text(900 + k)}</p>" for k in range(3)), title="Acord"), at="https://site.example/acord"
    ),
    "quoting its title": lambda n: answer(
        n, title=(title := story(n, "ro").title), paragraphs=[f"Articolul „{title}” lipsește. {BACK_SOON}"]
    ),
    "in the template": lambda n: answer(n, title=story(n, "ro").title, paragraphs=[BACK_SOON]),
}


@pytest.mark.parametrize("one_by_one", [True, False])
@pytest.mark.parametrize("notice", NOTICES.values(), ids=NOTICES)
def test_notices_are_all_due_and_the_stories_come_afterwards(home, notice, one_by_one):
    tally = crawl(home, *map(notice, range(6)), one_by_one=one_by_one)
    assert (tally.kept, tally.reasons) == (0, {"notice": 6})
    assert statuses(home, range(6)) == ["notice"] * 6
    assert crawl(home, *map(notice, range(6))).known == 6
    with CrawlIntake(home, Settings()) as intake:
        assert sorted(intake.due("site")) == list(map(url, range(6)))
    assert crawl(home, *map(answer, range(6))).kept == 6
    assert [body for *_, body in articles(home)] == list(map(text, range(6)))
    assert statuses(home, range(6)) == ["stored"] * 6


@pytest.mark.parametrize("notice", NOTICES.values(), ids=NOTICES)
@pytest.mark.parametrize("count", [1, 6])
def test_a_notice_never_replaces_a_story(home, notice, count):
    crawl(home, *map(answer, range(count)))
    before = articles(home)
    crawl(home, *map(notice, range(count)), one_by_one=True)
    assert articles(home) == before
    assert statuses(home, range(count)) == ["notice"] * count


def test_one_redirect_to_a_short_consent_page_is_a_notice_at_once(home):
    assert crawl(home, answer(1, page(f"<p>{BACK_SOON}</p>"), at="https://site.example/acord")).reasons == {"notice": 1}


def test_a_lone_notice_is_doubted_until_the_story_comes(home):
    crawl(home, NOTICES["back soon"](1))
    assert statuses(home, [1]) == ["doubtful"]
    crawl(home, answer(1))
    assert [body for *_, body in articles(home)] == [text(1)]


@pytest.mark.parametrize("name", ["in the template", "back soon"])
def test_a_notice_at_too_few_addresses_to_be_sure_is_doubted_too(home, name):
    crawl(home, *map(NOTICES[name], range(2)))
    assert statuses(home, range(2)) == ["doubtful"] * 2
    crawl(home, answer(1), answer(0))
    assert [body for *_, body in articles(home)] == [text(0), text(1)]


def test_a_brief_in_three_sections_is_no_notice(home):
    html = page(f"<p>{story(1, 'ro').paragraphs[0]}</p>")
    captures = [answer(7, html, at=f"https://site.example/{section}/stire.php?id=7") for section in "abc"]
    assert crawl(home, *(Capture(one.response, Lead("site", "ro")) for one in captures)).reasons == {"duplicate": 2}


def test_a_retraction_that_still_stands_the_next_day_replaces_the_story(home):
    crawl(home, answer(1, title=story(1, "ro").title))
    [(article, split, _)] = articles(home)
    for hours, expected in ((0, text(1)), (1, text(1)), (24, BACK_SOON)):
        retraction = NOTICES["in the template"](1)
        retraction.response.fetched_at += timedelta(hours=hours)
        crawl(home, retraction)
        assert articles(home) == [(article, split, expected)]


def test_a_correction_under_a_new_slug_is_the_same_article(home):
    crawl(home, answer(1))
    [(article, split, _)] = articles(home)
    moved = answer(2, story(1, "ro", paragraphs=[*story(1, "ro").paragraphs, "Bilanțul a crescut."]).html())
    moved.lead.run = "later"
    crawl(home, moved)
    assert articles(home) == [(article, split, f"{text(1)}\nBilanțul a crescut.")]


def test_a_teaser_with_no_address_is_known_by_its_title(home):
    store(home, [row(1, url=None, title="Un pod nou", body=story(1, "ro").paragraphs[0])])
    assert store(home, [row(1, url=None, title="Un pod nou"), row(2, url=None, title="Un pod nou")]).updated == 1
    assert [body for *_, body in articles(home)] == [text(1), text(2)]


def test_one_story_at_many_addresses_is_no_notice(home):
    html, title = story(1, "ro").html(), story(1, "ro").title
    assert crawl(home, *(answer(n, html, title=title) for n in range(9))).reasons == {"duplicate": 8}


def warning(number, day):
    body = (
        f"{text(1)}\nAvertizarea este valabilă în județul {COUNTIES.split()[number]} de pe {day} martie, de la "
        f"prânz.\n{text(2)}"
    )
    return row(number, body=body, url=SECTION, title="Avertizare meteo")


@pytest.mark.parametrize("dates_differ", [True, False])
def test_warnings_for_other_counties_are_other_articles(home, dates_differ):
    rows = [warning(number, 1 + number * dates_differ) for number in range(18)]
    assert store(home, rows[:9]).kept + sum(store(home, [one]).kept for one in rows[9:]) == len(articles(home)) == 18
    [(first,)] = query(home, "SELECT id FROM articles WHERE line = 0")
    takedown = remove(home, Settings(), [first])
    assert takedown.documents == 1
    assert takedown.look_alikes
    assert {one.id for one in takedown.look_alikes} <= {one[0] for one in articles(home)}
    rebuild(home, Settings())  # It finds the look-alikes a new closest one.


def test_an_address_that_many_articles_share_removes_none_and_is_not_barred(home):
    assert store(home, [row(number, url=SECTION) for number in range(20)]).kept == 20
    with pytest.raises(CorpusmillError, match="20 different articles"):
        remove(home, Settings(), [SECTION])
    assert remove(home, Settings(), [articles(home)[0][0]]).documents == 1
    assert store(home, [row(30, url=SECTION)]).kept == 1


def test_a_correction_keeps_the_id_and_the_split_and_goes_with_a_removal(home):
    crawl(home, *map(answer, range(5)))
    before = articles(home)
    assert crawl(home, answer(1)).known == 1
    for paragraphs in (corrected(1), story(1, "ro").paragraphs, corrected(1)):
        assert crawl(home, answer(1, paragraphs=paragraphs)).updated == 1
        assert articles(home) == [before[0], (*before[1][:2], "\n".join(paragraphs)), *before[2:]]
    assert query(home, "SELECT reason, duplicate_of FROM rejects") == [("superseded", before[1][0])] * 3
    assert remove(home, Settings(), [before[1][0]]).documents == 4
    assert store(home, [row(9, body=text(1))]).removed == 1


def test_another_story_at_the_same_address_is_another_article(home):
    crawl(home, answer(1))
    assert crawl(home, answer(1, story(2, "ro").html())).updated == 0
    assert len(articles(home)) == 2
    assert crawl(home, answer(1, story(3, "ro", published=story(2, "ro").published).html())).updated == 1


@pytest.mark.parametrize("teaser_first", [True, False])
def test_the_full_text_wins_over_its_teaser_and_outlasts_its_undoing(home, teaser_first):
    teasers = [row(n, source="teasers.csv", body=" ".join(text(n).split()[:25]) + "…") for n in range(5)]
    full = [row(n) for n in range(5)]
    store(home, teasers if teaser_first else full)
    expected = [(*one[:2], text(n)) for n, one in enumerate(articles(home))]
    store(home, full if teaser_first else teasers)
    assert articles(home) == expected
    assert undo_imports(home, Settings(), ["teasers.csv"]).documents == 5
    rebuild(home, Settings())
    assert articles(home) == expected
    assert store(home, teasers).reasons == {"superseded": 5}
    undo_imports(home, Settings(), ["scrape.csv"])
    assert articles(home) == [(*one[:2], teaser.body) for one, teaser in zip(expected, teasers, strict=True)]


@pytest.mark.parametrize("reason", ["gone", "opt_out"])
def test_a_withdrawn_story_is_withheld_until_its_page_is_back(home, reason):
    crawl(home, answer(1), answer(2))
    before = articles(home)
    opted_out = story(1, "ro").html('<meta name="robots" content="noai">')
    crawl(home, answer(1, "Gone", status=410) if reason == "gone" else answer(1, opted_out))
    store(home, [row(7, body=text(1)), row(8, url=url(1), body="\n".join(corrected(1)))])
    assert articles(home) == before[1:]
    assert query(home, f"SELECT reason, body FROM rejects WHERE id = '{before[0][0]}'") == [(reason, text(1))]
    crawl(home, answer(1))
    assert articles(home) == before


def test_a_story_that_moved_stays(home):
    html = story(1, "ro").html()
    crawl(home, answer(1), answer(2, html))
    before = articles(home)
    crawl(home, answer(1, "Gone", status=410))
    assert statuses(home, [2]) == ["doubtful"]
    crawl(home, answer(2, html))
    assert articles(home) == before


def test_an_older_or_cut_capture_from_a_warc_replaces_nothing(home, tmp_path):
    crawl(home, answer(1, paragraphs=corrected(1)))
    before, old, cut = articles(home), answer(1).response, answer(2).response
    old.fetched_at -= timedelta(days=400)
    fields = {"Content-Type": "application/http; msgtype=response", "WARC-Target-URI": cut.url}
    message = b"HTTP/1.1 200 OK\r\n\r\n" + cut.body[:-200]
    record = warc.encode_record(
        warc.WarcRecordType.response, "b", cut.fetched_at, fields | {"WARC-Truncated": "length"}, message
    )
    (file := tmp_path / "old.warc.gz").write_bytes(warc.encode_response(old, "a") + record)
    result = import_files(home, Settings(), [file], ImportOptions("ro", outlet="site"))
    assert result.tally.reasons == {"superseded": 1, "truncated": 1}
    assert articles(home) == before


def test_the_pages_of_one_story_in_a_warc_are_joined(home, tmp_path):
    paragraphs, pages = story(1, "ro").paragraphs, ["", "/2", "/3"]
    urls = [f"https://site.example/stiri/un-pod-nou-peste-olt{ending}" for ending in pages]
    heads = [*(f'<link rel="next" href="{later}">' for later in urls[1:]), ""]
    parts = (paragraphs[:2], paragraphs[2:3], paragraphs[3:])
    captures = [
        answer(1, story(1, "ro", paragraphs=part).html(head), at=at)
        for part, head, at in zip(parts, heads, urls, strict=True)
    ]
    captures.insert(1, answer(2))
    records = (warc.encode_response(capture.response, str(n)) for n, capture in enumerate(captures))
    (file := tmp_path / "pages.warc.gz").write_bytes(b"".join(records))
    import_files(home, Settings(), [file], ImportOptions("ro"))
    assert {body for *_, body in articles(home)} == {text(1), text(2)}


def test_undoing_a_file_leaves_what_another_holds(home, tmp_path):
    def imported(name, numbers):
        (file := tmp_path / name).parent.mkdir(exist_ok=True)
        file.write_text("body\n" + "".join(f'"{text(number)}"\n' for number in numbers), "utf-8")
        import_files(home, Settings(), [file], ImportOptions("ro"))
        return str(file)

    sample, whole, other = imported("s.csv", range(5, 8)), imported("x/d.csv", range(8)), imported("y/d.csv", [7, 8])
    assert undo_imports(home, Settings(), [sample]).documents == 0
    assert query(home, "SELECT source, count(*) FROM articles GROUP BY 1") == [("d.csv", 9)]
    with pytest.raises(CorpusmillError, match=r"could be .*x/d\.csv or .*y/d\.csv"):
        undo_imports(home, Settings(), ["d.csv"])
    assert undo_imports(home, Settings(), ["y/d.csv"]).documents == 1
    with pytest.raises(CorpusmillError, match="No stored row"):
        undo_imports(home, Settings(), [other])
    rebuild(home, Settings())
    assert undo_imports(home, Settings(), [whole]).documents == 8


@pytest.mark.parametrize("seed", range(6))
def test_any_order_of_answers_gives_the_latest_story_of_each_address(home, seed):
    chance, latest = random.Random(seed), {}
    for _ in range(6):
        captures = []
        for number in chance.sample(range(8), 5):
            paragraphs = chance.choice([corrected(number), story(number, "ro").paragraphs, None, "gone"])
            if paragraphs == "gone":
                captures.append(answer(number, "Gone", status=410))
                latest.pop(number, None)
            elif paragraphs:
                captures.append(answer(number, paragraphs=paragraphs))
                latest[number] = "\n".join(paragraphs)
            else:
                notice = NOTICES["back soon"](number)
                captures.append(
                    Capture(notice.response, Lead("site", "ro", url(number), title=story(number, "ro").title))
                )
        crawl(home, *captures, one_by_one=chance.random() < 0.3)
    stories = [body for *_, body in articles(home) if body != BACK_SOON]
    assert stories == [latest[number] for number in sorted(latest)]
