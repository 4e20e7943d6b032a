"""BLEU, ROUGE, and statistics of length and vocabulary."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import regex

from corpusmill.training.evaluation.scores import Score, from_totals, mean

ROUGE_KINDS = ("rouge1", "rouge2", "rougeL")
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

    scorer = RougeScorer(ROUGE_KINDS, tokenizer=Words)
    each = [scorer.score(reference, text) for text, reference in zip(texts, references, strict=True)]
    return {kind: [float(one[kind].fmeasure) for one in each] for kind in ROUGE_KINDS}


def word_statistics(texts: Sequence[str], prefix: str) -> dict[str, Score]:
    vocabulary = {word for text in texts for word in Words.tokenize(text)}
    return {
        f"{prefix}_words": mean([len(text.split()) for text in texts]),
        f"{prefix}_vocabulary": Score(len(vocabulary), documents=len(texts)),
    }
