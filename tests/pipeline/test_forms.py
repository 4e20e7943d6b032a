"""Reading a run's parameters. The scheduler's tests type into the real form."""

from datetime import date
from types import SimpleNamespace

import pytest
from airflow.sdk.exceptions import AirflowFailException

from corpusmill.orchestration import forms

READERS = {
    "day": forms.day,
    "number": lambda name: forms.number(name, least=1),
    "choice": lambda name: forms.choice(name, ["a", "b"]),
    "choices": lambda name: forms.choices(name, ["a", "b", "c, d"]),
}


@pytest.fixture
def read(monkeypatch):
    def read(name, given):
        conf = {name: given}
        context = {"dag": SimpleNamespace(params=READERS), "dag_run": SimpleNamespace(conf=conf), "params": conf}
        monkeypatch.setattr(forms, "get_current_context", lambda: context)
        return READERS[name](name)

    return read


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
def test_what_was_meant_is_read(read, name, given, meant):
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
def test_a_mistake_is_never_taken_for_an_empty_field(read, name, mistakes):
    for given in mistakes:
        with pytest.raises(AirflowFailException, match=f"`{name}` cannot be"):
            read(name, given)
