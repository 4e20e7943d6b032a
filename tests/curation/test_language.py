import pytest

from corpusmill.config.languages import load_languages
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.transforms.characters import fold
from tests.curation.samples import FILIPINO, OTHERS, ROMANIAN, STORIES, curated

QUOTATION = f'"{OTHERS["English"]} We are grateful to all of the workers who were there from the start,"'


@pytest.mark.parametrize("name", OTHERS)
@pytest.mark.parametrize("language", ["fil", "ro", None])
def test_other_languages_are_rejected(name, language):
    result = curated(OTHERS[name], language)
    assert (result.reason, result.language, result.body) == ("language", language, OTHERS[name])


def test_the_detail_names_the_language():
    assert curated(OTHERS["Hiligaynon"], "fil").detail == "reads as Hiligaynon"
    assert curated(OTHERS["Italian"], None).detail.endswith("Italian")


@pytest.mark.parametrize("language", STORIES)
def test_the_text_decides_among_the_profiles(language):
    result = curated(STORIES[language], None)
    assert (result.reason, result.language) == (None, language)
    assert result.language_score > 0.9


def test_romanian_is_kept_with_or_without_diacritics():
    marked, bare = curated(ROMANIAN, "ro"), curated(fold(" ".join(ROMANIAN)), "ro")
    letters = list(filter(str.isalpha, marked.body))
    assert (marked.reason, bare.reason, bare.diacritic_rate) == (None, None, 0)
    assert marked.diacritic_rate == sum(not letter.isascii() for letter in letters) / len(letters)


def test_filipino_that_quotes_much_english_is_kept_and_marked():
    results = [curated([*FILIPINO, f"{QUOTATION} sabi ng alkalde.", f"{QUOTATION} dagdag niya."], "fil") for _ in "ab"]
    assert results[0] == results[1]
    assert results[0].reason is None
    assert results[0].english_share > 0.5
    assert curated(FILIPINO, "fil").english_share == 0


def test_english_that_quotes_some_filipino_is_rejected():
    body = [OTHERS["English"], f'"{FILIPINO[1]}" he said.', OTHERS["English"]]
    assert curated(body, "fil").detail == "reads as English"


def test_filipino_that_is_mostly_english_titles_is_kept():
    body = (
        "Dumalo sa pulong sina Public Works Assistant Secretary John Smith, Regional Development Council Chairman Mark "
        "Brown at National Bridge Program Executive Director Grace White ng Central Office."
    )
    assert curated(body, "fil").reason is None


def test_repetition_is_the_share_already_said():
    assert curated(ROMANIAN, "ro").repetition == 0
    assert curated(ROMANIAN * 4, "ro").repetition == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize(
    ("code", "profile"),
    [
        ("ceb", 'name = "Cebuano"'),
        ("hil", 'name = "Hiligaynon"\nmarkers = "sang kag nga indi ini iya ila gid agud bangud suno"'),
    ],
)
def test_a_few_lines_of_settings_add_a_language(home, code, profile):
    home.root.mkdir(parents=True, exist_ok=True)
    home.settings_file.write_text(f"[languages.{code}]\n{profile}\n")
    languages = load_languages(Settings.load(home))
    for declared in (code, None):
        result = curated(OTHERS[languages[code].name], declared, languages=languages, category_raw="sports")
        assert (result.reason, result.language, result.category) == (None, code, "Sports")
    assert curated(FILIPINO, code, languages=languages).reason == "language"
    assert curated(FILIPINO, None, languages=languages).language == "fil"


def test_a_language_that_nothing_can_detect_is_taken_on_trust_but_never_guessed():
    languages = load_languages(Settings({"languages": {"pam": {"name": "Kapampangan"}}}))
    result = curated(OTHERS["Kapampangan"], "pam", languages=languages)
    assert (result.reason, result.language_score) == (None, None)
    assert curated(OTHERS["English"], None, languages=languages).reason == "language"


@pytest.mark.parametrize("fault", [{"max_html": 10}, {"notices": ["* x"]}, {"categories": {"Sport": []}}, {"mark": ""}])
def test_a_fault_in_a_profile_is_named(fault):
    with pytest.raises(CorpusmillError, match=r"\[languages\.ro\]"):
        load_languages(Settings({"languages": {"ro": fault}}))
