import pytest

from tests.curation.samples import FILIPINO, ROMANIAN, STORIES, curated

COOKIES = (
    "Acest site folosește cookie-uri ca să funcționeze cum trebuie. Poți schimba oricând alegerile tale din meniul "
    "de jos, iar datele rămân la noi timp de un an."
)


@pytest.mark.parametrize(
    ("language", "junk"),
    [
        ("ro", "Citește și: Cum arată noul drum spre mare"),
        ("ro", "CITEŞTE ŞI: Drumul e gata. Ce urmează?"),
        ("ro", "► Citeste si Drumul spre mare, gata la toamnă"),
        ("ro", "Citește și:\nDrumul spre mare e gata\nCine plătește?\nTrei sate rămân fără apă"),
        ("ro", "Citește și"),
        ("ro", "PUBLICITATE Reduceri la ghete de iarnă"),
        ("ro", "Publicitate"),
        ("ro", "Sursa foto: arhiva personală"),
        ("ro", "Editor : A.B."),
        ("ro", "Urmărește-ne pe Google News"),
        ("ro", COOKIES),
        ("ro", "Post-ul Drumul spre mare e gata apare prima dată în Gazeta de Sud-Est."),
        ("fil", "The post Bagong kalsada, bubuksan sa Hunyo appeared first on Pahayagan."),
        ("fil", "BASAHIN: Bagong kalsada, bubuksan sa Hunyo"),
        ("fil", "Baka Bet Mo: Aktres, may bagong pelikula!"),
        ("fil", "READ: Road to open in June"),
        ("fil", "ADVERTISEMENT"),
        ("fil", "We use cookies to run this site. By staying here you accept our policy."),
        ("fil", "Gumagamit kami ng cookies para mapabuti ang iyong karanasan."),
    ],
)
@pytest.mark.parametrize("place", [0, 1, 2])
def test_boilerplate_goes_and_the_text_after_it_stays(language, junk, place):
    story = STORIES[language]
    result = curated([*story[:place], junk, *story[place:]], language)
    assert (result.reason, result.body) == (None, "\n".join(story))


@pytest.mark.parametrize(
    ("language", "ending"),
    [
        ("fil", " —ABC, GMA Integrated News"),
        ("fil", "--Juan Reyes/XYZ, GMA News"),
        ("fil", " — may mga ulat mula kay Ana Lim"),
        ("fil", " (Ulat ni Ana dela Cruz)"),
        ("fil", "\n(ANA LIM)"),
        ("fil", " --"),
        ("fil", " BASAHIN: Bagong kalsada, bubuksan sa Hunyo"),
        ("ro", " AGERPRES/(AS - autor: Ana Pop, editor: Ion Rus)"),
        ("ro", " Foto: Ana Pop"),
        ("ro", f" {COOKIES}"),
    ],
)
def test_what_follows_the_last_sentence_goes(language, ending):
    body = "\n".join(STORIES[language])
    assert curated(body + ending, language).body == body


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("ro", "Citește și scrie de la patru ani."),
        ("ro", "Citește și Biblia în fiecare seară."),
        ("ro", "Citește mai mult pe telefon decât pe hârtie."),
        ("ro", "Sursa incendiului nu este cunoscută."),
        ("ro", "Sursa: un oficial care nu a vrut să își dea numele a confirmat totul."),
        ("ro", "Editorul ziarului a demisionat."),
        ("ro", "Când accepți cookie-urile, datele tale ajung la sute de firme."),
        ("ro", "„Acest site folosește cookie-uri”, scrie pe pagina primăriei."),
        ("ro", "Ea a citit: „Bun venit. Folosim cookie-uri. Atât”."),
        ("ro", "Recomandări pentru șoferi:\n- publicitate;\n- Ana Pop\n- Ion Rus"),
        ("ro", "— Da, Maria."),
        ("ro", "A rulat filmul „Podul” (The Bridge)."),
        ("ro", "Lucrarea e făcută de Drumuri S.A. - Sucursala Cluj"),
        ("ro", "Publicitatea a scăzut. (Va urma)"),
        ("fil", "Basahin ang etiketa bago uminom ng gamot."),
        ("fil", "Ilagay mo ang iyong cookies sa hurno."),
        ("fil", "Natapos ito. — at walang nasaktan sa mga manggagawa"),
        ("fil", "“Salamat sa inyong lahat.” – Ana Lim"),
        ("fil", "Magmahalan kayo. (Juan 13:34)"),
        ("fil", f"BASAHIN: Bagong kalsada {FILIPINO[1]}"),
    ],
)
@pytest.mark.parametrize("place", [1, 2])
def test_real_sentences_stay(language, text, place):
    story = STORIES[language]
    body = "\n".join([*story[:place], text, *story[place:]])
    assert curated(body, language).body == body


def test_a_question_after_a_list_of_headlines_stays():
    rest = ["Ce vor face acum barcagiii?", ROMANIAN[1]]
    assert curated([ROMANIAN[0], "Citește și:", "Drumul e gata", *rest], "ro").body.split("\n") == [ROMANIAN[0], *rest]


def test_a_notice_that_opens_the_only_paragraph_leaves_the_story():
    assert curated(f"{COOKIES} {ROMANIAN[0]}", "ro").body == ROMANIAN[0]


def test_a_body_that_is_only_a_notice_is_rejected_and_stays_readable():
    result = curated([COOKIES, "Da, accept"], "ro")
    assert (result.reason, result.body) == ("boilerplate", f"{COOKIES}\nDa, accept")


def test_a_teaser_and_a_paywall_notice_are_paywalled():
    body = ["Podul a costat dublu.", "Abonează-te pentru a citi tot articolul. Ești deja abonat? Intră în contul tău."]
    assert curated(body, "ro").reason == "paywalled"


@pytest.mark.parametrize(
    ("language", "dateline", "dash"),
    [
        ("fil", "MANILA, Philippines", " — "),
        ("fil", "MANILA, Philippines", "—"),
        ("fil", "MANILA, Philippines", " - "),
        ("fil", "MANILA, Philippines", " —\n"),
        ("fil", "MANILA, Philippines (Updated 3:10 p.m.)", " — "),
        ("fil", "MAYNILA", " -- "),
        ("fil", "STA. CRUZ, Davao del Sur", " – "),
        ("fil", "Camp Crame, Quezon City", " – "),
        ("fil", "TOKYO (AP)", " — "),
        ("ro", "București, 12 mai /Agerpres/", " - "),
        ("ro", "CLUJ-NAPOCA", " – "),
    ],
)
def test_a_dateline_gets_its_own_column(language, dateline, dash):
    body = "\n".join(STORIES[language])
    result = curated(dateline + dash + body, language)
    assert (result.dateline, result.body) == (dateline, body)


@pytest.mark.parametrize(
    ("language", "opening"),
    [
        ("fil", "NAG-ALSA ang mga residente."),
        ("fil", "COVID-19 ang dahilan."),
        ("fil", "UPDATE — Bukas na ito."),
        ("fil", "Si Ana Lim — Alkalde ng bayan — ay dumalo."),
        ("fil", "MANILA — ang kabisera — ay binaha."),
        ("ro", "FCSB - Rapid se joacă mâine."),
        ("ro", "București - Ploiești este un drum aglomerat."),
        ("ro", "Ion Rus, DEMIS de la CFR Cluj - Cine vine."),
    ],
)
def test_other_dashes_are_not_datelines(language, opening):
    body = "\n".join([opening, *STORIES[language]])
    result = curated(body, language)
    assert (result.dateline, result.body) == (None, body)
