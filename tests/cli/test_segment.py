"""`segment`: its table, its files, and what it refuses."""

import re

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from dicom_builders import ct_slices, save
from patient import (
    BLADDER,
    CT_GRID,
    GRID,
    LIVER,
    NODE,
    TUMOUR,
    ball,
    record,
    table,
    typed,
    write_ct,
    write_pet,
)

from petvol import Estimate, Image, Lesion, compare, delineate, io, measure, methods
from petvol.measurement.figures import FIGURE_COLUMNS

T42 = ("--method", "t42")


def labels(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


def names(folder):
    return {file.name for file in folder.iterdir()}


def test_files_and_table_hold_what_the_library_gives(petvol, dicom, out):
    done = petvol(
        "segment", dicom, "--at", NODE, "--at", TUMOUR, *T42, "--method", "FCM", "--out", out
    )
    assert done.status == 0
    assert names(out) == {
        *("lesions.csv", "totals.csv", "result.json", "report.html"),
        *("mask-t42.nii.gz", "mask-fcm.nii.gz"),
    }
    rows, image = table(out / "lesions.csv"), io.read(dicom)
    assert [row["lesion"] + row["method"] for row in rows] == ["1t42", "1fcm", "2t42", "2fcm"]
    for row, at in zip(rows, (NODE, NODE, TUMOUR, TUMOUR), strict=True):
        mask = delineate(image, at, row["method"]).mask
        figures = measure(image, mask)
        for column in ("volume_ml", "max", "mean", "peak", "tlg"):
            assert float(row[column]) == pytest.approx(getattr(figures, column), rel=1e-6)
        written = labels(out / f"mask-{row['method']}.nii.gz")
        assert ((written == int(row["lesion"])) == mask.array).all()
        assert f"{figures.max:.4g}" in done.out


def test_every_figure_is_a_column_and_new_ones_come_last(petvol, nifti, out):
    petvol("segment", nifti, "--at", TUMOUR, *T42, "--resolution-mm", "7", "--out", out)
    (row,), (stored,) = table(out / "lesions.csv"), record(out)["lesions"]
    assert ",".join(row).startswith(
        "lesion,name,method,status,voxels,volume_ml,estimate_ml,estimate_low_ml,estimate_high_ml,"
        "unit,max,mean,peak,sd,corrected_mean,tlg,background,contrast,diameter_mm,centroid_x,"
        "centroid_y,centroid_z,x,y,z,edited,refusal,notes,ibsi_peak,ambiguous,alternatives_ml,"
        "organ,local_peak"
    )
    image = io.read(nifti, resolution_mm=7)
    figures = measure(image, delineate(image, TUMOUR, "t42"))
    for column in set(FIGURE_COLUMNS) - {"notes"}:
        assert stored[column] == getattr(figures, column)
        assert float(row[column]) == pytest.approx(stored[column], rel=1e-6)


def test_the_real_tumour_is_measured_and_not_the_bladder(petvol, data, out):
    five = [word for name in ("flab", "t42", "t50", "tsbr", "fcm") for word in ("--method", name)]
    scan = data / "whole-body" / "image"
    done = petvol("segment", scan, "--at", "44.5,44.5,-789.7", *five, "--out", out, "--json")
    assert [round(row["max"], 3) for row in done.json] == [7.911] * 5


def test_the_record_holds_parameters_assumptions_and_a_hash(petvol, dicom, nifti, tmp_path):
    in_mbq = write_pet(tmp_path / "mbq", RadionuclideTotalDose=350)
    given = ("--at", TUMOUR, *T42, "--seed", 7, "--tsbr", "gemini")
    petvol("segment", in_mbq, *given, "--out", tmp_path / "a")
    petvol("segment", nifti, *given, "--out", tmp_path / "b")
    petvol("segment", dicom, *given, "--weight-kg", 80, "--out", tmp_path / "c")
    first, converted, heavier = (record(tmp_path / name) for name in "abc")
    assert (first["format"], first["format_version"]) == ("petvol-result", 1)
    assert first["petvol_version"] == petvol("--version").out.strip()
    assert first["parameters"]["points"] == [list(TUMOUR)]
    assert first["parameters"]["settings"] == {"seed": 7, "tsbr": [40.1, 59.7]}
    assert "MBq" in first["assumptions"][0]
    assert heavier["parameters"]["reading"]["weight_kg"] == 80
    assert first["input"]["sha256"] == converted["input"]["sha256"] != heavier["input"]["sha256"]


def test_no_output_but_dicom_names_the_patient(petvol, dicom, out):
    io.write_labels([ball(TUMOUR, 30)], GRID, region := out.parent / "Müller.nii")
    methods.write_calibration(calibration := out.parent / "Müller.json", 40, 60)
    given = ("--within", region, "--tsbr", calibration, "--series", "PET Müller")
    assert petvol("segment", dicom, *given, "--method", "tsbr", "--out", out).status == 0
    for name in ("report.html", "result.json", "lesions.csv", "totals.csv"):
        text = re.sub(r"base64,[^\"]*", "", (out / name).read_text(encoding="utf-8"))
        assert not re.search(rf"M.{{1,6}}ller|P0471|2024|{re.escape(out.parent.name)}", text), name


def test_a_refused_click_gets_its_row_and_the_rest_keep_their_labels(petvol, nifti, out):
    clicks = ("--at", LIVER, "--at", (0, 0, 900), "--at", TUMOUR)
    done = petvol("segment", nifti, *clicks, *T42, "--out", out)
    assert done.status == 1
    assert "2 of 3 contours refused" in done.err
    background, outside, tumour = table(out / "lesions.csv")
    assert "background" in background["refusal"]
    assert "outside the image" in outside["refusal"]
    assert background["volume_ml"] == outside["max"] == tumour["refusal"] == ""
    assert set(np.unique(labels(out / "mask-t42.nii.gz"))) == {0, 3}
    assert "outside the image" in (out / "report.html").read_text(encoding="utf-8")


def test_a_method_that_needs_suv_is_refused_alone(petvol, tmp_path, out):
    scan = write_pet(tmp_path / "scan", PatientWeight=0)
    done = petvol("segment", scan, "--at", TUMOUR, *T42, "--method", "suv4", "--out", out)
    relative, fixed = table(out / "lesions.csv")
    assert done.status == 1
    assert (relative["unit"], relative["status"]) == ("Bq/mL", "ok")
    assert "--weight-kg" in fixed["refusal"]
    assert "--weight-kg" in done.err
    assert "SUVmax" not in (out / "report.html").read_text(encoding="utf-8")


def test_when_all_is_refused_nothing_is_written(petvol, nifti, out):
    assert "background" in petvol("segment", nifti, "--at", LIVER, *T42, "--out", out).failure
    assert not names(out.parent)


def test_two_clicks_on_one_lesion_count_once(petvol, nifti, out):
    beside = (TUMOUR[0] + 8, *TUMOUR[1:])
    petvol("segment", nifti, "--at", LIVER, "--at", TUMOUR, "--at", beside, *T42, "--out", out)
    _, first, again = table(out / "lesions.csv")
    assert "number 2" in again["notes"]
    assert table(out / "totals.csv")[0]["volume_ml"] == first["volume_ml"]


def test_a_box_confines_and_needs_no_point(petvol, nifti, out):
    done = petvol("segment", nifti, "--box", (42, -50, -320, 70, 10, -260), *T42, "--out", out)
    assert done.status == 0
    (mask,) = io.read_masks(out / "mask-t42.nii.gz").values()
    assert mask.points[:, 0].min() == 42


def test_the_estimate_and_the_fraction_map_reach_every_output(petvol, nifti, out, monkeypatch):
    mask = ball(TUMOUR, 17)
    window = GRID.pad(mask.window, 8)
    share = Image(0.25 + 0.5 * mask.over(window), GRID.crop(window))
    lesion = Lesion(mask, fraction=share, estimate=Estimate(20.4, 18.3, 23.7, 8.12))
    monkeypatch.setattr(methods, "outline", lambda *_: lesion)
    done = petvol("segment", nifti, "--at", TUMOUR, "--method", "fraction", "--out", out)
    assert "20.4 (18.3-23.7)" in done.out
    (row,) = table(out / "lesions.csv")
    columns = ("estimate_ml", "estimate_low_ml", "estimate_high_ml", "corrected_mean")
    assert [row[column] for column in columns] == ["20.4", "18.3", "23.7", "8.12"]
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "18.3\N{EN DASH}23.7" in page
    assert ">8.12<" in page
    written = io.read(out / "fraction-fraction.nii.gz")
    assert written.grid.matches(share.grid)
    assert (written.array == share.array).all()


def test_dicom_contours_read_back_as_the_label_map(petvol, dicom, out):
    clicks = ("--at", BLADDER, "--at", LIVER, "--at", NODE)
    petvol("segment", dicom, *clicks, *T42, "--format", "rtstruct", "--format", "sr", "--out", out)
    image, written = io.read(dicom), labels(out / "mask-t42.nii.gz")
    for kind in ("seg", "rtstruct"):
        masks = io.read_masks(out / f"{kind}-t42.dcm", image)
        assert list(masks) == ["Lesion 1", "Lesion 3"]
        assert (masks["Lesion 3"].array == (written == 3)).all()
    assert pydicom.dcmread(out / "sr-t42.dcm").Modality == "SR"


def test_with_a_ct_the_mask_and_rtstruct_lie_on_its_grid(petvol, dicom, tmp_path, out):
    ct = write_ct(tmp_path / "ct")
    petvol("segment", dicom, "--at", TUMOUR, *T42, "--ct", ct, "--format", "rtstruct", "--out", out)
    (on_ct,) = io.read_masks(out / "mask-t42.nii.gz", CT_GRID).values()
    (on_pet,) = io.read_masks(out / "pet-mask-t42.nii.gz", GRID).values()
    assert on_ct.volume_ml == pytest.approx(on_pet.volume_ml, rel=0.03)
    assert on_ct.points.mean(axis=0) == pytest.approx(on_pet.points.mean(axis=0), abs=0.4)
    reference = io.read_ct(ct, io.read(dicom))
    (contoured,) = io.read_masks(out / "rtstruct-t42.dcm", reference).values()
    assert compare(contoured, on_ct).dice == 1
    assert reference.source.dicom.series_uid.encode() in (out / "rtstruct-t42.dcm").read_bytes()


def test_a_ct_in_another_frame_of_reference_is_refused(petvol, dicom, tmp_path, out):
    ct = write_ct(tmp_path / "ct", FrameOfReferenceUID="1.2.3")
    done = petvol("segment", dicom, "--at", TUMOUR, "--ct", ct, "--out", out)
    assert "frame of reference" in done.failure
    assert not out.exists()

    assert "--ct-aligned" in done.failure
    words = ("--at", TUMOUR, "--method", "t42", "--format", "rtstruct", "--ct-aligned")
    assert "--ct-aligned needs a CT" in petvol("segment", dicom, *words, "--out", out).failure
    petvol("segment", dicom, *words, "--ct", ct, "--out", out)
    (contour,) = io.read_masks(out / "rtstruct-t42.dcm", io.read(ct, series="2")).values()
    assert contour.points.mean(axis=0) == pytest.approx(TUMOUR, abs=1)
    assert record(out)["parameters"]["planning"]["ct_aligned"]

    air = save(ct_slices(np.zeros(CT_GRID.shape), CT_GRID), tmp_path / "air")
    done = petvol("segment", dicom, *words, "--ct", air, "--out", out, "--overwrite")
    assert "only 0% of the uptake lies inside the patient" in done.failure


def test_a_lesion_beyond_the_ct_keeps_its_figures(petvol, dicom, tmp_path, out):
    lower = CT_GRID.crop((slice(0, 62), *CT_GRID.whole[1:]))  # up to the tumour's middle
    ct = save(ct_slices(np.full(lower.shape, 1024), lower), tmp_path / "ct")
    words = ("segment", dicom, "--at", TUMOUR, "--method", "t42", "--ct", ct, "--out", out)
    assert "outside the target grid" in petvol(*words, "--format", "rtstruct").failure
    petvol(*words)
    (row,) = table(out / "lesions.csv")
    assert float(row["volume_ml"]) == pytest.approx(20.6, rel=0.15)
    assert "% of it lies outside the CT" in row["notes"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("--at", TUMOUR, "--format", "seg"), "is not DICOM"),
        (("--at", TUMOUR, "--method", "otsu"), "no method 'otsu'"),
        (("--at", TUMOUR, "--classes", 7), "2 or 3"),
        (("--at", TUMOUR, "--ct-series", 2), "Give --ct too"),
        (("--at", "1,2"), "X,Y,Z"),
        (("--at", "1,nan,2"), "X,Y,Z"),
        (("--at", TUMOUR, "--metod", "t42"), "--method"),
        ((), "--at"),
    ],
)
def test_a_wrong_request_is_refused_before_the_scan_is_read(petvol, out, words, cause):
    assert cause in petvol("segment", out.parent / "absent.nii", *words, "--out", out).failure


def test_names_may_be_typed_in_any_case_and_with_commas(petvol, dicom, out):
    words = ("--format", "RTSTRUCT,Seg", "--method", "T42, suv2,5")
    assert petvol("segment", dicom, "--at", TUMOUR, *words, "--out", out).status == 0
    assert {"rtstruct-t42.dcm", "seg-t42.dcm", "seg-suv2.5.dcm"} < names(out)
    assert "rtstruct" in petvol("segment", dicom, "--format", "rt", "--out", out).failure


@pytest.mark.parametrize(
    ("about", "holds"),
    [
        ({"scanner": "Room 2", "models": ["Siemens Biograph128_Vision"]}, True),
        ({"scanner": "vision", "models": ["SIEMENS Biograph128_Vision Quadra"]}, False),
        ({"scanner": "vision"}, True),
        ({"scanner": "unnamed"}, True),
        ({"scanner": "GE Discovery MI"}, False),
    ],
)
def test_a_calibration_holds_only_for_its_scanner(petvol, tmp_path, out, about, holds):
    header = {"Manufacturer": "SIEMENS", "ManufacturerModelName": "Biograph128_Vision"}
    scan = write_pet(tmp_path / "scan", **header)
    methods.write_calibration(file := tmp_path / "tsbr.json", 41, 59, **about)
    (tmp_path / "scans.csv").write_text(f"id,scan,x,y,z\nA,scan,{typed(TUMOUR)}")
    asked = (*T42, "--method", "tsbr", "--method", "t42+tsbr+fcm", "--tsbr", file)
    petvol("segment", scan, "--at", TUMOUR, *asked, "--out", out)
    petvol("batch", tmp_path / "scans.csv", *asked, "--jobs", 0, "--out", tmp_path / "cohort")
    for folder in (out, tmp_path / "cohort"):
        rows = table(folder / "lesions.csv")
        assert [row["status"] == "ok" for row in rows] == [True, holds, holds]
        assert holds or rows[1]["refusal"].endswith("41,59.")


def test_the_report_shows_heterogeneity_shape_and_the_corrected_mean(petvol, nifti, out):
    words = "--at", TUMOUR, "--method", "t50", "--resolution-mm", 6, "--out", out, "--json"
    (row,) = petvol("segment", nifti, *words).json
    page = (out / "report.html").read_text(encoding="utf-8")
    shown = re.findall(r'<td class="number">([^<]*)', page.partition("heterogeneity and shape")[2])
    names = "pvc_mean", "cov", "auc_csh", "skewness", "kurtosis", "sphericity"
    assert list(map(float, shown)) == pytest.approx([row[name] for name in names], abs=0.0051)
