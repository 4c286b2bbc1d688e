"""What the commands make of scans and contours that are not whole."""

import shutil

import patient
import pytest
from dicom_builders import save, slices

from petvol import PetvolError, export, io, pipeline
from petvol.evaluation.scans.ground_truth import find_truths


def test_a_cut_contour_says_by_how_much(petvol, dicom, tmp_path):
    image = io.read(dicom)
    masks = {"GTV": patient.ball(patient.TUMOUR, 17), "brain": patient.ball(patient.BRAIN, 15)}
    io.write_rtstruct(masks, image, contours := tmp_path / "rs.dcm")
    scan = save(slices(image.array[:50] * 0, patient.GRID), tmp_path / "scan")
    off = f"{100 * masks['brain'].array[50:].sum() / masks['brain'].voxels:.3g}%"
    run = petvol("measure", scan, contours, "--json")
    assert (run.status, run.json[0]["voxels"]) == (0, masks["GTV"].voxels)
    assert ["cut off" in (row["notes"] or "") for row in run.json] == [False, True]
    assert off in run.json[1]["notes"]
    assert off in petvol("measure", scan, contours, "--name", "brain").failure
    with pytest.raises(PetvolError, match=off):  # as a study's truth, it would grade wrongly
        find_truths(io.read(scan), mask=contours)


def test_part_of_a_series_gives_no_total(petvol, tmp_path, out):
    scan = patient.write_pet(tmp_path / "scan", NumberOfSlices=90)
    assert "60 of the series' 90 slices" in petvol("tmtv", scan, "--out", out).failure
    assert (
        petvol("segment", scan, "--at", patient.TUMOUR, "--method", "t42", "--out", out).status == 0
    )


def test_a_zip_gives_dicom_output(petvol, dicom, tmp_path, out):
    scan = shutil.make_archive(tmp_path / "study", "zip", dicom.parents[1], "Müller Zoë/pet")
    formats = [word for kind in ("seg", "rtstruct", "sr") for word in ("--format", kind)]
    run = petvol(
        "segment", scan, "--at", patient.TUMOUR, "--method", "t42", *formats, "--out", out, "--json"
    )
    for name in ("seg-t42.dcm", "rtstruct-t42.dcm"):
        assert (
            petvol("measure", dicom, out / name, "--json").json[0]["voxels"]
            == run.json[0]["voxels"]
        )


def test_a_cohort_files_no_name_from_inside_a_zip(petvol, tmp_path, out):
    (patient.write_pet(tmp_path / "study" / "Müller") / "030.dcm").unlink()
    shutil.make_archive(tmp_path / "a", "zip", tmp_path / "study")
    (tmp_path / "manifest.csv").write_text("id,scan,x,y,z\nA,a.zip,0,0,0")
    petvol("batch", tmp_path / "manifest.csv", "--out", out, "--jobs", "1")
    (row,) = patient.table(out / "failures.csv")
    assert ("slice is missing" in row["reason"], "ller" in row["reason"]) == (True, False)


def test_a_report_names_options_as_its_reader_gives_them(petvol, tmp_path, out):
    scan = patient.write_pet(tmp_path / "scan", PatientWeight=None)
    petvol("segment", scan, "--at", patient.TUMOUR, "--method", "t42,suv4", "--out", out)
    (tmp_path / "a.csv").write_text(f"id,scan,x,y,z\n1,scan,{patient.typed(patient.TUMOUR)}")
    petvol("batch", tmp_path / "a.csv", "--method", "t42,suv4", "--out", tmp_path / "cohort")
    request = pipeline.Request(scan, pipeline.Clicks((patient.TUMOUR,)), ("t42", "suv4"))
    export.produce(request, tmp_path / "python")
    spellings = {
        out: "--weight-kg",
        tmp_path / "cohort/scans/1": "the column weight_kg",
        tmp_path / "python": "`weight_kg`",
    }
    for folder, own in spellings.items():
        for name in ("report.html", "lesions.csv"):
            text = (folder / name).read_text("utf-8")
            assert [each for each in spellings.values() if each in text] == [own]
