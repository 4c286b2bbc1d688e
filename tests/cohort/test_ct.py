"""A cohort's CTs are shown in its reports, and nothing else depends on them."""

import json
import shutil

import numpy as np
import pytest
from archive_servers import Mock, datasets_in
from dicom_builders import ct_slices, save

import petvol
from petvol import io

OTHER_FRAME = "1.2.826.0.1.3680043.8.498.78"


def write_ct(folder, shift_mm=0, **header):
    grid = petvol.Grid.axial((20, 60, 80), (5, 2, 2), origin=(-58 + shift_mm, -59, -48))
    hu = np.full(grid.shape, -1000)
    hu[:, 3:-3, 3:-3] = 40
    return save(ct_slices(hu + 1024, grid, **header), folder)


def scan_file(lab, name):
    return (lab.out / "scans/a" / name).read_text(encoding="utf-8")


def test_a_ct_changes_only_the_report(lab):
    lab.scan("a.nii")
    lab.write("id,scan,x,y,z", "a,a.nii,0,0,0")
    lab.run()
    kept = {name: scan_file(lab, name) for name in ("lesions.csv", "lesions.json")}
    mask = (lab.out / "scans/a/mask-t50.nii.gz").read_bytes()

    write_ct(lab.folder / "ct")
    lab.write("id,scan,x,y,z,CT", "a,a.nii,0,0,0,ct")
    assert lab.run().processed == 1
    assert 'id="fusion"' in scan_file(lab, "report.html")
    assert kept == {name: scan_file(lab, name) for name in kept}
    assert mask == (lab.out / "scans/a/mask-t50.nii.gz").read_bytes()
    assert lab.run().reused == 1

    shutil.make_archive(lab.folder / "moved", "zip", lab.folder / "ct")
    lab.write("id,scan,x,y,z,ct", "a,a.nii,0,0,0,moved.zip")
    assert lab.run().reused == 1

    (lab.out / "scans/a/lesions.csv").write_text("edited")
    lab.write("id,scan,x,y,z", "a,a.nii,0,0,0")
    assert lab.run().reused == 1
    assert lab.run(overwrite=True).processed == 1
    assert 'id="fusion"' not in scan_file(lab, "report.html")


@pytest.mark.parametrize("fault", ["missing", "damaged", "series"])
def test_an_unreadable_ct_is_flagged_without_its_path(lab, caplog, fault):
    lab.scan("a.nii")
    folder = lab.folder / "Jane Doe"
    if fault != "missing":
        write_ct(folder, SeriesDescription="Doe chest")
    if fault == "damaged":
        file = sorted(folder.iterdir())[3]
        file.write_bytes(file.read_bytes()[:-900])
    lab.write("id,scan,x,y,z,ct,ct_series", f"a,a.nii,0,0,0,Jane Doe,{'Doe' * (fault == 'series')}")
    assert not lab.run().failed
    assert "Row 2, a: The CT cannot be shown." in caplog.text
    assert "The CT cannot be shown." in lab.table("totals.csv")[0]["doubts"]
    assert "The CT cannot be shown." in scan_file(lab, "report.html")
    assert not [file for file in lab.out.rglob("*.*") if b"Doe " in file.read_bytes()]
    assert not [file for file in lab.out.rglob("*.*") if b"Jane" in file.read_bytes()]

    shutil.rmtree(folder, ignore_errors=True)
    write_ct(folder, SeriesDescription="Doe")
    lab.run()
    assert "CT" not in lab.table("totals.csv")[0]["doubts"]


def test_a_ct_may_be_in_an_archive(lab):
    lab.scan("a.nii")
    with Mock(datasets_in(write_ct(lab.folder / "ct"))) as archive:
        lab.write("id,scan,x,y,z,ct", f"a,a.nii,0,0,0,{archive.address}")
        lab.run()
        assert 'id="fusion"' in scan_file(lab, "report.html")
        assert (lab.run().reused, archive.downloads) == (1, 1)
    assert not [file for file in lab.out.rglob("*.*") if b"127.0.0.1" in file.read_bytes()]


def test_the_user_can_state_that_two_frames_are_aligned(lab):
    io.write_pet_series(lab.image(), lab.folder / "pet")
    patient = {"PatientID": petvol.read(lab.folder / "pet").source.identity.patient_id}
    write_ct(lab.folder / "ct", FrameOfReferenceUID=OTHER_FRAME, **patient)
    write_ct(lab.folder / "other", FrameOfReferenceUID=OTHER_FRAME, PatientID="another")
    write_ct(lab.folder / "far", 900, FrameOfReferenceUID=OTHER_FRAME, **patient)
    cells = {"a": "ct,yes", "b": "ct,", "c": "other,yes", "d": "far,yes", "e": ",yes"}
    lab.write("id,scan,x,y,z,ct,ct_aligned", *(f"{k},pet,0,0,0,{v}" for k, v in cells.items()))
    assert not lab.run().failed

    doubts = {row["id"]: row["doubts"] for row in lab.table("totals.csv")}
    assert "CT" not in doubts["a"] + doubts["e"]
    assert "give yes in the column ct_aligned" in doubts["b"]
    assert "different patients" in doubts["c"]
    assert "covers no part of the PET" in doubts["d"]
    stored = json.loads(scan_file(lab, "result.json"))
    assert stored["parameters"]["planning"]["ct_aligned"]
    assert stored["registration"]["pet_to_ct"] == pytest.approx(np.eye(4))
    assert "statement that the PET and the CT are aligned" in scan_file(lab, "report.html")
