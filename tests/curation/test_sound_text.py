"""Correct text that looks like a fault or like boilerplate, and must come through unchanged."""

import pytest

from tests.curation.samples import FILIPINO, ROMANIAN, curated
from tests.curation.test_unrelated_lines import LINES

ENGLISH = [
    "The town opened a new bridge between two villages on Monday, after three years of work and several delays.",
    "The mayor said that children will no longer have to cross the river by boat to get to school in the morning.",
]
HINDI = ["नगर निगम ने सोमवार को दो गांवों के बीच नया पुल खोल दिया।", "महापौर ने कहा कि बच्चों को अब नाव से स्कूल नहीं जाना पड़ेगा।"]
THAI = ["เทศบาลเปิดสะพานใหม่ที่เชื่อมสองหมู่บ้านริมแม่น้ำเมื่อวานนี้", "เด็กนักเรียนไม่ต้องนั่งเรือไปโรงเรียนในช่วงฤดูฝนอีกต่อไปแล้ว"]
CHINESE = ["市政府昨天开通了连接河边两个村庄的新桥，工程历时三年。", "市长说，孩子们以后不用再坐船去上学了。"]
AMHARIC = ["የከተማው አስተዳደር ትናንት ሁለት መንደሮችን የሚያገናኝ አዲስ ድልድይ ከፈተ::", "ተማሪዎች ከእንግዲህ በጀልባ ወደ ትምህርት ቤት አይሄዱም ተብሏል::"]
GEORGIAN = [
    "მერიამ გუშინ ახალი ხიდი გახსნა, რომელიც მდინარის პირას ორ სოფელს აკავშირებს.",
    "რას ამბობენ ახალ ხიდზე მდინარის პირას მცხოვრები ბავშვები და მათი მშობლები",
    "ბავშვებს სკოლაში ნავით წასვლა აღარ მოუწევთ.",
]


@pytest.mark.parametrize(
    ("language", "lines"),
    [
        (
            "sn",
            [
                "Vagari vemuHarare nevekuBulawayo vanoti zambuko idzva richabatsira vana kuenda kuchikoro.",
                "Vanhu vazhinji vanofara nekuti basa iri rapera.",
            ],
        ),
        ("ro", [*ROMANIAN, "Cursele easyJet sunt anunțate pe Visit Ukraine.Today și pe TechPolicy.Press mâine."]),
        ("ro", [*ROMANIAN, "Pe fișă, vitamina d ajută oasele, iar planul b presupune altă dietă."]),
        ("ro", [*ROMANIAN, "Cine are dreptate, care dintre ei? Doar punctul c are un răspuns."]),
        ("ro", [*ROMANIAN, "Parlamentul islandez, Alþingi, a trimis o delegație."]),
        ("ro", [*ROMANIAN, "Filmul se găsește după adresa watch?v=abc din mesaj."]),
        ("ro", [ROMANIAN[0], f"{ROMANIAN[1]} Podul e în jud. Satu Mare"]),
        ("ro", [ROMANIAN[0], f"{ROMANIAN[1]} Felicitări"]),
        ("ro", [*LINES, "Nimeni dintre trecători nu observase vreodată crăpăturile vechiului baraj"]),
        ("ro", [*LINES, "Apoi inginerul a adăugat: „Trebuie apărate digurile, pădurile dimprejur, izvoarele"]),
        (
            "ro",
            [
                *LINES[:2],
                "Irina Manea, critic de teatru: „Spectacolul acesta merită văzut măcar o singură dată”",
                *LINES[2:],
            ],
        ),
        ("ro", [ROMANIAN[0], "Imaginile au circulat pe Facebook/Instagram", ROMANIAN[1]]),
        ("fil", [*FILIPINO, "Magtatayo roon ng tore ang Globe, Smart at DITO."]),
        ("en", [f"On Monday, March 4, 2024 {ENGLISH[0]}", ENGLISH[1]]),
        ("en", [f"LEEDS - HULL 2-1. {ENGLISH[0]}", ENGLISH[1]]),
        ("en", [*ENGLISH, "Next games", "Leeds Utd. - Hull"]),
        ("en", [ENGLISH[0], "Update on March 4, 2024 at 8:10:", ENGLISH[1]]),
        ("en", [ENGLISH[0], "WE ARE STILL HERE!", ENGLISH[1]]),
        ("en", [ENGLISH[0], "Reddit", f"On Reddit, they agreed. {ENGLISH[1]}"]),
        ("en", [*ENGLISH, "TL;DR: the sensor reads options.Level = config.Default once a day."]),
        ("ru", ["УБОП и ЦБ не комментируют это ЧП, но по ТВ вчера сказали, что новый мост через реку уже открыт."]),
        (
            "pt",
            ["A faixa dizia AMANHÃ TEM PONTE, mas o prefeito respondeu “NÃO É” e adiou a festa para o mês que vem."],
        ),
        ("zh", ["2024-03-04 10:00，新桥正式通车。", *CHINESE]),
        ("am", AMHARIC),
        ("am", [AMHARIC[0], f"{AMHARIC[0][:-2]}። {AMHARIC[1]}"]),
        ("ka", GEORGIAN),
    ],
)
def test_it_stays(language, lines):
    result = curated(lines, language)
    assert (result.body.split("\n"), result.damage, result.missing_lead) == (lines, None, False)
    assert result.reason is None


@pytest.mark.parametrize(("language", "story"), [("hi", HINDI), ("th", THAI), ("zh", CHINESE), ("am", AMHARIC)])
def test_the_story_resumes_after_a_link_in_any_script(language, story):
    assert curated([story[0], "Also read:", story[0][:20], story[1]], language).body.split("\n") == story


def test_terminal_colours_go_whole():
    result = curated([f"\x1b[1;32m{line}\x1b[0m" for line in ROMANIAN], "ro", title="\x1b[32mPodul nou\x1b[0m")
    assert (result.title, result.body.split("\n")) == ("Podul nou", ROMANIAN)


def test_a_sentence_that_is_glued_to_a_links_last_capitals_stays():
    body = f"{FILIPINO[0]}BASAHIN: Bagong kalsada, popondohan ng US{FILIPINO[1]}"
    assert curated(body, "fil").body == " ".join(FILIPINO)
