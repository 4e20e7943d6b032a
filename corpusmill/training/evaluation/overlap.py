"""Metrics of shared words and tokens: BLEU, ROUGE, vocabulary, and runs copied from the training text."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import regex
from rapidfuzz.distance import Indel

from corpusmill.training.evaluation.scores import Score, from_totals, mean
from corpusmill.transforms.words import count_words, with_spaces

_NGRAM_ROUGES = ("rouge1", "rouge2")
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
# Models trained on older Romanian write cedillas for the commas that a release has.
_COMMA_BELOW = str.maketrans("şţ", "șț")


class Words:
    """rouge-score's own tokenizer drops every letter outside a to z."""

    @staticmethod
    def tokenize(text: str) -> list[str]:
        return _WORD.findall(with_spaces(unicodedata.normalize("NFC", text)).lower().translate(_COMMA_BELOW))


def bleu(texts: Sequence[str], references: Sequence[str]) -> tuple[Score, list[float]]:
    """sacrebleu's corpus score from 0 to 100, and each text's sentence score."""
    from sacrebleu import BLEU

    metric = BLEU(effective_order=True)
    pairs = zip(map(with_spaces, texts), map(with_spaces, references), strict=True)
    each = [metric.sentence_score(text, [reference]) for text, reference in pairs]

    def corpus_score(totals: np.ndarray) -> float:
        length, reference_length, *ngrams = map(int, totals)
        return BLEU.compute_bleu(ngrams[:4], ngrams[4:], length, reference_length, smooth_method="exp").score

    counts = np.array([[one.sys_len, one.ref_len, *one.counts, *one.totals] for one in each])
    return from_totals(counts, corpus_score), [one.score for one in each]


def rouge(texts: Sequence[str], references: Sequence[str]) -> dict[str, list[float]]:
    """Each text's F1."""
    from rouge_score.rouge_scorer import RougeScorer

    scorer, pairs = RougeScorer(_NGRAM_ROUGES, tokenizer=Words), list(zip(references, texts, strict=True))
    each = [scorer.score(*pair) for pair in pairs]
    ngrams = {kind: [float(one[kind].fmeasure) for one in each] for kind in _NGRAM_ROUGES}
    return ngrams | {"rougeL": [_rouge_l(*map(Words.tokenize, pair)) for pair in pairs]}


def _rouge_l(reference: list[str], text: list[str]) -> float:
    """Twice the longest common subsequence over both lengths. rouge-score takes seconds on a pair of long texts."""
    return Indel.normalized_similarity(reference, text) if text else 0.0


def word_statistics(texts: Sequence[str], prefix: str) -> dict[str, Score]:
    vocabulary = {word for text in texts for word in Words.tokenize(text)}
    return {
        f"{prefix}_words": mean(list(map(count_words, texts))),
        f"{prefix}_vocabulary": Score(len(vocabulary), documents=len(texts)),
    }


COPIED_TOKENS = 50
_TOKENS_A_SCAN = 2**21
_BASE = 0x9E3779B97F4A7C15  # Odd, so that it has an inverse modulo 2**64.


def copies(texts: Sequence[Sequence[int]], corpus: np.ndarray, run: int = COPIED_TOKENS) -> np.ndarray:
    """For each text, whether `run` consecutive tokens of it occur in the corpus. One pass, in bounded memory."""
    copied = np.zeros(len(texts), bool)
    windows = [_hashes(np.asarray(text), run) for text in texts]
    hashes = np.concatenate(windows)
    if not len(hashes):
        return copied
    distinct = np.unique(hashes)
    found = np.zeros(len(distinct), bool)
    for start in range(0, len(corpus), _TOKENS_A_SCAN):
        scanned = np.sort(_hashes(corpus[start : start + _TOKENS_A_SCAN + run - 1], run))
        places = np.searchsorted(distinct, scanned).clip(max=len(distinct) - 1)
        found[places[distinct[places] == scanned]] = True
    owners = np.repeat(np.arange(len(texts)), list(map(len, windows)))
    copied[owners[found[np.searchsorted(distinct, hashes)]]] = True
    return copied


def _hashes(tokens: np.ndarray, run: int) -> np.ndarray:
    """A 64-bit polynomial hash of every window of `run` tokens, from running sums that wrap round."""
    count = len(tokens) - run + 1
    if count <= 0:
        return np.empty(0, np.uint64)
    powers = np.full(len(tokens), _BASE, np.uint64).cumprod()
    sums = np.concatenate([np.zeros(1, np.uint64), (tokens.astype(np.uint64) * powers).cumsum()])
    return (sums[run:] - sums[:count]) * np.full(count, pow(_BASE, -1, 2**64), np.uint64).cumprod()
