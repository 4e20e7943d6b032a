import random
from collections import Counter

import pytest

import corpusmill
from corpusmill.config import cldr
from corpusmill.config.languages import find_language, load_languages
from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.transforms.characters import fold
from corpusmill.transforms.language import LanguageTest
from corpusmill.transforms.likeness import Shingled, compare
from corpusmill.transforms.sketches import sketch
from corpusmill.transforms.words import count_words
from corpusmill.warehouse.imports.advice import why_rejected
from corpusmill.warehouse.languages import learn_language
from corpusmill.warehouse.storage.store import Tally
from tests.curation.samples import FILIPINO, LANGUAGES, OTHERS, ROMANIAN, STORIES, curated

THAI = (
    "เมื่อวานนี้เทศบาลเปิดสะพานแห่งใหม่ที่เชื่อมหมู่บ้านสองแห่งริมแม่น้ำ หลังจากก่อสร้างมานาน ๓ ปี "
    "นายกเทศมนตรีกล่าวว่าเด็กๆไม่ต้องนั่งเรือไปโรงเรียนอีกต่อไป และชาวนาจะนำข้าวไปขายที่ตลาดได้เร็วขึ้น "
    "ส่วนถนนที่เชื่อมกับสะพานจะสร้างเสร็จภายในปีหน้า"
)
AMHARIC = (
    "የከተማው አስተዳደር ሁለት መንደሮችን የሚያገናኝ አዲስ ድልድይ ትናንት መርቆ ከፈተ። ከንቲባው እንደተናገሩት ልጆች ከእንግዲህ "
    "ወደ ትምህርት ቤት ለመሄድ ወንዙን በጀልባ መሻገር አያስፈልጋቸውም።"
)
NEPALI = (
    "नगरपालिकाले हिजो दुई गाउँलाई जोड्ने नयाँ पुलको उद्घाटन गरेको छ। अब बालबालिकाले विद्यालय जान डुङ्गा चढ्नु "
    "पर्दैन भनेर नगर प्रमुखले बताउनुभयो।"
)
PIDGIN = (
    "Di goment don open new bridge wey join two villages afta three years of work. Di mayor tok say pikin dem no go "
    "need enter boat again wen dem dey go school."
)
RUNDI = (
    "Abategetsi baraye buguruye ikiraro gishasha gihuza imitumba ibiri. Musitanteri yavuze ko ivyo bizofasha cane "
    "abana bafise ingorane zo gushika kw'ishure canke kw'isoko."
)
KINYARWANDA = (
    "Abayobozi baraye bafunguye ikiraro gishya gihuza imidugudu ibiri. Umuyobozi yavuze ko ibyo bizafasha cyane "
    "abana bafite ikibazo cyo kugera ku ishuri cyangwa ku isoko."
)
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


def test_filipino_that_is_mostly_local_names_is_kept():
    body = (
        "Dinakip ng Lawis City Police Office (LCPO) ang dalawa sa mga suspek na sina Jose Ramos, 49; Pedro Santos, 21; "
        "Mario Reyes, 19, at Juan Cruz."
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


@pytest.mark.parametrize(
    ("code", "text", "neighbour"),
    [
        ("am", AMHARIC, NEPALI),
        ("amh", AMHARIC, THAI),
        ("npi", NEPALI, AMHARIC),
        ("th", THAI, AMHARIC),
        ("pcm", PIDGIN, OTHERS["Italian"]),
        ("run", RUNDI, KINYARWANDA),
        ("rw", KINYARWANDA, RUNDI),
        ("ilo", OTHERS["Ilocano"], " ".join(FILIPINO)),
        ("en", OTHERS["English"], PIDGIN),
    ],
    ids=lambda value: value[:3],
)
def test_a_code_alone_keeps_a_language_and_not_its_neighbour(code, text, neighbour):
    test = LanguageTest(find_language(code, LANGUAGES))
    assert test.judge(text).fits
    assert not test.judge(neighbour).fits
    assert test.judge(OTHERS["English"]).fits == (code == "en")
    article = corpusmill.curate(text, code, date="4 March 2024")
    assert (article.reason, article.language, article.published_on.day) == (None, code, 4)


def test_every_named_language_has_a_profile_that_turns_english_away():
    for code in random.Random(0).sample(sorted(cldr.names().keys() - {"en", "tl"}), 60):
        assert not LanguageTest(LANGUAGES[code]).judge(OTHERS["English"]).fits, code


@pytest.mark.parametrize(("code", "table"), [("am", {}), ("amh", {"name": "Amharic"}), ("mine", {"name": "amharic"})])
def test_a_profile_takes_its_defaults_from_its_code_or_name(code, table):
    language = load_languages(Settings({"languages": {code: table}}))[code]
    assert (language.name.title(), language.zone, language.own_scripts()) == (
        "Amharic",
        "Africa/Addis_Ababa",
        ("Ethi",),
    )


@pytest.mark.parametrize(
    ("code", "advice"),
    [("fli", "ISO 639"), ("amharik", "Amharic is `am`"), ("AM", "`am`"), ("ron", "`ro`"), ("tgl", "`fil`"), ("", "")],
)
def test_a_mistyped_code_is_refused(code, advice):
    with pytest.raises(CorpusmillError, match=f"no language `{code}`.*{advice}"):
        corpusmill.curate(AMHARIC, code)


def test_words_are_found_without_spaces():
    assert 45 < count_words(THAI) < 70
    assert count_words(AMHARIC.replace(" ", "፡")) == count_words(AMHARIC) == len(AMHARIC.split())
    assert count_words("Orașul 北京 – capitala") == 4


def test_a_thai_copy_is_found_and_other_texts_keep_their_words():
    sketches = sketch([THAI, THAI.replace(" ", "").replace("๓", "3") + "ด้วย", ROMANIAN[0]])
    first, second = (Shingled(words := sketches.words_of(row), words < 0) for row in (0, 1))
    assert compare(first, second).is_copy
    assert (sketches.bands[0] == sketches.bands[1]).any()
    assert list(sketches.words_of(2)) == list(sketch(ROMANIAN[:1]).words)


def shuffled(text, count, seed):
    choose = random.Random(seed).choices
    return [" ".join(choose(text.lower().split(), k=30)) for _ in range(count)]


@pytest.mark.parametrize("source", ["file", "stored"])
def test_a_language_is_learnt_into_the_settings(home, tmp_path, source):
    own, other = OTHERS["Kapampangan"], OTHERS["Bikol"]
    samples, neighbour = tmp_path / "own.csv", tmp_path / "other.txt"
    samples.write_text("text\n" + "\n".join(f'"{text}"' for text in shuffled(own, 30, 0)))
    neighbour.write_text("\n".join(shuffled(other, 30, 1)))
    corpus = corpusmill.open(home.root)
    home.settings_file.write_text("# Mine.\n")
    assert corpusmill.curate(other, "tiv").reason is None  # Nothing is known of this code's words.
    if source == "stored":
        corpus.import_files(samples, language="tiv")
        learn_language(home, corpus.settings, "tiv")
    else:
        assert learn_language(home, corpus.settings, "tiv", [samples], {"bik": neighbour}).neighbours_kept == {
            "Bikol": 0
        }
    assert "# Mine." in home.settings_file.read_text()
    reasons = [corpusmill.curate(text, "tiv", settings=corpus.settings).reason for text in (own, other)]
    assert reasons == [None, "language"]


def test_learning_needs_enough_samples(home, tmp_path):
    (file := tmp_path / "english.txt").write_text("\n".join(f"{OTHERS['English']} {n}" for n in range(30)))
    with pytest.raises(CorpusmillError, match="20 different texts in Tiv, and has 0"):
        learn_language(home, Settings(), "tiv", [file])
    assert not home.settings_file.exists()


def test_mostly_rejected_rows_get_a_cause_and_a_remedy():
    assert why_rejected(Tally(5, reasons=Counter(too_short=5)), LANGUAGES["ro"], "news") == []
    lines = why_rejected(Tally(1, reasons=Counter(too_short=6, advert=3, html=1)), LANGUAGES["ro"], "news")
    assert "10 of 11" in lines[0]
    assert "`min_words` under [languages.ro]" in lines[1]
    assert "3 of them were rejected as `advert`" in lines[2]
