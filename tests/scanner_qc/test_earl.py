import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import petvol
from petvol import Grid, Image, Mask, PetvolError, io, phantom
from petvol.cli import main
from petvol.core import Source
from petvol.phantom.quality import a50_and_max
from petvol.scanner_qc.earl import check_sphere, meets
from petvol.scanner_qc.filling import fill_spheres
from petvol.studies import analyse, harmonise

# The signal, background, A50s and maxima of pynemaiqpet 0.5.4, which needs an older pydicom than
# petvol: fit_WB_NEMA_sphere_profiles(volume, voxel sizes, sameSignal=True, Rfix=nominal radii).
PYNEMAIQPET = {
    "pet_recon_1": (
        *(16798.5, 1686.8),
        (16461.6, 17062.0, 15991.0, 14658.5, 14108.3, 12820.9),
        (24178.9, 26465.9, 23469.7, 20543.8, 21029.0, 16889.0),
    ),
    "pet_recon_2": (
        *(16520.2, 1666.3),
        (16611.5, 16953.4, 16844.4, 16291.7, 17684.5, 18163.5),
        (23813.9, 23387.5, 23792.7, 22363.9, 26971.7, 25431.1),
    ),
}
SYRINGES = {
    **{"sphere_mbq": 40, "sphere_time": "8:00", "sphere_ml": 500},
    **{"sphere_residual_mbq": 2, "sphere_residual_time": "9:00"},
    **{"background_mbq": 38, "background_time": "9:00", "background_ml": 9500},
}
SCANNERS = ("biograph", "digital-psf", "total-body")
BLANK = Image(np.ones((2, 2, 2)), Grid.axial((2, 2, 2), (1, 1, 1)), "Bq/mL")


def simulated(subject, scanner, seed=0):
    """A thin slab on large voxels, with few angles and no time of flight, to be quick."""
    model = replace(phantom.preset(scanner, time_of_flight_ps=0), iterations=6, subsets=8, views=48)
    thin = replace(subject, field_mm=(72, *subject.field_mm[1:]))
    return phantom.simulate(thin, model, minutes=[10], voxels=["large"], seed=seed)[0]


@pytest.fixture(scope="module")
def sharp():
    return simulated(phantom.nema(10), "total-body").image


@pytest.fixture(scope="module")
def series(sharp, tmp_path_factory):
    io.write_pet_series(sharp, folder := tmp_path_factory.mktemp("Smith^John") / "scan")
    return folder


@pytest.mark.parametrize("name", PYNEMAIQPET)
def test_recovery_is_that_of_pynemaiqpet(data, name):
    signal, background, a50s, maxima = PYNEMAIQPET[name]
    analysis = analyse(petvol.read(data / "nema-real" / name), (), ratio=signal / background)
    theirs = np.transpose([a50s, maxima])
    spheres = analysis.quality.spheres
    assert np.abs([(s.rc_a50, s.rc_max) for s in spheres] - theirs / signal).max() < 0.02
    assert np.abs([(s.a50, s.max) for s in spheres] - theirs).max() / signal < 0.002


def test_a50_is_the_mean_from_half_way_up_and_leaves_a_speck_out():
    grid = Grid.axial((1, 1, 9), (2, 2, 2))
    image = Image([[[9, 2, 5.9, 6, 10, 8, 2, 2, 2]]], grid)
    sphere = Mask.from_array([[[0, 0, 0, 0, 1, 1, 1, 0, 0]]], grid)
    assert a50_and_max(image, sphere, background=2) == (8, 10)


def test_verdicts_follow_the_limits():
    assert [c.verdict for c in check_sphere("earl1", 37, 0.76, 1.161)] == ["pass", "high"]
    assert [c.verdict for c in check_sphere("earl2", 10, 0.389, 0.88)] == ["low", "pass"]
    assert check_sphere("earl1", 20, 0.7, 1) == ()
    assert meets(check_sphere("earl1", 37, 0.8, 1)) is None
    assert meets(check_sphere("earl1", 37, 0.7, 1)) is False


@pytest.mark.parametrize(
    "times",
    [
        {"scan_start": "10:00"},
        {"scan_start": "0:30", "sphere_time": "22:30"}
        | dict.fromkeys(("sphere_residual_time", "background_time"), "2020-01-01 23:30"),
    ],
)
def test_syringes_decay_to_the_start_of_the_scan(times):
    filled = fill_spheres(BLANK, SYRINGES | times | {"nuclide_half_life_s": 3600})
    assert filled.uptake == pytest.approx((40 / 4 - 2 / 2) * 1e6 / 500)
    assert filled.ratio == pytest.approx(9)
    assert "2020" not in str(filled.account)


def test_a_ratio_needs_neither_the_scans_start_nor_its_unit():
    filled = fill_spheres(replace(BLANK, unit="unknown"), SYRINGES | {"nuclide_half_life_s": 3600})
    assert (filled.ratio, filled.uptake) == (pytest.approx(9), None)
    mixed = {key: value for key, value in SYRINGES.items() if key.startswith("sphere")}
    with pytest.raises(PetvolError, match="Give `scan_start`"):
        fill_spheres(replace(BLANK, unit="unknown"), mixed | {"background_kbq_ml": 2})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scan_start": None}, "Give `scan_start`"),
        ({"sphere_ml": None}, "lacks `sphere_ml`"),
        ({"sphere_residual_mbq": None}, "lacks `sphere_residual_mbq`"),
        ({"sphere_residual_mbq": 39}, "at least as large"),
        ({"sphere_kbq_ml": 20}, "cannot take effect"),
        ({"sphere_time": "noon"}, "cannot be 'noon'"),
        ({"scan_start": "22:00"}, "after the scan's start"),
        ({"nuclide_half_life_s": 282_000}, "each time needs its date"),
        ({"background_ml": 0}, "above 0"),
    ],
)
def test_a_faulty_record_is_refused(change, message):
    with pytest.raises(PetvolError, match=message):
        fill_spheres(BLANK, SYRINGES | {"scan_start": "10:00"} | change)


def test_analyse_takes_the_start_from_dicom_and_states_the_filling(series, sharp, tmp_path, capsys):
    # The series has 5 kBq/mL at 9:00 for each unit of SUV, and starts at 10:00.
    syringes = "--sphere-mbq 52 --sphere-residual-mbq 2 --sphere-time 9:00 --sphere-ml 1000 "
    syringes += "--background-mbq 48.5 --background-time 9:00 --background-ml 9700"
    options = [*syringes.split(), "--method", "t50", "--json", "--out", str(tmp_path)]
    assert main(["phantom", "analyse", str(series), *options]) == 0
    printed = json.loads(capsys.readouterr().out)
    largest = printed["spheres"][0]
    assert largest["rc_a50"] == pytest.approx(largest["a50"] / 10, rel=1e-4)
    assert (largest["earl1"], printed["meets_earl1"]) == ("fail", False)
    page = (tmp_path / "report.html").read_text("utf-8")
    for text in ("52 MBq at 09:00:00, less 2 MBq", "Only EARL can accredit", 'id="layer-1"'):
        assert text in page
    opening = page.partition("<main>")[2].partition("</section>")[0]
    assert ("Meets EARL standard 2" in opening) == printed["meets_earl2"]
    assert "Standard 1: recovery is too high at 37" in opening


def test_the_profile_puts_its_phantom_within_the_standard(series, tmp_path, capsys):
    options = ["--ratio", "10", "--standard", "earl1", "--name", "<Site A>", "--json"]
    assert main(["phantom", "harmonise", str(series), *options, "--out", str(tmp_path)]) == 0
    found = json.loads(capsys.readouterr().out)
    assert 0 < found["lowest_fwhm_mm"] < found["fwhm_mm"] < found["highest_fwhm_mm"]
    image = petvol.read(series, scanner=found["profile"])
    assert image.source.profile.tsbr == (found["tsbr_a"], found["tsbr_b"])
    before = analyse(petvol.read(series), ()).quality
    widened_mm = np.hypot(
        (2 * before.transaxial_fwhm_mm + before.axial_fwhm_mm) / 3, found["fwhm_mm"]
    )
    assert (
        image.source.resolution_mm == found["resolution_mm"] == pytest.approx(widened_mm, rel=0.1)
    )
    assert [check.value for check in analyse(image, (), ratio=10).checks["earl1"]] == pytest.approx(
        [check["value"] for check in found["checks"]], abs=0.01
    )
    for key, beyond_mm in (("lowest_fwhm_mm", -0.3), ("fwhm_mm", 0), ("highest_fwhm_mm", 0.3)):
        profile = replace(image.source.profile, fwhm_mm=found[key] + beyond_mm)
        verdicts = analyse(petvol.read(series, scanner=profile), (), ratio=10).verdicts()
        assert verdicts["meets_earl1"] == (not beyond_mm)
    for file in tmp_path.iterdir():
        assert "Smith" not in file.read_text("utf-8")
    assert "<Site" not in (tmp_path / "report.html").read_text("utf-8")
    with pytest.raises(PetvolError, match="already harmonised"):
        harmonise(image, "earl1", ratio=10)

    table, out = tmp_path / "t.csv", tmp_path / "fit"
    table.write_text(f"scan,scanner\n{series},scanner.json\n")
    assert main(["study", "calibrate", str(table), "--jobs", "0", "--out", str(out)]) == 0
    assert io.read_profile(out / "tsbr-site-a.json") == image.source.profile
    assert "harmonised to EARL standard 1" in (out / "report.html").read_text("utf-8")
    table.write_text(f"scan,scanner\n{series},Room 2\n")
    options = ["--scanner", found["profile"], "--jobs", "0", "--out", str(out), "--overwrite"]
    assert main(["study", "calibrate", str(table), *options]) == 0
    assert io.read_profile(out / "tsbr-room-2.json").fwhm_mm == found["fwhm_mm"]


def test_the_filter_does_not_depend_on_flips_or_scale(sharp):
    grid = Grid.axial(sharp.grid.shape, sharp.grid.spacing_mm, (40, -7, 300))
    turned = Image(1700 * sharp.array[::-1, :, ::-1], grid)
    first, second = (harmonise(each, "earl1", ratio=10) for each in (sharp, turned))
    assert first.facts() == second.facts()


def test_a_scanner_that_is_too_smooth_gets_no_profile(sharp, tmp_path, capsys):
    smooth = Image(ndimage.gaussian_filter(sharp.array, 1), sharp.grid)
    io.write_image(smooth, scan := tmp_path / "scan.nii")
    options = ["--ratio", "10", "--standard", "earl2", "--json", "--out", str(tmp_path)]
    assert main(["phantom", "harmonise", str(scan), *options]) == 1
    printed = capsys.readouterr()
    assert json.loads(printed.out)["fwhm_mm"] is None
    assert "No Gaussian filter" in printed.err
    assert "No Gaussian filter" in (tmp_path / "report.html").read_text("utf-8")
    assert not (tmp_path / "scanner.json").exists()


@pytest.mark.parametrize(
    ("filling", "message"),
    [
        ({}, "need the filling"),
        ({"ratio": 4}, "ratio of about 10"),
        ({"sphere_kbq_ml": 8.5, "background_kbq_ml": 0.85}, "differs from the filled"),
    ],
)
def test_no_filter_is_chosen_on_a_filling_that_would_bias_it(sharp, filling, message):
    with pytest.raises(PetvolError, match=message):
        harmonise(replace(sharp, source=Source(bq_ml_per_unit=1000)), "earl1", **filling)


def test_harmonising_halves_the_spread_of_suvmax_on_tumours():
    maxima = []
    for n, scanner in enumerate(SCANNERS):
        choice = harmonise(simulated(phantom.nema(10), scanner, n).image, "earl1", ratio=10)
        scan = simulated(phantom.tumours(1), scanner, 10 + n)
        images = scan.image, io.apply_profile(scan.image, choice.profile)
        maxima.append([[petvol.measure(each, t.mask).max for each in images] for t in scan.truths])
    before, after = (np.ptp(maxima, axis=0) / np.mean(maxima, axis=0)).mean(axis=0)
    assert after < before / 2
