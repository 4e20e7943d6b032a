"""Train the block scorer on two thirds of the sites, and print its scores in cross-validation by site.

uv run python benchmarks/extraction/train.py score_pages.py SET.jsonl.xz...
"""

import argparse
from pathlib import Path

import numpy as np
from examples import Example, make_examples
from page_sets import load_pages, load_scoring, site_number

from corpusmill.transforms.extract.body import choose, story
from corpusmill.transforms.extract.scorer import (
    WEIGHTS,
    Network,
    Scorer,
    combined,
    first_rows,
    logistic,
    own_features,
    second_rows,
)

FOLDS, SEEDS = 5, 3
UNITS, STEPS, BATCH, RATE, DECAY, DROPOUT = 32, 3000, 256, 4e-3, 0.4, 0.3


def fit(rows: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Network:
    """Several networks side by side in one. Their mean depends less on the luck of training."""
    networks = [fit_one(rows, labels, weights, seed) for seed in range(SEEDS)]
    hidden, hidden_bias, output, output_bias = zip(*networks, strict=True)
    return Network(np.hstack(hidden), np.hstack(hidden_bias), np.hstack(output) / SEEDS, sum(output_bias) / SEEDS)


def fit_one(rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, seed: int) -> Network:
    """AdamW on the logistic loss, with rows drawn by their weight and features dropped at random."""
    random = np.random.default_rng(seed)
    batches = random.choice(len(rows), (STEPS, BATCH), p=weights / weights.sum())
    sample = rows[batches[:40].ravel()]
    centre, spread = sample.mean(axis=0), sample.std(axis=0) + 0.1
    kept = (random.random((16 * BATCH, len(centre))) > DROPOUT) / np.float32(1 - DROPOUT) / spread

    starts = random.normal(0, 0.04, (len(centre), UNITS)), np.zeros(UNITS), random.normal(0, 0.1, UNITS), np.zeros(1)
    parts = hidden, hidden_bias, output, output_bias = [start.astype(np.float32) for start in starts]
    moments = [(np.zeros_like(part), np.zeros_like(part)) for part in parts]
    for step, batch in enumerate(batches, start=1):
        inputs = (rows[batch] - centre) * kept[random.integers(15 * BATCH) :][:BATCH]
        units = np.maximum(inputs @ hidden + hidden_bias, 0)
        errors = (logistic(units @ output + output_bias) - labels[batch]) / BATCH
        unit_errors = np.outer(errors, output) * (units > 0)
        gradients = inputs.T @ unit_errors, unit_errors.sum(axis=0), errors @ units, errors.sum(keepdims=True)
        rate = RATE * min(1, step / 20) * (1 - step / STEPS)
        for part, (mean, square), gradient in zip(parts, moments, gradients, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            part -= rate * (mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-8) + DECAY * part)
    return Network(hidden / spread[:, None], hidden_bias - centre / spread @ hidden, output, output_bias)


def fit_stage(
    examples: list[Example], matrices: list[np.ndarray], places: list[np.ndarray]
) -> tuple[Network, list[np.ndarray]]:
    """A network fitted to every site, and each example's chances from one that never saw its site."""
    folds = [site_number(example.page["url"], 1) % FOLDS for example in examples]
    row_folds = np.repeat(folds, [len(matrix) for matrix in matrices])
    rows = np.vstack(matrices)
    labels = np.hstack([example.labels[place] for example, place in zip(examples, places, strict=True)])
    weights = np.hstack([example.weights[place] for example, place in zip(examples, places, strict=True)])
    *unseen, whole = (fit(rows, labels.astype(np.float32), weights * (row_folds != fold)) for fold in range(FOLDS + 1))
    return whole, [unseen[fold].chances(matrix) for fold, matrix in zip(folds, matrices, strict=True)]


def train(examples: list[Example]) -> tuple[Scorer, list[np.ndarray]]:
    """The scorer, and each example's cross-validated chances."""
    blocks = [example.blocks for example in examples]
    everywhere = [np.ones(each.count, bool) for each in blocks]
    own = list(map(own_features, blocks))
    first, chances = fit_stage(examples, list(map(first_rows, blocks, own)), everywhere)
    chances = [chance * each.eligible for chance, each in zip(chances, blocks, strict=True)]
    likely, matrices = zip(*map(second_rows, blocks, own, chances), strict=True)
    second, revised = fit_stage(examples, matrices, likely)
    return Scorer(first, second), list(map(combined, chances, likely, revised))


def save(scorer: Scorer) -> None:
    stages = scorer._asdict().items()
    arrays = {f"{stage}.{part}": array for stage, network in stages for part, array in network._asdict().items()}
    np.savez_compressed(str(WEIGHTS), **arrays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scoring", type=Path)
    parser.add_argument("sets", type=Path, nargs="+")
    arguments = parser.parse_args()
    pages = [page for path in arguments.sets for page in load_pages(path, held_out=False)]
    examples = make_examples(pages)
    scorer, chances = train(examples)
    save(scorer)
    found = [
        {"url": example.page["url"], "body": story(example.blocks, choose(example.blocks, chance))}
        for example, chance in zip(examples, chances, strict=True)
        if not example.is_copy
    ]
    score = load_scoring(arguments.scoring)["score"]
    for name in dict.fromkeys(page["set"] for page in pages):
        figures = score([page for page in pages if page["set"] == name], found)
        print(name, {measure: figures[measure] for measure in ("pages", "f1", "precision", "recall")})


if __name__ == "__main__":
    main()
