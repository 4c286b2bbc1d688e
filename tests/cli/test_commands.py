"""`info`, `convert`, `measure`, `compare`, `demo`, and starting up."""

import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk
from dicom_builders import save, slices
from patient import CT_GRID, GRID, NODE, TUMOUR, ball, image, table, write_pet

from petvol import Mask, io


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, encoding="utf-8")


def test_help_loads_nothing_heavy():
    done = python(
        "import sys; from petvol.cli import main\n"
        "for words in ([], ['segment'], ['tmtv'], ['view']): main([*words, '--help'])\n"
        "sys.exit(' '.join({'numpy', 'pydicom', 'jinja2', 'SimpleITK'} & set(sys.modules)) or 0)"
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "--weight-kg" in done.stdout


def test_segment_loads_no_library_that_it_does_not_need(dicom, out):
    words = ["segment", str(dicom), "--at", "42,-18,-291", "--out", str(out)]
    done = python(
        f"import sys; from petvol.__main__ import run; sys.argv[1:] = {words}; assert run() == 0\n"
        "slow = 'scipy.ndimage', 'matplotlib', 'SimpleITK'\n"
        "sys.exit(' '.join(filter(sys.modules.get, slow)) or 0)"
    )
    assert done.returncode == 0, done.stderr


def test_a_missing_extra_prints_its_install_command():
    done = python(
        "import sys; sys.modules['starlette'] = sys.modules['uvicorn'] = None\n"
        "from petvol.cli import main; sys.exit(main(['view']))"
    )
    assert done.returncode == 1
    assert done.stderr == 'petvol: This needs the viewer extra. Run: pip install "petvol[viewer]"\n'


def test_info_tells_geometry_and_how_suv_was_derived(petvol, dicom):
    shown = petvol("info", dicom).out
    for fact in ("48x40x60 voxels of 4x4x3 mm", "SUVbw", "70 kg", "350 MBq"):
        assert fact in shown
    found = petvol("info", dicom, "--json").json
    assert (found["shape"], found["series"][0]["slices"]) == ([60, 40, 48], 60)
    assert found["max"] == pytest.approx(image().array.max(), rel=1e-3)


def test_info_lists_the_series_to_choose_from_and_keeps_them_text(petvol, tmp_path):
    save(slices(SeriesDescription="early\x1b[2J"), tmp_path / "a")
    save(slices(SeriesDescription="late", SeriesNumber=4), tmp_path / "b")
    done = petvol("info", tmp_path)
    assert "--series" in done.failure
    assert "early" in done.out
    assert "\x1b" not in done.out + done.err
    assert petvol("info", tmp_path, "--series", 4).status == 0


def test_convert_writes_suv_that_another_program_reads(petvol, dicom, tmp_path):
    path = tmp_path / "suv.nii.gz"
    assert petvol("convert", dicom, path).status == 0
    written = sitk.ReadImage(path)
    assert written.GetOrigin() == pytest.approx((-94, -78, -390))
    assert np.allclose(sitk.GetArrayFromImage(written), image().array, atol=1e-3)
    assert "--overwrite" in petvol("convert", dicom, path).failure


def test_convert_does_not_pass_off_another_unit_as_suv(petvol, tmp_path):
    scan, path = write_pet(tmp_path / "scan", PatientWeight=None), tmp_path / "suv.nii"
    assert "--weight-kg" in petvol("info", scan).out
    assert "--weight-kg" in petvol("convert", scan, path).failure
    assert not path.exists()
    assert "Bq/mL" in petvol("convert", scan, path, "--as-stored").err


def test_measure_gives_the_ibsi_phantoms_answers(petvol, data):
    files = sorted((data / "ibsi-digital-phantom").rglob("*.nii*"))
    scan, mask = sorted(files, key=lambda file: "mask" in str(file.relative_to(data)))
    (row,) = petvol("measure", scan, mask, "--json").json
    assert [row["volume_ml"], row["mean"], row["ibsi_peak"]] == pytest.approx(
        [0.592, 2.15, 3.10], abs=0.005
    )


def test_an_empty_mask_measures_nothing_and_matches_nothing(petvol, nifti, tmp_path, out):
    io.write_labels([], GRID, empty := tmp_path / "empty.nii.gz")
    io.write_labels([ball(TUMOUR, 10)], GRID, tumour := tmp_path / "tumour.nii.gz")
    (row,) = petvol("measure", nifti, empty, "--out", out, "--json").json
    assert (row["status"], row["volume_ml"], row["max"]) == ("ok", 0, None)
    assert petvol("compare", empty, tumour, "--json").json[0]["dice"] == 0


def test_measure_keeps_overlapping_contours_whole_and_totals_them_once(petvol, dicom, out):
    inner, outer = ball(TUMOUR, 10), ball(TUMOUR, 20)
    path = out.parent / "contours.dcm"
    io.write_rtstruct({"=GTV": inner, "<b>PTV": outer}, io.read(dicom), path)
    assert petvol("measure", dicom, path, "--out", out, "--format", "seg").status == 0
    rows = table(out / "lesions.csv")
    assert [(r["name"], int(r["voxels"])) for r in rows] == [
        ("'=GTV", inner.voxels),
        ("<b>PTV", outer.voxels),
    ]
    assert float(table(out / "totals.csv")[0]["volume_ml"]) == pytest.approx(outer.volume_ml)
    assert "<b>PTV" not in (out / "report.html").read_text(encoding="utf-8")
    (chosen,) = petvol("measure", dicom, out / "seg-given.dcm", "--name", "<b>PTV", "--json").json
    assert chosen["voxels"] == outer.voxels
    assert "=GTV" in petvol("measure", dicom, path, "--name", "CTV").failure


def test_measure_resamples_only_when_told(petvol, nifti, tmp_path):
    io.write_labels([ball(TUMOUR, 17, CT_GRID)], CT_GRID, path := tmp_path / "fine.nii")
    assert "--resample" in petvol("measure", nifti, path).failure
    (row,) = petvol("measure", nifti, path, "--resample", "--json").json
    assert row["volume_ml"] == pytest.approx(20.6, rel=0.05)


def cube(first_slice):
    array = np.zeros(GRID.shape)
    array[first_slice : first_slice + 10, 5:15, 5:15] = 1
    return Mask.from_array(array, GRID)


def test_compare_gives_known_agreement(petvol, dicom, tmp_path):
    io.write_rtstruct({"mine": cube(12)}, io.read(dicom), mine := tmp_path / "mine.dcm")
    io.write_labels([cube(10)], GRID, truth := tmp_path / "truth.nii")
    (row,) = petvol("compare", mine, truth, "--json").json
    expected = {"ce_percent": 40, "dice": 0.8, "volume_error_percent": 0, "sensitivity": 0.8}
    assert {key: row[key] for key in expected} == pytest.approx(expected)
    assert (row["ppv"], row["hausdorff95_mm"]) == pytest.approx((0.8, 6))
    assert petvol("compare", mine, mine, "--scan", dicom, "--json").json[0]["dice"] == 1


def test_compare_pairs_lesions_by_overlap_and_shows_a_missed_one(petvol, tmp_path):
    tumour, node = ball(TUMOUR, 17), ball(NODE, 8)
    io.write_labels([node, tumour], GRID, mine := tmp_path / "mine.nii")
    io.write_labels([tumour, node, cube(0)], GRID, truth := tmp_path / "truth.nii")
    rows = petvol("compare", mine, truth, "--json").json
    pairs = [(row["mask"], row["reference"], row["dice"]) for row in rows[:3]]
    assert pairs == [("2", "1", 1), ("1", "2", 1), (None, "3", 0)]
    assert (rows[3]["mask"], rows[3]["ppv"]) == ("all", 1)


def test_the_demo_finds_the_spheres_and_leaves_a_scan_to_try(petvol, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = petvol("demo", "--json")
    assert done.status == 0
    assert done.json[0]["volume_ml"] == pytest.approx(26.5, rel=0.15)
    assert (tmp_path / "petvol-demo" / "report.html").is_file()
    assert io.read("petvol-demo/phantom.nii.gz").unit == "SUVbw"
