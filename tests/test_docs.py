"""Runs every `python` and `sh` block of the manual, and follows its links."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from petvol.cli import main

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def each(pages):
    return pytest.mark.parametrize(
        "page", pages, ids=lambda page: page.relative_to(ROOT).as_posix()
    )


def text_of(page):
    return page.read_text(encoding="utf-8")


@each([page for page in PAGES if BLOCK.search(text_of(page))])
def test_snippets_run(page, series, tmp_path, monkeypatch):
    shutil.copytree(series, tmp_path / "scan")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, code in BLOCK.findall(text_of(page)):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert (program, main(arguments)) == ("petvol", 0), line


@each(PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_packages_that_the_manual_shows_need_no_import_of_their_own():
    code = "import petvol; petvol.io.search_archive, petvol.studies.robustness, petvol.anatomy"
    subprocess.run([sys.executable, "-c", code], check=True)
