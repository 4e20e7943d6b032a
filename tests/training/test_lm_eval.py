"""EleutherAI's harness loads a saved model as it is, and agrees with `evaluate`."""

import json

import pytest
import yaml

import corpusmill
from tests.training.releases import articles

LINES = [row["body"] for row in articles("other", 12, words=(4, 9))]
TASKS = {
    "own_text": {
        "output_type": "loglikelihood_rolling",
        "doc_to_target": "good",
        "metric_list": [{"metric": "bits_per_byte"}],
    },
    "own_pairs": {
        "output_type": "multiple_choice",
        "doc_to_target": 0,
        "doc_to_choice": "{{[good, bad]}}",
        "target_delimiter": "",
        "metric_list": [{"metric": "acc"}],
    },
}


def test_lm_eval_gives_our_scores_for_a_pretrain_model_on_a_local_task(release, tmp_path, monkeypatch):
    from lm_eval import simple_evaluate
    from lm_eval.tasks import TaskManager

    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    model = corpusmill.train("pretrain", release, tmp_path / "model", max_steps=4).folder
    text, pairs = tmp_path / "text.txt", tmp_path / "pairs.jsonl"
    text.write_text("\n".join(LINES), "utf-8")
    others = LINES[1:] + LINES[:1]
    pairs.write_text("".join(json.dumps({"good": a, "bad": b}) + "\n" for a, b in zip(LINES, others, strict=True)))
    (tasks := tmp_path / "tasks").mkdir()
    for name, task in TASKS.items():
        files = {"data_files": {"test": str(pairs)}, "cache_dir": str(tmp_path / "datasets")}
        common = {"task": name, "dataset_path": "json", "dataset_kwargs": files, "test_split": "test"}
        (tasks / f"{name}.yaml").write_text(yaml.safe_dump({**common, "doc_to_text": "", **task}))

    theirs = simple_evaluate(
        "hf",
        {"pretrained": str(model)},
        list(TASKS),
        device="cpu",
        task_manager=TaskManager(include_path=tasks, include_defaults=False),
        bootstrap_iters=0,
        log_samples=False,
    )["results"]
    ours = corpusmill.evaluate(model, text=text, pairs=pairs, record=False).scores
    assert ours["bits_per_byte"].value == pytest.approx(theirs["own_text"]["bits_per_byte,none"], rel=1e-4)
    assert 0 < ours["pair_accuracy"].value == pytest.approx(theirs["own_pairs"]["acc,none"])
