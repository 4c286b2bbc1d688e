"""Runs every example in the docstrings, in a folder where `scan` is the demo phantom as DICOM."""

import doctest
import importlib
import inspect
import shutil
from pathlib import Path

import pytest

import petvol
from petvol import io, pipeline

SOURCE = Path(petvol.__file__).parent
MODULES = [
    ".".join(file.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__")
    for file in sorted(SOURCE.rglob("*.py"))
    if ">>>" in file.read_text(encoding="utf-8")
]


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docstrings") / "scan"
    io.write_pet_series(pipeline.demo_scan().image, folder)
    return folder


@pytest.mark.parametrize("name", MODULES)
def test_examples_run(name, series, tmp_path, monkeypatch):
    """Each docstring has a fresh folder and no names but its own, as its reader has."""
    module = importlib.import_module(name)
    found = [test for test in doctest.DocTestFinder().find(module, globs={}) if test.examples]
    assert sum(test.docstring.count(">>> ") for test in found) == (
        inspect.getsource(module).count(">>> ")
    ), "an example stands where doctest does not look"
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for test in found:
        shutil.copytree(series, tmp_path / test.name / "scan")
        monkeypatch.chdir(tmp_path / test.name)
        test.globs["__name__"] = "__main__"
        assert not runner.run(test).failed, test.name
