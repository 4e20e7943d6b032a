import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from corpusmill.errors import CorpusmillError
from corpusmill.training import sampling
from corpusmill.training.sampling import Prompt, Sampling, choose, sample_texts
from tests.training import models

PROMPTS = [Prompt([0, *range(40, 40 + length)], category=length % 5) for length in (1, 30, 7, 12)]


def never_stop(written, logits):
    logits[:, 0] = -torch.inf


def favour(*tokens):
    def steer(written, logits):
        logits[:, list(tokens)] += 100

    return steer


@pytest.mark.parametrize("kind", models.ARCHITECTURES)
def test_greedy_batches_equal_stock_generation(kind):
    stock = models.network(kind).eval()
    options = Sampling(temperature=0, repetition_penalty=1.3, max_tokens=12)
    for prompt, written in zip(
        PROMPTS, sample_texts(models.model(kind), PROMPTS, options, steer=never_stop), strict=True
    ):
        tokens = torch.tensor([prompt.tokens])
        expected = stock.generate(
            tokens, attention_mask=torch.ones_like(tokens), max_new_tokens=12, min_new_tokens=12, repetition_penalty=1.3
        )
        assert written.tokens == expected[0, len(prompt.tokens) :].tolist()


def test_batching_changes_nothing_even_past_the_context(monkeypatch):
    model, options = models.model(context={}), Sampling(max_tokens=70)
    together = sample_texts(model, PROMPTS, options, steer=never_stop)
    monkeypatch.setattr(sampling, "_MOST_ROWS", 1)
    assert sample_texts(model, PROMPTS, options, steer=never_stop) == together
    assert [(len(one.tokens), one.stopped) for one in together] == [(70, False)] * 4


def test_a_model_that_would_write_nothing_writes_a_word():
    for written in sample_texts(models.model(), PROMPTS, Sampling(), steer=favour(0)):
        assert written.stopped and written.text.strip()


def test_bounds_in_words_hold():
    model = models.model()
    words = model.tokenizer.convert_tokens_to_ids(["Ġbola", "Ġmga"])
    eager = sample_texts(
        model,
        PROMPTS,
        Sampling(min_words=60),
        steer=lambda *args: (favour(*words)(*args), favour(0)(*args), favour(0)(*args)),
    )
    endless = sample_texts(model, PROMPTS, Sampling(max_words=9), steer=favour(*words))
    assert [len(one.text.split()) for one in eager + endless] == [60] * 4 + [9] * 4


def test_a_model_that_writes_only_spaces_is_cut_off():
    model = models.model()
    [written] = sample_texts(model, PROMPTS[:1], Sampling(), steer=favour(model.tokenizer.convert_tokens_to_ids("Ġ")))
    assert len(written.tokens) == model.context_tokens and not written.stopped


@given(
    st.integers(0, 99), st.sampled_from([0, 1, 5, 99]), st.sampled_from([0.1, 0.8, 1.0]), st.sampled_from([0.5, 1.3])
)
def test_draws_follow_the_distribution_of_the_stock_warpers(seed, top_k, top_p, temperature):
    logits = torch.randn(1, 20, generator=torch.Generator().manual_seed(seed))
    logits[0, 3] = -torch.inf
    expected = logits
    for warper in (TemperatureLogitsWarper(temperature), TopKLogitsWarper(top_k or 20), TopPLogitsWarper(top_p)):
        expected = warper(None, expected)
    options = Sampling(temperature=temperature, top_k=top_k, top_p=top_p)
    drawn = choose(logits.expand(1001, -1), torch.linspace(0, 1, 1001), options).bincount(minlength=20) / 1001
    torch.testing.assert_close(drawn, expected[0].softmax(0), atol=0.003, rtol=0)
    assert drawn[3] == 0


@pytest.mark.parametrize("bad", [{"top_p": 0}, {"temperature": float("nan")}, {"min_words": 9, "max_words": 3}])
def test_impossible_options_are_refused(bad):
    with pytest.raises(CorpusmillError, match="must be"):
        Sampling(**bad)


def test_texts_that_end_at_different_times_equal_those_written_alone(monkeypatch):
    monkeypatch.setattr("corpusmill.training.sampling._ROOM", 3)
    model, options, stops = models.model(context={}), Sampling(max_tokens=30, top_k=0), range(20)
    together = sample_texts(model, PROMPTS * 3, options, stops)
    monkeypatch.setattr(sampling, "_MOST_ROWS", 1)
    assert sample_texts(model, PROMPTS * 3, options, stops) == together
    assert len({len(one.tokens) for one in together}) > 4
