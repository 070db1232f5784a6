import pytest


@pytest.fixture(autouse=True)
def _short_backoff(monkeypatch):
    monkeypatch.setattr("evalops.providers.connection._BACKOFF", lambda state: 0.01)
