"""A user's edit is kept even if it is saved while a run is replacing that file."""

import pytest

from petvol import PetvolError
from petvol.cohort.layout import COHORT_LAYOUT
from petvol.storage import run_folder
from petvol.storage.run_folder import RunFolder


def write(folder, text):
    with RunFolder(folder, COHORT_LAYOUT).replacing(overwrite=False) as (draft, _):
        for name in ("lesions.csv", "totals.csv"):
            (draft / name).write_text(text)


def test_an_edit_after_the_last_check_stops_the_replacement(tmp_path, monkeypatch):
    write(tmp_path, "first")
    replace_files = run_folder.replace_files

    def edit_first(*arguments):
        (tmp_path / "totals.csv").write_text("edited")
        replace_files(*arguments)

    monkeypatch.setattr(run_folder, "replace_files", edit_first)
    with pytest.raises(PetvolError, match=r"totals\.csv has been edited"):
        write(tmp_path, "second")
    assert (tmp_path / "totals.csv").read_text() == "edited"
    assert (tmp_path / "lesions.csv").read_text() == "first"
    assert RunFolder(tmp_path, COHORT_LAYOUT).edited() == ["totals.csv"]
