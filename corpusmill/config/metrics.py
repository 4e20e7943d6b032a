"""What each metric means, which way is better, and its baseline: for `evaluate`, Airflow and the report."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Metric:
    title: str
    meaning: str
    top: float | None = None  # The scale runs from 0 to this.
    better: Literal["higher", "lower"] | None = None
    baseline: str = "Another model on the same documents"
    level: float | str | None = None  # The baseline's value, or the metric that holds it.
    scale: str = "0 or more"
    is_compared: bool = True  # Whether a difference between two models gets a paired test.

    @property
    def explanation(self) -> str:
        return f"{self.meaning} {self.better.capitalize()} is better." if self.better else self.meaning


_REAL = "The real continuations"
_COMMONEST = "Always choosing the commonest class"
_COPY = "The real continuation scores {}. A good new text scores far less"
METRICS = {
    "perplexity": Metric(
        "Perplexity", "How surprised the model is by real text. It depends on the tokenizer.", None, "lower",
        "Guessing blindly scores the size of the vocabulary", scale="1 or more", is_compared=False,
    ),
    "bits_per_byte": Metric(
        "Bits per byte", "The bits needed to predict each byte of text. It is fair to any tokenizer.", None, "lower",
        "Guessing bytes blindly", 8,
    ),
    "fertility": Metric(
        "Fertility", "The tokens that the tokenizer needs for each word.", None, "lower",
        "A token for each word", 1, scale="about 1 or more",
    ),
    "pair_accuracy": Metric(
        "Minimal pairs", "How often the good sentence of a pair is likelier than the bad one.", 1, "higher",
        "Chance", 0.5,
    ),
    "category_rank_accuracy": Metric(
        "Class ranking", "How often the true class makes the article likelier than the other classes do.", 1, "higher",
        _COMMONEST, "category_majority_share",
    ),
    "image_rank_accuracy": Metric(
        "Photo ranking", "How often the true photo makes the article likelier than nine other photos do.", 1, "higher",
        "Chance", 0.1,
    ),
    "accuracy": Metric(
        "Accuracy", "The share of documents that get the right class.", 1, "higher",
        _COMMONEST, "baseline_accuracy",
    ),
    "macro_f1": Metric(
        "Macro F1", "Precision and recall, with every class counting the same.", 1, "higher",
        _COMMONEST, "baseline_macro_f1",
    ),
    "weighted_f1": Metric(
        "Weighted F1", "Precision and recall, with each class counting by its size.", 1, "higher",
        _COMMONEST, "baseline_weighted_f1",
    ),
    "calibration_error": Metric(
        "Calibration error", "How far the model's confidence is from how often it is right.", 1, "lower",
        "A model that knows just how sure it can be", 0,
    ),
    "bleu": Metric(
        "BLEU", "Word n-grams shared with the real continuation.", 100, "higher", _COPY.format(100)
    ),
    "sentence_bleu": Metric("Sentence BLEU", "BLEU for each text, averaged.", 100, "higher", _COPY.format(100)),
    "rouge1": Metric("ROUGE-1", "Words shared with the real continuation.", 1, "higher", _COPY.format(1)),
    "rouge2": Metric("ROUGE-2", "Pairs of words shared with the real continuation.", 1, "higher", _COPY.format(1)),
    "rougeL": Metric("ROUGE-L", "Words shared in order with the real continuation.", 1, "higher", _COPY.format(1)),
    "bertscore": Metric("BERTScore", "Similarity in meaning to the real continuation.", 1, "higher", _COPY.format(1)),
    "bleurt": Metric(
        "BLEURT", "A learned guess at how people would rate the text.", None, "higher", scale="about 0 to 1"
    ),
    "copy_rate": Metric(
        "Copying", "The share of texts that copy 50 consecutive tokens of the training split.", 1, "lower",
        _REAL, "reference_copy_rate",
    ),
    "stop_rate": Metric("Stopping", "The share of texts that the model ended by itself.", 1, "higher", _REAL, 1),
    "generated_words": Metric("Length", "Words in a continuation.", None, None, _REAL, "reference_words"),
    "generated_vocabulary": Metric(
        "Vocabulary", "Different words in all the continuations.", None, None, _REAL, "reference_vocabulary"
    ),
    "tokens": Metric("Tokens", "How many tokens the perplexity was measured on.", baseline="None: this is not a score"),
}  # fmt: skip
# A poem's metric ends with one of these, after the method and the test.
_ENDINGS = {
    "paper_score": Metric("Form, by the paper", "Length, tones and rhymes, by the paper's scorer.", 1, "higher"),
    "standard_score": Metric("Form", "Length, tones and rhymes, by the standard rules.", 1, "higher"),
    "keyword_coverage": Metric("Keywords", "The share of the prompt's keywords that the poem uses.", 1, "higher"),
    "repetition": Metric("Repetition", "How much of a poem repeats itself.", 1, "lower"),
    "copying": Metric("Copying", "How much of a poem is copied.", 1, "lower"),
}
# The name of a class or a phenomenon follows these.
_BEGINNINGS = {
    "category_rank_accuracy_": Metric(
        "Class ranking", "Class ranking within one class.", 1, "higher", "Chance is one in the number of classes",
        is_compared=False,
    ),
    "pair_accuracy_": Metric(
        "Minimal pairs", "Minimal pairs of one phenomenon.", 1, "higher", "Chance", 0.5, is_compared=False
    ),
    "f1_": Metric(
        "F1", "Precision and recall for one class.", 1, "higher", "Never choosing the class", 0, is_compared=False
    ),
}  # fmt: skip


def describe(name: str) -> Metric:
    if name in METRICS:
        return METRICS[name]
    for own, metric in METRICS.items():
        if metric.level == name:
            return Metric(name, f"The baseline of {own}.", metric.top, baseline="None: this is a baseline")
    for beginning, metric in _BEGINNINGS.items():
        if name.startswith(beginning):
            return replace(metric, title=f"{metric.title}: {name.removeprefix(beginning)}")
    for ending, metric in _ENDINGS.items():
        if name.endswith(f"_{ending}"):
            return replace(metric, title=f"{metric.title}: {name.removesuffix(f'_{ending}').replace('_', ' ')}")
    return Metric(name, "corpusmill has no description of this metric.", scale="not known")
