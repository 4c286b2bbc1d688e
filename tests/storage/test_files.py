"""Writing is whole or not at all, and never over a user's file."""

import subprocess
import sys

import numpy as np
import pytest
from dicom_builders import save, slices

from petvol import Grid, Image, PetvolError, io
from petvol.storage.files import new_file, new_folder, remove_drafts, write_text
from petvol.storage.versioned_json import read_json, write_json


def contents(folder):
    return {
        f.relative_to(folder).as_posix(): f.is_file() and f.read_text() for f in folder.rglob("*")
    }


def fill(folder, fail=False, **options):
    with new_folder(folder, **options) as draft:
        write_text(draft / "a", "new")
        write_text(draft / "deep" / "b", "new")
        if fail:
            raise KeyboardInterrupt


def test_a_file_is_replaced_only_when_asked(tmp_path):
    write_text(tmp_path / "a", "old")
    with pytest.raises(PetvolError, match="`overwrite`"):
        write_text(tmp_path / "a", "new")
    with pytest.raises(PetvolError, match="is a folder"):
        write_text(tmp_path, "new", overwrite=True)
    assert contents(tmp_path) == {"a": "old"}
    write_text(tmp_path / "a", "new", overwrite=True)
    assert contents(tmp_path) == {"a": "new"}


def test_a_folder_appears_whole_or_not_at_all(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        fill(tmp_path / "out", fail=True)
    assert contents(tmp_path) == {}
    fill(tmp_path / "out")
    assert contents(tmp_path / "out") == {"a": "new", "deep": False, "deep/b": "new"}


def test_other_files_in_the_folder_stay(tmp_path):
    before = {"a": "old", "notes": "mine"}
    for name, text in before.items():
        write_text(tmp_path / name, text)
    with pytest.raises(PetvolError, match="already exists"):
        fill(tmp_path)
    assert contents(tmp_path) == before
    fill(tmp_path, overwrite=True)
    assert contents(tmp_path) == {"a": "new", "deep": False, "deep/b": "new", "notes": "mine"}


def test_errors_name_the_folder_and_not_its_draft(tmp_path):
    with (
        pytest.raises(PetvolError, match=r"out is a folder"),
        new_folder(tmp_path / "out") as draft,
    ):
        write_text(draft, "")


def test_drafts_of_a_killed_process_are_cleared(tmp_path):
    unfinished = new_file(tmp_path / "a")
    unfinished.__enter__().write_text("half")
    remove_drafts(tmp_path)
    assert contents(tmp_path) == {}


def test_json_is_versioned(tmp_path):
    write_json(path := tmp_path / "a.json", "thing", 2, {"name": "Zoë"})
    assert read_json(path, "thing", 3)["name"] == "Zoë"
    with pytest.raises(PetvolError, match="Upgrade"):
        read_json(path, "thing", 1)
    for text in ("", "[]", '{"format": "petvol-other", "format_version": 1}'):
        path.write_text(text)
        with pytest.raises(PetvolError, match="not a petvol thing file"):
            read_json(path, "thing", 1)


def test_an_unwritable_place_is_one_line(tmp_path):
    image = Image(np.ones((2, 2, 2)), Grid.axial((2, 2, 2), 1))
    (tmp_path / "file").touch()
    with pytest.raises(PetvolError, match=r"^Cannot write .*permissions\.$"):
        io.write_image(image, tmp_path / "file" / "a.nii")
    with pytest.raises(PetvolError, match=r"\.nii\.gz"):
        io.write_image(image, tmp_path / "a.png")


@pytest.mark.skipif(sys.platform != "linux", reason="the file size cap is Linux's")
def test_a_full_disk_leaves_nothing_behind(tmp_path):
    scan = save(slices(np.random.default_rng(0).integers(0, 999, (4, 40, 40))), tmp_path / "scan")
    script = """
import resource, sys, petvol
from petvol import io
image, out = petvol.read(sys.argv[1]), sys.argv[2]
masks = {"a": petvol.Mask.from_array(image.array > image.array.mean(), image.grid)}
suffixes = ".nii", ".nii.gz", ".nrrd", ".mha"
jobs = [lambda s=s: io.write_image(image, f"{out}/a{s}") for s in suffixes]
jobs += [lambda w=w: w(masks, image, f"{out}/a.dcm") for w in (io.write_seg, io.write_rtstruct)]
jobs += [lambda: io.write_pet_series(image, f"{out}/series")]
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
for job in jobs:
    try:
        job()
    except petvol.PetvolError as error:
        print(error)
"""
    (out := tmp_path / "out").mkdir()
    run = subprocess.run([sys.executable, "-Bc", script, scan, out], capture_output=True, text=True)
    assert [line.startswith("Cannot write") for line in run.stdout.splitlines()] == [True] * 7
    # ITK's MetaImage writer cannot be silenced without redirecting the whole process's stderr.
    noise = [line for line in run.stderr.splitlines() if not line.startswith("MetaImage:")]
    assert (noise, contents(out)) == ([], {})
