import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import petvol
from petvol import Grid, Image, PetvolError, RefusedError, export, io, pipeline
from petvol.cli import main
from petvol.core import Source
from petvol.core.profile import Harmonisation, ScannerProfile
from petvol.pipeline import Clicks, Request

OLD_CALIBRATION = Path(__file__).parent / "written-by-0.3" / "tsbr-room-2.json"
PROFILE = ScannerProfile("Site A", ("Vision",), ("OSEM 4i5s",), ((2, 2, 3),), "earl1", 6, (45, 52))
CENTRE = (40, 40, 42)


@pytest.fixture(scope="module")
def image():
    grid = Grid.axial((29, 41, 41), (3, 2, 2))
    points = grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1))
    array = 1 + 9 * np.exp(-np.square(points - CENTRE).sum(axis=-1) / (2 * 6**2))
    return Image(array, grid, "SUVbw", Source(scanner="Vision", reconstruction="OSEM 4i5s"))


@pytest.fixture
def site(image, tmp_path):
    """A folder with a DICOM scan, and its profile under a name that must not be repeated."""
    io.write_pet_series(image, tmp_path / "scan")
    io.write_profile(PROFILE, tmp_path / "Smith.json")
    return tmp_path


def rows(file):
    with file.open(encoding="utf-8-sig") as lines:
        return list(csv.DictReader(lines))


def names_smith(folder):
    return [f.name for f in folder.rglob("*") if f.is_file() and b"Smith" in f.read_bytes()]


def test_the_filter_has_its_width_in_mm_and_keeps_the_activity(site, image):
    read = petvol.read(site / "scan", scanner=site / "Smith.json")
    variance = 6**2 + (6 / 2.3548) ** 2  # those of two Gaussians add
    assert read.array.max() == pytest.approx(1 + 9 * (6**2 / variance) ** 1.5, rel=1e-3)
    assert read.array.sum() == pytest.approx(image.array.sum(), rel=1e-4)
    assert read.source.harmonisation == Harmonisation("earl1", 6, "Site A")
    assert dict(read.source.derivation)["Harmonised"] == (
        "to EARL standard 1, by a Gaussian filter of 6 mm FWHM, with the profile of Site A"
    )
    assert (read.source.profile, read.source.assumptions) == (PROFILE, ())


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"models": ("Vision Quadra",)}, "model Vision Quadra"),
        ({"reconstructions": ("OSEM 4i8s",)}, "reconstruction OSEM 4i8s"),
        ({"voxels_mm": ((4, 4, 3),)}, "voxels of 4x4x3 mm"),
    ],
)
def test_another_scanners_profile_needs_insisting(site, other, message):
    profile = replace(PROFILE, **other)
    with pytest.raises(PetvolError, match=f"{message}.*force_scanner"):
        petvol.read(site / "scan", scanner=profile, force_scanner=False)
    forced = petvol.read(site / "scan", scanner=profile, force_scanner=True)
    assert message in forced.source.assumptions[0]
    io.write_image(forced, site / "forced.nii")
    assert petvol.read(site / "forced.nii", scanner=PROFILE).source.harmonisation.forced


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_a_converted_image_is_not_filtered_twice(site, suffix):
    file, profile = site / f"pet{suffix}", site / "Smith.json"
    assert main(["convert", str(site / "scan"), str(file), "--scanner", str(profile)]) == 0
    once, again = (petvol.read(each, scanner=profile) for each in (site / "scan", file))
    assert np.array_equal(once.array, again.array)
    assert again.source.harmonisation == once.source.harmonisation
    assert petvol.read(file).source.harmonisation == Harmonisation("earl1", 6)
    with pytest.raises(PetvolError, match="already harmonised"):
        petvol.read(file, scanner=replace(PROFILE, fwhm_mm=4), force_scanner=True)


def test_nor_is_one_that_another_program_has_changed(site):
    io.write_image(petvol.read(site / "scan", scanner=PROFILE), file := site / "pet.nrrd")
    changed = sitk.ReadImage(file)
    changed[0, 0, 0] = 0
    sitk.WriteImage(changed, file)
    read = petvol.read(file, scanner=PROFILE)
    assert np.array_equal(read.array, sitk.GetArrayFromImage(changed))
    assert "Another program" in read.source.assumptions[0]


def test_a_scan_that_names_no_scanner_is_filtered_on_an_assumption(image):
    applied = io.apply_profile(replace(image, source=Source()), PROFILE)
    assert applied.array.max() < image.array.max()
    assert "model and reconstruction" in applied.source.assumptions[0]


def test_tsbr_takes_the_profiles_calibration_unless_told(site):
    def pair(image, **settings):
        details = petvol.delineate(image, CENTRE, "tsbr", **settings).details
        return details["a"], details["b"]

    harmonised = petvol.read(site / "scan", scanner=site / "Smith.json")
    assert pair(harmonised) == pair(harmonised, tsbr=site / "Smith.json") == (45, 52)
    assert pair(harmonised, tsbr="biograph") == (41.7, 57.6)
    with pytest.raises(RefusedError, match="filter of 6 mm"):
        pair(petvol.read(site / "scan"), tsbr=site / "Smith.json")


def test_a_calibration_of_release_0_3_still_opens(image, tmp_path):
    own = replace(image, source=Source(scanner="Simulated discovery-ls"))
    io.write_pet_series(own, scan := tmp_path / "scan")
    plain, read = petvol.read(scan), petvol.read(scan, scanner=OLD_CALIBRATION)
    assert np.array_equal(plain.array, read.array)
    assert (read.source.harmonisation, read.source.profile.tsbr) == (None, (45.5, 54.5))
    assert petvol.delineate(plain, CENTRE, "tsbr", tsbr=OLD_CALIBRATION).details["a"] == 45.5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "Upgrade petvol"),
        ({"format": "petvol-study"}, "is not a petvol scanner-profile"),
        ({"fwhm_mm": float("nan")}, "nan mm"),
        ({"fwhm_mm": -1}, "-1 mm"),
        ({"standard": "earl3"}, "earl3"),
        ({"standard": None}, "6 mm"),
        ({"b": None}, "damaged"),
        ({"voxels_mm": [2, 2]}, "damaged"),
    ],
)
def test_a_damaged_profile_is_refused(site, change, message):
    file = site / "Smith.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(PetvolError, match=message):
        petvol.read(site / "scan", scanner=file)


def test_insisting_needs_a_profile(site):
    with pytest.raises(PetvolError, match="cannot take effect"):
        petvol.read(site / "scan", force_scanner=True)


def test_results_say_by_what_and_hold_no_path(site):
    reading = {"scanner": str(site / "Smith.json")}
    request = Request(site / "scan", Clicks((CENTRE,)), ("t50",), reading=reading)
    export.export(pipeline.run(request), site / "out")
    record = json.loads((site / "out/result.json").read_text("utf-8"))
    assert record["input"]["harmonisation"]["fwhm_mm"] == 6
    assert "to EARL standard 1" in (site / "out/report.html").read_text("utf-8")
    assert not names_smith(site / "out")


@pytest.mark.parametrize("by_column", [True, False])
def test_a_cohort_redoes_a_scan_when_its_profile_changes(site, by_column):
    def maximum():
        options = ["--method", "t50", "--jobs", "0", "--out", str(site / "out")]
        options += ["--scanner", str(site / "Smith.json")] * (not by_column)
        assert main(["batch", str(site / "t.csv"), *options]) == 0
        return float(rows(site / "out/lesions.csv")[0]["max"])

    cell = "Smith.json" if by_column else "A label"
    (site / "t.csv").write_text(f"id,scan,x,y,z,scanner\nA,scan,40,40,42,{cell}\n")
    first, result = maximum(), site / "out/scans/A/result.json"
    written = result.stat().st_mtime_ns
    io.write_profile(PROFILE, site / "Smith.json", overwrite=True, comment="the same numbers")
    assert (maximum(), result.stat().st_mtime_ns) == (first, written)
    io.write_profile(replace(PROFILE, fwhm_mm=8), site / "Smith.json", overwrite=True)
    assert maximum() < first < 9
    assert not names_smith(site / "out")


def test_a_manifest_can_insist_and_its_refusals_hold_no_path(site):
    io.write_profile(replace(PROFILE, models=("Other",)), site / "Smith.json", overwrite=True)
    lines = ["id,scan,x,y,z,scanner,force_scanner"]
    lines += [f"{flag},scan,40,40,42,Smith.json,{flag}" for flag in ("yes", "no")]
    (site / "t.csv").write_text("\n".join(lines))
    options = ["--method", "t50", "--jobs", "0", "--out", str(site / "out")]
    assert main(["batch", str(site / "t.csv"), *options]) == 1
    (failure,) = rows(site / "out/failures.csv")
    assert (failure["id"], "the column force_scanner" in str(failure)) == ("no", True)
    assert not names_smith(site / "out")


@pytest.mark.parametrize(
    ("cell", "message"), [("Smith", "row 3: scanner is 'Smith'"), ("b.json", "row 3: There is no")]
)
def test_a_mistyped_profile_is_not_taken_for_a_label(site, cell, message):
    (site / "t.csv").write_text(f"id,scan,scanner\nA,scan,Smith.json\nB,scan,{cell}\n")
    with pytest.raises(PetvolError, match=message):
        petvol.batch(site / "t.csv", site / "out")


def test_a_harmonising_profiles_name_is_not_taken_for_a_model(image):
    profile = ScannerProfile("Room 2", standard="earl1", fwhm_mm=6)
    assert not io.apply_profile(image, profile).source.harmonisation.forced


def test_another_librarys_image_is_harmonised_too(image):
    filtered = petvol.as_image(petvol.to_sitk(image), unit="SUVbw", scanner=PROFILE)
    assert np.array_equal(filtered.array, io.apply_profile(image, PROFILE).array)
