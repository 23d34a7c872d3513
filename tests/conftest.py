import pytest
from hypothesis import settings

from upfix.sandbox import Confinement, choose_confinement

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_store(tmp_path_factory, monkeypatch):
    """Each test has an empty store, no network, and none of the user's git settings."""
    monkeypatch.setenv("UPFIX_HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("UPFIX_OFFLINE", "1")
    monkeypatch.delenv("UPFIX_MIRROR", raising=False)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture
def no_prerequisites(monkeypatch):
    """No chain of commits is small enough to come unasked, so what the merge alone cannot do is refused."""
    monkeypatch.setattr("upfix.port.chains.search.SMALL_COMMITS", 0)


@pytest.fixture(autouse=True, scope="session")
def repairs_run_on_any_machine():
    """The programs that tests mutate are harmless, so they may run where nothing can confine them."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        if choose_confinement() is Confinement.NONE:
            monkeypatch.setenv("UPFIX_SANDBOX", "none")
        yield


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail the run if any test is skipped")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
