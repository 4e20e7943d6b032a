import pytest

from tests.hub import Hub


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    """In every test, so that none can reach another Hub or find a real token."""
    with Hub(part_bytes=2000) as hub:
        for name, value in (hub.env | {"HF_HOME": str(tmp_path / "hf"), "HF_HUB_DISABLE_PROGRESS_BARS": "1"}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr("huggingface_hub.constants.HF_TOKEN_PATH", str(tmp_path / "hf" / "token"))
        yield hub


@pytest.fixture
def pauses(monkeypatch):
    """The waits that publishing asks for, without the waiting."""
    asked = []
    monkeypatch.setattr("corpusmill.warehouse.release.hub.sleep", asked.append)
    return asked


@pytest.fixture
def load(tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    return lambda folder, *config: datasets.load_dataset(str(folder), *config, cache_dir=str(tmp_path / "datasets"))
