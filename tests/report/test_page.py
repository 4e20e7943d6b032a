import random
import re
from collections import Counter
from datetime import date, timedelta
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.config.settings import Settings
from corpusmill.warehouse.report import figures, render_report
from corpusmill.warehouse.report.figures import count_unique_words, growth, split_sizes
from corpusmill.warehouse.report.pages import compact
from corpusmill.warehouse.report.summary import Summary
from corpusmill.warehouse.report.timeline import timeline
from corpusmill.warehouse.storage.catalog import connect
from corpusmill.warehouse.storage.generations import keep_generations
from corpusmill.warehouse.storage.history import Evaluation, record_evaluations
from corpusmill.warehouse.storage.images import store_photo
from tests.report import chromium
from tests.report.chromium import HOSTILE, overflow
from tests.report.warehouse import START, History, row, store
from tests.sites import Site, photo

browser = chromium.browser


@pytest.fixture
def show(browser, home):
    """Open the report from a server, and check afterwards that it asked for nothing else and broke no rule."""
    complaints = []
    with Site() as site, browser.new_context() as context:

        def show(path="/", width=1200, scheme="light"):
            site.pages["/"] = render_report(home, Settings())
            site.pages["/framed"] = '<link rel="icon" href="data:,"><iframe src="/" sandbox="allow-scripts"></iframe>'
            tab = context.new_page()
            tab.on("console", lambda message: complaints.append(message.text))
            tab.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
            tab.set_viewport_size({"width": width, "height": 800})
            tab.emulate_media(color_scheme=scheme)
            tab.goto(site.url + path)
            return tab

        yield show
        assert set(site.paths) <= {"/", "/framed"}
    assert complaints == []


def test_hostile_text_stays_text(home, show):
    texts = dict.fromkeys(("title", "body", "language", "category"), HOSTILE)
    links = ["javascript:alert(1)", " JavaScript:alert(1)//https://a", "data:text/html,x", 'https://a.example/"><b>']
    history = History(home)
    history.run([texts | {"url": url} for url in links], outlet=HOSTILE)
    history.run([texts | {"url": url, "reason": HOSTILE, "detail": HOSTILE} for url in links], outlet=HOSTILE)
    history.run(
        1, outlet=HOSTILE, record={"status": "blocked", "error": HOSTILE}, title="a" * 5000, body="\u202eb" * 999
    )
    history.save()
    record_evaluations(home, [Evaluation(START, HOSTILE, None, HOSTILE, None, HOSTILE, HOSTILE, float("nan"))])

    tab = show(width=360)
    assert tab.title() == "Corpus report: data"
    assert tab.locator("script, img, [onerror], [style]").count() == 0
    assert HOSTILE in [text.strip() for text in tab.locator("h3").all_inner_texts()]
    assert HOSTILE in tab.locator(".why").inner_text()
    assert set(tab.evaluate("[...document.links].filter(a => !a.hash).map(a => a.host)")) == {
        "a.example",
        "ziar.example",
    }
    assert overflow(tab) == 0


def test_the_page_shows_the_corpus(home, show):
    rows = [row(image_path=store_photo(home.root, photo(n, (1600, 1200))), split="train") for n in range(3)]
    store(home, [*rows, row(category="Sports", split="test", words=100), row(reason="too_short", title="Prea scurt")])
    old, new = (
        Evaluation(START + timedelta(n), "tiny", None, "v1", None, "test", "perplexity", 50 - n) for n in (0, 1)
    )
    record_evaluations(home, [new, old])

    tab = show()
    assert tab.locator(".totals dt + dd").all_inner_texts() == ["4", "1,000", "1", "100%"]
    assert tab.evaluate("[...document.images].map(image => image.naturalWidth)") == [480] * 3  # One file is absent.
    assert tab.locator("#splits tbody tr").first.inner_text().split() == ["Romanian", "train", "3", "900", "7", "300"]
    assert tab.locator(".measure b").all_inner_texts() == ["Perplexity", "49"]
    assert not tab.get_by_text("Prea scurt").is_visible()
    tab.get_by_text("too_short").click()
    assert tab.get_by_text("Prea scurt").is_visible()

    background = "getComputedStyle(document.body).backgroundColor"
    assert tab.evaluate(background) != show(scheme="dark").evaluate(background)
    assert show("/framed").frame_locator("iframe").locator("h1").inner_text() == "data"


def test_an_empty_warehouse(show):
    assert "Nothing here yet" in show().inner_text("main")


def test_a_thousand_outlets_fit_a_phone(home, show):
    history = History(home)
    for number in range(1000):
        history.run(1, outlet=f"outlet-{number}", record={"status": "failed"} if number == 777 else None)
    history.save()
    tab = show(width=360)
    assert tab.locator("#health tbody th").first.inner_text() == "outlet-777"
    assert tab.locator("#health tbody th").count() == 1000
    assert "993 others" in tab.locator(".legend").first.inner_text()
    assert overflow(tab) == 0


@pytest.mark.parametrize("reason", ["opt_out", "gone", "superseded"])
def test_withdrawn_text_and_contact_details_are_never_shown(home, reason):
    secret = dict.fromkeys(("title", "body", "detail", "author"), "Reserved words")
    store(home, [row(reason=reason, image_path=store_photo(home.root, photo(1)), **secret)])
    page = render_report(home, Settings())
    assert "Text withheld" in page
    assert "Reserved words" not in page
    assert "<img" not in page

    store(home, [row(body="Scrieți la ion@ziar.example pentru detalii.", batch=2)])
    page = render_report(home, Settings())
    assert "pentru detalii" in page
    assert "ion@" not in page


def vocabulary(sql):
    Summary(sql).register(sql)
    count_unique_words(sql, sizes := split_sizes(sql))
    return sizes


def test_unique_words_ignore_case_punctuation_and_numbers(home):
    store(home, [row(body="„Țara” țara, ȚARA!\nMag-aaral 2024 – s-a dus."), row(body="123", split="test")])
    with connect(home) as sql:
        assert [(size.split, size.unique_words) for size in vocabulary(sql)] == [("train", 4), ("test", 0)]


def test_a_large_vocabulary_is_estimated_closely_and_marked(home, monkeypatch):
    chance = random.Random(0)
    letters = str.maketrans("0123456789", "abcdefghij")
    bodies = (" ".join(str(int(chance.paretovariate(0.6))) for _ in range(300)) for _ in range(1000))
    store(home, [row(body=body.translate(letters)) for body in bodies])
    with connect(home) as sql:
        (exact,) = vocabulary(sql)
        monkeypatch.setattr(figures, "_WORDS_READ", 60_000)
        monkeypatch.setattr(figures, "_SMALL_SPLIT_WORDS", 0)
        (estimate,) = vocabulary(sql)
    assert estimate.share_read == 0.2
    assert estimate.unique_words == pytest.approx(exact.unique_words, rel=0.1)
    assert "≈" in render_report(home, Settings())
    assert "≈" not in render_report(home, Settings(), exact=True)


def test_stray_dates_are_counted_but_do_not_stretch_the_chart(home):
    days = [date(1, 1, 1), *(date(2024, 3, 1) + timedelta(n % 10) for n in range(1000)), date(9999, 12, 31), None]
    store(home, [row(published_on=day) for day in days])
    with connect(home) as sql:
        Summary(sql).register(sql)
        chart = growth(sql)[0]["ro"].published
    assert (chart.bars[0].first, chart.bars[-1].last) == (date(2024, 3, 1), date(2024, 3, 10))
    assert (chart.period.earlier, [bar.total for bar in chart.bars], chart.period.later) == (1, [100] * 10, 1)


@pytest.mark.parametrize("articles", [3, 8, 30, 400])
@pytest.mark.parametrize("wrong", [date(1970, 1, 1), date(2019, 1, 1), date(2031, 1, 1)])
def test_one_wrong_date_stretches_no_chart_however_small(articles, wrong):
    days = Counter(date(2024, 3, 1) + timedelta(n % 20) for n in range(articles))
    period = timeline(days + Counter([wrong])).period
    assert (period.first, period.last, period.earlier + period.later) == (min(days), max(days), 1)


@given(st.dictionaries(st.dates(), st.integers(1, 500), min_size=1))
def test_every_dated_article_is_in_one_bar_or_counted_as_a_stray(days):
    chart = timeline(days)
    assert len(chart.bars) <= 64
    for bar in chart.bars:
        assert bar.total == sum(n for day, n in days.items() if bar.first <= day <= bar.last) <= chart.levels[0]
    assert sum(bar.total for bar in chart.bars) + chart.period.earlier + chart.period.later == sum(days.values())


def test_charts_and_periods_claim_no_more_than_the_dates_show(home, show):
    undated = [row(outlet=f"undated-{n % 8}", published_on=None, category=None) for n in range(296)]
    few = [row(outlet="undated-0", published_on=date(year, 1, 1)) for year in (2007, 2012, 2018, 2024)]
    store(home, [*undated, *few, row(outlet="small"), row(outlet="balita", language="fil", published_on=None)])
    tab = show(width=360)
    filipino, romanian = tab.locator("#growth figure").all()
    assert filipino.locator(".plot a title").all_text_contents() == ["1 Mar 2024: 1 article"]  # An import is one bar.
    assert romanian.locator(".legend bdi").all_inner_texts() == ["undated-0", "small"]
    assert "Without 296 undated" in romanian.inner_text()
    largest = tab.locator("#sources tbody tr").first.inner_text()
    assert "37 of 41 undated" in largest
    assert "2007" not in largest
    assert tab.locator(".bars").last.inner_text().split() == ["News", "5", "2%", "Unlabelled", "296", "98%"]
    edges = "[...document.querySelectorAll('td')].map(cell => cell.getBoundingClientRect().right)"
    assert max(tab.evaluate(edges)) <= 360


def test_what_an_older_version_stored_as_other_is_shown_as_unlabelled(home):
    store(home, [row(category="Other", category_raw=None)] * 2 + [row(category="Other", category_raw="meteo")])
    page = render_report(home, Settings())
    assert re.findall(r"<span>(Other|Unlabelled)</span>.*?<span>(\d+)", page, re.S) == [
        ("Other", "1"),
        ("Unlabelled", "2"),
    ]


def test_a_score_comes_with_what_is_needed_to_judge_it(home, show):
    scores = [("a", "bleu", 0.534, 0.2, 0.9, 2), ("b", "bleu", 3.0, 1.0, 5.0, 5)]
    scores += [("a", "category_rank_accuracy", 0.6, 0.5, 0.7, 90), ("a", "category_majority_share", 0.45)]
    store(home, [row(id="kept"), row(id="withheld", reason="opt_out")])
    written = [SimpleNamespace(id=name, text=f"It goes on from the {name} one.") for name in ("kept", "withheld")]
    keep_generations(home, "a", SimpleNamespace(release="v1", split="test", continuations=written))
    record_evaluations(home, [Evaluation(START, model, None, "v1", None, "test", *rest) for model, *rest in scores])
    tab = show()
    ranking, bleu = tab.locator(".measure").all_inner_texts()
    for fact in ("0.534 of 100", "Higher is better", "0.200 to 0.900", "only 2 documents", "cannot be compared"):
        assert fact in bleu
    assert "commonest class, 0.450" in ranking
    assert "only" not in ranking
    assert "compared" not in ranking
    assert tab.locator("#scores li").all_inner_texts() == ["…It goes on from the kept one."]


@pytest.mark.parametrize(
    "link",
    ["https://wa.me/40722123456", "https://ziar.example/?de=ion@ziar.example", "https://a.example/ion%40ziar.example"],
)
def test_a_contact_inside_a_link_is_masked(home, link):
    store(home, [row(url=link, body=f"Scrieți pe {link} azi."), row(url=link, reason="html", detail=link)])
    page = render_report(home, Settings())
    assert "Scrieți pe https://" in page
    assert not re.search("40722123456|ion@|ion%40", page)


def test_the_command_writes_where_it_is_told(home, corpusmill, tmp_path):
    assert "There is no data" in corpusmill("report", "--home", tmp_path / "typo", ok=False).stderr
    assert not (tmp_path / "typo").exists()
    store(home, [row()])
    assert corpusmill("report").stdout == f"{home.root / 'report.html'}\n"
    corpusmill("report", "--out", tmp_path / "new" / "r.html")
    assert "Podul a fost reparat" in (tmp_path / "new" / "r.html").read_text("utf-8")
    assert "Give another --out" in corpusmill("report", "--out", tmp_path / "new/r.html/x", ok=False).stderr


@given(st.integers(0, 10**11))
def test_a_compact_number_is_short_and_close(number):
    text = compact(number)
    size = {"k": 1e3, "M": 1e6, "B": 1e9}.get(text[-1], 1)
    assert len(text) <= 5
    assert float(text.rstrip("kMB")) * size == pytest.approx(number, rel=0.005)
