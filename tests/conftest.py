"""Fixtures for what may be absent: the public data sets and other programs."""

import os
import shutil
import sysconfig
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run side by side, where NumPy's threads would only wait for each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of public scans with known answers, which lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def program():
    """Finds a program by name, among this environment's scripts or on the PATH."""

    def find(name):
        path = shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name)
        return path or pytest.skip(f"{name} is not installed")

    return find


def pytest_sessionfinish(session):
    """Under CI everything is present, so a skip is a failure."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
