"""Fit the weights of the mora counter, on the part of the haiku that benchmarks/haiku_morae.py does not hold out.

    uv run python -m tools.fit_haiku_readings HAIKU

It is a conditional random field over chains of possible words: the chains that spell the true reading, with its
breaks between phrases, are made likely. A weight belongs to a trait such as "a native noun after a kanji",
never to a word, and the metre plays no part.
"""

import json
import sys
from collections import Counter
from importlib.resources import files
from itertools import accumulate
from pathlib import Path

import numpy as np

from benchmarks.haiku_morae import Gold, load
from corpusmill.kinds.haiku.prosody.reading import WEIGHTS_FILE
from corpusmill.kinds.haiku.prosody.text import UNKNOWN, sound_of, spelt_out, split_morae
from corpusmill.kinds.haiku.prosody.words import Word, possible_words

STEPS, RATE, PENALTY = 80, 0.15, 2.0
FEWEST_USES = 40
MISMATCH = -3.0  # The log-chance that a mora is spelt otherwise in the true reading, or is not known.


class Graph:
    """The chains of many haiku at once. An edge is (level, source, target, word, score); levels order the nodes."""

    def __init__(self) -> None:
        self.edges: list[tuple[int, int, int, int, float]] = []
        self.starts: list[int] = []
        self.ends: list[int] = []
        self.size = 0

    def add(self, edges: list[tuple[tuple, tuple, int, float]], start: tuple, end: tuple) -> None:
        nodes = {node for edge in edges for node in edge[:2]}
        numbers = {node: self.size + number for number, node in enumerate(sorted(nodes))}
        self.edges += [(source[0], numbers[source], numbers[target], *rest) for source, target, *rest in edges]
        self.starts.append(numbers[start])
        self.ends.append(numbers[end])
        self.size += len(nodes)

    def freeze(self) -> None:
        table = np.array(sorted(self.edges))
        level, self.source, self.target, self.word = table[:, :4].T.astype(np.int64)
        self.bonus = table[:, 4]
        cuts = np.searchsorted(level, np.arange(level[-1] + 2))
        self.levels = list(map(slice, cuts, cuts[1:]))

    def expected_uses(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        """The summed log-weight of all chains, and how often each word is expected in one."""
        weight = np.exp(scores[self.word] + self.bonus)
        forward, backward = np.zeros(self.size), np.zeros(self.size)
        forward[self.starts] = 1
        for level in self.levels:
            np.add.at(forward, self.target[level], forward[self.source[level]] * weight[level])
        backward[self.ends] = 1 / forward[self.ends]
        for level in reversed(self.levels):
            np.add.at(backward, self.source[level], backward[self.target[level]] * weight[level])
        uses = forward[self.source] * weight * backward[self.target]
        return np.log(forward[self.ends]).sum(), np.bincount(self.word, uses, len(scores))


def true_edges(words: list[Word], gold: Gold, first_number: int) -> list[tuple[tuple, tuple, int, float]]:
    """A node is a place in the text and a place in the true reading. A word that ends a phrase has an odd number."""
    morae = [sound_of(mora) for mora in split_morae("".join(gold.phrases))]
    breaks = list(accumulate(len(split_morae(phrase)) for phrase in gold.phrases))
    reached, edges = {0: {0}}, []
    for number, word in enumerate(words):
        own = [sound_of(mora) for mora in split_morae(word.reading)]
        loose = UNKNOWN in word.reading or word.kind.startswith(("letter", "glide", "repeat"))
        for place in reached.get(word.start, ()):
            end = place + len(own)
            if end <= len(morae) and not any(place < one < end for one in breaks):
                wrong = sum(map(str.__ne__, own, morae[place:end]))
                if loose or not wrong:
                    closing = first_number + 2 * number + (end in breaks)
                    edges.append(((word.start, place), (word.end, end), closing, MISMATCH * wrong))
                    reached.setdefault(word.end, set()).add(end)
    return edges


def main() -> None:
    every, true, traits = Graph(), Graph(), []
    golds = load(Path(sys.argv[1]), held_out=False)
    for gold in golds:
        text = "".join(spelt_out(gold.text))
        words = sorted(possible_words(text))
        edges, end = true_edges(words, gold, len(traits)), (len(text), gold.morae)
        if any(edge[1] == end for edge in edges):
            true.add(edges, (0, 0), end)
            steps = []
            for word in words:
                for own in (word.traits, word.traits + word.closing_traits):
                    if word.end < len(text) or own is not word.traits:
                        steps.append(((word.start,), (word.end,), len(traits), 0.0))
                    traits.append(tuple(map(sys.intern, own)))
            every.add(steps, (0,), (len(text),))
    print(f"{len(true.ends):,} of {len(golds):,} true readings can be spelt by some chain", flush=True)
    every.freeze()
    true.freeze()

    sets = {one: number for number, one in enumerate(dict.fromkeys(traits))}
    set_of_word = np.array([sets[one] for one in traits])
    counts = Counter(trait for one in traits for trait in one)
    names = {name: number for number, name in enumerate(sorted(n for n in counts if counts[n] >= FEWEST_USES))}
    rows, columns = np.array([(sets[one], names[name]) for one in sets for name in one if name in names]).T
    weights, momentum, scale = np.zeros((3, len(names)))
    for step in range(1, STEPS + 1):  # Adam.
        scores = np.bincount(rows, weights[columns], len(sets))[set_of_word]
        (log_true, true_uses), (log_every, every_uses) = true.expected_uses(scores), every.expected_uses(scores)
        by_set = np.bincount(set_of_word, true_uses - every_uses)
        gradient = np.bincount(columns, by_set[rows], len(names)) - PENALTY * weights
        momentum, scale = 0.8 * momentum + 0.2 * gradient, 0.95 * scale + 0.05 * gradient**2
        weights += RATE * (1 - step / STEPS) * momentum / (np.sqrt(scale) + 1e-8)
    print(f"Log-likelihood {(log_true - log_every) / len(true.ends):.3f} a haiku, with {len(names):,} weights")

    kept = {name: round(weight, 2) for name, weight in zip(names, weights.tolist(), strict=True) if abs(weight) >= 0.05}
    target = Path(str(files("corpusmill.kinds.haiku.prosody") / "data" / WEIGHTS_FILE))
    target.write_text(json.dumps(kept, ensure_ascii=False, separators=(",", ":")) + "\n", "utf-8")


if __name__ == "__main__":
    main()
