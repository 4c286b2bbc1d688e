"""A result folder holds one run, and whatever the user put there."""

import json
import shutil
from itertools import count
from pathlib import Path

import pytest
from patient import NODE, TUMOUR, record


def contents(folder):
    """What a user sees of it."""
    return {f.name: f.read_bytes() for f in folder.iterdir() if not f.name.startswith(".")}


@pytest.fixture
def rerun(petvol, dicom, nifti, out):
    """Fills `out` with one run and two files of the user's. Call it to run another."""
    formats = ("--format", "rtstruct", "--format", "sr")
    petvol("segment", dicom, "--at", TUMOUR, "--method", "t42", *formats, "--out", out)
    for name in ("notes.txt", "mask-t60.nii.gz"):
        (out / name).write_text("mine")
    return lambda *words: petvol(
        "segment", nifti, "--at", NODE, "--method", "t50", "--out", out, *words
    )


SECOND = {
    *("lesions.csv", "totals.csv", "result.json", "report.html", "mask-t50.nii.gz"),
    *("notes.txt", "mask-t60.nii.gz"),
}


def test_only_on_request_does_a_run_take_the_place_of_all_of_the_last(rerun, out):
    before = contents(out)
    assert "--overwrite" in rerun().failure
    assert contents(out) == before
    assert rerun("--overwrite").status == 0
    assert {file.name for file in out.iterdir()} == SECOND
    assert record(out)["parameters"]["points"] == [list(NODE)]


def test_a_corrected_mask_is_neither_lost_nor_left_beside_another_run(rerun, out):
    (out / "mask-t42.nii.gz").write_text("corrected")
    before = contents(out)
    assert "mask-t42.nii.gz. Move them away" in rerun("--overwrite").failure
    assert contents(out) == before
    (out / "mask-t42.nii.gz").rename(out / "corrected.nii.gz")
    assert rerun("--overwrite").status == 0


def test_a_run_does_not_remove_its_own_input(petvol, rerun, nifti, out):
    done = petvol("measure", nifti, out / "mask-t42.nii.gz", "--out", out, "--overwrite")
    assert "Choose another --out" in done.failure
    assert (out / "mask-t42.nii.gz").exists()


def test_a_folder_whose_record_lists_no_files_is_not_guessed_at(rerun, out):
    earlier = {key: value for key, value in record(out).items() if key != "files"}
    (out / "result.json").write_text(json.dumps(earlier))
    assert "rtstruct-t42.dcm" in rerun("--overwrite").failure
    for file in out.glob("*-t[46]*"):
        file.unlink()
    assert rerun("--overwrite").status == 0


@pytest.mark.parametrize("killed", [False, True])
def test_a_run_that_stops_at_any_move_never_mixes_with_the_last(rerun, out, monkeypatch, killed):
    before, replace = contents(out), Path.replace
    shutil.copytree(out, saved := out.parent / "saved")

    def stopping_at(moment):
        steps = count()

        def move(source, target):
            if (step := next(steps)) == moment or (killed and step > moment):
                if killed:  # the dead do not tidy up
                    patch.setattr(shutil, "rmtree", lambda *_, **__: None)
                raise PermissionError(13, "In use by another program")
            return replace(source, target)

        return move

    for moment in count():
        shutil.rmtree(out)
        shutil.copytree(saved, out)
        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", stopping_at(moment))
            if rerun("--overwrite").status == 0:
                break
        left = contents(out)
        if left != before:
            assert killed
            assert "result.json" not in left
            kept = {name for name in left if left[name] == before.get(name)}
            assert kept in (left.keys(), {"notes.txt", "mask-t60.nii.gz"})
            assert "--overwrite" in rerun().failure
            assert contents(out) == before
        assert rerun("--overwrite").status == 0
        assert {file.name for file in out.iterdir()} == SECOND
    assert moment > 13


def test_simulated_scans_replace_each_other_and_outlast_results(petvol, out):
    simulate = ("phantom", "simulate", "--voxels", "LARGE", "--out", out)
    assert petvol(*simulate, "--format", "DICOM").status == 0
    assert petvol(*simulate, "--overwrite").status == 0
    scans = {"scan.nii.gz", "truth.nii.gz", "truth.csv", "simulation.json"}
    assert {file.name for file in out.iterdir()} == scans
    for _ in range(2):
        files = (out / "scan.nii.gz", out / "truth.nii.gz")
        assert petvol("measure", *files, "--out", out, "--overwrite").status == 0
    assert scans < contents(out).keys()
