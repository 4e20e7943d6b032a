"""Learning a language from sample texts, into its table in corpusmill.toml."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from msgspec import structs

from corpusmill.config.home import Home
from corpusmill.config.languages import Language, find_language, load_languages
from corpusmill.config.settings import Settings
from corpusmill.config.settings_file import editing
from corpusmill.errors import CorpusmillError
from corpusmill.registry import DEFAULT_KIND, find_kind
from corpusmill.tabular import read_table
from corpusmill.transforms.language import LanguageTest, plain_words
from corpusmill.transforms.steps import clean_line
from corpusmill.transforms.vocabulary import learn
from corpusmill.warehouse.imports.options import fields_of
from corpusmill.warehouse.storage.catalog import connect

_FEWEST_TEXTS, _MOST_TEXTS = 20, 1000
_FEWEST_WORDS = 5


@dataclass(frozen=True)
class Learnt:
    language: str
    name: str
    samples: int
    kept: float  # The share of the samples that the new profile keeps.
    neighbours_kept: dict[str, float]


def learn_language(
    home: Home, settings: Settings, code: str, files: Sequence[Path] = (), against: Mapping[str, Path] | None = None
) -> Learnt:
    """From `files` or else from the stored articles. `against` has a file for each neighbour, by its name or code."""
    languages = load_languages(settings)
    language = find_language(code, languages)
    test = LanguageTest(language)
    texts = (text for file in files for text in _read(file)) if files else _stored(home, code)
    samples = [text for text in _usable(texts, language) if not test.plainly_other(text)]
    _require_enough(samples, language.name, "Give a file of them, or import some first.")
    neighbours = {}
    for label, file in (against or {}).items():
        name = other.name if (other := languages.get(label)) else label
        neighbours[name] = _usable(_read(file), language)
        _require_enough(neighbours[name], name, f"Add some to {file}.")
    keys = learn(language, samples, neighbours)
    test = LanguageTest(structs.replace(language, **keys))

    def kept(texts: list[str]) -> float:
        return sum(test.judge(text).fits for text in texts) / len(texts)

    result = Learnt(code, language.name, len(samples), kept(samples), {n: kept(own) for n, own in neighbours.items()})
    if result.kept < 0.8:
        raise CorpusmillError(
            f"Only {result.kept:.0%} of the samples would be kept as {language.name}, so nothing was changed. "
            "Give samples that are all in that language."
        )
    if code not in list(languages):  # Its defaults may come from the user's table for another of its codes.
        own = settings.tables.get("languages", {})
        keys = next((own[other] for other in own if languages[other].tag == language.tag), {}) | keys
    home.create()
    with editing(home, "languages") as tables:
        tables.setdefault(code, {})
        tables[code].update(keys)
    return result


def _read(file: Path) -> Iterator[str]:
    if file.suffix.lower() != ".txt":
        rows = read_table(file, fields_of(DEFAULT_KIND), required=["body"])
        yield from (row.values.get("body", "") for row in rows)
        return
    try:
        with file.open(encoding="utf-8-sig") as lines:
            yield from lines
    except UnicodeDecodeError:
        raise CorpusmillError(f"{file} is not in UTF-8. Save it again in that encoding.") from None


def _stored(home: Home, code: str) -> Iterator[str]:
    if not home.exists:
        return
    kind = find_kind(DEFAULT_KIND)
    query = f"""SELECT body FROM (SELECT id, body, language FROM {kind.view}
        UNION ALL SELECT id, body, language FROM {kind.rejects_view} WHERE reason = 'language')
        WHERE language = ? ORDER BY md5(id) LIMIT {_MOST_TEXTS}"""
    with connect(home) as connection:
        rows = connection.execute(query, [code]).fetchall()
    yield from (body for (body,) in rows)


def _usable(texts: Iterator[str], language: Language) -> list[str]:
    cleaned = (clean_line(text, language) or "" for text in texts)
    return list(
        dict.fromkeys(islice((text for text in cleaned if len(plain_words(text)) >= _FEWEST_WORDS), _MOST_TEXTS))
    )


def _require_enough(texts: list[str], name: str, remedy: str) -> None:
    if len(texts) < _FEWEST_TEXTS:
        raise CorpusmillError(
            f"Learning needs {_FEWEST_TEXTS} different texts in {name}, and has {len(texts)}. {remedy}"
        )
