import json

import pytest
from typer.testing import CliRunner

from corpusmill.kinds.haiku.commands import app
from tests.haiku.poet import Poet
from tests.llm_server import LlmServer


@pytest.fixture(autouse=True)
def own_cache_and_home(monkeypatch, tmp_path, home):
    monkeypatch.setenv("CORPUSMILL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CORPUSMILL_HOME", str(home.root))
    for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)


class HaikuCommand:
    """`corpusmill haiku`, in this process. A CorpusmillError is raised as it is."""

    def __call__(self, *args):
        result = CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    def rows(self, *args):
        return [json.loads(line) for line in self(*args, "--format", "jsonl").stdout.splitlines()]


@pytest.fixture
def haiku():
    return HaikuCommand()


@pytest.fixture
def server():
    with LlmServer(Poet()) as running:
        yield running


@pytest.fixture
def without_dictionary(monkeypatch):
    monkeypatch.setattr("corpusmill.kinds.haiku.prosody.dictionary.find_spec", lambda name: None)
