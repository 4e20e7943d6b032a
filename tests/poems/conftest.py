import pytest


@pytest.fixture(autouse=True)
def no_endpoint_from_outside(monkeypatch):
    for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
