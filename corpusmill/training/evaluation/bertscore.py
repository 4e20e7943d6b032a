"""BERTScore (Zhang et al., 2020), as the bert-score package computes it without idf weights or rescaling."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

from corpusmill.training.pretrained import fetching
from corpusmill.training.progress import Progress, silent

MULTILINGUAL_BERT = "google-bert/bert-base-multilingual-cased"
_LAYER = 9


class BertScore:
    def __init__(self, name: str, device: torch.device) -> None:
        with fetching(name, "Give --bertscore-model a folder that holds it."):
            self.network = AutoModel.from_pretrained(name, dtype=torch.float32)
            self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.network.encoder.layer = self.network.encoder.layer[:_LAYER]
        self.network.to(device).eval()

    @torch.no_grad()
    def __call__(self, texts: Sequence[str], references: Sequence[str], progress: Progress = silent) -> list[float]:
        """Each text's F1. The model reads the first 512 tokens of each."""
        scores: list[float] = []
        size = 32 if self.network.device.type == "cuda" else 1  # On a CPU, padding costs more than batching saves.
        for start in range(0, len(texts), size):
            ours, theirs = (self._embed(side[start : start + size]) for side in (texts, references))
            scores += map(_f1, ours, theirs)
            progress("BERTScore", len(scores), len(texts))
        return scores

    def _embed(self, texts: Sequence[str]) -> list[Tensor]:
        most = min(512, self.network.config.max_position_embeddings)
        inputs = self.tokenizer(list(texts), padding=True, truncation=True, max_length=most, return_tensors="pt")
        lengths = inputs["attention_mask"].sum(1).tolist()
        states = functional.normalize(self.network(**inputs.to(self.network.device)).last_hidden_state, dim=-1)
        return [row[:length] for row, length in zip(states, lengths, strict=True)]


def _f1(text: Tensor, reference: Tensor) -> float:
    """The first and last tokens, [CLS] and [SEP], can be matched but are not themselves scored."""
    if min(len(text), len(reference)) <= 2:
        return 0.0
    similarity = text @ reference.T
    precision, recall = similarity[1:-1].amax(1).mean(), similarity[:, 1:-1].amax(0).mean()
    return float(2 * precision * recall / (precision + recall))
