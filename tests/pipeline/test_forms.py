"""Reading a run's parameters. The scheduler's tests type into the real form."""

from datetime import date

import pytest

from corpusmill.errors import CorpusmillError
from corpusmill.orchestration.forms import Form

ARGUMENTS = {"day": [], "number": [1], "choice": [["a", "b"]], "choices": [["a", "b", "c, d"]]}


def read(name, given):
    return getattr(Form({name: given}), name)(name, *ARGUMENTS[name])


@pytest.mark.parametrize(
    ("name", "given", "meant"),
    [
        ("day", " 2024-02-29 ", date(2024, 2, 29)),
        ("day", "", None),
        ("number", "20", 20),
        ("number", 20, 20),
        ("choice", "b", "b"),
        ("choices", "a, b,", ["a", "b"]),
        ("choices", "c, d", ["c, d"]),
        ("choices", ["b"], ["b"]),
        ("choices", None, []),
    ],
)
def test_what_was_meant_is_read(name, given, meant):
    assert read(name, given) == meant


@pytest.mark.parametrize(
    ("name", "mistakes"),
    [
        ("day", ["02/30/2024", "2024-02-30", "01/02/2024", "2024", 0, []]),
        ("number", ["ten", "0", 0, "-5", "1.000", "1e3", []]),
        ("choice", ["c", 0]),
        ("choices", ["a, x", "a b", ",", ["x"], [""], 0]),
    ],
)
def test_a_mistake_is_never_taken_for_an_empty_field(name, mistakes):
    for given in mistakes:
        with pytest.raises(CorpusmillError, match=f"`{name}` cannot be"):
            read(name, given)
