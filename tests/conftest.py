"""Fixtures for the demo scan, and for the data sets and programs that may be absent."""

import os
import shutil
import sysconfig

import pytest
from hypothesis import settings

from scripts.fetch_test_data import DATA_SETS, data_folder

# Tests run side by side, where NumPy's threads would only wait for each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

pytest_plugins = [f"fixtures.{name}" for name in ("bodies", "commands", "dicom", "phantoms")]

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def series(tmp_path_factory):
    """The demo phantom as DICOM, which examples call `scan`. Copy it before changing it."""
    from petvol import io, pipeline

    folder = tmp_path_factory.mktemp("demo") / "scan"
    io.write_pet_series(pipeline.demo_scan().image, folder)
    return folder


class DataFolder:
    """The folder of test data. `data / path` is a `Path`, or skips the test if that is absent."""

    def __fspath__(self):
        return str(data_folder())

    def __truediv__(self, path):
        if not (found := data_folder() / path).exists():
            name, *rest = found.relative_to(self).parts
            if name in DATA_SETS and rest != ["cases.csv"]:
                pytest.skip(f"{found} is absent: run `python scripts/fetch_test_data.py {name}`")
            pytest.skip(f"{found} is absent, and scripts/fetch_test_data.py has no source for it")
        return found

    def glob(self, pattern):
        name, rest = pattern.split("/", 1)
        return (self / name).glob(rest)


@pytest.fixture(scope="session")
def data():
    return DataFolder()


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
