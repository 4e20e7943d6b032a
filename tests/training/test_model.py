import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from corpusmill.training import dropout, loss
from corpusmill.training.data import passes, scored_tokens
from corpusmill.training.model import LanguageModel, make_batch
from corpusmill.training.sampling import Decoder, Prompt, Sampling, choose, sample_texts
from tests.training import models
from tests.training.models import CPU, dataset, tokens_of


def by_the_formula(model, tokens, photo, category):
    """Logits from softmax(Q [K; X Uk]') [V; X Uv], written out for one example."""
    gpt2, context = model.network.transformer, model.context
    slots = []
    if context.photo:
        features = context.photo_mean if photo is None else torch.tensor(photo, dtype=torch.float32)
        slots.append(context.photo((features - context.photo_mean) / context.photo_spread))
    if context.category:
        slots.append(context.category.weight[category])
    projections = context.projections if context.config.separate_projections else [context.projections[0]] * len(slots)
    length = len(tokens)
    visible = torch.cat([torch.ones(length, length).tril(), torch.ones(length, len(slots))], 1).bool()
    states = gpt2.wte(tokens) + gpt2.wpe(torch.arange(length))
    for number, block in enumerate(gpt2.h):
        query, key, value = block.attn.c_attn(block.ln_1(states)).split(32, -1)
        extra = torch.stack(
            [layer(slot).view(2, 2, 32)[number] for layer, slot in zip(projections, slots, strict=True)]
        )
        key, value = torch.cat([key, extra[:, 0]]), torch.cat([value, extra[:, 1]])
        heads = [
            (q @ k.T / 8**0.5).masked_fill(~visible, -torch.inf).softmax(-1) @ v
            for q, k, v in zip(query.split(8, -1), key.split(8, -1), value.split(8, -1), strict=True)
        ]
        states = states + block.attn.c_proj(torch.cat(heads, -1))
        states = states + block.mlp(block.ln_2(states))
    return model.network.lm_head(gpt2.ln_f(states))


def gradients(model, total):
    model.zero_grad()
    total.backward()
    return {name: weight.grad.clone() for name, weight in model.named_parameters() if weight.requires_grad}


@pytest.mark.parametrize("context", [{}, {"separate_projections": True}, {"category": False}, {"image_encoder": None}])
def test_pseudo_self_attention_equals_its_formula(context):
    model, data = models.model(context=context), dataset([9, 30, 2, 17, 17, 5])
    model.context.centre_photos_on(torch.rand(20, 6))
    texts = [tokens_of(data, row) for row in range(6)]
    logits = [by_the_formula(model, text[:-1], data.photos.at(row), row) for row, text in enumerate(texts)]
    losses = torch.stack(
        [functional.cross_entropy(one, text[1:], reduction="sum") for one, text in zip(logits, texts, strict=True)]
    )

    pieces = data.pieces(48)
    assert model.score(data, pieces) == pytest.approx(losses.tolist(), rel=1e-5)
    ours = gradients(model, model(make_batch(data, pieces, CPU)))
    direct = gradients(model, losses.sum())
    if model.reads_category:
        direct["context.category.weight"][5] = 0  # The embedding of "no category" stays at zero.
    torch.testing.assert_close(ours, direct, atol=2e-4, rtol=1e-3)

    with torch.no_grad():
        long = [row for row, text in enumerate(texts) if len(text) > 2]
        decoder = Decoder(model, [Prompt(texts[row][:-2].tolist(), row, data.photos.at(row)) for row in long])
        decoder.advance(torch.stack([texts[row][-2] for row in long]))
    torch.testing.assert_close(decoder.logits, torch.stack([logits[row][-1] for row in long]), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kind", models.ARCHITECTURES)
def test_a_batch_gives_the_loss_and_gradients_of_stock_transformers_one_at_a_time(kind, monkeypatch):
    monkeypatch.setattr(loss, "_MOST_ROWS_ON_CPU", 16)
    model, stock, data = models.model(kind), models.network(kind), dataset([9, 30, 5, 17], unscored=3)
    total = 0
    for row in range(4):
        text = tokens_of(data, row)[None]
        labels = text.clone()
        labels[:, :3] = -100
        total += stock(text, labels=labels).loss * (text.shape[1] - 3)

    ours = model(make_batch(data, data.pieces(48), CPU))
    assert model.packed == (kind != "bloom")
    assert ours.item() == pytest.approx(total.item(), rel=1e-5)
    assert model.score(data, data.pieces(48)).sum() == pytest.approx(total.item(), rel=1e-5)
    torch.testing.assert_close(gradients(model.network, ours), gradients(stock, total), atol=5e-4, rtol=1e-3)


@pytest.mark.parametrize("context", [None, {}])
def test_attention_that_drops_next_to_nothing_equals_the_fused_kernel(context, monkeypatch):
    monkeypatch.setattr(dropout, "_QUERIES_A_BLOCK", 8)
    data = dataset([9, 30, 5, 17])
    plain, dropping = (models.model(context=context, attn_pdrop=share).train() for share in (0.0, 1e-9))
    batch = make_batch(data, data.pieces(48), CPU)
    expected, found = (gradients(model, model(batch)) for model in (plain, dropping))
    torch.testing.assert_close(found, expected, atol=5e-4, rtol=1e-3)


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = dropout.Dropout(0.1)(ones := torch.ones(333, 301))
    assert (dropped == 0).float().mean() == pytest.approx(0.1, abs=0.005) and abs(dropped.mean() - 1) < 0.005
    assert dropout.Dropout(0.1).eval()(ones) is ones


def test_real_end_tokens_keep_their_labels():
    data = dataset([4, 9, 6])
    assert make_batch(data, data.pieces(48), CPU).targets.tolist().count(0) == 3


def test_bf16_gives_nearly_the_gradients_of_fp32(monkeypatch):
    monkeypatch.setattr(loss, "_MOST_ROWS_ON_CPU", 16)
    model, data = models.model(context={}), dataset([9, 30, 17])
    batch = make_batch(data, data.pieces(48), CPU)
    exact = gradients(model, model(batch))
    with torch.autocast("cpu", torch.bfloat16):
        total = model(batch)
        assert model.score(data, data.pieces(48)).sum() == pytest.approx(total.item(), rel=1e-3)
    rough = gradients(model, total)
    assert (
        functional.cosine_similarity(*(torch.cat([g.flatten() for g in one.values()]) for one in (exact, rough)), 0)
        > 0.99
    )


def test_compiled_passes_are_whole_graphs_that_serve_every_shape(monkeypatch):
    from torch._dynamo.testing import CompileCounter

    counter, real_compile = CompileCounter(), torch.compile
    monkeypatch.setattr(
        torch, "compile", lambda work, **options: real_compile(work, **options, backend=counter, fullgraph=True)
    )
    model = models.model(context={})
    batches = [make_batch(data, data.pieces(48), CPU) for data in map(dataset, ([9, 30, 17], [40, 11, 7, 5, 5]))]
    expected = [gradients(model, model(batch)) for batch in batches]
    model.compile_passes()
    torch.testing.assert_close([gradients(model, model(batch)) for batch in batches], expected, atol=1e-4, rtol=1e-3)
    assert counter.frame_count == 2  # The network, and the loss.


@given(st.lists(st.integers(2, 70), min_size=1, max_size=6), st.integers(8, 20), st.booleans(), st.integers(1, 30))
def test_each_token_after_the_prompt_is_scored_once(lengths, context, overlapping, unscored):
    data = dataset(lengths, unscored)
    pieces = data.pieces(context, overlap=context // 2 * overlapping)
    scored = [
        start + place
        for start, length, skip in pieces[["start", "length", "unscored"]]
        for place in range(skip, length)
    ]
    assert scored == [
        start + place for start, length in data.examples[["start", "length"]] for place in range(unscored, length)
    ]
    assert (pieces["length"] <= context + 1).all() and scored_tokens(pieces).sum() == len(scored)


@given(st.lists(st.integers(1, 50), max_size=30), st.integers(1, 120))
def test_passes_cover_everything_within_their_budget(lengths, budget):
    lengths = np.array(lengths, int)
    groups = list(passes(lengths, budget))
    assert sorted(index for group in groups for index in group) == list(range(len(lengths)))
    assert all(len(group) == 1 or len(group) * lengths[group].max() <= budget for group in groups)


@pytest.mark.parametrize("kind", ["gpt2", "qwen3", "bloom"])
def test_no_tensor_stays_on_the_cpu_when_the_model_is_elsewhere(kind, monkeypatch):
    """`meta` refuses to mix with the CPU, as a GPU does. It has no autocast and no values, hence the patches."""
    monkeypatch.setitem(loss._LOGITS_A_CHUNK, "meta", 5000)
    monkeypatch.setattr(loss, "_in_working_precision", lambda hidden, head: (hidden.bfloat16(), head.bfloat16()))
    monkeypatch.setattr("transformers.masking_utils.fast_all", lambda mask: False)
    model, data = models.model(kind, {} if kind == "gpt2" else None).place(torch.device("meta")), dataset([9, 30, 17])
    model(make_batch(data, data.pieces(48), model.device)).backward()
    assert {(weight.grad.device.type, weight.grad.dtype) for weight in model.parameters()} == {("meta", torch.float32)}
    with torch.no_grad():
        decoder = Decoder(model, [Prompt([0, 4, 5], 1, data.photos.at(0)), Prompt([0])])
        decoder.advance(choose(decoder.logits, torch.rand(2, device="meta"), Sampling()))
    assert decoder.logits.is_meta


@pytest.mark.parametrize("kind", ["qwen3", "bloom"])
def test_an_adapter_on_weights_in_bf16_trains_scores_and_writes_as_on_a_gpu(kind):
    from peft import LoraConfig, get_peft_model

    adapter = LoraConfig(task_type="CAUSAL_LM", r=2, target_modules="all-linear")
    model = LanguageModel(get_peft_model(models.network(kind).bfloat16(), adapter), models.tokenizer())
    data = dataset([9, 30, 17])
    with torch.autocast("cpu", torch.bfloat16):
        total = model(make_batch(data, data.pieces(48), CPU))
    assert {gradient.dtype for gradient in gradients(model, total).values()} == {torch.float32}
    exact = models.model(kind).score(data, data.pieces(48)).sum()
    assert [total.item(), model.score(data, data.pieces(48)).sum()] == pytest.approx([exact] * 2, rel=0.02)
    assert all(one.tokens for one in sample_texts(model, [Prompt([0, 4, 5]), Prompt([0])], Sampling(max_tokens=5)))


@pytest.mark.parametrize("gradient", [loss.gradient_in_place, loss.gradient_by_softmax, loss.fusable_gradient])
def test_padding_an_odd_vocabulary_in_16_bits_changes_neither_loss_nor_gradients(gradient):
    torch.manual_seed(0)
    hidden, head = torch.randn(20, 16, requires_grad=True), (0.1 * torch.randn(13, 16)).requires_grad_()
    targets = torch.arange(20) % 13
    exact = functional.cross_entropy(hidden @ head.T, targets, reduction="sum")
    with torch.autocast("cpu", torch.float16):
        totals = loss.SummedLoss.apply(hidden, head, targets, gradient), loss.token_losses(hidden, head, targets).sum()
    torch.testing.assert_close(totals, (exact, exact), atol=0.02, rtol=0)
    found, expected = (torch.autograd.grad(total, (hidden, head)) for total in (totals[0], exact))
    torch.testing.assert_close(found, expected, atol=0.01, rtol=0)
