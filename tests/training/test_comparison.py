"""Is it better? The paired test, and test sets from files."""

import csv
import gzip
import json
import math
import unicodedata

import numpy as np
import pytest
import torch
from scipy import stats
from transformers import AutoModelForCausalLM, AutoTokenizer

import corpusmill as api
from corpusmill.errors import CorpusmillError
from corpusmill.training.evaluation.classification import _agreement
from corpusmill.training.evaluation.comparison import compare, holm, paired_test
from corpusmill.training.evaluation.inputs import Pair, read_pairs, read_text
from corpusmill.training.evaluation.scores import Evaluated, mean, ratio
from tests.training.releases import articles

LINES = [row["body"] for row in articles("other", 8, words=(4, 9))]
PAIRS = [Pair("Copiii merg la școală.", "Copiii merge la școală."), Pair("Da, ea a venit.", "Da, ea au venit.")]


def scored(model, score, metric="bits_per_byte"):
    return Evaluated(model, None, "release", "hash", "test", score.documents, {metric: score})


def test_the_p_value_is_that_of_an_exact_permutation_test():
    random = np.random.default_rng(0)
    for size in (2, 5, 9):
        lengths = random.integers(50, 900, size)
        first, second = (lengths * random.normal(level, 0.1, size) for level in (1.5, 1.42))
        exact = stats.permutation_test((second, first), lambda a, b: a.sum() - b.sum(), permutation_type="samples")
        found = paired_test(ratio(first, lengths).sample, ratio(second, lengths).sample)
        assert found.p_value == pytest.approx(exact.pvalue)
        assert found.low <= found.value == pytest.approx(exact.statistic / lengths.sum())


def test_pairing_finds_a_small_steady_gain_and_seldom_a_false_one(monkeypatch):
    monkeypatch.setattr("corpusmill.training.evaluation.scores._RESAMPLES", 40)
    monkeypatch.setattr("corpusmill.training.evaluation.comparison._SWAPS", 200)
    random = np.random.default_rng(0)

    def verdict(gain, size=40, metric="bits_per_byte"):
        hardness = random.normal(2, 0.5, size)
        results = [scored("a", mean(hardness), metric)]
        results.append(scored("b", mean(hardness + random.normal(-gain, 0.01, size)), metric))
        compare(results)
        assert results[0].verdict is None and results[1].compared_with == "a"
        return results[1].verdict

    assert (verdict(0.02), verdict(-0.02), verdict(-0.02, metric="accuracy")) == ("better", "worse", "better")
    assert verdict(1, size=5) == verdict(1, size=1) == "not significant"
    assert sum(verdict(0) != "not significant" for _ in range(100)) <= 10
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


def test_documents_are_paired_by_number_and_only_within_one_task():
    first = mean([1, 2, 3, 50]).of([0, 1, 2, 3])
    found = paired_test(first.sample, mean([4, 2, 3]).of([2, 0, 1]).sample)
    assert (found.value, found.low, found.high, found.documents) == (1, 1, 1, 3)
    assert paired_test(first.sample, mean([1, 2, 3, 4]).of(range(4), "other classes").sample) is None


def test_classifiers_are_compared_though_they_guess_different_classes():
    truth = np.array(["b", "c"] * 15)
    guesses = np.array(["a", "c", "c", "b", "b", "d"] * 5)
    first, second = _agreement(truth, guesses), _agreement(truth, truth)
    for name, score in first.items():
        found = paired_test(score.sample, second[name].sample)
        assert found.value == pytest.approx(1 - score.value) and found.p_value < 0.01


def test_the_command_says_which_model_is_better_and_what_each_score_means(command, plain_model, psa_model):
    flags = ["--metrics", "perplexity,fertility,rouge", "--limit", 12, "--prompt-words", 5, "--max-tokens", 8]
    said = command("evaluate", plain_model, psa_model, *flags).stdout
    assert "psa is significantly better than plain in bits_per_byte" in said
    assert all(words in said for words in ("Lower is better", "bzip2 on the same text: ", "another article: 0."))
    first, same, other = json.loads(
        command("evaluate", psa_model, psa_model, plain_model, *flags, "--format", "json").stdout
    )
    assert (same["verdict"], same["bits_per_byte_p_value"], other["verdict"]) == ("not significant", 1, "worse")
    assert other["bits_per_byte_difference"] == pytest.approx(other["bits_per_byte"] - first["bits_per_byte"])
    assert "perplexity_p_value" not in other and "verdict" not in first


def nats(network, tokenizer, text):
    tokens = torch.tensor([[tokenizer.bos_token_id, *tokenizer(text)["input_ids"]]])
    with torch.no_grad():
        return network(tokens, labels=tokens).loss.item() * (tokens.shape[1] - 1)


def test_files_are_scored_as_stock_transformers_would(plain_model, psa_model, home, corpusmill, tmp_path):
    network, tokenizer = AutoModelForCausalLM.from_pretrained(plain_model), AutoTokenizer.from_pretrained(plain_model)
    pairs = [(line, line.replace("a", "o", 1), "Wrong vowel") for line in LINES]
    pairs += [(f"{line} xyz", line, "long") for line in LINES[:2]]
    (tmp_path / "a.txt").write_text("\n".join(LINES), "utf-8")
    with (tmp_path / "a.csv").open("w", encoding="utf-8") as file:
        csv.writer(file).writerows([("good", "bad", "phenomenon"), *pairs])
    home.create()
    files = {"text": tmp_path / "a.txt", "pairs": tmp_path / "a.csv"}
    plain, psa = api.evaluate([plain_model, psa_model], **files, home=home.root)

    scores, bits = plain.flat(), sum(nats(network, tokenizer, line) for line in LINES) / math.log(2)
    assert scores["bits_per_byte"] == pytest.approx(bits / len("".join(LINES).encode()), rel=1e-5)
    assert scores["fertility"] == pytest.approx(
        sum(map(len, tokenizer(LINES).input_ids)) / len(" ".join(LINES).split())
    )
    right = [nats(network, tokenizer, good) < nats(network, tokenizer, bad) for good, bad, _ in pairs]
    assert scores["pair_accuracy"] == pytest.approx(np.mean(right)) and scores["baseline_pair_accuracy"] == 0.5
    assert (scores["pair_accuracy_wrong_vowel"], scores["pair_accuracy_long"]) == (1, 0)
    assert psa.differences.keys() == {"bits_per_byte", "fertility", "pair_accuracy"} and not plain.notes
    recorded = corpusmill.sql("SELECT DISTINCT release, split, metric LIKE 'pair%' AS p FROM evaluations ORDER BY p")
    assert [(row["release"], row["split"]) for row in recorded] == [(str(path), name) for name, path in files.items()]
    [alone] = api.evaluate(plain_model, pairs=files["pairs"], record=False)
    assert alone.documents == 10 and all(name.startswith("pair_accuracy") for name in alone.scores)


def test_every_token_of_a_title_in_a_file_is_scored(psa_model, tmp_path):
    (tmp_path / "a.csv").write_text("title,text\nang bola,sa laro\n,sa laro\n", "utf-8")
    [result] = api.evaluate(psa_model, text=tmp_path / "a.csv", record=False)
    title, body = map(len, AutoTokenizer.from_pretrained(psa_model)(["ang bola", "sa laro"]).input_ids)
    assert result.scores["tokens"].value == title + 1 + 2 * body  # With the token that ends the title.


def test_training_text_in_a_file_is_pointed_out(plain_model, tmp_path):
    (file := tmp_path / "a.txt").write_text(
        "\n".join([*LINES, *(row["body"] for row in articles("train", 3))]), "utf-8"
    )
    [result] = api.evaluate(plain_model, text=file, record=False)
    assert "trained on 3 of these" in result.notes[0] and result.documents == len(LINES)
    file.write_text("\n".join(row["body"] for row in articles("train", 8)), "utf-8")
    _, second = api.evaluate([plain_model, plain_model], text=file, record=False)
    assert second.documents == 8 and not second.verdict and "no verdict" in second.notes[0]


def test_options_that_do_not_fit_together_are_named(plain_model, release, tmp_path):
    (file := tmp_path / "a.txt").write_text("Isang linya.")
    for options, message in [
        ({"release": file}, "Give a text file as `text=`"),
        ({"release": release, "text": file}, "only one of them"),
        ({"text": file, "split": "validation"}, "no splits"),
        ({"text": tmp_path / "none.txt"}, "Cannot read"),
        ({"metrics": "pairs"}, "Give their file as `pairs=`"),
        ({"text": file, "metrics": "image"}, "no photos"),
    ]:
        with pytest.raises(CorpusmillError, match=message):
            api.evaluate(plain_model, **options, record=False)


ONE, TWO = "Plouă, dar nu e frig.", 'Ana a zis: "vin mâine".'
BOOK = "A fost odată ca niciodată un\nsat mic de la marginea unei\npăduri."


@pytest.mark.parametrize(
    ("name", "content", "documents"),
    [
        ("a.txt", f"\ufeff{ONE}\r\n\r\n  {TWO}\r\n", [ONE, TWO]),
        ("mac.txt", unicodedata.normalize("NFD", f"{ONE}\n{TWO}").replace(" ", "\xa0", 2), [ONE, TWO]),
        ("ron_Latn.devtest.gz", f"{ONE}\n{TWO}", [ONE, TWO]),
        ("sentences.txt", f"1\t{ONE}\n2\t{TWO}\n", [ONE, TWO]),
        ("a.txt", f"id;Text\n1;{ONE}\n", [ONE]),
        ("a.csv", f"{ONE}\n{TWO}\n", [ONE, TWO]),
        ("a", json.dumps({"body": f"{ONE}\n{TWO}"}), [f"{ONE}\n{TWO}"]),
        ("book.txt", f"{BOOK}\n\n{BOOK}\n", [BOOK.replace("\n", " ")] * 2),
    ],
)
def test_text_files(tmp_path, name, content, documents):
    (tmp_path / name).write_bytes(gzip.compress(content.encode()) if name.endswith(".gz") else content.encode())
    assert [row["body"] for row in read_text(tmp_path / name).rows] == documents


@pytest.mark.parametrize(
    ("head", "row"),
    [
        ("good,bad\n", '"{0}","{1}"\n'),
        ("\ufeffPerechi minimale;;\r\n;;\r\nNr;Ungrammatical;Grammatical\r\n", "1;*{1};{0}\r\n"),
        ("sen\twrong_sen\n", "{0}\t{1}\n"),
        ("", '{{"sentence_good": "{0}", "sentence_bad": "{1}"}}\n'),
        ("", "{0}\t{1}\n"),
        ("correct|incorrect\n", "{0}\xa0|*\xa0{1}\n"),
        ("", "* {1}\t{0}\n"),
        ("", "{0}\n*{1}\n\n"),
    ],
)
def test_files_of_minimal_pairs(tmp_path, head, row):
    (tmp_path / "pairs.txt").write_text(head + "".join(row.format(*pair) for pair in PAIRS), "utf-8", newline="")
    assert read_pairs(tmp_path / "pairs.txt").pairs == PAIRS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("incorect,corect\nEi merge.,Ei merg.\n", "names the columns `good` and `bad`"),
        ("Fraza este greșită,Fraza este bună\nEi merge acasă.,Ei merg acasă.\n", "names the columns"),
        ("Ei merg.\nEi merge.\n", "names the columns"),
        ("good,bad\nEi merg.,Ei merge.\nEa vine.,\n", "line 3 has no bad sentence"),
        ("good,bad\nDa, ei merg.,Da, ei merge.\n", "2.*4 cells where"),
        ("good,bad\n*Ei merge.,Ei merg.\n", "Swap the two"),
        ("good,bad\nEi merg.,Ei merg.\n", "no pair of different sentences"),
    ],
)
def test_unclear_pairs_are_refused(tmp_path, content, message):
    (tmp_path / "pairs.csv").write_text(content, "utf-8")
    with pytest.raises(CorpusmillError, match=message):
        read_pairs(tmp_path / "pairs.csv")


def test_json_lines_are_never_scored_as_plain_text(tmp_path):
    (tmp_path / "a.jsonl").write_text(f"// a comment\n{json.dumps({'text': ONE})}\n")
    with pytest.raises(CorpusmillError, match="line 1"):
        read_text(tmp_path / "a.jsonl")


def test_decomposed_accents_in_pairs_and_prompts_are_composed(plain_model, tmp_path):
    decomposed = unicodedata.normalize("NFD", "după țară")
    (tmp_path / "a.csv").write_text(f"good,bad\n{decomposed},{decomposed} na\n", "utf-8")
    assert read_pairs(tmp_path / "a.csv").pairs[0][:2] == ("după țară", "după țară na")
    assert api.generate(plain_model, decomposed, max_tokens=1)[0].body.startswith("după țară")


def test_generate_is_in_the_api(command, psa_model):
    written = api.generate(psa_model, "ang bola", category="Sports", count=2, max_tokens=6, seed=1)
    flags = ["--prompt", "ang bola", "--category", "Sports", "-n", 2, "--max-tokens", 6, "--seed", 1]
    printed = command("generate", psa_model, *flags, "--format", "jsonl").stdout.splitlines()
    assert [one.body for one in written] == [json.loads(line)["body"] for line in printed]
    assert all(one.body.startswith("ang bola") for one in written)
    with pytest.raises(CorpusmillError, match="no option `temprature`"):
        api.generate(psa_model, temprature=1)
