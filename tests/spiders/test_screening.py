"""The quick test of an archived page's language, before it is extracted."""

from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from corpusmill.config.languages import Language, load_languages
from corpusmill.config.settings import Settings
from corpusmill.records import Response
from corpusmill.transforms.screening import LanguageScreen
from tests.sites import story
from tests.spiders.pages import ENGLISH

LANGUAGES = load_languages(Settings())


def passes(language, body, content_type="text/html"):
    return LanguageScreen(language).passes(Response("", body, {"content-type": content_type}, datetime.now(UTC)))


@given(st.integers(0, 10**6), st.sampled_from(["utf-8", "utf-16", "ascii", "iso-8859-2"]), st.booleans())
def test_screening_finds_a_story_among_english(number, encoding, has_small_words):
    language = LANGUAGES["ro"] if has_small_words else Language(code="ro", name="Romanian")
    text = "<br>".join(story(number, "ro").paragraphs)
    html = f'<html lang="en"><script>var a = "<p>";</script>{ENGLISH}<div>{text}</div>'
    assert passes(language, html.encode(encoding, "xmlcharrefreplace"), f"text/html; charset={encoding}")
    assert not passes(language, (ENGLISH + story(number).html()).replace("<html", '<html lang="ro"').encode())


@given(
    st.lists(st.sampled_from([b"<", b">", b"<script", b" din ", b" pentru ", b"\xff", b"\x00", b"\\ud800", b"a" * 30]))
)
def test_screening_takes_any_bytes(parts):
    assert not passes(Language(code="th", name="Thai"), b"".join(parts))
    assert passes(LANGUAGES["ro"], b"".join(parts)) in (True, False)
