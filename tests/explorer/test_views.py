"""What the pages say, asked in process."""

import csv
import io
import json
import random
import re
import subprocess
import threading
from datetime import UTC, date, datetime, timedelta

import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser
from starlette.testclient import TestClient
from typer.testing import CliRunner

import corpusmill
from corpusmill.cli.releases import app as release_command
from corpusmill.config.home import Home
from corpusmill.explorer import indexing
from corpusmill.explorer.app import Explorer
from corpusmill.explorer.originals import lacking
from corpusmill.progress import silent
from corpusmill.records import SPLITS
from corpusmill.warehouse.storage.catalog import connect
from tests.report.warehouse import History, row, store

OUTLETS = ["o'zi $HOME", '-"b"', *(f"ziar-{number}" for number in range(8))]
WORDS = ["Țara", "țară", "tara", "țaranul", "prim-ministru", "prim", "guvernul", "pod", "râu", "școală", "drum"]


class Visitor:
    def __init__(self, home):
        self.home, self.client = home, TestClient(Explorer(home))

    def __call__(self, address, status=200):
        response = self.client.get(f"/{address}")
        assert response.status_code == status, response.text
        return LexborHTMLParser(response.text)

    def texts(self, address, selector):
        return [" ".join(node.text().split()) for node in self(address).css(selector)]

    def rows(self, address):
        text = self.client.get(f"/{address}{'&' if '?' in address else '?'}format=jsonl").text
        return [json.loads(line) for line in text.split("\n") if line]


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    home, chance = Home.find(tmp_path_factory.mktemp("varied") / "my data"), random.Random(0)

    def made(number):
        return row(
            id=f"{number:016x}",
            outlet=OUTLETS[min(chance.randrange(12), 9)],
            language=chance.choice(["ro", "ro", "fil"]),
            title=chance.choice([None, "Pod nou", "Despre țară"]),
            body=" ".join(chance.choices(WORDS, k=5)) + f" {number}.",
            published_on=chance.choice([None, date(2023, 12, 1) + timedelta(chance.randrange(90))]),
            fetched_at=datetime(2024, 3, chance.randint(1, 3), 23, 30, tzinfo=UTC),
            category=chance.choice([None, "News", "Sports"]),
            split=chance.choice(SPLITS),
            words=chance.choice([49, 50, 74, 300, 2500]),
            quality=chance.choice([None, 0.3, 0.7, 0.75, 1.0]),
            image_path=chance.choice([None, "images/absent.jpg"]),
            reason=chance.choice([None] * 9 + ["too_short", "opt_out"]),
        )

    store(home, [*map(made, range(400)), made(400) | {"published_on": date(1970, 1, 1), "reason": None}])
    return Visitor(home)


def selected(visit, address):
    with connect(visit.home) as sql:
        return sorted(found[0] for found in sql.execute(visit(address).css_first("#sql").text()).fetchall())


def arguments(command):
    """As a real shell reads them."""
    script = f"corpusmill() {{ printf '%s\\0' \"$@\"; }}; {command}"
    return subprocess.check_output(["sh", "-c", script], encoding="utf-8").split("\0")[:-1]


def test_every_figure_and_bar_of_the_overview_leads_to_as_many_rows(varied):
    figures = {}
    for link in varied("").css('main a[href^="articles"]'):
        text = link.attributes.get("title") or link.text(separator=" ")
        patterns = (r": (\d+) articles?", r"^\s*−?(\d+)(?: undated| long| articles?|\s*$)", r" (\d+)(?:\s+\S+%)?\s*$")
        is_no_count = link.parent.parent.attributes.get("data-label") == "Words" or re.search(
            r"\d \w{3} \d{4}\s*$", text
        )
        if not is_no_count and "median" not in link.parent.text() and (found := re.search("|".join(patterns), text)):
            figures.setdefault(link.attributes["href"], int(found[found.lastindex]))
    kinds = {frozenset(re.findall(r"[?&](\w+)=", address)) for address in figures}
    assert {"not_outlet", "collected_since", "min_words", "without", "photo", "reason", "split"} <= set().union(*kinds)
    for address, count in figures.items():
        assert len(varied.rows(address)) == count, address


def test_a_facet_leads_to_as_many_rows(varied):
    options = varied("articles?q=tara&rows=all&since=2023-12-15").css(".facet a:has(small)")
    assert len(options) > 20
    for option in options:
        assert len(varied.rows(option.attributes["href"])) == int(option.css_first("small").text()), option.html


@pytest.mark.parametrize(
    "view",
    [
        "q=tara&without=category&split=train",
        "q=%22prim+ministru%22+-pod&quality=0.7&quality=0.9",
        "q=Țara&case=1&diacritics=1&without=quality&quality=0.3",
        "q=tar*+OR+scoala&near=pod&since=2023-12-10&until=2024-01-31&photo=yes",
        "outlet=o'zi $HOME&outlet=-%22b%22&min_words=50&max_words=300",
        "not_outlet=ziar-7&language=ro&without=date&collected_since=2024-03-02&collected_until=2024-03-02",
        "q=tara&rows=all",
        "q=-tara&rows=rejects",
    ],
)
def test_the_sql_and_the_release_command_select_the_rows_of_the_view(varied, view, tmp_path):
    address = f"articles?{view}"
    ids = sorted(one["id"] for one in varied.rows(address))
    assert 0 < len(ids) == int(varied.texts(address, "#count")[0].split()[0])
    assert selected(varied, address) == ids
    command = varied(address).css_first("#release")
    assert (command is None) == ("rows=" in view or "split=" in view)  # `release` would refuse these.
    if command:
        options = ["--out", str(tmp_path / "out"), "--links-only"]
        result = CliRunner().invoke(release_command, [*arguments(command.text()), *options])
        assert result.exit_code == 0, result.output
        assert sorted(pq.read_table(list(tmp_path.glob("out/data/*.parquet")))["id"].to_pylist()) == ids


def test_the_pages_of_a_view_hold_each_row_once(varied):
    address, seen = "articles?q=tara&order=oldest", []
    while address:
        page = varied(address)
        seen += [re.search(r"id=(\w+)", link.attributes["href"])[1] for link in page.css(".hits h3 a")]
        address = (following := page.css_first("[rel=next]")) and following.attributes["href"]
    assert len(seen) > 40
    assert seen == [one["id"] for one in varied.rows("articles?q=tara&order=oldest")]


@pytest.mark.parametrize(
    "address",
    [
        "articles?since=yesterday",
        "articles?page=0",
        "articles?min_words=1;DROP",
        "articles?quality=0.1) OR (true",
        "articles?rows=runs",
        "articles?outlet=%00",
        "articles?format=sql",
        f"articles?q={'a+' * 30}",
    ],
)
def test_a_bad_address_gets_one_sentence(varied, address):
    assert varied(address, 400).css_first("[role=alert]").text().endswith(".")


def test_what_is_not_there_is_not_found_and_no_parameter_is_sql(varied):
    for address in ("article?id=' OR true --", "outlet?name=x", "audit?release=/etc&marker=a", "tables/news"):
        assert varied(address, 404).css_first("[role=alert]")
    assert varied.rows("articles?outlet=' OR true --") == selected(varied, "articles?outlet=' OR true --") == []
    assert varied.rows("articles?where=false&sql=select 1") == varied.rows("articles")


def test_concordance_frequency_and_collocates(home):
    bodies = ["Azi ploaia torențială a venit.", "Ieri o ploaia torențială s-a dus.\nPloaia caldă a stat."]
    rows = [row(body=body, published_on=date(2024, 3, 1)) for body in bodies]
    rows += [row(body="Azi a fost o zi caldă.", published_on=date(2024, 3, day), outlet="altul") for day in (1, 1, 2)]
    store(home, [*rows, row(language="fil", body="Umulan kahapon.", published_on=date(2024, 3, 1))])
    visit = Visitor(home)

    right = visit.texts("concordance?q=ploaia&sort=right", ".kwic mark + span")
    assert right == ["caldă a stat.", "torențială a venit.", "torențială s-a dus."]
    counts = [
        (one["outlet"] or one["since"], one["matching"], one["articles"]) for one in visit.rows("frequency?q=ploaia")
    ]
    assert counts == [("ziar", 2, 2), ("altul", 0, 3), ("2024-03-01", 2, 4), ("2024-03-02", 0, 1)]
    assert visit.texts("frequency?q=ploaia", ".plot title") == ["1 Mar 2024: 50%"]  # The Filipino one does not count.

    best = visit.rows("collocates?q=ploaia")[0]
    assert best == {"word": "torențială", "together": 2, "sample": 2, "articles": 2, "log_dice": 14}
    assert visit.rows("collocates?q=ploaia&window=left") == []
    lines = visit.rows(visit("collocates?q=ploaia").css_first("#collocates tbody th a").attributes["href"])
    assert sorted(one["left"] for one in lines) == ["Azi ", "Ieri o "]


def test_downloads_are_masked_and_hold_no_formula(home):
    body = "Sunați la 0722 123 456 sau scrieți la ion@ziar.example despre pod."
    store(home, [row(title="=1+1 pod", body=body, url="https://a.example/?de=ion%40ziar.example") for _ in range(250)])
    visit = Visitor(home)
    for tab in ("articles", "concordance", "collocates"):
        for ending in ("", "&format=csv", "&format=jsonl"):
            assert not re.search("0722|ion@|ion%40", visit.client.get(f"/{tab}?q=pod{ending}").text)
    rows = list(csv.DictReader(io.StringIO(visit.client.get("/articles?format=csv").content.decode("utf-8-sig"))))
    assert len(rows) == 250
    assert rows[-1]["title"] == "'=1+1 pod"
    assert rows[-1]["body"] == "Sunați la [PHONE] sau scrieți la [EMAIL] despre pod."


@pytest.mark.parametrize("reason", ["opt_out", "gone"])
def test_a_withheld_text_is_on_no_page_nor_are_its_versions_and_copies(home, reason):
    secret = dict.fromkeys(("title", "body", "detail", "author"), "Reserved words") | {"extra": {"a": "Reserved"}}
    older = row(id="older", reason="superseded", duplicate_of="story", **secret)
    store(home, [row(id="story", reason=reason, **secret), older, older | {"id": "copy", "reason": "duplicate"}, row()])
    visit = Visitor(home)
    assert visit.texts("articles?rows=rejects", ".hits h3") == ["Text withheld"] * 3
    views = [f"{tab}?rows=all&q=words" for tab in ("articles", "concordance", "collocates")] + ["articles?rows=all"]
    for address in ("", "article?id=story", "article?id=older", *views, *(f"{view}&format=csv" for view in views)):
        response = visit.client.get(f"/{address}")
        assert response.status_code == 200
        assert "Reserved" not in response.text, address


STORY = (
    "Primăria a anunțat că podul de peste râu va fi reparat în această vară, după ce locuitorii din cele trei sate "
    "au cerut de mai multe ori ca drumul să fie redeschis. Lucrările vor dura patru luni și vor fi plătite din bugetul "
    "județului. Până atunci, mașinile vor ocoli prin pădure, iar copiii vor merge la școală cu un autobuz nou."
)


def test_an_article_shows_its_cuts_and_its_copies_and_goes_when_removed(home, tmp_path):
    related = "Citește și: Zece lucruri pe care nu le știai despre poduri"
    bodies = {"unu": f"{STORY}\n{related}".replace("ț", "ţ"), "doi": STORY.replace("autobuz nou", "autobuz vechi")}
    rows = [{"outlet": outlet, "title": "Podul", "body": body} for outlet, body in bodies.items()]
    corpus, visit = corpusmill.open(home.root), Visitor(home)
    for one in rows:
        (file := tmp_path / f"{one['outlet']}.jsonl").write_text(json.dumps(one))
        corpus.import_files([file], language="ro")
        assert len(visit.rows("articles?rows=all")) == rows.index(one) + 1  # A running explorer sees new rows.
    (kept,), (copy,) = visit.rows("articles"), visit.rows("articles?rows=rejects")

    assert visit.texts(f"article?id={kept['id']}", "#cuts del") == [related]
    assert visit.texts(f"article?id={kept['id']}", "#versions tbody th") == ["Current version (this one)", "Near copy"]
    assert visit.texts(f"article?id={copy['id']}", "#pair mark") == ["vechi", "nou"]
    assert "similarity" in visit.texts(f"article?id={copy['id']}", "#evidence")[0]

    corpus.remove([kept["id"]])
    visit(f"article?id={kept['id']}", 404)
    assert "Podul" not in visit("").text() + visit("articles?rows=all").text()


@given(st.lists(st.tuples(st.sampled_from([" ", "\n", ", ", "\n\n"]), st.booleans()), max_size=30))
def test_exactly_the_words_that_were_cut_are_marked(parts):
    words = [(f"w{chr(97 + number // 26)}{chr(97 + number % 26)}", *part) for number, part in enumerate(parts)]
    before = "".join(word + gap for word, gap, _ in words)
    pieces = lacking(before, " ".join(word for word, _, is_cut in words if not is_cut))
    assert "".join(text for text, _ in pieces) == before
    marked = re.findall(r"\w+", " ".join(text for text, stands_out in pieces if stands_out))
    assert marked == [word for word, _, is_cut in words if is_cut]


def test_an_outlet_says_what_is_wrong_and_how_to_mend_it(home):
    history = History(home)
    for _ in range(5):
        history.run([{}] * 10 + [{"reason": "too_short"}], record={"kept": 10, "rejected": 1})
    history.run(10, selector_missed=True)
    history.save()
    visit = Visitor(home)
    (health,) = visit.texts("outlet?name=ziar", "#health")
    for words in ("10 of 10 pages needed the fallback extractor", "body selector", "corpusmill outlets check ziar"):
        assert words in health
    page = visit("outlet?name=ziar")
    assert len(page.css("#runs tbody tr")) == 6
    assert len(visit.rows(page.css_first("#reasons a").attributes["href"])) == 5
    assert len(visit.rows(page.css_first("#runs a").attributes["href"])) == 10


def test_a_recovered_outlet_says_that_its_misread_articles_are_left_out(home):
    history = History(home)
    history.run(10)
    history.run(5, words=40)
    history.run(9)
    history.save()
    (health,) = Visitor(home).texts("outlet?name=ziar", "#health")
    for words in ("Health healthy", "5 of 5 pages are under half", "releases leave out", "status --clear ziar"):
        assert words in health


def test_the_audit_offers_the_newest_release_first(home):
    store(home, [row(id=f"{number:016x}", split=split) for number, split in enumerate(SPLITS)])
    for name in ("b", "c", "a"):
        corpusmill.open(home.root).release(name, language="ro")
    assert [text.split()[0] for text in Visitor(home).texts("audit", "option")] == ["a@v1", "c@v1", "b@v1"]


def test_a_table_without_quality_and_a_folder_without_rows(home):
    visit = Visitor(home)
    for page in ("", "articles", "collocates?q=a", "outlets", "models", "audit"):
        visit(page)
    assert not home.root.exists()
    store(home, [row()])
    (file,) = (home.tables / "news").glob("*.parquet")
    pq.write_table(pq.read_table(file).drop_columns("quality"), file)
    assert not visit("articles").css("#by-quality")
    assert selected(visit, "articles?without=quality") == ["1-0"]
    assert selected(visit, "articles?quality=0.5") == visit.rows("articles?quality=0.5") == []
    assert visit.texts("article?id=1-0", "#cuts p") == ["The original of this text is not in the archive."]


def test_a_search_shows_the_progress_of_a_long_indexing(home, monkeypatch):
    store(home, [row()])
    may_end, open_index = threading.Event(), indexing.open_index

    def slowly(home, folding, progress=silent):
        progress("Indexing", 3, 70)
        may_end.wait()
        progress("Indexing", 70, 70)
        return open_index(home, folding=folding)

    monkeypatch.setattr(indexing, "open_index", slowly)
    visit = Visitor(home)
    waiting = visit.client.get("/articles?q=podul")
    assert (waiting.status_code, waiting.headers["Refresh"]) == (503, "2")
    assert "3 of 70 table files" in waiting.text
    assert visit.texts("", ".totals dt + dd")[0] == "1"  # Other pages do not wait.
    store(home, [row(batch=2)])
    may_end.set()
    while visit.client.get("/articles?q=podul").status_code == 503:
        pass
    assert visit.texts("articles?q=podul", "#count") == ["2 articles"]
