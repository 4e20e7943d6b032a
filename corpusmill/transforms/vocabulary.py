"""Learning a language from sample texts: its commonest words, and those that tell it from each neighbour."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any

from corpusmill.config.languages import Language
from corpusmill.config.relatives import with_relatives
from corpusmill.transforms.language import LEAST_OF_USUAL, detected_language, plain_words

_VOCABULARY = 300
_MARKERS = 40
_TIMES_AS_COMMON = 15  # How much commoner a marker is in its own language than in the other.
_FOLDS = 5


def learn(language: Language, samples: Sequence[str], neighbours: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """The keys of a profile. `neighbours` has texts by the name of their language."""
    texts = [words for words in map(plain_words, samples) if words]
    shares = sorted(_held_out_shares(texts))
    # Where words are long and varied, the shares spread widely, and the low ones set the limit.
    least = min(LEAST_OF_USUAL * median(shares), shares[len(shares) // 50])
    learnt: dict[str, Any] = {"vocabulary": " ".join(_commonest(texts, _VOCABULARY)), "min_vocabulary": round(least, 3)}
    guesses = Counter(map(detected_language, samples))
    # Where markers can overrule the detector, only its usual mistake has to be accepted outright.
    often = len(samples) / (2 if neighbours or with_relatives(language).neighbours else 10)
    learnt["mistaken_for"] = [code for code, count in guesses.most_common() if code and count >= often]
    others = {name: list(map(plain_words, own)) for name, own in neighbours.items()}
    if others:
        markers = (word for other in others.values() for word in _markers(texts, other))
        learnt["markers"] = " ".join(dict.fromkeys([*language.markers.split(), *markers]))
        theirs = {name: " ".join(_markers(other, texts)) for name, other in others.items()}
        learnt["neighbours"] = language.neighbours | theirs
    return learnt


def _commonest(texts: Sequence[list[str]], count: int) -> list[str]:
    """By the number of texts that have a word, so that no one story's subject gets in."""
    having = Counter(word for words in texts for word in dict.fromkeys(words))
    return [word for word, found in having.most_common(count) if found > 1]


def _held_out_shares(texts: Sequence[list[str]]) -> list[float]:
    """Each text's share of the words that are common in the other texts."""
    shares = []
    for fold in range(_FOLDS):
        known = set(_commonest([words for place, words in enumerate(texts) if place % _FOLDS != fold], _VOCABULARY))
        shares += [sum(map(known.__contains__, words)) / len(words) for words in texts[fold::_FOLDS]]
    return shares


def _markers(texts: Sequence[list[str]], others: Sequence[list[str]]) -> list[str]:
    ours, theirs = (Counter(word for words in side for word in words) for side in (texts, others))
    scale = ours.total() / max(theirs.total(), 1)
    common = _commonest(texts, _VOCABULARY)
    return [word for word in common if ours[word] >= _TIMES_AS_COMMON * scale * (theirs[word] + 0.3)][:_MARKERS]
