import pytest


@pytest.fixture(autouse=True)
def _short_backoff(monkeypatch):
    monkeypatch.setattr("evalops.providers.connection.FIRST_BACKOFF_SECONDS", 0.005)
