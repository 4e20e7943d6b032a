import io
import json
from dataclasses import replace

import numpy as np
import pytest
import sacrebleu
import sentencepiece
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import BertConfig, BertModel

from corpusmill.errors import CorpusmillError
from corpusmill.progress import silent
from corpusmill.training.evaluation import overlap
from corpusmill.training.evaluation.learned_metrics import BertScore, Bleurt
from corpusmill.training.evaluation.likelihood import first_place_credit, rank_categories
from corpusmill.training.evaluation.scores import NotMeasurableError, mean, share
from tests.training import models
from tests.training.models import CPU

TEXTS = ["Guvernul a anunțat noi măsuri pentru școli.", "Ploaia a oprit meciul din țară, după pauză.", "Da"]
REFERENCES = ["Ministerul a anunțat marți măsuri pentru școlile din țară.", "Meciul a fost amânat.", "Nu se știe încă."]
sentences = st.lists(st.sampled_from(["țară", "și", "a", "nou,", "3.5"]), max_size=12).map(" ".join)


@given(st.lists(st.tuples(sentences, sentences), min_size=1, max_size=3))
def test_bleu_is_sacrebleus(pairs):
    texts, references = zip(*pairs, strict=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("corpusmill.training.evaluation.scores._RESAMPLES", 2)
        corpus, each = overlap.bleu(texts, references)
    assert corpus.value == pytest.approx(sacrebleu.corpus_bleu(texts, [references]).score, abs=1e-6)
    assert each == [sacrebleu.sentence_bleu(text, [reference]).score for text, reference in pairs]


def test_rouge_keeps_romanian_letters():
    texts, references = ["fată", "țară și", "Ţară", "t\u0326ara\u0306", ""], ["față", "tara și", "țară", "țară", "a"]
    assert overlap.rouge(texts, references)["rouge1"] == [0, 0.5, 1, 1, 0]


def test_bertscore_is_the_bert_score_packages(download_model):
    import bert_score

    folder = download_model("google-bert/bert-base-multilingual-cased")
    texts, references = TEXTS, [" ".join(REFERENCES * 22), *REFERENCES[1:]]  # The first is over 512 tokens.
    expected = bert_score.score(texts, references, model_type=folder, num_layers=9, batch_size=1)[2].tolist()
    judge = BertScore(folder, CPU)
    assert judge([*texts, ""], [*references, "ceva"]) == pytest.approx([*expected, 0], abs=1e-4)
    with pytest.raises(NotMeasurableError, match="cannot read 100% of the words"):
        judge(["ልጆች ወደ ገበያ ሄዱ"], ["አዲስ ድልድይ ትናንት ተከፈተ"])


def test_bleurt_loads_a_small_checkpoint_in_the_published_layout(tmp_path):
    """The layout is BERT's, with narrow embeddings and a projection before the first layer."""
    torch.manual_seed(0)
    shape = {"vocab_size": 60, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 20}
    shape |= {"max_position_embeddings": 64, "type_vocab_size": 2, "initializer_range": 0.3}
    bert, narrow = (BertModel(BertConfig(hidden_size=width, **shape)).eval() for width in (16, 8))
    projection, head = torch.nn.Linear(8, 16), torch.nn.Linear(16, 1)
    parts = {
        "bleurt.embeddings": narrow.embeddings,
        "bleurt.encoder.embedding_projection": projection,
        "bleurt.encoder": bert.encoder,
        "bleurt.pooler": bert.pooler,
        "classifier": head,
    }
    weights = {
        f"{prefix}.{name}": weight for prefix, part in parts.items() for name, weight in part.state_dict().items()
    }
    torch.save(weights | {"bleurt.embeddings.position_ids": torch.arange(64)[None]}, tmp_path / "pytorch_model.bin")
    (tmp_path / "config.json").write_text(
        json.dumps(shape | {"model_type": "bleurt", "hidden_size": 16, "embedding_size": 8})
    )
    proto = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TEXTS + REFERENCES),
        model_writer=proto,
        vocab_size=50,
        control_symbols=["[CLS]", "[SEP]"],
        minloglevel=2,
    )
    (tmp_path / "spm.model").write_bytes(proto.getvalue())

    bleurt = Bleurt(str(tmp_path), CPU)
    reference, text = bleurt.pieces.encode([REFERENCES[2], TEXTS[2]])
    tokens = torch.tensor([[3, *reference, 4, *text, 4]])
    segments = (torch.arange(tokens.shape[1]) >= len(reference) + 2).long()[None]
    expected = head(bert.pooler(bert.encoder(projection(narrow.embeddings(tokens, segments)))[0])).item()
    assert bleurt(TEXTS, REFERENCES)[2] == pytest.approx(expected, abs=1e-5)
    long_pair = bleurt.encode(REFERENCES[0] * 9, TEXTS[2])[0]
    assert len(long_pair) == 64 and long_pair[-len(text) - 1 : -1] == text

    del weights["classifier.weight"]
    torch.save(weights, tmp_path / "pytorch_model.bin")
    with pytest.raises(CorpusmillError, match=r"lack classifier\.weight"):
        Bleurt(str(tmp_path), CPU)


tokens = st.lists(st.integers(0, 2), max_size=40)


@given(st.lists(tokens, min_size=1, max_size=5), tokens, st.integers(1, 6))
def test_copying_equals_a_plain_search(texts, corpus, run):
    windows = {tuple(corpus[start : start + run]) for start in range(len(corpus))}
    expected = [
        any(tuple(text[start : start + run]) in windows for start in range(len(text) - run + 1)) for text in texts
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(overlap, "_TOKENS_A_SCAN", 7)
        assert overlap.copies(texts, np.array(corpus, np.int32), run).tolist() == expected


def test_fifty_tokens_are_a_copy_and_forty_nine_are_not():
    assert overlap.copies([[9, *range(100, 149), 9], [9, *range(100, 150)]], np.arange(500)).tolist() == [False, True]


def test_credit_is_shared_among_ties():
    losses = np.array([[1, 2, 3], [1, 1, 3], [2, 1, 1], [1 + 1e-9, 1, 1]])
    assert first_place_credit(losses, np.full(4, 1e-6)) == pytest.approx([1, 1 / 2, 0, 1 / 3])


def test_the_interval_of_a_share_is_near_the_textbook_one():
    score = mean([1] * 120 + [0] * 280)
    margin = 1.96 * (0.3 * 0.7 / 400) ** 0.5
    assert (score.low, score.value, score.high) == pytest.approx((0.3 - margin, 0.3, 0.3 + margin), abs=0.006)


@given(sentences, sentences)
def test_rouge_l_is_rouge_scores(text, reference):
    from rouge_score.rouge_scorer import RougeScorer

    expected = RougeScorer(["rougeL"], tokenizer=overlap.Words).score(reference, text)["rougeL"].fmeasure
    assert overlap.rouge([text], [reference])["rougeL"] == [pytest.approx(expected)]


def test_ranking_that_stops_at_the_first_better_rival_equals_scoring_them_all():
    model, data = models.model(context={}), models.dataset([9, 70, 4, 17, 30] * 8)
    data = replace(data, categories=np.arange(40) % 5)
    pieces, losses = data.pieces(48), []
    for category in range(5):
        pieces["category"] = category
        losses.append(np.bincount(pieces["example"], model.score(data, pieces)))
    expected = np.mean(np.argmin(losses, 0) == data.categories)
    assert 0 < expected < 1
    assert rank_categories(model, data, False, silent)["category_rank_accuracy"].value == pytest.approx(expected)


def test_all_misses_or_all_hits_get_wilsons_interval():
    assert (share([0] * 9).high, share([1] * 9).low) == pytest.approx((0.299, 0.701), abs=1e-3)
    assert share([0.2] * 9).high == 0.2  # A model without a context ties by construction.


def test_thai_is_compared_word_by_word():
    texts, references = ["รัฐบาลประกาศมาตรการช่วยเหลือประชาชนวันนี้"], ["รัฐบาลประกาศมาตรการช่วยเหลือเกษตรกรวันนี้"]
    assert (
        0.6 < overlap.rouge(texts, references)["rouge1"][0] < 1 and 30 < overlap.bleu(texts, references)[0].value < 100
    )
