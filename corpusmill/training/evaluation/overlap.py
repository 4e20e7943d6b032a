"""BLEU, ROUGE, and statistics of length and vocabulary."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import regex
from rapidfuzz.distance import Indel

from corpusmill.training.evaluation.scores import Score, from_totals, mean

_NGRAM_ROUGES = ("rouge1", "rouge2")
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
# Models trained on older Romanian write cedillas for the commas that a release has.
_COMMA_BELOW = str.maketrans("şţ", "șț")


class Words:
    """rouge-score's own tokenizer drops every letter outside a to z."""

    @staticmethod
    def tokenize(text: str) -> list[str]:
        return _WORD.findall(unicodedata.normalize("NFC", text).lower().translate(_COMMA_BELOW))


def bleu(texts: Sequence[str], references: Sequence[str]) -> tuple[Score, list[float]]:
    """sacrebleu's corpus score from 0 to 100, and each text's sentence score."""
    from sacrebleu import BLEU

    metric = BLEU(effective_order=True)
    each = [metric.sentence_score(text, [reference]) for text, reference in zip(texts, references, strict=True)]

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
        f"{prefix}_words": mean([len(text.split()) for text in texts]),
        f"{prefix}_vocabulary": Score(len(vocabulary), documents=len(texts)),
    }
