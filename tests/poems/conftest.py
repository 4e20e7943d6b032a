import pytest

from corpusmill.cli.main import app
from tests.poems.samples import write_release


@pytest.fixture(autouse=True)
def no_endpoint_from_outside(monkeypatch):
    for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    return write_release(tmp_path_factory.mktemp("poems") / "release")


@pytest.fixture
def run(home, capsys, monkeypatch):
    """The real command line, in this process, which spares importing torch each time."""
    monkeypatch.setenv("CORPUSMILL_HOME", str(home.root))
    monkeypatch.setenv("COLUMNS", "200")

    def run(*args):
        capsys.readouterr()
        app(list(map(str, args)), standalone_mode=False)
        return capsys.readouterr()

    return run
