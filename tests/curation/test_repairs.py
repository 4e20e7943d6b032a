import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.transforms.repairs import Repairs
from tests.curation.samples import LANGUAGES

FILIPINO, ROMANIAN = Repairs(LANGUAGES["fil"]), Repairs(LANGUAGES["ro"])


@pytest.mark.parametrize(
    "sound",
    [
        "Dumating ang tulong. Ayon sa kapitan, sapat ito. Sa MRT. Sa wakas!",
        'Umalis sila kahapon. "Babalik kami," aniya. "Bukas na." Natuwa ang lahat.',
        "Natapos ang pulong. “Salamat.” “Walang anuman.” Bakit? Sa ulan (muli). Tumila rin.",
        "Мост открыли вчера. Жители довольны.",
    ],
)
def test_glued_sentences_are_parted_and_counted(sound):
    glued = sound
    for end in (".", "?", ".”", '."'):
        glued = glued.replace(f"{end} ", end)
    assert FILIPINO.mend(glued) == (sound, len(sound) - len(glued))


@pytest.mark.parametrize(
    "text",
    [
        "www.Bayan.Gov.ph",
        "Juan.Cruz@balita.example",
        "https://a.example/ulat.Html",
        "Booking.Com",
        "ASP.NET",
        "Ph.D.",
        "U.S.Army",
        "Lt.Col. Cruz",
        "S.C.Drumuri",
        "d.Hr.",
        "ulat.PDF",
        "3.5G",
        "ayun...Bakit",
    ],
)
def test_addresses_and_abbreviations_stay_even_among_glued_sentences(text):
    assert FILIPINO.mend(f"Nabasa namin.Nasa {text} ito.")[0] == f"Nabasa namin. Nasa {text} ito."


@pytest.mark.parametrize(
    "sound",
    [
        "Prețul pieței a scăzut după ședința de marți și rămâne sub așteptări.",
        "Instituția deține puține acțiuni în țară, însă același fond există și în oraș acum.",
        "Numărul de lucrări către care se îndreaptă banii crește.",
    ],
)
def test_letters_set_apart_are_joined(sound):
    broken = " ".join(sound.translate({ord(letter): f" {letter} " for letter in "ășț"}).split())
    assert ROMANIAN.mend(broken.replace(" ,", ",").replace(" .", "."))[0] == sound


def test_a_letter_before_a_name_joins_only_a_word_that_the_text_has():
    assert ROMANIAN.mend("Au venit Maria ș Tudor.") == ("Au venit Maria ș Tudor.", 0)
    assert ROMANIAN.mend("În Timiș plouă, iar în Timi ș Tudor cântă.")[0] == "În Timiș plouă, iar în Timiș Tudor cântă."


def test_lookalikes_are_restored_beside_foreign_names():
    mended = ROMANIAN.mend("Echipa din Bucureºti joacã la São Paulo ºi la Guimarães, în þara lui João, la 30º.")[0]
    assert mended == "Echipa din București joacă la São Paulo și la Guimarães, în țara lui João, la 30º."


@pytest.mark.parametrize(
    "text", ["Pe Maracanã, la São Paulo.", "Þór e la nº 5.", "Literele ă, ș și ț lipsesc.", "școli, spitale ș.a. noi"]
)
def test_sound_letters_stay(text):
    assert ROMANIAN.mend(text) == (text, 0)


@given(
    st.lists(st.sampled_from(["pod", "Sat", " ", "ă", "ș", "ț", ".", "?", '"', "”", "„", "\n", "și", ")"])).map("".join)
)
def test_repairs_change_nothing_but_spaces(text):
    assert ROMANIAN.mend(text)[0].replace(" ", "") == text.replace(" ", "")
