"""The reference is complete, and its examples run where `scan` is the demo phantom as DICOM."""

import doctest
import importlib
import inspect
import pkgutil
import re
import shutil
from pathlib import Path

import pytest

import petvol

SOURCE = Path(petvol.__file__).parent
MODULES = [
    ".".join(file.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__")
    for file in sorted(SOURCE.rglob("*.py"))
    if ">>>" in file.read_text(encoding="utf-8")
]
DOCS = Path(__file__).parents[1] / "docs"


def found_in(pages, pattern):
    texts = (page.read_text(encoding="utf-8") for page in sorted(DOCS.glob(pages)))
    return [name for text in texts for name in re.findall(pattern, text, re.MULTILINE)]


PUBLIC = {name: pkgutil.resolve_name(name) for name in found_in("python/*.md", r"^::: (.+)")}


def sections(docstring):
    _, *parts = re.split(r"^(\w+)\n-{3,}$", docstring, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def test_the_reference_has_every_name_that_the_manual_shows():
    packages = "io|methods|measurement|phantom|studies|pipeline|export|anatomy"
    shown = found_in("**/*.md", rf"\b((?:{packages})\.(?!md\b|py\b)\w+)[(`]")
    assert "io.write_seg" in shown
    named = {name: pkgutil.resolve_name(f"petvol.{name}") for name in (*petvol.__all__, *shown)}
    assert not [name for name, it in named.items() if callable(it) and it not in PUBLIC.values()]


@pytest.mark.parametrize("name", PUBLIC)
def test_docstrings_are_full(name):
    public = PUBLIC[name]
    docstring = inspect.cleandoc(public.__doc__)
    assert not docstring.startswith(f"{public.__name__}("), "a dataclass's signature is no text"
    if inspect.isclass(public):
        return
    parts, signature = sections(docstring), inspect.signature(public)
    heads = re.findall(r"^\S[^:\n]*", parts.get("Parameters", ""), re.MULTILINE)
    assert sorted(re.findall(r"\w+", " ".join(heads))) == sorted(signature.parameters)
    assert ("Returns" in parts) == (signature.return_annotation is not None)
    assert f"{public.__name__}(" in parts.get("Examples", "")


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
