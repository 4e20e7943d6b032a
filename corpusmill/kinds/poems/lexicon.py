"""What a body of poems shows of the language: which syllables are real, and which pairs of them are words."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from msgspec import Struct

from corpusmill.kinds.poems.prosody.lines import Line, lines_of, read_stanzas
from corpusmill.kinds.poems.prosody.syllables import well_formed

if TYPE_CHECKING:
    from corpusmill.training.release import Release

# Pronouns, particles, classifiers, numbers and the lightest verbs: no keyword holds one.
_SMALL_WORDS = frozenset(
    """
    à ạ ai anh ấy bao bằng bị biết bởi bỗng các cái càng cả cho chỉ chi chiếc chưa chẳng chả chớ chợt chúng chút chứ có
    còn của cùng cũng cứ dẫu dù dưới đã đang đành đâu đây đấy đến đều để đi đó được đừng em gì giữa hãy hay hai hết hỡi
    khi không kia kìa là làm lại lắm lên luôn mà mãi mấy mình mỗi một mới muốn nào này nên nếu nhau nhé nhỉ như nhưng
    những nhiều nọ nơi nữa ơi ôi ở phải qua quá ra rằng rất rồi sao sẽ sự ta tại thế thì thôi thật thấy thêm theo tôi
    tới trên trong từ từng và vào vẫn vậy về vì với vừa xin xuống
    """.split()  # noqa: SIM905
)
_POEMS_TO_FIND_WORDS_IN = 20_000
_LEAST_POEMS_FOR_A_WORD = 3
_LEAST_ASSOCIATION = 0.3  # Normalised pointwise mutual information: 0 is chance, and 1 is never apart.
_UNKNOWN_PAIR = 0.05
_SYLLABLES_OF_A_LARGE_CORPUS = 3000

_learnt: dict[str, "Lexicon"] = {}


class Lexicon(Struct, frozen=True):
    syllables: list[str] = []
    compounds: dict[str, float] = {}  # With how strongly the two syllables go together.

    @classmethod
    def learn(cls, poems: Iterable[str]) -> "Lexicon":
        syllables: Counter[str] = Counter()
        pairs: Counter[tuple[str, str]] = Counter()
        sampled: Counter[str] = Counter()
        for number, poem in enumerate(poems):
            lines = lines_of(read_stanzas(poem))
            words = {word for line in lines for word in line}
            syllables.update(words)
            if number < _POEMS_TO_FIND_WORDS_IN:
                sampled.update(words)
                pairs.update(set(_content_pairs(lines)))
        # In a large corpus, a syllable that only one poem has is more often a slip than a rare word.
        least = 2 if len(syllables) >= _SYLLABLES_OF_A_LARGE_CORPUS else 1
        real = sorted(str(word) for word, count in syllables.items() if count >= least and word in well_formed())
        total, compounds = sampled.total(), {}
        for (first, second), count in sorted(pair for pair in pairs.items() if pair[1] >= _LEAST_POEMS_FOR_A_WORD):
            association = math.log(count * total / (sampled[first] * sampled[second])) / math.log(total / count)
            if association >= _LEAST_ASSOCIATION:
                compounds[f"{first} {second}"] = round(association, 3)
        return cls(real, compounds)

    def keywords(self, lines: Sequence[Line], count: int) -> list[str]:
        """The pairs of syllables that are most like words and most used, with no syllable twice."""
        uses = Counter(map(" ".join, _content_pairs(lines)))
        chosen: list[str] = []
        for pair in sorted(uses, key=lambda pair: -uses[pair] * self.compounds.get(pair, _UNKNOWN_PAIR)):
            if len(chosen) < count and set(pair.split()).isdisjoint(" ".join(chosen).split()):
                chosen.append(pair)
        return chosen or [word for word, _ in Counter(map(str, _content_words(lines))).most_common(count)]


def lexicon_of(release: "Release") -> Lexicon:
    """Of its training split alone."""
    if release.hash not in _learnt:
        release.require("train", ("body", "genre"))
        _learnt.clear()
        _learnt[release.hash] = Lexicon.learn(release.bodies("train"))
    return _learnt[release.hash]


def _is_content(word: str) -> bool:
    return word in well_formed() and word not in _SMALL_WORDS


def _content_words(lines: Sequence[Line]) -> list[str]:
    return [word for line in lines for word in line if _is_content(word)]


def _content_pairs(lines: Sequence[Line]) -> list[tuple[str, str]]:
    return [pair for line in lines for pair in pairwise(line) if _is_content(pair[0]) and _is_content(pair[1])]
