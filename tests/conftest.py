import os

import pytest
from hypothesis import HealthCheck, settings

# Seeded, and never failing on time: the first call of a kernel compiles it.
settings.register_profile(
    "spotlane",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("spotlane")


def pytest_sessionfinish(session):
    """CI installs R and Chromium, so there a skipped test means that one of them is broken."""
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("CI"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
