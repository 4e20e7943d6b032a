"""Which rows and which text a release holds."""

import json
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpusmill.errors import CorpusmillError
from corpusmill.records import CATEGORIES
from corpusmill.warehouse.release import Selection
from corpusmill.warehouse.storage.catalog import connect
from corpusmill.warehouse.storage.removals import Removals, save_removals
from tests.release.corpus import all_text, by_number, release, row, rows_of, store, take_down

FOOTER = "Ang kuwentong ito ay hatid ng panaderya ni Aling Nena na bukas mula umaga hanggang gabi sa kanto ng bayan."


def test_rows_keep_their_order_splits_and_columns(home):
    store(home, [*range(20), row(20, body="Maikli."), row(3, url="https://iba.example/kopya-3"), row(1, language="ro")])
    made = release(home)
    with connect(home) as sql:
        stored = sql.sql("FROM articles WHERE language = 'fil' AND split = 'train'").to_arrow_table().to_pylist()
    released = rows_of(made.folder, "data/train-*.parquet")
    for one, original in zip(released, stored, strict=True):
        original |= {"category": CATEGORIES.index(original["category"]), "fetched_at": None}
        assert one == {name: original[name] for name in one}
    assert made.counts == {"train": 12, "validation": 4, "test": 4}
    assert (made.manifest.funnel.stored, made.manifest.funnel.rejected) == (22, {"duplicate": 1, "too_short": 1})
    assert not {"source", "line", "run", "batch", "image_path", "extra", "stored_id"} & released[0].keys()
    assert "private-scrape" not in all_text(made.folder) and str(home.root) not in all_text(made.folder)


@pytest.mark.parametrize(
    ("choice", "numbers"),
    [
        ({"outlets": ("iba",)}, range(10, 20)),
        ({"since": date(2024, 1, 6), "until": date(2024, 1, 15)}, range(5, 15)),
        ({"where": "category = 'Sports' -- only these"}, range(1, 20, 3)),
        ({"where": "articles.line < 7 OR language = 'ro'"}, range(5)),
    ],
)
def test_selection(home, choice, numbers):
    store(home, [*range(10), *(row(n, outlet="iba") for n in range(10, 20)), row(30, language="ro")])
    assert sorted(by_number(release(home, selection=Selection("fil", **choice)).folder)) == list(numbers)


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"language": "xx"}, "no language `xx`"),
        ({"language": "ro"}, "no articles in `ro`"),
        ({"outlets": ("tal",)}, "from tal. The outlets are tala"),
        ({"where": "wrods > 1"}, "not a SQL condition.*wrods"),
        ({"where": "true)) OR ((true"}, "not a SQL condition"),
        ({"where": "title::INT > 1"}, "not a SQL condition"),
        ({"where": "split <> 'test'"}, "test split would be empty.*2 not_selected"),
        ({"since": date(2030, 1, 1)}, "Every split would be empty"),
        ({"since": date(2024, 2, 1), "until": date(2024, 1, 1)}, "is after"),
    ],
)
def test_a_bad_selection_names_its_cause_and_leaves_nothing(home, choice, message):
    store(home, range(10))
    with pytest.raises(CorpusmillError, match=message):
        release(home, selection=Selection(**{"language": "fil"} | choice))
    assert not list(home.releases.glob("**/*"))


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("split", "pagsubok", "'pagsubok' for `split`"),
        ("split", None, "no value for `split`"),
        ("words", "marami", "`words` is not int32"),
    ],
)
def test_a_broken_table_stops_the_release(home, column, value, message):
    store(home, range(10))
    segment = home.tables / "news" / "000001.parquet"
    table = pq.read_table(segment)
    broken = pa.array([value] * len(table), pa.string())
    pq.write_table(table.set_column(table.schema.get_field_index(column), column, broken), segment)
    with pytest.raises(CorpusmillError, match=message):
        release(home)


def test_held_out_rows_are_counted_but_the_condition_is_not_quoted(home):
    store(home, range(10))
    made = release(home, hold_out="line < 7 AND run IS DISTINCT FROM 'run-secret'")
    assert (made.rows, made.manifest.funnel.left_out) == (5, {"held_out": 5})
    assert "run-secret" not in all_text(made.folder)


def test_removed_rows_never_appear_even_before_the_purge_ends(home):
    store(home, [*range(15), row(15, outlet="iba")])
    take_down(home, 0)
    pending = by_number(release(home).folder)[1]["id"]
    save_removals(home, Removals(outlets={"iba"}, ids={pending}))
    assert sorted(by_number(release(home).folder)) == list(range(2, 15))


def test_nothing_unmasked_is_anywhere_in_the_folder(home):
    footer = "Ang panaderya ni Aling Nena ay may numerong 0917 555 0101 at sagot ni nena@tinapay.example ang lahat."
    leaky = row(
        12,
        "Ang kaniyang kodigo ay 1800101221144 at ang utang ay P1,250,000 noong 02.03.2024.",
        title="Hanapin si ana@tala.example",
        author="ben@tala.example",
        url="https://tala.example/a?mula=cita@tala.example&bilang=kuwento-12",
        extra={"contact": "0722 123 456"},
    )
    store(home, [*(row(n, footer) for n in range(12)), leaky])
    made = release(home, selection=Selection("fil", where="author IS DISTINCT FROM 'dan@tala.example'"), balitanlp=True)
    text = all_text(made.folder)
    for secret in ("@tala.example", "@tinapay", "555 0101", "1800101221144", "0722 123"):
        assert secret not in text
    assert "[CNP] at ang utang ay P1,250,000 noong 02.03.2024." in text
    assert made.manifest.masked == {"email": 15, "phone": 13, "cnp": 1}

    unmasked = release(home, settings={"release": {"mask": False}})
    assert "ben@tala.example" in all_text(unmasked.folder)
    assert "are not masked" in (unmasked.folder / "README.md").read_text()


@pytest.mark.parametrize("count", [12, 40])
def test_the_released_text_is_what_sql_shows(home, count):
    store(home, [row(n, FOOTER) for n in range(count)])
    made = release(home, settings={"release": {"drop_boilerplate": True, "boilerplate_articles": 3}})
    with connect(home) as sql:
        stored = dict(sql.sql("SELECT id, body FROM articles").fetchall())
    assert {one["id"]: one["body"] for one in rows_of(made.folder)} == stored
    assert (FOOTER in all_text(made.folder)) == (count == 12) and "drop_boilerplate has no effect" in made.notes[0]


def test_a_folder_that_has_learned_no_repeats_learns_them_first(home):
    store(home, [row(n, FOOTER) for n in range(40)], curation={"filters": "paper"})
    assert FOOTER not in all_text(release(home).folder)


def test_the_papers_filters_keep_repeated_lines_but_still_mask(home):
    paper = {"curation": {"filters": "paper"}}
    store(home, [row(n, FOOTER, author="ben@tala.example") for n in range(25)], **paper)
    first = rows_of(release(home, settings=paper).folder)[0]
    assert first["body"].endswith(FOOTER) and first["author"] == "[EMAIL]"


def test_the_card_claims_only_the_classes_that_rows_have(home, load):
    store(home, [row(n, category_raw=None) for n in range(10)])
    bare = release(home)
    card = (bare.folder / "README.md").read_text()
    assert "text-classification" not in card and "Class balance" not in card and "predicted_" not in card
    assert set(load(bare.folder)["train"]["category"]) == {None}
    store(home, [10, 11])
    card = (release(home).folder / "README.md").read_text()
    assert "text-classification" in card and "is null: 10 (83.3%)" in card
    assert [name for name in CATEGORIES if f"| {name} |" in card] == ["Sports", "Entertainment"]


@pytest.mark.parametrize(
    ("earlier", "later", "left_out"),
    [("train", "test", 51), ("test", "train", 50), ("validation", "test", 50), ("test", "validation", 51)],
)
def test_a_near_copy_across_splits_is_left_out_and_listed(home, earlier, later, left_out):
    paper = {"curation": {"filters": "paper"}}  # They keep copies.
    copy = row(51, body=f"{row(50).body} Iyon lamang po.", split=later)
    store(home, [*range(10), row(50, split=earlier), copy], **paper)
    made = release(home, settings=paper)
    released = by_number(made.folder)
    assert {50, 51} - released.keys() == {left_out}
    assert [crossing.near_copy_of for crossing in made.manifest.crossing] == [released[101 - left_out]["id"]]
    alone = Selection("fil", where=f"url NOT LIKE '%-{101 - left_out}'")
    assert left_out in by_number(release(home, selection=alone, settings=paper).folder)


def test_only_the_imported_columns_in_use_are_released(home):
    store(home, [*range(9), row(9, extra={"label": "peke", "image": "x", "note": "sarili"})])
    store(home, [row(0, language="ro", extra={"judet": "Cluj"})])
    one = by_number(release(home, settings={"release": {"omit_columns": ["note", "author"]}}).folder)[9]
    assert (one["label"], one["extra_image"]) == ("peke", "x") and not {"judet", "note", "author"} & one.keys()
    with pytest.raises(CorpusmillError, match="cannot include body"):
        release(home, settings={"release": {"omit_columns": ["body"]}})


def test_the_card_claims_only_a_given_licence_and_keeps_names_as_text(home):
    store(home, [row(n, outlet="<b>x</b>|[a](b)") for n in range(10)])
    card = (release(home).folder / "README.md").read_text()
    assert "license" not in card and "No licence is stated" in card
    assert r"| \<b\>x\</b\>\|\[a\](b) | 10 | 2024-01-01 | 2024-01-10 |" in card
    assert "| 1 | Sports | 2 | 0 | 1 | 30.0% |" in card
    licensed = release(home, licence="CC-BY-4.0")
    assert licensed.version == 2 and "license: cc-by-4.0\n" in (licensed.folder / "README.md").read_text()
    assert json.loads((licensed.folder / "manifest.json").read_text())["licence"] == "CC-BY-4.0"


def test_the_card_says_when_no_section_has_a_class(home):
    store(home, [row(n, category_raw="ጤና") for n in range(10)])
    card = (release(home).folder / "README.md").read_text()
    assert "No section was mapped to a class" in card and "[CNP]" not in card


def test_the_card_tells_what_was_chosen_and_how_full_each_column_is(home):
    store(home, [*range(10), row(10, title=None), row(11, body="Maikli.")])
    made = release(home, selection=Selection("fil", outlets=("tala",), since=date(2024, 1, 1)))
    card, words = (made.folder / "README.md").read_text("utf-8"), sum(one["words"] for one in rows_of(made.folder))
    assert f"have {words:,} words" in card and "chosen: tala." in card and "published from 2024-01-01 were" in card
    assert "| title | string | 10 |" in card and "| author | string | 0 |" in card
    assert "| Rejected: too_short | −1 | too few words |" in card and "were not left out" not in card
    loose = release(home, "loose", settings={"release": {"drop_crossing": False}})
    assert "were not left out" in (loose.folder / "README.md").read_text("utf-8")
    columns = card.partition("## Columns")[2].partition("##")[0]
    assert "|  |" not in columns, "Every column has a meaning."


@pytest.mark.parametrize(
    ("curation", "cleaned", "repeats"),
    [({}, True, True), ({"learn_repeats": False}, True, False), ({"filters": "paper"}, False, False)],
)
def test_the_card_says_how_the_texts_were_cleaned(home, curation, cleaned, repeats):
    store(home, range(10), curation=curation)
    card = (release(home, settings={"curation": curation}).folder / "README.md").read_text("utf-8")
    assert ("The texts were cleaned" in card, "Lines that a source repeats" in card) == (cleaned, repeats)
