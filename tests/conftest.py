import os

import pytest
from hypothesis import HealthCheck, settings

from whyspan.sdk.safety import Guard

# CI sets this: there, a test that skips has failed.
REQUIRE_ALL = bool(os.environ.get("REQUIRE_ALL_TESTS"))

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--live", action="store_true", help="run the tests that need other programs")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--live"):
        return
    live = [item for item in items if item.get_closest_marker("live")]
    for item in live:
        needs = ", ".join(item.get_closest_marker("live").args) or "other programs"
        item.add_marker(pytest.mark.skip(reason=f"needs {needs}; `make test-live` runs it"))
    if REQUIRE_ALL:  # CI runs them in a stage of their own.
        config.hook.pytest_deselected(items=live)
        items[:] = [item for item in items if item not in live]


def _no_skips(report):
    if REQUIRE_ALL and report.skipped:
        report.outcome, report.longrepr = "failed", f"a skip fails in CI: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _no_skips((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _no_skips((yield))


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """Each test has its own working directory and no settings, and whyspan's own errors raise."""
    for name in [name for name in os.environ if name.startswith(("WHYSPAN_", "OTEL_"))]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Guard, "strict", True)
