import random

import pytest

from corpusmill.transforms import repair_hints
from corpusmill.transforms.arrays import Texts
from corpusmill.transforms.repairs import Repairs
from corpusmill.transforms.signals import STRICT_QUALITY
from tests.curation.samples import FILIPINO, LANGUAGES, ROMANIAN, curated, curated_together


def with_line(line, language):
    first, last = {"fil": FILIPINO, "ro": ROMANIAN}[language]
    return curated([first, line, last], language)


@pytest.mark.parametrize(
    ("found", "mended"),
    [
        ("Ana Pop , primar,spune totul .", "Ana Pop, primar, spune totul."),
        ("Au venit Ana;Ion și Dan,.", "Au venit Ana; Ion și Dan."),
        ("Au venit toți. ,. Apoi au plecat.", "Au venit toți. Apoi au plecat."),
        ("Podul ,,Unirea” e gata.", "Podul „Unirea” e gata."),
        ("Banii vin din bugetulPrimăriei de anul trecut.", "Banii vin din bugetul Primăriei de anul trecut."),
        ("Toate lu- crări sunt lucrări noi.", "Toate lucrări sunt lucrări noi."),
        ("Peste râu e un po d vechi.", "Peste râu e un pod vechi."),
        ("A venit primarul ,dar a plecat.", "A venit primarul, dar a plecat."),
        (". Podul e gata de azi.", "Podul e gata de azi."),
        ("Consiliul Local(CLV)va da 9 lei(doi euro).", "Consiliul Local (CLV) va da 9 lei (doi euro)."),
        ("Podul „Unirea”este gata, iar barca,„Lotca”, nu.", "Podul „Unirea” este gata, iar barca, „Lotca”, nu."),
        (
            "Costă cu15 lei mai mult: 40milioane, nu 30 milioane.",
            "Costă cu 15 lei mai mult: 40 milioane, nu 30 milioane.",
        ),
        ("Hramul e de Sf.Andrei, într -un sat mic.", "Hramul e de Sf. Andrei, într-un sat mic."),
        ("♦ Podul e gata la Vadu l Barca merge la muzeu.", "♦ Podul e gata la Vadu ♦ Barca merge la muzeu."),
    ],
)
def test_spaces_and_commas_are_mended(found, mended):
    result = with_line(found, "ro")
    assert result.body.split("\n")[1] == mended


@pytest.mark.parametrize(
    "sound",
    [
        "Costă 3,5 lei, calibrul e .45, iar restul ... nu se știe.",
        "Vezi datele la https://a.example/x,yz;ab?id=1 până mâine, scrie MarketWatch despre eMAG.",
        "Monedele sub- și supraevaluate stau la litera b din lege, la 20 de m distanță.",
        "Fii atent(ă) la (re)evaluare, la cei 40 km2 de la antena3 și la „click”ul dat pe 4wheel.",
        "Podul Carol l Întemeietorul are media la Filologie- 8,70, față de Filologie-8,20.",
        "Primarul a spus că ,podul vechi' rămâne, iar proiectul Node.Js nu.",
    ],
)
def test_sound_spaces_stay(sound):
    result = with_line(sound, "ro")
    assert (result.body.split("\n")[1], result.repairs, result.damage) == (sound, 0, None)


@pytest.mark.parametrize(
    ("line", "language", "damage"),
    [
        ("Nagkakahalaga ito ng ?530,400 sa ngayon.", "fil", "lost_letters"),
        ("Ei vin din Bucure\ufffdti mâine.", "ro", "lost_letters"),
        ("Ieri s-a semnat un c ontract nou.", "ro", "split_words"),
        ("Potrivit primarului, c ontractul e nou.", "ro", "split_words"),
        ("Sinabi ng kapitan na ,.", "fil", "lost_words"),
    ],
)
def test_what_cannot_be_repaired_is_named(line, language, damage):
    result = with_line(line, language)
    assert (result.damage, result.reason) == (damage, None)
    assert result.quality < STRICT_QUALITY


@pytest.mark.parametrize(
    ("found", "mended"),
    [
        ("Dumating nang alas- 4 ang mga taga -baryo.", "Dumating nang alas-4 ang mga taga-baryo."),
        ("“Tapos na ang tulay,”sabi ni Sgt.Reyes.", "“Tapos na ang tulay,” sabi ni Sgt. Reyes."),
        ("Tapos na ang tulay sa nayon.?Masaya ang lahat.", "Tapos na ang tulay sa nayon. Masaya ang lahat."),
        ("Ito ang “tulay”ng bayan- masaya ang lahat.", "Ito ang “tulay”ng bayan- masaya ang lahat."),
    ],
)
def test_filipino_spaces(found, mended):
    assert with_line(found, "fil").body.split("\n")[1] == mended


def test_a_prefix_stays_on_its_number_in_a_language_without_a_profile():
    text = "Zambuko rakavhurwa mugore ra2022 uye vana vanoenda kuchikoro mugore ra 2023 vasina igwa."
    assert Repairs(LANGUAGES["sn"]).mend_all(text).text == text


def test_no_repair_is_missed_for_want_of_a_sign():
    chance, repairs = random.Random(0), Repairs(LANGUAGES["ro"])
    pieces = ["podul", "Satul", "din", "di", "n", "ă", "ș", " ", " ", " ", ".", ",", ";", "?", "”", "„", "-", "\n", ")"]
    pieces += ["(", "(BNR)", "15", "într"]
    texts = ["".join(chance.choices(pieces, k=chance.randint(0, 7))) for _ in range(5000)]
    for text, signs in zip(texts, repair_hints.find_signs(Texts(texts)), strict=True):
        if signs == 0:
            assert repairs.mend_all(text) == repairs.mend_all(text, signs)


def test_a_usual_text_is_cleaned_as_it_would_be_with_an_unusual_character():
    chance = random.Random(1)
    pieces = [
        "podul",
        "Satul",
        "şi",
        "ţ",
        " ",
        " ",
        ".",
        ",",
        "”",
        "-",
        "\n",
        "\r",
        "\t",
        "\xad",
        "\xa0",
        "&amp;",
        "&#351;",
    ]
    texts = ["".join(chance.choices(pieces, k=chance.randint(0, 12))) for _ in range(1500)]
    plain, marked = (
        curated_together([{"body": mark + text, "language": "ro"} for text in texts], "standard")
        for mark in ("", "\ufeff")
    )
    assert [(one.body, one.repairs) for one in plain] == [(one.body, one.repairs) for one in marked]
