import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.records import CATEGORIES
from corpusmill.transforms.curate import CurationSettings
from corpusmill.transforms.words import count_words
from tests.curation.samples import FILIPINO, OTHERS, ROMANIAN, curated, curated_together

both_modes = pytest.mark.parametrize("filters", ["standard", "paper"])
WORDS = " ".join(FILIPINO * 3).split()


@both_modes
def test_fifteen_words_are_enough(filters):
    assert curated(" ".join(WORDS[:15]), "fil", filters).reason is None
    short = curated(" ".join(WORDS[:14]), "fil", filters)
    assert (short.reason, short.words, short.body) == ("too_short", 14, " ".join(WORDS[:14]))


@both_modes
def test_a_quarter_may_be_non_latin(filters):
    latin = " ".join(WORDS)[:298] + ". "
    assert curated(latin + "ж" * 100, "fil", filters).reason is None
    assert curated(latin + "ж" * 101, "fil", filters).reason == "non_latin"


def test_diacritics_digits_and_punctuation_are_latin():
    assert curated("ăș ñệ 2024 „—” €₱…«» " * 5, "ro", "paper").reason is None


@both_modes
@pytest.mark.parametrize("tag", ["<br>", "</div>", "<br/>", "</widget>", "&lt;br&gt;"])
def test_a_tenth_may_be_html(filters, tag):
    count = 5 if filters == "paper" and "&" in tag else 10  # Undecoded, an escaped tag is two entities.
    words = WORDS[: 100 - count]
    assert curated(" ".join(words + [tag] * count), "fil", filters).reason is None
    rejected = curated(" ".join(words[1:] + [tag] * (count + 1)), "fil", filters)
    assert rejected.reason == "html"
    assert rejected.body.startswith(" ".join(words[1:]))


def test_a_little_markup_is_cleaned():
    first, second = FILIPINO[0], " ".join(FILIPINO * 3)
    body = f'<p class="a">{first}</p><script>if (a < b) show();</script><!-- ad --><p><b>{second}</b></p>'
    result = curated(body, "fil")
    assert (result.reason, result.body) == (None, f"{first}\n{second}")


def test_angle_brackets_as_quotation_marks_stay():
    body = f"{ROMANIAN[0]} Nava <Speranța> <a plecat ieri>, iar 3 < 5 și 7 > 2."
    assert curated(body, "ro").body == body


def test_escaped_letters_are_html_only_to_the_paper():
    body = " ".join(ROMANIAN).replace("î", "&icirc;").replace("ă", "&#259;")
    assert curated(body, "ro").body == " ".join(ROMANIAN)
    assert curated(body, "ro", "paper").reason == "html"


def test_the_papers_setting_does_nothing_else():
    body = f"MANILA, Philippines — {OTHERS['English']}\n\nBASAHIN: Iba&nbsp;pa\xad"
    result = curated(body, "fil", "paper", category_raw="Palaro")
    assert (result.reason, result.body, result.dateline, result.category) == (None, body, None, "Sports")


def test_a_wrong_setting_or_language_is_named():
    with pytest.raises(CorpusmillError, match=r"\[curation\].*filters"):
        Settings({"curation": {"filters": "none"}}).section("curation", CurationSettings)
    with pytest.raises(CorpusmillError, match="no language `xx`"):
        curated("text", "xx")


PIECES = st.sampled_from(
    [*FILIPINO, *ROMANIAN, "\n", " ", "Citește și:", "— FRJ", "<p>", "&amp;", "\ud800", "\x00", "Ã"]
)
TEXTS = st.lists(PIECES | st.text(max_size=8), max_size=8).map("".join)
DRAFTS = st.builds(dict, body=TEXTS, language=st.sampled_from(["fil", "ro", None]), title=TEXTS, url=st.none() | TEXTS)


@both_modes
@given(st.lists(DRAFTS, max_size=4))
def test_any_text_gets_one_result_whatever_its_batch(filters, drafts):
    results = curated_together(drafts, filters)
    assert results == [curated_together([draft], filters)[0] for draft in drafts]
    for result in results:
        assert result.words == count_words(result.body)
        assert result.category in (*CATEGORIES, None)
        assert bool(result.reason) == bool(result.detail)
        assert all(0 <= value <= 1 for value in (result.english_share, result.diacritic_rate, result.repetition))
        if filters == "standard" and result.body:
            assert all(line and line == line.strip() for line in result.body.split("\n"))
