"""The manual's scan, and what may be absent: the public data sets and other programs."""

import csv
import os
import shutil
import sysconfig
from functools import lru_cache
from pathlib import Path

import pytest
from hypothesis import settings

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


@pytest.fixture(scope="session")
def data():
    """The folder of public scans with known answers, which lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def graded_cases(data):
    """Yields a public set's lesions from 13 mm up: the image, a click, the truth and its mL."""
    import petvol

    def cases(name):
        folder, read = data / name, lru_cache(2)(petvol.read)
        for case in csv.DictReader((folder / "cases.csv").read_text("utf-8").splitlines()):
            if case["headline"] == "1":
                image, labels = read(folder / case["image"]), read(folder / case["truth"])
                truth = petvol.Mask.from_array(labels.array == int(case["label"]), labels.grid)
                yield image, [float(case[axis]) for axis in "xyz"], truth, float(case["true_ml"])

    return cases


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
