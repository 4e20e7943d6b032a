"""Compare `--top` with repeating the paper's tournament, under a SIMULATED judge. No language model is asked.

    python benchmarks/haiku_tournament.py [TRIALS]

Each haiku has a quality drawn from a standard normal, and the judge chooses by quality plus fresh normal noise. Recall
is the share of the truly best 30 that are returned. The repeats reshuffle, and leave out the winners so far.
"""

import sys

import numpy as np

from corpusmill.kinds.haiku.tournament import group_size, plan, play, winners_a_group

COUNT, TOP = 1000, 30


class NoisyJudge:
    def __init__(self, quality: np.ndarray, noise: float, seed: int) -> None:
        self.quality, self.noise, self.random, self.calls = quality, noise, np.random.default_rng([seed, 1]), 0

    def choose(self, group: np.ndarray, count: int) -> list[int]:
        self.calls += 1
        seen = self.quality[group] + self.random.normal(0, self.noise, len(group))
        return group[np.argsort(-seen)[:count]].tolist()

    def __call__(self, _round: int, groups: list[list[int]], count: int) -> list[list[int]]:
        return [self.choose(np.array(group), count) for group in groups]


def as_published(field: np.ndarray, judge: NoisyJudge) -> list[int]:
    """Algorithm 1, with its floor. 1,000 haiku go to 200, 40, 8 and 1 in 29 calls."""
    size, count, last = group_size(len(field)), winners_a_group(len(field)), len(field) <= 20
    groups = judge.random.permutation(field)[: len(field) // size * size].reshape(-1, size)
    chosen = [one for group in groups for one in judge.choose(group, count)]
    return chosen if last else as_published(np.array(chosen), judge)


def repeated(judge: NoisyJudge) -> list[int]:
    """A winner stays in the field but is never chosen again, so that each run is the same 29 calls."""
    judge.quality, winners = judge.quality.copy(), []
    for _ in range(TOP):
        winners += as_published(np.arange(COUNT), judge)
        judge.quality[winners] = -np.inf
    return winners


def main() -> None:
    trials = int(sys.argv[1]) if sys.argv[1:] else 40
    print(f"SIMULATED. Top {TOP} of {COUNT:,}, {trials} trials. Target: at most 174 calls, recall within 5 points.")
    for noise in (0, 0.25, 0.5, 1, 2):
        recalls = []
        for seed in range(trials):
            quality = np.random.default_rng([seed, 0]).normal(size=COUNT)
            best = set(np.argsort(-quality)[:TOP].tolist())
            ours, papers = NoisyJudge(quality, noise, seed), NoisyJudge(quality, noise, seed)
            found = [standing.candidate for standing in play(COUNT, plan(COUNT, TOP), ours, seed)[:TOP]]
            recalls.append([len(best.intersection(one)) / TOP for one in (found, repeated(papers))])
        own, theirs = np.mean(recalls, 0)
        error = np.std(np.diff(recalls), ddof=1) / np.sqrt(trials)
        print(
            f"noise {noise}: {own:.1%} in {ours.calls} calls; repeated, {theirs:.1%} in {papers.calls}; "
            f"difference {100 * (own - theirs):+.1f} ± {196 * error:.1f} points"
        )


if __name__ == "__main__":
    main()
