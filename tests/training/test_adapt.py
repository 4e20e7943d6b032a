"""The recipe `adapt`, its larger vocabulary, and the cards of models that have a base."""

import json
import math
import random

import pytest
import torch
from huggingface_hub import ModelCard
from tokenizers import Tokenizer, pre_tokenizers, trainers
from tokenizers.models import BPE, WordLevel
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    GPT2Tokenizer,
    LlamaTokenizer,
    PreTrainedTokenizerFast,
    Qwen2Tokenizer,
)

from corpusmill.config.model_record import ModelRecord
from corpusmill.errors import CorpusmillError
from corpusmill.kinds.news.experiments import romanian_comparison
from corpusmill.training import card, pretrained
from corpusmill.training.pretrained import decode_tokens, encode_texts
from corpusmill.training.recipes import adapt
from corpusmill.training.recipes.base import full_text
from corpusmill.training.release import Release
from corpusmill.training.train import train
from corpusmill.training.vocabulary import extend_embeddings, extend_tokenizer
from tests.training import models
from tests.training.releases import SCHEMA, articles, write_shard

ENGLISH = "the police said that a player and an artist have been in the senate since late last season"
TEXTS = [full_text(row) for row in articles("train", 60)]
QUICK = {"max_steps": 6, "batch_size": 4, "learning_rate": 3e-3, "validation_examples": 100, "context_tokens": 48}


def english_tokenizer(kind):
    """Qwen's special tokens lie outside its BPE. Llama's spells unknown letters as bytes, and splits no words."""
    bpe = Tokenizer(BPE())
    if kind is LlamaTokenizer:
        bpe.pre_tokenizer = pre_tokenizers.Metaspace()
        options = {"special_tokens": ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]}
        options["initial_alphabet"] = list("abcdefghijklmnopqrstuvwxyz")
    else:
        bpe.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        options = {"initial_alphabet": pre_tokenizers.ByteLevel.alphabet()}
    bpe.train_from_iterator([ENGLISH], trainers.BpeTrainer(vocab_size=400, show_progress=False, **options))
    rules = json.loads(bpe.to_str())["model"]
    return kind(vocab=rules["vocab"], merges=list(map(tuple, rules["merges"])))


def save_base(folder, kind="llama", **changes):
    tokenizer = english_tokenizer(Qwen2Tokenizer)
    ends = dict.fromkeys(("bos_token_id", "eos_token_id"), tokenizer.eos_token_id)
    models.network(kind, **{"vocab_size": len(tokenizer), **ends, **changes}).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return save_base(tmp_path_factory.mktemp("base"))


@pytest.mark.parametrize("kind", [GPT2Tokenizer, Qwen2Tokenizer, LlamaTokenizer])
def test_a_larger_vocabulary_shortens_the_language_and_lengthens_nothing(kind, tmp_path):
    old, new = english_tokenizer(kind), english_tokenizer(kind)
    pieces = extend_tokenizer(new, TEXTS)
    new.save_pretrained(tmp_path)
    loaded = AutoTokenizer.from_pretrained(tmp_path)
    assert old.get_vocab().items() < loaded.get_vocab().items() and len(loaded) == len(old) + len(pieces)
    assert loaded.eos_token_id == old.eos_token_id

    held_out = [full_text(row) for row in articles("test", 20)]
    before, after = (sum(map(len, encode_texts(one, held_out))) for one in (old, loaded))
    assert 0.55 < after / before < 0.7
    chance, parts = random.Random(0), [*ENGLISH.split(), *" ".join(TEXTS[:3]).split(), *"   \n.7ș日🙂", "<|endoftext|>"]
    texts = [ENGLISH, *held_out, *("".join(chance.choices(parts, k=12)) for _ in range(200))]
    assert encode_texts(loaded, texts) == encode_texts(new, texts)
    for was, tokens in zip(encode_texts(old, texts), encode_texts(loaded, texts), strict=True):
        assert len(tokens) <= len(was) and decode_tokens(loaded, tokens) == decode_tokens(old, was)


def test_new_embeddings_start_as_the_mean_of_their_pieces():
    tokenizer = english_tokenizer(Qwen2Tokenizer)
    network = models.network("qwen3", vocab_size=len(tokenizer) + 5, tie_word_embeddings=False)
    tables = [layer.weight.clone() for layer in (network.model.embed_tokens, network.lm_head)]
    first, pieces = len(tokenizer), extend_tokenizer(tokenizer, TEXTS, 20)
    extend_embeddings(network, tokenizer, pieces)
    assert list(pieces) == list(range(first, first + 20))
    for was, layer in zip(tables, (network.model.embed_tokens, network.lm_head), strict=True):
        assert torch.equal(layer.weight[:first], was[:first])
        for number, old in pieces.items():
            assert tokenizer.decode([number]) == tokenizer.decode(old)
            torch.testing.assert_close(layer.weight[number], was[old].mean(0))


@pytest.mark.parametrize(
    ("kind", "tied", "method", "extend"),
    [
        ("llama", True, "full", False),
        ("llama", False, "full", True),
        ("qwen3", True, "lora", True),
        ("gpt2", True, "lora", False),
        ("bloom", True, "lora", True),
    ],
)
def test_stock_transformers_loads_the_model_that_was_validated(kind, tied, method, extend, release, tmp_path):
    base = save_base(tmp_path / "base", kind, tie_word_embeddings=tied)
    settings = QUICK | {"base": base, "method": method, "extend_vocabulary": extend, "truncate": True}
    out = tmp_path / "out"
    outcome = train("adapt", release, out, settings).outcome
    assert not list(out.glob("adapter*"))
    network, report = AutoModelForCausalLM.from_pretrained(out, output_loading_info=True)
    tokenizer, start = AutoTokenizer.from_pretrained(out), AutoModelForCausalLM.from_pretrained(base)
    assert not any(report.values()) and (len(tokenizer) > start.config.vocab_size) == extend

    total = count = 0
    for tokens in encode_texts(tokenizer, list(map(full_text, articles("validation", 20)))):
        row = torch.tensor([[tokenizer.eos_token_id, *tokens, tokenizer.eos_token_id][:49]])
        total += torch.nn.functional.cross_entropy(network(row[:, :-1]).logits[0], row[0, 1:], reduction="sum").item()
        count += row.shape[1] - 1
    assert total / count == pytest.approx(outcome.validation_loss, abs=1e-4)
    old, new = (one.get_output_embeddings().weight for one in (start, network))
    assert torch.equal(old, new[: len(old)]) == (method == "lora")
    if extend:
        pieces = extend_tokenizer(AutoTokenizer.from_pretrained(base), adapt.training_texts(Release(release), 1000))
        assert not any(torch.allclose(new[number], old[parts].mean(0)) for number, parts in pieces.items())


def test_a_stopped_run_resumes_to_the_same_weights(base, release, tmp_path):
    settings = QUICK | {"base": base, "method": "lora", "new_tokens": 30, "validate_every": 2}

    def stop(stage, done, *_):
        if stage == "Training" and done == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("adapt", release, tmp_path / "stopped", settings, stop)
    assert (tmp_path / "stopped/checkpoint/state.pt").exists()
    for name in ("stopped", "whole"):
        train("adapt", release, tmp_path / name, settings)
    for file in ("model.safetensors", "tokenizer.json"):
        assert (tmp_path / "stopped" / file).read_bytes() == (tmp_path / "whole" / file).read_bytes()


def test_memory_chooses_the_method(base, monkeypatch):
    recipe, size = adapt.Adapt(), pretrained.empty_network(base).num_parameters()

    def method(bytes_a_weight, **given):
        for module in (adapt, pretrained):
            monkeypatch.setattr(module, "total_memory", lambda device: bytes_a_weight * size)
        return recipe.resolve(recipe.settings({"base": base, "device": "cpu", **given}), None).method

    assert [method(40), method(20), method(20, method="full")] == ["full", "lora", "full"]
    with pytest.raises(CorpusmillError, match=r"in full needs over .* Leave out"):
        method(10, method="full")
    with pytest.raises(CorpusmillError, match=r"with LoRA needs over .* smaller `base=`"):
        method(3)


def test_a_long_budget_ends_after_the_epochs(base, release, tmp_path):
    trained = train("adapt", release, tmp_path, {"base": base, "minutes": 60, "epochs": 2, "batch_size": 60})
    assert trained.outcome.steps == 4


def test_tokenizers_that_cannot_serve_are_refused(release, tmp_path):
    words = Tokenizer(WordLevel({"<unk>": 0, "</s>": 1, "ang": 2}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, unk_token="<unk>", eos_token="</s>")
    with pytest.raises(CorpusmillError, match="cannot be extended"):
        extend_tokenizer(tokenizer, TEXTS)
    models.network("llama").save_pretrained(tmp_path / "base")
    tokenizer.save_pretrained(tmp_path / "base")
    with pytest.raises(CorpusmillError, match="loses letters"):
        train("adapt", release, tmp_path / "out", {"base": tmp_path / "base"})


def test_an_end_token_outside_the_vocabulary_is_mended(release, tmp_path):
    base = save_base(tmp_path / "base", "gpt2", bos_token_id=50256, eos_token_id=50256)
    train("romanian-finetune", release, tmp_path / "out", {"base": base, "max_steps": 1})
    for file in ("config.json", "generation_config.json"):
        saved = json.loads((tmp_path / "out" / file).read_text())
        assert saved["eos_token_id"] == AutoTokenizer.from_pretrained(base).eos_token_id
        assert saved.get("bos_token_id") != 50256


def test_cards_name_the_base_and_its_licence(command, release, tmp_path, monkeypatch):
    first, second, base = tmp_path / "first", tmp_path / "second", save_base(tmp_path / "base")
    (tmp_path / "base/README.md").write_text("---\nlicense: gpl-3.0\n---\nA base.")
    command("train", "adapt", "--release", release, "--base", base, "--out", first, "--max-steps", 1)
    train("adapt", release, second, {"base": first, "max_steps": 1})
    for folder, name in ((first, "base"), (second, "first")):
        text = (folder / "README.md").read_text()
        assert f"`{name}`" in text and "`gpl-3.0`" in text and str(tmp_path) not in text
        assert ModelCard(text).data.license is None

    def written(name, stated):
        (tmp_path / "stated.md").write_text(stated)
        monkeypatch.setattr(card, "hf_hub_download", lambda *_: tmp_path / "stated.md")
        card.write_card(first, ModelRecord.find(first), Release(release), name)
        return ModelCard((first / "README.md").read_text())

    other = written("lab/model", "---\nlicense: other\nlicense_name: lab`<b>\n---\n")
    assert other.data.base_model == "lab/model" and "`labb`" in other.text
    assert "`gpl-3.0`" in written("jcblaise/gpt2-tagalog", "").text
    assert "licence is unknown" in written("lab/model", "---\n: [\n---\n").text
    assert "no pretrained base" in written("", "").text

    (copy := tmp_path / "copy").mkdir()
    (copy / "data").symlink_to(Release(release).folder / "data")
    facts = {"name": "zena", "version": 2, "language": "am+sr-Latn", "language_name": "Amharic and Serbian"}
    (copy / "manifest.json").write_text(json.dumps(facts))
    card.write_card(first, ModelRecord.find(first), Release(copy), "")
    named = ModelCard((first / "README.md").read_text())
    assert named.data.language == ["am", "sr"] and "for Amharic and Serbian" in named.text and "`zena@v2`" in named.text
    assert "`max_steps`" in named.text and "pass_tokens" not in named.text


def test_the_romanian_comparison_asks_for_no_line_break_and_no_end_token(base, tmp_path):
    bodies = ["ang bola\nng mga bata.\n\nsa laro na", "țară după\nulan"]
    for split in ("train", "validation", "test"):
        write_shard(tmp_path, "data", split, [{"title": "batas", "body": body} for body in bodies], SCHEMA)
    network, tokenizer = AutoModelForCausalLM.from_pretrained(base), AutoTokenizer.from_pretrained(base)
    nats = size = 0
    for first, rest in (("ang", " bola ng mga bata. sa laro na"), ("țară", " după ulan")):
        given, scored = encode_texts(tokenizer, [first, rest])
        row, labels = torch.tensor([given + scored]), torch.tensor([[-100] * len(given) + scored])
        nats, size = nats + network(row, labels=labels).loss.item() * len(scored), size + len(rest.encode())
    for result in romanian_comparison(base, base, tmp_path, ["perplexity"]):
        assert result.scores["bits_per_byte"].value == pytest.approx(nats / math.log(2) / size, rel=1e-4)
