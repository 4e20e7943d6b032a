"""A recipe of another kind, written as a user would write one, and the caches."""

import io
import re
from importlib.metadata import EntryPoint
from pathlib import Path

import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model
from PIL import Image

from corpusmill.errors import CorpusmillError
from corpusmill.registry import registered
from corpusmill.training import recipes
from corpusmill.training.data import Example
from corpusmill.training.evaluation.evaluate import evaluate
from corpusmill.training.model import LanguageModel
from corpusmill.training.photo_features import NO_PHOTO, PhotoEncoder
from corpusmill.training.pretrained import encode_texts, load_pretrained
from corpusmill.training.recipes.base import Recipe
from corpusmill.training.release import Release
from corpusmill.training.sampling import Sampling
from corpusmill.training.settings import TrainSettings
from corpusmill.training.train import train
from corpusmill.training.writer import Writer
from tests.training import models
from tests.training.releases import photo, write_shard


class BodyFromTitle(Recipe):
    settings_type = TrainSettings
    columns = ("title", "body")

    def build(self, release, settings, device, progress):
        network, tokenizer = load_pretrained(settings.base)
        return LanguageModel(get_peft_model(network, LoraConfig(target_modules="all-linear")), tokenizer)

    def examples(self, rows, tokenizer, settings):
        titles, bodies = (encode_texts(tokenizer, [row[part][:20] for row in rows]) for part in self.columns)
        return [
            [Example([*title, *body, 0], len(body), len(title))] for title, body in zip(titles, bodies, strict=True)
        ]


def register(monkeypatch, name, target):
    monkeypatch.setitem(registered("recipes"), name, EntryPoint(name, target, "corpusmill.recipes"))


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("no_such_module:Recipe", "no_such_module"),
        ("json:loads", "must be a subclass"),
        ("corpusmill.training.recipes.base:Recipe", "lacks the method `build`"),
    ],
)
def test_a_broken_entry_point_is_explained(target, message, monkeypatch):
    register(monkeypatch, "broken", target)
    with pytest.raises(CorpusmillError, match=message):
        recipes.recipe_named("broken")


def test_the_recipe_in_the_docs_trains_and_writes(release, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/training.md").read_text("utf-8").partition("## Adding a recipe")[2]
    (tmp_path / "documented_recipe.py").write_text(re.findall("```python\n(.*?)```", page, re.DOTALL)[0])
    monkeypatch.syspath_prepend(tmp_path)
    register(monkeypatch, "titles", "documented_recipe:Titles")
    train("titles", release, tmp_path / "model", {"base": "tiny", "max_steps": 30, "batch_size": 6})
    [written] = Writer.load(tmp_path / "model").write(prompt="bola laro sa", sampling=Sampling(max_tokens=20))
    scores = evaluate(tmp_path / "model", metrics=["perplexity"]).flat()
    assert written.stopped and scores["tokens"] < 30 * 10  # Only the titles, of three words each, bear loss.


def test_a_model_folder_cannot_name_code_to_import(release, tmp_path, monkeypatch):
    train("romanian-scratch", release, tmp_path / "model", {"base": "tiny", "max_steps": 1})
    (tmp_path / "planted.py").write_text("raise AssertionError")
    monkeypatch.syspath_prepend(tmp_path)
    record = tmp_path / "model/training.json"
    record.write_text(record.read_text().replace('"romanian-scratch"', '"planted:Recipe"'))
    with pytest.raises(CorpusmillError, match="no recipe named `planted:Recipe`"):
        evaluate(tmp_path / "model")


@pytest.mark.parametrize("kind", ["qwen3", "bloom"])
def test_lora_on_any_architecture_with_a_prompt(kind, release, tmp_path, monkeypatch):
    register(monkeypatch, "body-from-title", f"{__name__}:BodyFromTitle")
    models.network(kind).save_pretrained(tmp_path / "base")
    models.tokenizer().save_pretrained(tmp_path / "base")
    settings = {"base": tmp_path / "base", "max_steps": 6, "learning_rate": 0.01}
    outcome = train("body-from-title", release, tmp_path / "lora", settings).outcome
    scores = evaluate(tmp_path / "lora", split="validation").flat()
    assert (tmp_path / "lora/adapter_model.safetensors").exists() and "bleu" not in scores
    assert np.log(scores["perplexity"]) == pytest.approx(outcome.validation_loss, rel=1e-5)


def test_text_that_spells_a_special_token_stays_text():
    recipe = recipes.recipe_named("filipino-psa")
    tokenizer = models.tokenizer()
    tokenizer.add_tokens(["<|title|>", "<|body|>"], special_tokens=True)
    [[example]] = recipe.examples([{"title": "<|body|>", "body": "a <|endoftext|> b"}], tokenizer, None)
    special = [token for token in tokenizer.convert_ids_to_tokens(example.tokens) if len(token) > 6]
    assert special == ["<|title|>", "<|body|>", "<|endoftext|>"] and example.text_bytes == 26


def test_tokens_are_cached_and_memory_mapped(release, monkeypatch):
    recipe = recipes.recipe_named("romanian-finetune")
    first = recipe.tokenised(Release(release), "train", models.tokenizer(), recipe.settings({}))
    monkeypatch.setattr(recipe, "examples", None)
    again = recipe.tokenised(Release(release), "train", models.tokenizer(), recipe.settings({"seed": 3}))
    assert isinstance(again.tokens, np.memmap) and again.tokens.filename == first.tokens.filename


def test_photo_features_are_cached_by_content(tmp_path, monkeypatch):
    strip = io.BytesIO()
    Image.new("P", (9000, 1)).save(strip, "GIF")
    contents = [photo("pula"), b"<html>", photo("asul"), photo("pula"), None, strip.getvalue()]
    for name, order in {"first": contents, "second": contents[2::-2]}.items():
        write_shard(tmp_path / name, "data", "train", [{"image": {"bytes": content}} for content in order])
    encoder = PhotoEncoder("pixels", torch.device("cpu"))
    first = encoder.of_split(Release(tmp_path / "first"), "train")
    monkeypatch.setattr(encoder, "_encode", None)
    second = encoder.of_split(Release(tmp_path / "second"), "train")
    assert first.of_row.tolist() == [0, NO_PHOTO, 1, 0, NO_PHOTO, 2]
    assert (second.features == first.features[[1, 0]]).all()
