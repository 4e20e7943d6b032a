import json
import random
import shutil
import socket
import subprocess
import sys
import time

import pytest
import torch
from filelock import FileLock
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from corpusmill.config.model_record import ModelRecord, noted_models
from corpusmill.errors import CorpusmillError
from corpusmill.training import recipes, trainer
from corpusmill.training.release import Release
from corpusmill.training.train import train
from tests.training import models
from tests.training.releases import SCHEMA, articles, write_release, write_shard

TINY = {"base": "tiny", "max_steps": 2}


def weights(folder):
    return {name: weight for file in folder.glob("*.safetensors") for name, weight in load_file(file).items()}


def logged(folder, name):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    return {event.step: event.value for event in EventAccumulator(str(folder / "logs")).Reload().Scalars(name)}


def stop_at(step):
    def progress(stage, done, total, detail=""):
        if stage == "Training" and done >= step:
            raise KeyboardInterrupt

    return progress


@pytest.fixture
def base(tmp_path):
    """A GPT-2 without dropout, in a folder."""
    models.network(initializer_range=0.02).save_pretrained(tmp_path / "base")
    models.tokenizer().save_pretrained(tmp_path / "base")
    return tmp_path / "base"


def test_the_folder_records_the_run_and_loads_in_plain_transformers(plain_model, release):
    record = ModelRecord.find(plain_model)
    assert (record.recipe, record.release, record.seed) == ("romanian-scratch", str(release), 0)
    assert record.release_hash == Release(release).hash and record.settings["batch_size"] == 12
    assert logged(plain_model, "validation/loss")[record.outcome.best_step] == pytest.approx(
        record.outcome.validation_loss
    )
    assert not (plain_model / "checkpoint").exists() and str(release) not in (plain_model / "README.md").read_text()

    network, tokenizer = AutoModelForCausalLM.from_pretrained(plain_model), AutoTokenizer.from_pretrained(plain_model)
    assert tokenizer.decode(tokenizer("Țară, după 🙂")["input_ids"]) == "Țară, după 🙂"
    assert network.config._attn_implementation == "sdpa"
    assert network.generate(**tokenizer("bola", return_tensors="pt"), max_new_tokens=5).shape[1] > 1


def test_romanian_defaults_are_the_papers(release, monkeypatch):
    recipe = recipes.recipe_named("romanian-scratch")
    settings = recipe.settings({})
    assert (settings.vocabulary, settings.context_tokens, settings.batch_size) == (60_000, 512, 12)
    assert (settings.learning_rate, settings.epochs, settings.weight_decay) == (3e-5, 15, 0)
    with torch.device("meta"):
        network = recipe.build(Release(release), settings, models.CPU, None).network
    # This small release cannot fill the vocabulary.
    assert (network.num_parameters() + (60_000 - network.config.vocab_size) * 768) // 10**6 == 131
    finetune = recipes.recipe_named("romanian-finetune")
    assert finetune.resolve(finetune.settings({"base": "large"}), None).base == "readerbench/RoGPT2-large"


def test_a_killed_run_resumes_to_the_same_weights(corpusmill, release, tmp_path):
    settings = {"base": "tiny", "max_steps": 50, "batch_size": 5, "image_encoder": "pixels", "validate_every": 20}
    flags = [word for name, value in settings.items() for word in ("--set", f"{name}={value}")]
    out = tmp_path / "killed"
    process = corpusmill.start("train", "filipino-psa", "--release", release, "--out", out, *flags)
    while not (out / "checkpoint/state.pt").exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.005)
    process.kill()
    process.communicate()

    steps = []
    resumed = train("filipino-psa", release, out, settings, lambda stage, done, *_: steps.append(done))
    undisturbed = train("filipino-psa", release, tmp_path / "whole", settings)
    assert min(steps, default=50) > 20 and resumed.outcome.validation_loss == undisturbed.outcome.validation_loss
    torch.testing.assert_close(weights(out), weights(tmp_path / "whole"), atol=0, rtol=0)
    assert logged(out, "train/loss") == logged(tmp_path / "whole", "train/loss")


def test_the_best_weights_are_kept_across_a_resume(release, tmp_path, monkeypatch):
    settings = TINY | {"batch_size": 2, "validate_every": 2, "schedule": "constant", "warmup": 0}
    losses = iter([3.0, 1.0, 2.0, 2.0, 2.5, 3.0, 1.0])
    monkeypatch.setattr(trainer.Trainer, "validate", lambda self: next(losses))
    with pytest.raises(KeyboardInterrupt):
        train("romanian-scratch", release, tmp_path / "long", settings | {"max_steps": 8}, stop_at(6))
    outcome = train("romanian-scratch", release, tmp_path / "long", settings | {"max_steps": 8}).outcome
    train("romanian-scratch", release, tmp_path / "short", settings | {"max_steps": 4})
    assert (outcome.steps, outcome.best_step, outcome.validation_loss) == (8, 4, 1.0)
    torch.testing.assert_close(weights(tmp_path / "long"), weights(tmp_path / "short"), atol=0, rtol=0)


def test_two_processes_match_one_even_when_one_has_no_work(corpusmill, base, tmp_path):
    release = write_release(tmp_path / "uneven", sizes=(11, 1, 1))  # Batches of 5, 5 and 1.
    settings = {"base": str(base), "epochs": 2, "batch_size": 5, "image_encoder": "pixels", "pass_tokens": 48}
    flags = [word for name, value in settings.items() for word in ("--set", f"{name}={value}")]
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command = ["-m", "corpusmill", "train", "filipino-psa", "--release", release, "--out", tmp_path / "two", *flags]
    env = corpusmill.env | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    run = subprocess.run([*torchrun, f"--master-port={port}", *command], env=env, capture_output=True, text=True)
    assert run.returncode == 0 and run.stdout.count("Trained") == 1, run.stderr

    one = train("filipino-psa", release, tmp_path / "one", settings).outcome
    two = ModelRecord.find(tmp_path / "two").outcome
    assert (two.device, two.steps, two.tokens) == ("2 x cpu", 6, one.tokens)
    assert two.validation_loss == pytest.approx(one.validation_loss, rel=1e-5)
    torch.testing.assert_close(weights(tmp_path / "two"), weights(tmp_path / "one"), atol=2e-5, rtol=0)


def test_a_finished_model_is_recognised_without_torch(plain_model, release):
    script = (
        "import sys; from corpusmill.training.train import train;"
        "settings = {'base': 'tiny', 'max_steps': 40, 'context_tokens': 32, 'seed': 0, 'device': 'cpu'};"
        "assert train('romanian-scratch', *sys.argv[1:], settings).already_finished and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, release, plain_model], check=True)


def test_other_work_is_never_overwritten(plain_model, release, tmp_path):
    same = {"base": "tiny", "max_steps": 40, "context_tokens": 32}
    (tmp_path / "notes.txt").write_text("mine")
    for recipe, source, out, settings, cause in [
        ("romanian-scratch", release, plain_model, same | {"seed": 1}, "seed = 0"),
        ("romanian-scratch", release, plain_model, {"base": "tiny", "max_steps": 40}, "context_tokens = 32"),
        ("filipino-psa", release, plain_model, same, "the recipe romanian-scratch"),
        ("romanian-scratch", write_release(tmp_path / "other", (9, 2, 2)), plain_model, same, "another release"),
        ("romanian-scratch", release, tmp_path, same, "other files"),
        ("romanian-scratch", release, release / "model", same, "inside the release"),
    ]:
        with pytest.raises(CorpusmillError, match=cause):
            train(recipe, source, out, settings)
    with FileLock(tmp_path / "busy" / ".lock"), pytest.raises(CorpusmillError, match="Another run"):
        train("romanian-scratch", release, tmp_path / "busy", same)


def test_a_damaged_checkpoint_is_named(release, tmp_path):
    settings = TINY | {"max_steps": 3, "validate_every": 1}
    with pytest.raises(KeyboardInterrupt):
        train("romanian-scratch", release, tmp_path, settings, stop_at(2))
    state = tmp_path / "checkpoint/state.pt"
    state.write_bytes(state.read_bytes()[:5000])
    with pytest.raises(CorpusmillError, match=r"state\.pt\. Delete"):
        train("romanian-scratch", release, tmp_path, settings)
    shutil.rmtree(state.parent)
    assert train("romanian-scratch", release, tmp_path, settings).outcome.steps == 3


@pytest.mark.parametrize(
    ("recipe", "settings", "message"),
    [
        ("filipino", TINY, "no recipe named"),
        ("romanian-finetune", {"base": "./no/such/folder"}, "Cannot load the model ./no/such/folder"),
        ("romanian-scratch", TINY | {"epoch": 2}, "no setting `epoch`"),
        ("romanian-scratch", TINY | {"learning_rate": -1}, "learning_rate"),
        ("romanian-scratch", TINY | {"device": "cuda:7"}, 'Use `device="cpu"`'),
        ("filipino-psa", TINY | {"image_encoder": "./no/such/folder"}, "needs no download"),
    ],
)
def test_a_mistake_is_named_and_leaves_the_folder_usable(release, tmp_path, recipe, settings, message):
    with pytest.raises(CorpusmillError, match=message):
        train(recipe, release, tmp_path, settings)
    assert [path.name for path in tmp_path.iterdir()] in ([], [".lock"])


def test_unusable_releases_are_named(tmp_path):
    def failure(settings=TINY):
        with pytest.raises(CorpusmillError) as caught:
            train("filipino-psa", tmp_path / "release", tmp_path / "out", settings)
        return str(caught.value)

    assert "is not a release" in failure()
    release = write_release(tmp_path / "release", (0, 2, 2), photos=False)
    assert "train split" in failure() and "is empty" in failure()
    write_shard(release, "data", "train", [{"id": "a", "url": "https://example.org/a"}])
    assert "no `body` column" in failure()
    write_shard(release, "data", "train", [{"body": ""}, {"body": None}], SCHEMA)
    assert "no text" in failure()
    write_shard(release, "data", "train", list(articles("train", 9)), SCHEMA)
    assert "lacks photos" in failure(TINY | {"condition_on": "both"})
    (release / "data/train-00000.parquet").write_bytes(b"PAR1")
    assert "train-00000.parquet" in failure()


def test_too_little_memory_says_what_to_do(release, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(trainer, "total_memory", lambda device: 2**20)
        with pytest.raises(CorpusmillError, match="smaller `base=`"):
            train("romanian-scratch", release, tmp_path, TINY)
    monkeypatch.setattr(trainer, "make_batch", lambda *args: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(CorpusmillError, match=r"Out of memory.*pass_tokens"):
        train("romanian-scratch", release, tmp_path, TINY)


def test_it_conditions_on_what_the_release_has(tmp_path):
    def conditions(name, change):
        for split in ("train", "validation"):
            write_shard(tmp_path / name, "data", split, [row | change(row) for row in articles(split, 6)])
        trained = train("filipino-psa", tmp_path / name, tmp_path / f"{name}.out", TINY | {"image_encoder": "pixels"})
        return trained.settings["condition_on"]

    assert conditions("inline", lambda row: {"category": ["sports", "Crime", None][row["category"] % 3]}) == "both"
    assert conditions("one-class", lambda row: {"category": 4, "title": None}) == "image"
    assert conditions("no-photos", lambda row: {"image": None}) == "category"
    assert conditions("neither", lambda row: {"image": None, "category": None}) == "none"


def test_a_pretrained_gpt2_and_resnet_fine_tune_and_write(command, download_model, tmp_path):
    release = write_release(tmp_path / "release", (5, 2, 2), words=(3, 5))
    models = [
        "--base",
        download_model("distilbert/distilgpt2"),
        "--image-encoder",
        download_model("microsoft/resnet-50"),
    ]
    command(
        "train",
        "filipino-psa",
        "--release",
        release,
        "--out",
        tmp_path / "m",
        *models,
        "--max-steps",
        1,
        "--batch-size",
        2,
    )
    context = json.loads((tmp_path / "m/context.json").read_text())
    assert (context["image_features"], context["width"], context["layers"]) == (2048, 768, 6)
    (tmp_path / "photo.png").write_bytes(next(articles("x", 1))["image"]["bytes"])
    output = command(
        "generate", tmp_path / "m", "--image", tmp_path / "photo.png", "--title", "Laro", "--max-tokens", 4
    )
    assert output.stdout.startswith("Laro\n\n") and output.stdout.removeprefix("Laro").strip()
    shutil.rmtree(tmp_path / "m")


def test_a_shard_that_the_manifest_lists_must_be_there(release, tmp_path):
    copy = shutil.copytree(release, tmp_path / "news" / "v1")
    (copy / "manifest.json").write_text(json.dumps({"files": {"data/train-00001.parquet": {}}}))
    with pytest.raises(CorpusmillError, match=r"train-00001\.parquet is missing"):
        train("romanian-scratch", copy, tmp_path / "out", TINY)
    with pytest.raises(CorpusmillError, match=r"inside it, as .*news/v1"):
        train("romanian-scratch", copy.parent, tmp_path / "out", TINY)


def test_a_damaged_cache_is_named(release, tmp_path, monkeypatch):
    monkeypatch.setenv("CORPUSMILL_CACHE", str(tmp_path / "cache"))
    settings = TINY | {"max_steps": 1, "batch_size": 1, "image_encoder": "pixels"}
    train("filipino-psa", release, tmp_path / "first", settings)
    for pattern in ("tokenizers/*/*.json", "tokens/*/tokens", "tokens/*/*.npy", "photos/*/features", "photos/*/*.npz"):
        file = next((tmp_path / "cache").glob(pattern))
        whole = file.read_bytes()
        file.write_bytes(whole[: len(whole) // 2])
        with pytest.raises(CorpusmillError, match=f"{file.parent.name} is damaged.*delete it"):
            train("filipino-psa", release, tmp_path / "second", settings)
        file.write_bytes(whole)


def test_a_language_from_the_settings_trains_and_evaluates_by_its_releases_name(command, home, tmp_path):
    home.root.mkdir()
    home.settings_file.write_text('[languages.ceb]\nname = "Cebuano"\n')
    who = ["Ang mayor", "Ang magtutudlo", "Ang mangingisda", "Ang mag-uuma", "Ang kapitan", "Ang doktor", "Ang bata"]
    did = ["miingon nga", "mipasabot nga", "nagtuo nga", "misulti nga", "nahibalo nga"]
    what = ["dili pa human ang tulay", "daghan ang isda karon", "kusog ang ulan gahapon", "wala nay tubig didto"]
    where = ["sa ilang lungsod", "sa among dakbayan", "duol sa baybayon", "sa bukid sa Sugbo", "sukad niadtong Lunes"]
    chance = random.Random(0)
    bodies = [
        " ".join(" ".join(map(chance.choice, (who, did, what, where))) + "." for _ in range(5)) for _ in range(60)
    ]
    (tmp_path / "balita.json").write_text(json.dumps([{"body": body} for body in bodies]))
    command("import", tmp_path / "balita.json", "--language", "ceb")
    command("release", "sugbo", "--language", "ceb")
    command("train", "romanian-scratch", "--release", "sugbo", "--out", tmp_path / "m", "--base", "tiny", "--epochs", 2)
    scores = json.loads(command("evaluate", tmp_path / "m", "--metrics", "perplexity", "--format", "json").stdout)
    assert 1 < scores["perplexity"] < 200 and noted_models(home) == [tmp_path / "m"]


def test_a_short_run_validates_on_fewer_examples_unless_told(tmp_path):
    release = write_release(tmp_path / "release", (5, 50, 2), photos=False, words=(3, 5))
    for name, given, examples in (("short", {}, 32), ("told", {"validation_examples": 45}, 45)):
        trained = train("romanian-scratch", release, tmp_path / name, {"base": "tiny", "max_steps": 1} | given)
        assert trained.settings["validation_examples"] == examples
