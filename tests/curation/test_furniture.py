import pytest

from tests.curation.samples import FILIPINO, OTHERS, ROMANIAN, curated

TITLE = "Podul dintre cele două sate s-a deschis"
BODY = "\n".join(ROMANIAN)


@pytest.mark.parametrize(
    "junk",
    [
        TITLE,
        f"{TITLE.upper()} | VIDEO",
        "Publicat: Luni, 4 Martie 2024, 09:10 | Actualizat Marti, 5 Martie 2024, 11:00",
        "Articol de Ana Pop - Publicat luni, 04 martie 2024 09:10",
        "Updated March 4, 2024, 9:10 am",
        "04.03.2024, 09:10",
        "Podul, văzut de pe mal. / Foto: arhiva comunei",
        "Barca de altădată Sursa foto: Ion Rus",
        "Imaginea 2/14: Podul la apus",
        "Ion Rus / Getty Images",
        "pic.twitter.com/a1B2c3D4e5 — Comuna Vadu (@vadu) March 4, 2024",
        "A post shared by Comuna Vadu (@comuna.vadu)",
        "https://ziar.example/alt-pod",
        "[Cum a ajuns barca veche la muzeul din oraș]",
        "Lista lucrărilor o găsiți AICI.",
        "__________",
    ],
)
@pytest.mark.parametrize("place", [0, 1, 2])
def test_furniture_goes_wherever_it_stands(junk, place):
    assert curated([*ROMANIAN[:place], junk, *ROMANIAN[place:]], "ro", title=TITLE).body == BODY


@pytest.mark.parametrize(
    "head",
    ["Ana Pop\nPolitică\n", "Ana Pop • Ziar.ro\n", "Ana POP | 04 Mar 2024 • 09:10 ", "Luni, 4 martie 2024 09:10 "],
)
def test_names_and_stamps_before_the_lead_go(head):
    assert curated(head + BODY, "ro").body == BODY


@pytest.mark.parametrize(
    "tail",
    [
        "\nCine a tăiat panglica noului drum... Ce spun barcagiii despre pod...",
        "\nCine a tăiat panglica noului drum…\nCe spun barcagiii despre pod…\npod\nlucrari publice",
        "\n#pod #comuna",
        "\nana.pop@ziar.example",
        "\nAna Pop",
        " Ana Pop",
        "\nImaginile de la fața locului:",
        "\nRestul poveștii pe ziar.ro",
    ],
)
def test_what_trails_the_story_goes(tail):
    assert curated(BODY + tail, "ro").body == BODY


@pytest.mark.parametrize(
    "text",
    [
        "Cursul BNR de vineri:\nEuro\n4,9712\nDolar american\n4,5810",
        "COD GALBEN\nValabil: 04.03.2024, 10:00 – 05.03.2024, 21:00",
        "Interval: 4 martie 2024, 10:00",
        "Lista cuprinde:\nciment\nnisip",
        "Cererea se depune la:\nhttps://comuna.example/cereri",
        "Publicat în 2019, studiul arăta că podul se poate face în doi ani.",
        "Poate că la anul va veni și rândul drumului...",
        "Pe 4 martie 2024 Guvernul a aprobat banii pentru al doilea pod, care va fi gata abia peste câțiva ani.",
    ],
)
@pytest.mark.parametrize("place", [0, 1, 2])
def test_the_storys_own_lines_stay(text, place):
    body = "\n".join([*ROMANIAN[:place], text, *ROMANIAN[place:]])
    assert curated(body, "ro", title=TITLE).body == body


def test_headings_of_one_word_stay():
    body = "\n".join(["Berbec", ROMANIAN[0], "Taur", ROMANIAN[1], "Gemeni", ROMANIAN[0].replace("ieri", "azi")])
    assert curated(body, "ro").body == body


def test_a_title_goes_where_it_runs_into_the_lead_but_not_where_it_was_taken_from_it():
    assert curated(f"Un pod nou peste malul râului {BODY}", "ro", title="Un pod nou peste malul râului").body == BODY
    assert curated(BODY, "ro", title="Primăria a deschis ieri un pod").body == BODY


def test_shapes_need_no_profile():
    story = OTHERS["Spanish"]
    body = f"Un puente nuevo\nPublicado: 4 marzo 2024, 09:10\nEl puente. | Foto: Ana Ruiz\n{story}\npuente\nobras"
    assert curated(body, "es", title="Un puente nuevo").body == story


@pytest.mark.parametrize(
    "link",
    [
        "Read also Aktres, nagbakasyon sa isla kasama ang kanyang ina",
        "Read also Sen. Ana Lim, dumalaw kay Gob. Ben Cruz",
        'Read also Aktor sa bagong pelikula: "Masaya ako rito"',
        "Read also Aktres, nagbakasyon sa isla ng ina Read also Bagong kalsada sa bundok, bubuksan na",
        "BASAHIN: Bagong kalsada sa bundok, bubuksan sa Hunyo",
    ],
)
def test_a_link_goes_from_a_body_without_line_breaks(link):
    assert curated(f"{FILIPINO[0]} {link} {FILIPINO[1]}", "fil").body == " ".join(FILIPINO)


def test_an_embedded_posts_words_stay_and_a_hidden_address_is_masked():
    body = [ROMANIAN[0], "Podul e gata! https://t.co/a1B2c3D4e5", "Scrieți la [email\xa0protected] .", ROMANIAN[1]]
    assert curated(body, "ro").body.split("\n")[1:3] == ["Podul e gata!", "Scrieți la [EMAIL]."]


def test_the_papers_filters_keep_it_all():
    body = f"{TITLE}\nFoto: Ana Pop\n{ROMANIAN[0]}{ROMANIAN[1]} totalã\npod\napa"
    assert curated(body, "ro", "paper", title=TITLE).body == body


def test_the_rows_own_section_and_author_go_from_above_the_lead():
    found = curated(
        ["Bănci și asigurări", "redacția", *ROMANIAN], "ro", category_raw="Bănci și asigurări", author="redacția"
    )
    assert found.body == BODY


STUB = "pic.twitter.com/a1B2c3D4e5 — Vadu News (@vadu) March 4, 2024"


@pytest.mark.parametrize(
    "post",
    [
        f" The new bridge is open. No more boats! {STUB}",
        f"\nOPEN AT LAST!\nThe mayor calls the bridge “a gift” for both villages.\n\nMore soon {STUB}",
    ],
)
def test_a_post_goes_whole_where_it_runs_into_a_paragraph_or_fills_several(post):
    assert curated(f"{ROMANIAN[0]}{post}\n{ROMANIAN[1]}", "ro").body == BODY


@pytest.mark.parametrize("own", ["Podul are opt piloni.", "Totul merge bine, scrie The Vadu Post.", "„It is done.”"])
def test_the_sentence_before_a_post_stays(own):
    found = f"{ROMANIAN[0]} {own} The new bridge is open to all. {STUB}\n{ROMANIAN[1]}"
    assert curated(found, "ro").body == f"{ROMANIAN[0]} {own}\n{ROMANIAN[1]}"


@pytest.mark.parametrize(
    "head", ["Burse - Fonduri mutuale\n", "Regional\nVadu\nDe\nAna POP\n-\n", "Ana Pop, director Podul Nou SRL\n"]
)
def test_sections_and_writers_above_the_lead_go(head):
    body = f"{' '.join(ROMANIAN)}\nBarca veche merge la muzeu."
    assert curated(head + body, "ro").body == body


def test_links_to_galleries_go_one_after_another():
    links = "Cum arată podul nou. Galerie FOTO\nCum arăta barca veche - GALERIE FOTO"
    assert curated([ROMANIAN[0], links, ROMANIAN[1]], "ro").body == BODY


def test_a_heading_that_its_picture_repeats_stays_once():
    found = [ROMANIAN[0], "Drumul spre școală", "Drumul spre școală", ROMANIAN[1]]
    assert curated(found, "ro").body.split("\n") == [found[0], *found[2:]]


@pytest.mark.parametrize(
    "junk",
    [
        "\nTulay sa Wawa, binuksan na kahapon. | via @reporter\n{}",
        "\n{} — Ana Cruz at may mga ulat mula kay Ben Reyes",
    ],
)
def test_a_newsrooms_post_and_credit_go(junk):
    assert curated(FILIPINO[0] + junk.format(FILIPINO[1]), "fil").body == "\n".join(FILIPINO)


def test_a_notice_that_cites_a_law_goes_whole():
    notice = "Toate drepturile rezervate, conform art. 3 din Legea nr. 8/1996, cu modificările ei."
    assert curated([*ROMANIAN, notice], "ro").body == BODY
