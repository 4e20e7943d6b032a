import random
import re
import unicodedata

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.transforms.likeness import Shingled, compare
from corpusmill.transforms.signatures import Signature, are_copies, signature
from corpusmill.transforms.sketches import COPY_BANDS, sketch
from corpusmill.transforms.urls import article_key, url_key


def words(seed, count):
    chance = random.Random(seed)
    return ["".join(chance.choices("abcdefghilmnoprstuv", k=chance.randint(2, 9))) for _ in range(count)]


def likeness(one, other):
    sketches = sketch([one, other])
    cut = sketches.offsets[1:2]
    return compare(*map(Shingled, np.split(sketches.words, cut), np.split(sketches.capitals, cut)), names=True)


def jaccard(one, other):
    first, second = ({tuple(text[i : i + 5]) for i in range(len(text) - 4)} for text in (one, other))
    return len(first & second) / len(first | second)


@given(st.lists(st.text(max_size=60), max_size=6))
def test_a_sketch_does_not_depend_on_its_neighbours(texts):
    together = sketch(texts)
    for position, text in enumerate(texts):
        alone = sketch([text])
        assert np.array_equal(together.words_of(position), alone.words_of(0))
        assert np.array_equal(together.bands[position], alone.bands[0])


def test_sketches_are_the_same_across_chunks():
    texts = [" ".join(words(seed, 3000)) for seed in range(40)]
    assert np.array_equal(sketch(texts).bands[-1], sketch(texts[-1:]).bands[0])


def test_the_hashes_that_stored_indexes_rely_on_do_not_drift():
    assert sketch(["Unu doi trei patru cinci șase 7"]).bands[0, [0, -1]].tolist() == [
        8015638045277204878,
        15759253769731653203,
    ]


@given(st.integers(0, 10**6), st.integers(20, 200), st.integers(0, 40))
def test_similarity_is_the_jaccard_of_five_grams(seed, length, changed):
    original = words(seed, length)
    edited = words(-seed - 1, changed) + original[changed // 4 :]
    found = likeness(" ".join(original), " ".join(edited))
    assert found.similarity == pytest.approx(jaccard(original, edited), abs=0.01)


def test_case_diacritics_and_punctuation_make_no_difference():
    text = "Înțelegerea dintre țări, semnată marți, a fost lăudată de toți președinții."
    stripped = re.sub(r"[\u0300-\u036f,.]", "", unicodedata.normalize("NFD", text)).upper()
    assert likeness(text, stripped) == (True, 1.0)


def test_bands_find_nearly_all_pairs_at_the_threshold():
    originals = [words(seed, 184) for seed in range(500)]
    copies = [words(-seed - 1, 20) + original[20:] for seed, original in enumerate(originals)]
    assert jaccard(originals[0], copies[0]) == pytest.approx(0.8)
    first, second = (sketch([" ".join(text) for text in texts]).bands[:, :COPY_BANDS] for texts in (originals, copies))
    assert (first == second).any(axis=1).mean() >= 0.98
    assert not (first[1:] == second[:-1]).any()


def test_another_number_is_another_fact_but_an_added_one_is_not():
    start, end = " ".join(words(1, 100)), " ".join(words(2, 100))
    assert likeness(f"{start} 4,9750 {end}", f"{start} 4,9761 {end}") == (False, 1.0)
    assert likeness(f"{start} 4,9750 {end}", f"{start} 4,9750 {end} Foto: arhiva, 2024").is_copy


@pytest.mark.parametrize(
    "copy",
    [
        "http://www.ziar.example/stiri/pod/",
        "https://ziar.example/stiri/pod?utm_source=x&fbclid=1#sus",
        "https://ziar.example/stiri/pod/amp/",
        "https://ZIAR.example:443/amphtml/stiri/pod",
        "ziar.example/stiri/p%6Fd",
    ],
)
def test_addresses_of_one_article_share_a_key(copy):
    assert article_key(copy) == article_key("https://ziar.example/stiri/pod") == "ziar.example/stiri/pod"


def test_other_articles_have_other_keys():
    assert article_key("https://ziar.example/?p=1") != article_key("https://ziar.example/?p=2")
    assert [article_key(text) for text in ("https://ziar.example/", "N/A", "", None)] == [None] * 4


@given(st.text() | st.text("htp:/[]@?#%.a1 "))
def test_any_text_has_a_key(text):
    assert isinstance(url_key(text), str)


def test_text_without_spaces_is_compared_by_its_characters():
    assert len(sketch(["古池や 蛙飛びこむ水の音 abc"]).words) == 3 + 8 + 1
    assert not likeness("朝顔や垣根の向こう子の笑う", "夕立や傘を忘れて駅の隅").is_alike


@pytest.mark.parametrize("length", [40, 400, 6000])
def test_a_signature_knows_the_copies_that_a_comparison_does(length):
    chance, verdicts = random.Random(length), set()
    for seed in range(30):
        text, edited = words(seed, length), words(seed, length)
        for place in chance.sample(range(length), chance.choice([0, length // 100, length // 10])):
            edited[place] = "altceva"
        signed = signature(sketch([" ".join(text)]), 0, outlet=1)
        [is_copy] = are_copies(sketch([" ".join(edited)]), [2], [signed])
        assert is_copy == likeness(" ".join(text), " ".join(edited)).is_copy
        verdicts.add(is_copy)
    assert verdicts == {True, False}


@pytest.mark.parametrize(("before", "after"), [(100, 100), (0, 200), (200, 2)])
def test_another_name_makes_another_story_only_at_the_same_outlet(before, after):
    cluj, iasi = (" ".join([*words(1, before), name, *words(2, after)]) for name in ("Cluj", "Iași"))
    assert are_copies(sketch([iasi, iasi]), [1, 2], [signature(sketch([cluj]), 0, outlet=1)]).tolist() == [False, True]


def test_a_stored_signature_keeps_its_meaning():
    text = "Podul peste râul Olt se redeschide luni, după 14 luni de lucrări, a anunțat primăria din oraș."
    stored = (
        '{"outlet":1,"bands":"T38cCYZVjKsFe0AFihvjHcd+pSsgm5Zu6V18JbSC87YnSSXQxlCgGW4xeHv62XCjGIbtnp41K1obx9+IpS3X'
        'xuNE4suJ5e7UtYeNbDUtQZHr6A1ZGlo3y2ShVNS35buK","below":65536,"sample":"6AbND8Mc9yT/R36Cxo37l0mzbttj3Ibh+uk'
        '=","numbers":"836CTGQAAADz6AYLkQEAAA==","names":"xh/PAoQBAADi9yTM8wEAAA=="}'
    )
    assert signature(sketch([text]), 0, outlet=1) == msgspec.json.decode(stored, type=Signature)
