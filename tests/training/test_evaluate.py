import json
import math
import os
import random
import shutil
import subprocess
import sys

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from corpusmill.api import models as api
from corpusmill.errors import CorpusmillError
from corpusmill.training.evaluation.evaluate import evaluate
from corpusmill.training.evaluation.held_out import contained
from corpusmill.training.evaluation.measures import Measures, Options
from corpusmill.training.pseudo_attention import Context
from corpusmill.training.sampling import Sampling
from corpusmill.training.train import train
from corpusmill.training.writer import Writer
from tests.training.releases import SCHEMA, TOPICS, articles, photo, write_release, write_shard

SHORT = Options(prompt_words=10, sampling=Sampling(max_tokens=20))


@pytest.fixture
def published(plain_model, tmp_path):
    """A model that corpusmill did not train."""
    return shutil.copytree(plain_model, tmp_path / "published", ignore=shutil.ignore_patterns("training.json"))


def test_json_is_flat_and_shows_that_both_contexts_are_learned(command, corpusmill, psa_model):
    scores = json.loads(command("evaluate", psa_model, "--format", "json", "--prompt-words", 10).stdout)
    assert all(isinstance(value, int | float) for value in scores.values())
    assert scores["category_rank_accuracy"] > 0.9 and scores["category_majority_share"] == 0.2
    assert scores["category_rank_accuracy_sports"] > 0.6 and scores["image_rank_accuracy"] > 0.3
    assert scores["perplexity_low"] < scores["perplexity"] < scores["perplexity_high"]
    assert scores["stop_rate"] > 0.9 and scores["bleu"] > 0 and 0 < scores["rouge1"] < 1
    [row] = corpusmill.sql("select * from evaluations where metric = 'perplexity'")
    assert (row["value"], row["low"], row["documents"]) == (scores["perplexity"], scores["perplexity_low"], 30)
    assert (row["model"], row["recipe"], row["split"]) == (str(psa_model), "filipino-psa", "test")


def test_perplexity_covers_every_token_of_articles_longer_than_the_context(plain_model):
    network, tokenizer = AutoModelForCausalLM.from_pretrained(plain_model), AutoTokenizer.from_pretrained(plain_model)
    texts = [f"{row['title']}\n{row['body']}" for row in articles("test", 30)]
    losses = []
    for text in texts:
        tokens = torch.tensor([0, *tokenizer(text)["input_ids"], 0])
        for start in range(0, max(1, len(tokens) - 17), 16):
            window = tokens[start : start + 33]
            with torch.no_grad():
                each = torch.nn.functional.cross_entropy(
                    network(window[None, :-1]).logits[0], window[1:], reduction="none"
                )
            losses += each[16 if start else 0 :].tolist()
    scores = evaluate(plain_model, metrics=["perplexity"]).flat()
    assert scores["tokens"] == len(losses) == sum(len(tokenizer(text)["input_ids"]) + 1 for text in texts) > 30 * 32
    assert scores["perplexity"] == pytest.approx(math.exp(sum(losses) / len(losses)), rel=1e-5)
    assert scores["bits_per_byte"] == pytest.approx(sum(losses) / math.log(2) / len("".join(texts).encode()), rel=1e-5)


def test_ties_count_as_chance(plain_model, psa_model, tmp_path):
    deaf = shutil.copytree(psa_model, tmp_path / "deaf")
    context = Context.find(deaf)
    context.projections[0].weight.detach().zero_()
    context.save(deaf)
    for model in (plain_model, deaf):
        scores = evaluate(model, metrics=["ranking"], limit=12).flat()
        assert (scores["image_rank_accuracy"], scores["category_rank_accuracy"]) == (0.1, 0.2)


def test_a_split_with_few_photos_still_ranks_among_ten(psa_model, tmp_path):
    result = evaluate(psa_model, write_release(tmp_path, (30, 2, 4)), metrics=["image_rank_accuracy"])
    assert result.scores["image_rank_accuracy"].documents == 3 and "from train" in result.notes[0]


def test_the_continuation_is_scored_alone_unless_asked(plain_model):
    alone = evaluate(plain_model, metrics=["bleu"], limit=8, options=SHORT)
    options = Options(prompt_words=10, sampling=SHORT.sampling, include_prompt=True)
    assert evaluate(plain_model, metrics=["bleu"], limit=8, options=options).flat()["bleu"] > alone.flat()["bleu"] + 15
    bodies = {row["id"]: row["body"] for row in articles("test", 30)}
    assert all(one.prompt + one.reference == bodies[one.id] for one in alone.continuations)
    assert [len(one.prompt.split()) for one in alone.continuations] == [10] * 8


def test_a_missing_judge_fails_only_when_asked_for(published, release):
    options = Options(sampling=SHORT.sampling, bertscore_model="./no/such/bert", bleurt_model="./no/such/bleurt")
    result = evaluate(published, release, limit=3, options=options)
    assert "bleu" in result.scores and "bleurt" not in result.scores and "No bleurt" in " ".join(result.notes)
    with pytest.raises(CorpusmillError, match=r"Cannot measure bleurt.*`bleurt_model=`"):
        evaluate(published, release, metrics=["bleurt"], options=options)
    with pytest.raises(CorpusmillError, match="no metric named `blue`"):
        evaluate(published, release, metrics=["blue"])
    with pytest.raises(CorpusmillError, match="`release=`"):
        evaluate(published)


def test_a_model_that_learned_its_text_by_heart_is_caught_copying(tmp_path):
    release = write_release(tmp_path / "release", (1, 1, 1), photos=False, words=(70, 70))
    shutil.copy(release / "data/train-00000.parquet", release / "data/validation-00000.parquet")
    train("romanian-scratch", release, tmp_path / "parrot", {"base": "tiny", "max_steps": 80})
    options = Options(prompt_words=5, sampling=Sampling(temperature=0, repetition_penalty=1))
    scores = evaluate(tmp_path / "parrot", split="validation", metrics=["copy_rate", "bleu"], options=options).flat()
    assert (scores["copy_rate"], scores["bleu"]) == (1, 100)
    assert evaluate(tmp_path / "parrot", metrics=["copy_rate"], options=options).flat()["reference_copy_rate"] == 0

    moved = shutil.move(tmp_path, tmp_path.with_name(f"{tmp_path.name} mutată"))
    assert evaluate(moved / "parrot", metrics=["perplexity"]).release == str(moved / "release")
    write_release(moved / "release", (2, 1, 1))
    with pytest.raises(CorpusmillError, match="has changed"):
        evaluate(moved / "parrot")


def test_the_romanian_comparison(command, plain_model, published, tmp_path):
    flags = ["--against", published, "--metrics", "bleu,lengths", "--limit", 2, "--out", tmp_path / "out"]
    assert "published, validation" in command("reproduce", "romanian", plain_model, *flags).stdout
    scores = json.loads((tmp_path / "out/scores.json").read_text())
    assert [one["split"] for one in scores] == ["validation", "test"] * 2 and scores[1]["bleu"] == scores[3]["bleu"]
    assert len((tmp_path / "out/generations.jsonl").read_text().splitlines()) == 8
    assert all(
        (tmp_path / "out" / plot).read_bytes().startswith(b"\x89PNG") for plot in ("scores.png", "distributions.png")
    )


def test_the_filipino_variants(command, release, tmp_path):
    flags = [
        "--base",
        "tiny",
        "--max-steps",
        1,
        "--set",
        "image_encoder=pixels",
        "--limit",
        2,
        "--separate-projections",
    ]
    table = command("reproduce", "filipino", "--release", release, "--out", tmp_path, *flags).stdout
    scores = {one["model"].rpartition("/")[2]: one for one in json.loads((tmp_path / "scores.json").read_text())}
    assert len(scores) == 7 and all(name in table for name in scores) and "10.343, 0.582, 0.590" in table
    assert scores["pretrained-category"]["image_rank_accuracy"] == 0.1
    assert len(Context.find(tmp_path / "pretrained-both-separate").projections) == 2


def test_generation_follows_the_category_and_stops(command, psa_model, tmp_path):
    (tmp_path / "photo.png").write_bytes(photo("pula"))
    flags = ["--image", tmp_path / "photo.png", "--category", "sports", "-n", 8, "--format", "jsonl"]
    output = command("generate", psa_model, *flags).stdout
    written = [json.loads(line) for line in output.splitlines()]
    words = " ".join(f"{one['title']} {one['body']}" for one in written).split()
    assert all(one["title"] and one["body"] and one["stopped"] for one in written) and "<|" not in output
    assert sum(word in TOPICS[1] for word in words) > 5 * sum(word in TOPICS[3] for word in words) and "pula" in words
    assert (
        command("generate", psa_model, *flags).stdout
        == output
        != command("generate", psa_model, *flags, "--seed", 1).stdout
    )


def test_generation_names_mistakes(psa_model, plain_model):
    psa, plain = Writer.load(psa_model), Writer.load(plain_model)
    assert plain.write(prompt="bola laro")[0].body.startswith("bola laro") and psa.write()[0].title
    for writer, options, message in [
        (psa, {"category": "Weather"}, "Choose from News"),
        (psa, {"image": psa_model / "config.json"}, "not a readable image"),
        (plain, {"category": "News"}, "not trained on categories"),
        (plain, {"image": "photo.png"}, "not trained on photos"),
    ]:
        with pytest.raises(CorpusmillError, match=message):
            writer.write(**options)


def test_a_host_without_scrapy_duckdb_or_airflow_trains_and_evaluates(release, tmp_path):
    script = """
import sys
sys.modules.update(dict.fromkeys(["scrapy", "duckdb", "airflow", "playwright", "trafilatura"]))
from corpusmill.cli.main import app
flags = ["--release", sys.argv[1], "--out", "m", "--base", "tiny", "--max-steps", "1"]
app(["train", "romanian-finetune", *flags], standalone_mode=False)
app(["evaluate", "m", "--metrics", "perplexity"])
"""
    run = subprocess.run([sys.executable, "-c", script, release], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0 and "bits_per_byte" in run.stdout and "DuckDB is not installed" in run.stderr, run.stderr


@pytest.mark.parametrize("name", ["model.safetensors", "context.json", "tokenizer.json", "training.json"])
@pytest.mark.parametrize("damage", [os.unlink, lambda file: os.truncate(file, 50)])
def test_a_damaged_file_of_a_model_is_named(psa_model, tmp_path, name, damage):
    damage(shutil.copytree(psa_model, tmp_path / "copy") / name)
    with pytest.raises(CorpusmillError, match=f"{name} is (missing|damaged)"):
        Writer.load(tmp_path / "copy")


def test_out_replaces_only_an_evaluation_of_the_same_models(command, plain_model, psa_model, tmp_path):
    flags = ["--limit", 2, "--max-tokens", 2, "--out", tmp_path / "out", "--metrics"]
    command("evaluate", plain_model, *flags, "bleu")
    with pytest.raises(CorpusmillError, match=r"scores\.json is from other work"):
        command("evaluate", psa_model, *flags, "bleu")
    command("evaluate", plain_model, *flags, "perplexity")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["scores.json", "scores.png"]


def test_a_missing_model_or_judge_shows_before_any_scoring(command, plain_model, monkeypatch):
    monkeypatch.setattr(Measures, "measure", lambda *_: pytest.fail("scored"))
    with pytest.raises(CorpusmillError, match=r"Cannot load the model \./no/such"):
        command("evaluate", plain_model, "./no/such/model")
    with pytest.raises(CorpusmillError, match="Cannot measure bleurt"):
        command("evaluate", plain_model, "--metrics", "bleu,bleurt", "--bleurt-model", "./no/such/bleurt")


def test_documents_that_a_model_was_trained_on_are_left_out_for_every_model(plain_model, published, tmp_path):
    seen = [row | {"id": "another id", "body": row["body"].upper()} for row in articles("train", 3)]
    write_shard(tmp_path / "mixed", "data", "test", [*seen, *articles("test", 8)], SCHEMA)
    write_shard(tmp_path / "clean", "data", "test", list(articles("test", 8)), SCHEMA)
    write_shard(tmp_path / "seen", "data", "test", seen, SCHEMA)
    mixed, clean = (
        api.evaluate([published, plain_model], tmp_path / name, metrics="perplexity", limit=7, record=False)
        for name in ("mixed", "clean")
    )
    assert [one.flat() for one in mixed] == [one.flat() for one in clean]
    assert "trained on 3 of these" in mixed.notes[0] and not clean.notes
    assert not evaluate(plain_model, metrics=["perplexity"], limit=2).notes
    with pytest.raises(CorpusmillError, match="none of the test split is held out"):
        evaluate(plain_model, tmp_path / "seen")
    assert not api.evaluate([plain_model, published], split="train", metrics="ppl", limit=7, record=False)[1].verdict


def test_what_a_base_was_trained_on_is_left_out_too(plain_model, tmp_path, monkeypatch):
    for split in ("train", "validation"):
        write_shard(tmp_path / "later", "data", split, list(articles(f"later {split}", 2)), SCHEMA)
    write_shard(tmp_path / "later", "data", "test", [*articles("train", 3), *articles("test", 2)], SCHEMA)
    monkeypatch.chdir(plain_model.parent)
    train("romanian-finetune", tmp_path / "later", tmp_path / "tuned", {"base": plain_model.name, "max_steps": 1})
    monkeypatch.chdir(tmp_path)
    assert evaluate("tuned", metrics=["perplexity"]).documents == 2
    (tmp_path / "later").rename("moved")
    result = evaluate("tuned", "moved", metrics=["perplexity"])
    assert result.documents == 2 and len(result.notes) == 1  # The release in hand is its own.


def test_a_document_counts_as_seen_if_one_text_holds_most_of_it():
    chance = random.Random(0)
    pool = [f"Ito ang pangungusap bilang {number:02}" for number in range(12)]
    for _ in range(50):
        documents, texts = ([chance.sample(pool, chance.randint(2, 7)) for _ in range(count)] for count in (9, 3))
        found = contained([". ".join(one) for one in documents], ["”!\n“".join(one).upper() for one in texts])
        shares = [max(len(set(one) & set(text)) for text in texts) / len(one) for one in documents]
        assert sorted(found) == [number for number, share in enumerate(shares) if share >= 2 / 3]
    assert not list(contained(["Salamat po.", ""], ["Salamat po."]))


def test_a_model_is_by_default_ranked_only_on_what_it_reads(plain_model):
    assert not [name for name in evaluate(plain_model, limit=2, options=SHORT).scores if "rank" in name]
    assert "at chance" in evaluate(plain_model, metrics=["image"], limit=2).notes[0]
