import pytest

from corpusmill.transforms.hyphens import breakable_words, without_breaks
from corpusmill.transforms.repeat_learning import learn
from corpusmill.transforms.repeats import Repeats
from tests.curation.samples import FILIPINO, LANGUAGES, ROMANIAN, curated
from tests.sites import story

LINES = [
    *ROMANIAN,
    "Lucrările au costat patru milioane de lei, iar constructorul promite că va întreține podul încă zece ani.",
    "Barcagiii spun că vor plimba turiști pe râu, fiindcă sătenii nu mai au nevoie de ei în fiecare dimineață.",
]
BODY = "\n".join(LINES)
STORIES = ["\n".join(story(number, "ro").paragraphs) for number in range(60)]


def cleaned(line, place):
    return curated([*LINES[:place], line, *LINES[place:]], "ro").body


@pytest.mark.parametrize("place", [2, 4])
@pytest.mark.parametrize(
    "stray",
    [
        "Vedeta care a uimit Europa. Imagini nemaivăzute dintr-o vacanță exotică alături de familia regală",
        "Cum arată cel mai scump hotel deschis vreodată într-un deșert african - GALERIE FOTO",
        "What a lovely morning across these quiet valleys, thanks everyone #bridges",
        "Primăria Vadu/Facebook",
        "Gazetavadu.ro",
        "Prețul biletelor. Vedeți aici toate tarifele",
        "Etichete: pod nou , primaria vadu , lucrari publice",
        "12 comentarii",
    ],
)
def test_a_line_that_is_foreign_to_the_story_goes(stray, place):
    assert cleaned(stray, place) == BODY


@pytest.mark.parametrize("tail", ["Reporteri: Ana Pop, Ion Rus, Dana Olt", "Ana Pop, director Vadu Invest"])
def test_a_signature_goes(tail):
    assert cleaned(tail, 4) == BODY


@pytest.mark.parametrize(
    ("line", "place"),
    [
        ("Lucrările au costat patru milioane. Constructorul promite că va întreține podul pentru sătenii săi", 2),
        ("Urmează alte investiții importante pentru întreaga regiune montană", 2),
        ("Vedeta care a uimit Europa a venit și ea. Imaginile nemaivăzute au ajuns repede la familia regală.", 2),
        ("Deocamdată nimeni nu cunoaște valoarea despăgubirilor cerute, notează agenția", 4),
        ("Sătenii spun că lucrările pentru podul acesta au costat prea multe milioane", 4),
        ("„Vremea frumoasă aduce mereu oaspeți numeroși dinspre munte #vara”", 2),
    ],
)
def test_subheadings_sentences_and_quotations_stay(line, place):
    assert line in cleaned(line, place).split("\n")


@pytest.mark.parametrize(
    "found",
    [f"Autor: Ana Pop {BODY}", f"4/mart./2024 Ana Pop Social 576\n{BODY}", f"{BODY} * * *", f"{BODY} 1 of 8"],
)
def test_bylines_and_counters_at_the_edges_go(found):
    assert curated(found, "ro").body == BODY


def test_a_name_after_the_lead_goes():
    lead = " ".join(LINES[:2])
    assert curated([f"{lead} Ana Pop", *LINES[2:]], "ro").body.split("\n") == [lead, *LINES[2:]]


def test_a_lead_that_is_also_the_title_stays():
    lead = f"{LINES[0][:-1]}, spun sătenii de pe ambele maluri."
    assert curated([lead, *LINES[1:]], "ro", title=lead[:-1]).body.startswith(lead)


@pytest.mark.parametrize(
    "left",
    [
        "JUST IN: Bagong tulay, binuksan na sa Brgy. Ilog. | via",
        "FLASH REPORT: Bagong tulay, binuksan na sa bayan | via @ana_cruz",
        "| via Ana Cruz",
        "@radyobayan @balita",
        "????",
        "Narito ang kabuuan ng video mula sa munisipyo:",
    ],
)
def test_what_an_embed_left_in_a_flat_text_goes(left):
    assert curated(f" {left} ".join(FILIPINO), "fil").body == " ".join(FILIPINO)


def test_a_footer_with_a_changing_name_is_learned_but_a_formula_is_not():
    names = [f"{first} {last}" for first in ("Ana", "Ion", "Dana Maria") for last in ("Pop", "Rus", "Olt", "Dan")]
    signed = [f"{body} Scris de {names[place % 12]} pentru cititorii noștri." for place, body in enumerate(STORIES)]
    assert list(map(Repeats(learn(signed, LANGUAGES["ro"])).cut, signed)) == STORIES
    formula = [f"{body} Ancheta este condusă de {name}." for body, name in zip(STORIES, names, strict=False)]
    assert learn(formula + STORIES[12:], LANGUAGES["ro"]) == set()


WORDS = ["bawal", "pangulo", "dating", "naturang", "kalidad", "tumagal", "maging", "solusyon", "pasyente"]
BROKEN = "ba-wal pa-ngulo da-ting natu-rang ka-lidad tu-magal ma-ging solus-yon pas-yente"
WHOLE = [f"Ang {' '.join(WORDS)} nagulat tagasuporta suporta resign {number}." for number in range(9)]


def test_an_outlet_that_breaks_words_has_them_joined():
    bodies = [*WHOLE, f"{WHOLE[0]} Ang {BROKEN} taga-suporta"]
    repeats = Repeats(f"word:{word}" for word in breakable_words(bodies))
    assert repeats.cut(f"Ba-wal ang {BROKEN}.") == f"Bawal ang {' '.join(WORDS)}."
    assert "word:bawal" in learn(bodies, LANGUAGES["fil"])
    meant = "Nag-ulat ang taga-suporta ng re-sign sa ika-10 araw-araw."
    assert without_breaks(meant, frozenset(breakable_words(bodies))) == meant


def test_a_few_hyphens_teach_nothing():
    assert breakable_words([*WHOLE, f"{WHOLE[0]} Ang ba-wal na pa-ngulo da-ting"]) == set()


def test_a_hyphen_between_two_words_is_a_spelling():
    bodies = [*(f"{body} kapitbahay tagalooban" for body in WHOLE), f"{WHOLE[0]} Ang {BROKEN} sa bahay at looban"]
    meant = "Ang kapit-bahay ay taga-looban."
    assert without_breaks(f"Ba-wal. {meant}", frozenset(breakable_words(bodies))) == f"Bawal. {meant}"


@pytest.mark.parametrize(
    "stray",
    [
        "The new bridge is finally open to all of us. #Vadu @primaria.",
        "Crowds are walking over the river for the first time today",
        "Everyone is on the bridge tonight. pic.twitter.com/a1B2c3D4e5",
        "LOOK: Primii oameni care au trecut podul dimineață.",
        "Captură de ecran: Facebook/ Primăria Vadu",
        "Figura 2. Traficul pe pod, pe ore",
        "Reddit",
    ],
)
def test_posts_and_captions_that_read_as_sentences_go(stray):
    assert cleaned(stray, 2) == BODY


def test_an_english_quotation_stays():
    assert "“We are open to all of the people,” #Vadu" in cleaned("“We are open to all of the people,” #Vadu", 2)


@pytest.mark.parametrize(
    "tail", ["Vezi cum arată cele mai vechi poduri din țară!", "Dana Olteanu este directoarea Muzeului Apelor"]
)
def test_a_pointer_or_a_note_on_the_writer_goes(tail):
    assert cleaned(tail, 4) == BODY


@pytest.mark.parametrize(
    "flash",
    [
        "LOOK: Mga batang tumatawid sa Brgy. Ilog ngayong umaga @radyobayan ",
        "JUST IN: Binuksan na ang bagong tulay sa Tarlac City. ",
        "BASAHIN: Bagong kalsada sa bundok, bubuksan na sa Hunyo",
    ],
)
def test_a_flash_goes_from_a_flat_text(flash):
    assert curated(f"{FILIPINO[0]} {flash}{FILIPINO[1]}", "fil").body == " ".join(FILIPINO)


def test_key_points_that_the_story_repeats_go():
    lines = [*LINES, *story(1, "ro").paragraphs[:2]]
    assert curated([LINES[1], LINES[3], *lines], "ro").body.split("\n") == lines


def test_a_sentence_on_two_lines_is_joined():
    assert curated(BODY.replace("promite că", "promite\ncă"), "ro").body == BODY


def test_a_last_sentence_stays_between_a_link_and_a_sign_off():
    body = f"{FILIPINO[0]}BASAHIN: Bagong kalsada sa bundok, bubuksan na{FILIPINO[1]}—ABC, GMA News"
    assert curated(body, "fil").body == " ".join(FILIPINO)


def test_roles_and_names_in_brackets_go():
    assert curated(f"{BODY} (AS - autor: Ana Pop, editor: Ion Rus)", "ro").body == BODY
