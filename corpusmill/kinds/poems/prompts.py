"""The Vietnamese requests that a poem model answers: how they are made, and what can be read back from one."""

import re
from collections.abc import Sequence

from corpusmill.kinds.poems.prosody.forms import Form, form_named
from corpusmill.kinds.poems.prosody.lines import Line, words_in
from corpusmill.transforms.normalise import clean_characters

_OPENINGS = ("Viết bài thơ", "Viết bài thơ", "Hãy viết một bài thơ", "Làm một bài thơ", "Sáng tác bài thơ")
_KEYWORD_CLAUSES = (". Có chứa từ khóa {}.", ", có chứa từ khóa {}.", ". (Có chứa từ khóa {})", " với các từ khóa {}.")
# `năm chữ` is a genre only after `thơ`: it is also just "five words".
_GENRE = re.compile(
    r" ?\b(?:(?:theo )?thể (?:loại |thơ )?)?"
    r"(l[uụ]c b[aá]t|[4578] ?(?:ch[uữ]|tiếng)|(?<=th[oơ] )(?:b[oố]n|n[aă]m|b[aả]y|t[aá]m) (?:ch[uữ]|tiếng)"
    r"|(?:thất|ngũ) ngôn(?: tứ tuyệt| bát cú)?)\b",
    re.IGNORECASE,
)
_KEYWORDS_START = re.compile(r"từ kh(?:óa|oá)", re.IGNORECASE)
_QUOTED = re.compile(r"""["“”'‘’]([^"“”'‘’]{1,80})["“”'‘’]""")


def one_line(text: str) -> str:
    return " ".join(clean_characters(text, None).split())


def writing_prompt(form: Form | None, topic: str, keywords: Sequence[str], wording: int = 0) -> str:
    """`wording` picks among equivalent phrasings, so that a model learns more than one."""
    wording, opening = divmod(wording, len(_OPENINGS))
    genre, about = f" {form.vietnamese}" if form else "", f" về {topic}" if topic else ""
    quoted = ", ".join(f'"{keyword}"' for keyword in keywords)
    ending = _KEYWORD_CLAUSES[wording % len(_KEYWORD_CLAUSES)].format(quoted) if keywords else "."
    return one_line(f"{_OPENINGS[opening]}{genre}{about}{ending}")


def rewriting_prompt(form: Form, prose: str) -> str:
    return one_line(f"Chuyển đoạn văn sau thành thơ {form.vietnamese}: {prose}")


def form_asked_for(prompt: str) -> Form | None:
    return form_named(found[1]) if (found := _GENRE.search(one_line(prompt))) else None


def without_genre(prompt: str) -> str:
    """For the paper's blind test."""
    return one_line(_GENRE.sub("", one_line(prompt)))


def asking_for(form: Form, prompt: str) -> str:
    """The prompt, naming `form` and no other. One that does not speak of a poem at all is taken as the topic."""
    if form_asked_for(prompt) is form:
        return one_line(prompt)
    blind = without_genre(prompt)
    named, found = re.subn(r"\bthơ\b", f"thơ {form.vietnamese}", blind, count=1, flags=re.IGNORECASE)
    asks = found and re.search(r"^thơ\b|\b(?:bài|viết|làm|tác) thơ\b", blind, re.IGNORECASE)
    return named if asks else writing_prompt(form, blind.rstrip("."), ())


def keywords_asked_for(prompt: str) -> list[Line]:
    """Those in quotation marks after `từ khóa`."""
    parts = _KEYWORDS_START.split(one_line(prompt), maxsplit=1)
    return [words for quoted in _QUOTED.findall("".join(parts[1:])) if (words := words_in(quoted))]


def holds(lines: Sequence[Line], phrase: Line) -> bool:
    return any(f" {' '.join(phrase)} " in f" {' '.join(line)} " for line in lines)
