"""UniDic, through fugashi: every word that it sees in a text, and not only those of its best parse."""

import shlex
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any, NamedTuple

from corpusmill.errors import missing_extra
from corpusmill.kinds.haiku.prosody.text import count_morae, is_kana, to_hiragana

# MeCab's costs are log-odds times 700. This is a little flatter, since they were fitted to modern prose.
_THETA = 0.0007
_ENDINGS = (
    *"うくぐすつぬぶむるいきぎしちびみりえけげせてねべめれさかがたなばまらわんっ",
    *(f"{kana}る" for kana in "えけげせてねべめれきちびり"),
    *("しい", "しき", "しく", "しさ", "らす", "かす", "がる", "まる", "がり", "まり"),
)


class Entry(NamedTuple):
    start: int
    end: int
    chance: float  # That the right parse holds it.
    cost: int  # Low for a common word.
    reading: str
    part_of_speech: str
    origin: str  # 和 for a native word, 漢 for a Chinese one, 固 for a name, and so on.
    form: str  # Of an inflected word.
    lemma: str


def has_dictionary() -> bool:
    return bool(find_spec("fugashi") and find_spec("unidic_lite"))


def require_dictionary(example: str) -> None:
    if not has_dictionary():
        raise missing_extra("japanese", f"Reading the kanji in “{example}”", "Or give each haiku a `reading` in kana.")


def look_up(text: str) -> list[Entry]:
    """`text` has no white space."""
    return _entries(text, "--all-morphs", "--marginal")


def best_parse(text: str) -> list[Entry]:
    """Less any word that the dictionary lacks. The chances are not worked out."""
    return _entries(text)


def _entries(text: str, *mode: str) -> list[Entry]:
    places, offset = {0: 0}, 0
    for place, character in enumerate(text, 1):
        offset += len(character.encode())
        places[offset] = place
    entries = []
    for line in _tagger(*mode, "-F", "%ps %pe %pP %c,%H\\n").parse(text).split("\n"):
        if line[:1].isdigit():
            start, end, chance, features = line.split(" ", 3)
            entries.append(Entry(places[int(start)], places[int(end)], float(chance), *_described(features)))
    return entries


@lru_cache(maxsize=1 << 14)
def with_endings(kanji: str) -> list[Entry]:
    """The words that are this kanji and an ending in kana, such as 鳴く and 鳴き for 鳴."""
    # With --partial, MeCab takes each line for one word, and looks up nothing else.
    tagger = _tagger("--all-morphs", "--partial", "-F", "%m %c,%H\\n")
    found = tagger.parse("".join(f"{kanji}{ending}\t*\n" for ending in _ENDINGS))
    lines = (line.split(" ", 1) for line in found.split("\n") if line.startswith(kanji))
    entries = (Entry(0, len(word), 0.0, *_described(features)) for word, features in lines)
    return [entry for entry in entries if entry.reading]


@lru_cache(maxsize=1 << 16)
def _described(features: str) -> tuple[int, str, str, str, str, str]:
    cost, *fields = features.split(",")
    spelt, spoken = to_hiragana(fields[17]), to_hiragana(fields[9])
    # The two fields agree in length except where one of them is wrong, as the spelling is for 也.
    reading = spelt if count_morae(spelt) == count_morae(spoken) else spoken
    part_of_speech = fields[1] if fields[1] in ("固有名詞", "数詞") else fields[0]
    return int(cost), reading if is_kana(reading) else "", part_of_speech, fields[12], fields[5][:2], fields[7]


@cache
def _tagger(*mode: str) -> Any:
    import fugashi
    import unidic_lite

    folder = unidic_lite.DICDIR
    options = ["-r", f"{folder}/mecabrc", "-d", folder, "-t", str(_THETA)]
    return fugashi.GenericTagger(shlex.join([*options, "-O", "", "-U", "?\\n", *mode]))
