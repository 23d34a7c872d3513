import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_store(tmp_path_factory, monkeypatch):
    """Each test has an empty store, no network, and none of the user's git settings."""
    monkeypatch.setenv("UPFIX_HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("UPFIX_OFFLINE", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
