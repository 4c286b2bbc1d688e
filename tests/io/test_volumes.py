"""NIfTI, NRRD and MHA: units, frames, blanks and limits."""

import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from dicom_builders import HALF_LIFE_S, SUV_PER_BQ_ML, factor, oblique, ramp, save, slices

import petvol
from petvol import Grid, Image, Mask, NoSuvError, PetvolError, Unit, io
from petvol.core import Source
from petvol.core.tracer import Tracer

SUFFIXES = [".nii", ".nii.gz", ".nrrd", ".mha"]


def theirs(array, path):
    sitk.WriteImage(sitk.GetImageFromArray(array, isVector=False), path)
    return path


def patch(path, offset, layout, *values):
    raw = bytearray(path.read_bytes())
    struct.pack_into(layout, raw, offset, *values)
    path.write_bytes(raw)


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".NII.GZ"])
def test_what_petvol_wrote_keeps_its_unit_and_grid(tmp_path, suffix):
    image = petvol.read(save(slices(grid=oblique((4, 3, 5))), tmp_path / "scan"), suv="james")
    io.write_image(image, path := tmp_path / f"süv{suffix}")
    back = petvol.read(path)
    assert np.array_equal(back.array, image.array)
    assert back.grid.matches(image.grid)
    assert (back.unit, back.source.suv_kind) == ("SUVlbm", "james")
    by_weight = petvol.read(path, weight_kg=70, height_cm=175, sex="m")
    assert by_weight.array == pytest.approx(ramp() * SUV_PER_BQ_ML, rel=1e-5)
    assert b"P0471" not in path.read_bytes()


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_files_that_version_0_2_wrote_keep_their_unit_and_grid(suffix):
    image = petvol.read(Path(__file__).parent / "written-by-0.2" / f"sul{suffix}")
    assert (image.unit, image.source.suv_kind) == ("SUVlbm", "james")
    assert image.array == pytest.approx(ramp() * SUV_PER_BQ_ML * 57.8 / 70, rel=1e-5)
    assert image.grid.affine == pytest.approx(oblique((4, 3, 5)).affine, abs=1e-4)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_simpleitk_reads_what_petvol_wrote(tmp_path, suffix):
    grid = oblique((4, 3, 5))
    io.write_image(Image(ramp(), grid), path := tmp_path / f"a{suffix}")
    back = sitk.ReadImage(path)
    assert np.array_equal(sitk.GetArrayFromImage(back), ramp())
    corner = back.TransformIndexToPhysicalPoint((4, 2, 3))
    assert corner == pytest.approx(grid.to_patient([3, 2, 4]), abs=1e-3)


def test_a_noted_unit_is_not_overridden(tmp_path):
    io.write_image(Image(ramp(), oblique((4, 3, 5)), Unit.BQ_ML), path := tmp_path / "a.nii")
    assert petvol.read(path, unit="SUVbw").unit == "Bq/mL"
    io.write_image(Image(ramp(), oblique((4, 3, 5))), path, overwrite=True)
    assert petvol.read(path, unit="SUVbw").unit == "SUVbw"


def test_lean_mass_is_converted_only_by_a_named_formula(tmp_path):
    path = theirs(ramp().astype(np.float32), tmp_path / "a.nii")
    body = {"weight_kg": 70, "height_cm": 175, "sex": "M"}
    for unit, lean_kg in (("SUVjames", 57.8), ("SUVjanma", 55.857)):
        assert factor(petvol.read(path, unit=unit, **body)) == 70 / lean_kg
    with pytest.raises(NoSuvError, match="`unit` to SUVjanma"):
        petvol.read(path, unit="SUL", **body)
    for options in ({}, {"suv": "james"}):
        image = petvol.read(path, unit="SUL", **options)
        assert (image.unit, factor(image)) == ("SUVlbm", 1)


def test_nifti_is_written_in_ras(tmp_path):
    grid = Grid.axial((2, 2, 2), (3, 2, 4), (10, 20, 30))
    io.write_image(Image(np.ones(grid.shape), grid), path := tmp_path / "a.nii")
    rows = np.frombuffer(path.read_bytes(), "<f4", 12, 280).reshape(3, 4)
    assert rows.tolist() == [[-4, 0, 0, -10], [0, -2, 0, -20], [0, 0, 3, 30]]


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd", "a.mha", "series"])
@pytest.mark.parametrize("tracer", ["FDG", "PSMA-rh7.3", "PSMA-1007", "NaF", "FAPI46", None])
def test_a_written_scan_keeps_its_tracer(tmp_path, name, tracer):
    image = Image(ramp(), Grid.axial((4, 3, 5), 4), Unit.SUV_BW, Source(tracer=Tracer(tracer)))
    (io.write_image if "." in name else io.write_pet_series)(image, tmp_path / name)
    assert petvol.read(tmp_path / name).source.tracer.name == tracer
    assert petvol.read(tmp_path / name, tracer="FET").source.tracer.name == "FET"


def test_a_tracer_that_does_not_fit_the_note_is_not_half_read(tmp_path):
    source = Source(tracer=Tracer("X" * 60))
    io.write_image(Image(ramp(), oblique((4, 3, 5)), Unit.SUV_BW, source), tmp_path / "a.nii")
    image = petvol.read(tmp_path / "a.nii")
    assert (image.unit, image.source.tracer.name) == ("SUVbw", None)


def test_the_noted_unit_is_dropped_once_the_values_change(tmp_path):
    io.write_image(Image(ramp(), oblique((4, 3, 5)), Unit.SUV_BW), path := tmp_path / "a.nii")
    assert petvol.read(path).unit == "SUVbw"
    patch(path, 112, "<ff", 0.5, 1)  # another program rescales it, and keeps the header
    image = petvol.read(path)
    assert np.array_equal(image.array, ramp() / 2 + 1)
    assert (image.unit, "`unit`" in image.source.no_suv_reason) == ("unknown", True)


def test_activity_becomes_suv_with_weight_dose_and_times(tmp_path):
    path = theirs(ramp().astype(np.float32), tmp_path / "a.nii")
    assert petvol.read(path, unit="Bq/mL").unit == "Bq/mL"
    options = {"unit": "Bq/mL", "weight_kg": 70, "dose_mbq": 350}
    for name, value in (
        ("half_life_s", HALF_LIFE_S),
        ("scan_time", "00:30"),
        ("injection_time", "23:30"),
    ):
        with pytest.raises(NoSuvError, match=f"with `{name}`"):
            petvol.read(path, **options)
        options[name] = value
    for dated in ({}, {"injection_time": "2024-03-14 23:30"}, {"scan_time": "2024-03-15T00:30"}):
        image = petvol.read(path, **options | dated)
        assert image.array == pytest.approx(ramp() * SUV_PER_BQ_ML, rel=1e-5)
        assert (image.unit, image.source.uptake_min) == ("SUVbw", 60)


def test_suv_takes_a_body_for_sul_but_no_dose(tmp_path):
    path = theirs(ramp().astype(np.float32), tmp_path / "a.nii")
    image = petvol.read(path, unit="SUV", weight_kg=70, height_cm=175, sex="F")
    assert io.suv_factor(image)[0] == pytest.approx(45.197 / 70, rel=1e-4)
    for idle in ({"dose_mbq": 300}, {"weight_kg": 70}, {"series": "1"}):
        with pytest.raises(PetvolError, match=r"Leave .* out"):
            petvol.read(path, unit="SUV", **idle)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_4d_file_asks_for_a_frame(tmp_path, suffix):
    path = theirs(np.stack([ramp(), 2 * ramp()]).astype(np.int16), tmp_path / f"a{suffix}")
    with pytest.raises(PetvolError, match="`frame`, 1 to 2"):
        petvol.read(path)
    assert np.array_equal(petvol.read(path, frame=2).array, 2 * ramp())
    with pytest.raises(PetvolError, match="2 volumes"):
        petvol.read_masks(path)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_nan_is_read_as_zero_and_infinity_is_refused(tmp_path, suffix):
    def holding(value, where=(1, 0, 0)):
        array = ramp().astype(np.float32)
        array[where] = value
        return theirs(array, tmp_path / f"a{suffix}")

    image = petvol.read(holding(np.nan))
    assert (image.array[1, 0, 0], "NaN" in image.source.assumptions[0]) == (0, True)
    for value, where, message in (
        (np.inf, (1, 1, 1), "inf"),
        (np.nan, ..., "only NaN"),
        (np.nan, (1, 1, 3), "NaN inside a region of uptake"),
        (np.nan, 2, "NaN inside a region of uptake"),
    ):
        with pytest.raises(PetvolError, match=message):
            petvol.read(holding(value, where))


def test_nifti_headers_as_other_programs_leave_them(tmp_path):
    path = theirs(ramp().astype(np.int16), tmp_path / "a.nii")
    patch(path, 108, "<3f", 0, np.nan, np.nan)  # no offset, no scale
    assert np.array_equal(petvol.read(path).array, ramp())
    patch(path, 112, "<2f", 0.123456789, 0)
    assert petvol.read(path).array == pytest.approx(ramp() * 0.123456789, rel=2e-7)
    patch(path, 280, "<f", -4)  # the sform was changed, and pixdim was not
    with pytest.raises(PetvolError, match="1x1x1 and 4x1x1"):
        petvol.read(path)
    patch(path, 252, "<2h", 0, 0)
    with pytest.raises(PetvolError, match="neither its sform nor its qform"):
        petvol.read(path)
    patch(path, 252, "<2h", 1, 0)
    patch(path, 80, "<f", 0)
    with pytest.raises(PetvolError, match="two different voxel sizes"):
        petvol.read(path)


def test_pictures_are_refused(tmp_path):
    with pytest.raises(PetvolError, match="unsupported: it has 2 axes"):
        petvol.read(theirs(np.ones((3, 3)), tmp_path / "flat.nii"))
    sitk.WriteImage(sitk.Image((2, 2, 2), sitk.sitkVectorUInt8, 3), tmp_path / "rgb.mha")
    with pytest.raises(PetvolError, match="one value per voxel"):
        petvol.read(tmp_path / "rgb.mha")


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
def test_limits_hold_under_a_memory_cap(tmp_path):
    def declaring(name, *size):
        patch(path := theirs(ramp().astype(np.int16), tmp_path / name), 42, "<3h", *size)
        return path

    nrrd = tmp_path / "a.nrrd"
    nrrd.write_text("NRRD0004\ntype: uchar\ndimension: 3\nsizes: 4000 4000 4000\nencoding: raw\n\n")
    paths = [
        declaring("a.nii", 4000, 4000, 4000),
        nrrd,
        save(slices(Rows=30_000, Columns=30_000), tmp_path / "scan"),
        declaring("b.nii", 1000, 1000, 1000),
    ]
    script = """
import resource, sys, petvol, pydicom, psutil, SimpleITK, nibabel
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**28,) * 2)
for path in sys.argv[1:]:
    try:
        petvol.read(path)
    except petvol.PetvolError as error:
        print(error)
"""
    run = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, text=True)
    *too_large, too_little_memory = run.stdout.splitlines()
    assert ["The limit is" in line for line in too_large] == [True] * 3
    assert ("not enough memory" in too_little_memory, run.stderr) == (True, "")


@pytest.mark.parametrize("count", [3, 300])
def test_labels_keep_their_numbers(tmp_path, count):
    grid = oblique((1, 20, 20))
    voxels = np.arange(400).reshape(grid.shape)
    masks = [Mask.empty(grid), *(Mask.from_array(voxels <= n, grid) for n in range(1, count))]
    io.write_labels(masks, grid, path := tmp_path / "labels.nii.gz")
    back = petvol.read_masks(path)
    assert list(back) == [str(n) for n in range(2, count + 1)]
    assert (back["2"].voxels, back[str(count)].voxels) == (2, 1)
