"""What to tell someone whose import rejected most of its rows."""

from corpusmill.config.languages import Language
from corpusmill.registry import find_kind
from corpusmill.warehouse.storage.store import Tally

_COPIES = "repeat texts that are stored or that came earlier. If they should differ, check the column of the body"
_BODY = 'If another column holds the text, give `mapping={{"body": "COLUMN"}}`'
# Each goes after "N of them".
_ADVICE = {
    "language": "are not in {name}: check `language=`. If they are, run `corpusmill languages learn {code}`, and then "
    "`corpusmill rebuild`",
    "non_latin": "are not in the script of {name}: check `language=` and `encoding=`. If they are right, set `scripts` "
    "under [languages.{code}] in corpusmill.toml, and run `corpusmill rebuild`",
    "too_short": f"have under {{min_words}} words. {_BODY}. To keep short texts, lower `min_words` under "
    "[languages.{code}] in corpusmill.toml, and run `corpusmill rebuild`",
    "html": "are full of HTML. To keep them with the tags stripped, set `max_html = 1` under [languages.{code}] in "
    "corpusmill.toml, and run `corpusmill rebuild`",
    "boilerplate": f"hold little but notices and links. {_BODY}",
    "paywalled": "hold a paywall notice in place of the story. Collect them from a source that has the whole text",
    "bad_row": "could not be read. Check `encoding=`, and correct the lines that `detail` names",
    "error": "made a step fail. Correct the step that `detail` names, and run `corpusmill rebuild`",
    "duplicate": _COPIES,
    "near_duplicate": _COPIES,
    "superseded": "share a URL with a later row, which replaced them. Check the column of the URL",
    "notice": "hold one text under many URLs, as an error page does. Collect those articles again",
    "not_article": "are pages without an article, such as listings. If not, give their outlet a `body` selector",
}
_OTHERWISE = "were rejected as `{reason}`. Check that the files hold {noun}, and that `kind=` is right"


def why_rejected(tally: Tally, language: Language, kind: str) -> list[str]:
    """Nothing, unless most rows were rejected. Then the chief reasons, each with its remedy."""
    if tally.rejected <= tally.kept + tally.known:
        return []
    names = find_kind(kind)
    values = {"name": language.name, "code": language.code, "min_words": language.min_words, "noun": names.release.noun}
    lines = [f"Most rows were rejected: {tally.rejected:,} of {tally.rejected + tally.kept:,}."]
    for place, (reason, count) in enumerate(tally.reasons.most_common(3)):
        if not place or count * 5 >= tally.rejected:
            advice = _ADVICE.get(reason, _OTHERWISE).format(reason=reason, **values)
            lines.append(f"{count:,} of them {advice}.")
    return [
        *lines,
        f'To see them, run: corpusmill sql "SELECT reason, detail, body FROM {names.rejects_view} LIMIT 20"',
    ]
