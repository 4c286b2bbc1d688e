"""Whatever a command is given, it ends in a result, or in one line with nothing half written."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from patient import GRID, TUMOUR, ball, image, table, typed

from petvol import io

FIRST_VOXEL = (0, 0, 0)


def commands(scan, mask, out, at=TUMOUR):
    return [
        ("info", scan),
        ("convert", scan, out / "suv.nii"),
        ("segment", scan, "--at", at, "--method", "t42", "--out", out / "segment"),
        ("tmtv", scan, "--out", out / "burden"),
        ("measure", scan, mask, "--out", out / "measure"),
    ]


def contents(folder):
    return {path for path in folder.rglob("*") if path.is_file() or path.name.startswith(".")}


def ends_well(petvol, words, out):
    """Whether the command worked. If it did not, it must have failed cleanly."""
    before = contents(out)
    done = petvol(*words)
    if done.status:
        assert done.failure
        assert contents(out) == before
    return done.status == 0


@pytest.fixture(scope="module")
def mask(tmp_path_factory):
    io.write_labels([ball(TUMOUR, 17)], GRID, path := tmp_path_factory.mktemp("m") / "mask.nii")
    return path


def damage(path, seed):
    """Cut a file short or, for odd seeds, scramble some of its first kilobyte."""
    rng, content = np.random.default_rng(seed), bytearray(path.read_bytes())
    if seed % 2:
        for place in rng.integers(min(len(content), 1000), size=12):
            content[place] = rng.integers(256)
    else:
        del content[rng.integers(len(content)) :]
    path.write_bytes(content)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["dicom", "nifti"])
def test_damaged_scans(petvol, dicom, nifti, mask, tmp_path, out, kind, seed):
    if kind == "dicom":
        scan = shutil.copytree(dicom, tmp_path / "scan")
        damage(scan / "030.dcm", seed)
    else:
        damage(scan := Path(shutil.copy(nifti, tmp_path)), seed)
    worked = [ends_well(petvol, words, out) for words in commands(scan, mask, out)]
    assert seed % 2 or not any(worked)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("write", [io.write_seg, io.write_rtstruct])
def test_damaged_contours(petvol, dicom, mask, tmp_path, out, write, seed):
    write({"tumour": ball(TUMOUR, 17)}, io.read(dicom), path := tmp_path / "contours.dcm")
    damage(path, seed)
    worked = [
        ends_well(petvol, words, out)
        for words in (
            ("measure", dicom, path, "--out", out / "measure"),
            ("compare", path, mask),
            ("segment", dicom, "--within", path, "--method", "t42", "--out", out / "segment"),
            ("tmtv", dicom, "--remove-mask", path, "--out", out / "burden"),
        )
    ]
    assert seed % 2 or not any(worked)


def spoiled(value):
    array = image().array[25:42].copy()
    array[0, 0, 0] = array[8, 15, 34] = value
    return array


ODD_IMAGES = {
    "nan": spoiled(np.nan),
    "infinite": spoiled(np.inf),
    "huge": spoiled(3e38),
    "negative": -spoiled(1),
    "one slice": spoiled(1)[8:9],
    "zero": np.zeros((4, 5, 6)),
    "constant": np.full((4, 5, 6), 9),
    "all nan": np.full((4, 5, 6), np.nan),
    "one voxel": np.full((1, 1, 1), 5),
    "4d": np.ones((2, 4, 5, 6)),
}


@pytest.mark.parametrize("array", ODD_IMAGES.values(), ids=ODD_IMAGES)
def test_odd_images(petvol, tmp_path, out, array):
    scan, mask = tmp_path / "scan.nii", tmp_path / "mask.nii"
    for path, values in ((scan, array), (mask, np.ones(array.shape[-3:]))):
        written = sitk.GetImageFromArray(values.astype(np.float32), isVector=False)
        written.SetSpacing([4] * values.ndim)
        sitk.WriteImage(written, path)
    for words in commands(scan, mask, out, FIRST_VOXEL):
        ends_well(petvol, (*words, "--unit", "SUV"), out)
    for path in out.rglob("lesions.csv"):
        assert not {"nan", "inf"} & {cell for row in table(path) for cell in row.values()}


def test_missing_files_and_files_in_the_way(petvol, nifti, mask, tmp_path, out):
    for words in commands(tmp_path / "absent", mask, out):
        assert "absent" in petvol(*words).failure
    out = tmp_path / "taken"
    out.write_text("a file, not a folder")
    for words in [*commands(nifti, mask, out)[1:], ("view", nifti, "--out", out)]:
        assert str(out) in petvol(*words).failure


def test_paths_in_any_script(petvol, dicom, mask, tmp_path):
    folder = tmp_path / "Łódź 患者 #1 50%"
    scan = shutil.copytree(dicom, folder / "σάρωση")
    mask = shutil.copy(mask, folder / "маска.nii")
    assert [petvol(*words).status for words in commands(scan, mask, folder / "結果")] == [0] * 5


def test_a_terminal_that_cannot_show_a_name(dicom):
    command = [sys.executable, "-m", "petvol", "info", dicom]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"PET M?ller" in done.stdout


def test_a_read_only_folder(petvol, nifti, mask, out, monkeypatch):
    """Permissions do not bind an administrator, so the system's refusal is staged."""

    def refuse(path, *_, **__):
        raise PermissionError(errno.EACCES, "Permission denied", str(path))

    out.mkdir()
    monkeypatch.setattr(os, "mkdir", refuse)
    monkeypatch.setattr(Path, "mkdir", refuse)
    for words in [*commands(nifti, mask, out)[1:], ("view", nifti, "--out", out / "work")]:
        assert "Permission denied" in petvol(*words).failure
    assert not contents(out)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_disk_that_fills_at_any_file(dicom, out):
    """The limits stop the label map, the DICOM files and the report in turn."""
    words = ["segment", str(dicom), "--at", typed(TUMOUR), "--method", "t42", "--format", "sr"]
    code = f"""
import resource, signal
from petvol.cli import main
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
for limit in (0, 300, 3_000, 15_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
    print(main({[*words, "--out", str(out)]!r}))
"""
    done = subprocess.run([sys.executable, "-B", "-c", code], capture_output=True, encoding="utf-8")
    assert done.stdout.split() == ["1"] * 4
    assert [
        line.startswith(f"petvol: Cannot write {out}") for line in done.stderr.splitlines()
    ] == [True] * 4
    assert not contents(out.parent)
