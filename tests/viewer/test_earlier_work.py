"""Work is offered again when its scan is reopened with other reading options."""

import json

import patient
import pytest
from patient import TUMOUR

from petvol import io, pipeline
from petvol.core.profile import ScannerProfile
from petvol.lesions import steps
from petvol.viewer import OpenScan, Session

OPEN = {"action": "open earlier work"}


def session_of(scan, out, **reading):
    request = pipeline.Request(scan, pipeline.Clicks(()), reading=reading)
    return Session(request, io.read(scan, **reading), None, out)


def save_work(scan, out, **reading):
    with session_of(scan, out, **reading) as session:
        session.change(lambda lesions: steps.outline(lesions, TUMOUR, "fraction"))
        return session.file, session.lesions[1]


@pytest.mark.parametrize(
    "reading", [{"weight_kg": 35}, {"scanner": ScannerProfile(standard="earl1", fwhm_mm=7)}]
)
def test_earlier_work_is_offered_and_measured_afresh(scan, tmp_path, reading):
    file, old = save_work(scan, tmp_path)
    saved = file.read_bytes()
    with session_of(scan, tmp_path, **reading) as session:
        page = OpenScan(session)
        assert page.work()["numbers"] == []
        assert page.work()["earlier_work"].items() >= {"lesions": 1, "certain": True}.items()
        (row,) = page.act(OPEN)["lesions"]
        assert row["voxels"] == old.mask.voxels
        assert row["mean"] < 0.97 * old.figures.mean
        assert row["corrected_mean"] is None
        assert "Check it" in row["notes"]
        assert page.act({"action": "rename", "number": 1, "name": "A"})["earlier_work"] is None
        page.act({"action": "undo"})
        assert page.act({"action": "undo"})["earlier_work"]
        page.act(OPEN)
    with session_of(scan, tmp_path, **reading) as session:
        assert len(session.lesions.kept) == 1
        assert session.earlier_work is None
    assert file.read_bytes() == saved


def test_another_scan_on_the_same_grid_is_not_offered(scan, tmp_path):
    save_work(patient.write_pet(tmp_path / "other", PatientWeight=60), tmp_path / "work")
    with session_of(scan, tmp_path / "work") as session:
        assert session.earlier_work is None


def test_a_volume_is_known_by_its_file(tmp_path):
    io.write_image(patient.image(), scan := tmp_path / "scan.nii")
    save_work(scan, tmp_path)
    with session_of(scan, tmp_path, suv="lbm", weight_kg=70, height_cm=175, sex="F") as session:
        assert session.earlier_work.certain


def test_work_that_names_no_scan_is_offered_by_its_grid(scan, tmp_path):
    file, _ = save_work(scan, tmp_path)
    content = json.loads(file.read_bytes())
    del content["scan"]
    file.write_text(json.dumps(content))
    with session_of(scan, tmp_path, weight_kg=68) as session:
        assert not session.earlier_work.certain
