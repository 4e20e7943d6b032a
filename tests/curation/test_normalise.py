import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.transforms.normalise import normalise, split_joined_paragraphs
from tests.curation.samples import FILIPINO, LANGUAGES, ROMANIAN, curated


@pytest.mark.parametrize(
    "spelling",
    [
        "a înţelege",
        "a în\xadțe\xadlege",
        "a&amp;nbsp;înțelege",
        "a &icirc;n&#539;elege",
        "a &amp;amp;icirc;n&#x163;elege",
        "\ufeffa\u00a0 \tîn\u200bțe\u200dlege\x00 ",
        unicodedata.normalize("NFD", "a înţelege"),
        "a i\xad\u0302nțelege",
        "a &Atilde;&reg;nțelege",
    ],
)
def test_spellings_become_one(spelling):
    assert normalise(spelling, LANGUAGES["ro"]) == "a înțelege"


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1", "mac-roman", "cp1250", "mac-latin2", "ptcp154", "cp1251"])
def test_mojibake_is_repaired(encoding):
    text = "O țară întreagă — Mașina lui Peña"
    damaged = "".join(bytes([byte]).decode(encoding, "ignore") or chr(byte) for byte in text.encode())
    assert normalise(damaged, None) == text
    assert normalise(f"Știri: {damaged}", None) == f"Știri: {text}"


def test_text_misread_twice_is_repaired():
    assert normalise("Peña café".encode().decode("cp1252").encode().decode("cp1252"), None) == "Peña café"


@pytest.mark.parametrize(
    "text",
    [
        "„LIMBA ROMÂNĂ” și SÃO PAULO",
        "В «Правде» ИДЕЈА",
        "AT&T, R&D; https://example.org/?a=1&copy=2&reg=3",
        "Chiều về trên bến sông xưa\nĐò ai neo đậu\n\nÂm thầm Ăn năn",
        "山の寺\u3000鐘ひとつ鳴る\u3000秋の暮ゞ！",
        "🤦\u200d♀️ می\u200cخواهم",
        "Şimşek",
    ],
)
def test_sound_text_is_left_alone(text):
    assert normalise(text, LANGUAGES["vi"]) == text


def test_a_soft_hyphen_after_a_capital_is_not_mojibake():
    assert normalise("ROMÂ\xadNIA", LANGUAGES["ro"]) == "ROMÂNIA"


def test_a_pile_of_accents_is_cut_to_thirty():
    assert len(normalise("x" + "\u0301\u0316" * 100_000, None)) == 31


@given(st.text("aăşţ \t\r\n\xa0\xad\u200b\u200d\u0306\u0326“—の\u3000"))
def test_normalising_twice_changes_nothing(text):
    once = normalise(text, LANGUAGES["ro"])
    assert normalise(once, LANGUAGES["ro"]) == once
    assert unicodedata.is_normalized("NFC", once)


def test_every_field_is_cleaned():
    body = " \r\n" + "\r\n\r\n&amp;nbsp;\n".join(ROMANIAN).replace("ș", "ş")
    result = curated(body, "ro", title=" Podul &amp; <b>ţara</b>\n", author="&nbsp;", category_raw="Justiţie ")
    assert result.body == "\n".join(ROMANIAN)
    assert (result.title, result.author, result.category_raw) == ("Podul & țara", None, "Justiție")


def test_paragraphs_joined_by_a_comma_are_parted():
    address = "Nasa Rizal St.,Barangay Uno ang tanggapan ni Cruz Jr., ang inhinyero."
    assert curated(",".join([*FILIPINO, address]), "fil").body.split("\n") == [*FILIPINO, address]


def test_paragraphs_joined_by_a_comma_and_a_space_are_parted():
    lines = [
        "Nagsimula ang pulong kahapon.",
        "Dumalo si Ben Cruz Jr., Alkalde ng bayan, at ang Asin Inc., Maynila.",
        "Natapos ito bago gumabi.",
        "Umuwi na ang lahat.",
    ]
    assert split_joined_paragraphs(" , {}, {}, , {}, {}".format(*lines)).strip().split("\n") == lines
    assert split_joined_paragraphs(lines[1]) == lines[1]
