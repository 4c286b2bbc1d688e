"""Each method against its definition, or against another program."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from lesion_builders import same, scan, truth
from scipy import ndimage
from skfuzzy import cmeans

from petvol import (
    Box,
    Grid,
    Image,
    NoSuvError,
    PetvolError,
    RefusedError,
    compare,
    delineate,
    measure,
)
from petvol.core import Source
from petvol.methods import TSBR_PRESETS, method_name, write_calibration
from petvol.methods.filters import local_maximum

MIDDLE = (0, 0, 0)
IMAGE = scan((MIDDLE, 28, 7), noise=0.2)
BOX = Box((-24, -24, -24), (24, 24, 24))


def itk_region(array, threshold):
    seed = [int(i) for i in np.unravel_index(array.argmax(), array.shape)][::-1]
    image = sitk.GetImageFromArray(array.astype(np.float64))
    grown = sitk.ConnectedThreshold(image, [seed], float(threshold), 1e30, connectivity=1)
    return sitk.GetArrayFromImage(grown).astype(bool)


@pytest.mark.parametrize("percent", [42, 50])
@pytest.mark.parametrize("uptake", [2.5, 4, 8])
def test_thresholds_equal_simpleitk_in_a_box(percent, uptake):
    image = scan((MIDDLE, 22, uptake), noise=0.25)
    window = BOX.on(image.grid).window
    expected = itk_region(image.array[window], percent / 100 * float(image.array[window].max()))
    mask = delineate(image, MIDDLE, f"t{percent}", within=BOX).mask
    assert np.array_equal(mask.over(window), expected)


@pytest.mark.parametrize("method", ["t30", "t42", "suv2.5", "tsbr", "a50p", "nestle"])
def test_thresholds_from_a_click_equal_simpleitk(method):
    lesion = delineate(IMAGE, MIDDLE, method)
    assert np.array_equal(lesion.mask.array, itk_region(IMAGE.array, lesion.details["threshold"]))


@pytest.mark.parametrize("uptake", [3, 8])
def test_fcm_agrees_with_scikit_fuzzy(uptake):
    image = scan((MIDDLE, 28, uptake), noise=0.15)
    window = BOX.on(image.grid).window
    values = image.array[window]
    centres, memberships, *_ = cmeans(values.reshape(1, -1), 2, 2, 1e-7, 500, seed=0)
    lesion = delineate(image, MIDDLE, "fcm", within=BOX)
    ours = [lesion.details["background"], lesion.details["uptake"]]
    assert ours == pytest.approx(sorted(centres.ravel()), rel=1e-4)
    hotter = memberships[centres.argmax()].reshape(values.shape) > 0.5
    assert np.array_equal(lesion.mask.over(window), itk_region(values * hotter, 1e-6))


def test_tsbr_follows_its_formula():
    k, j, i = np.unravel_index(IMAGE.array.argmax(), IMAGE.array.shape)
    maximum = IMAGE.array[k, j - 1 : j + 2, i - 1 : i + 2].mean()
    details = delineate(IMAGE, MIDDLE, "tsbr", tsbr="Biograph", background=1.25).details
    assert details["sbr"] == pytest.approx(maximum / 1.25)
    assert details["percent"] == pytest.approx(41.7 + 57.6 / details["sbr"])
    assert details["threshold"] == pytest.approx(details["percent"] / 100 * maximum)


def test_tsbr_takes_a_preset_numbers_or_a_calibration(tmp_path):
    write_calibration(tmp_path / "ours.json", 38.6, 61.4, scanner="ours")
    for given in ("gemini-tf", (38.6, 61.4), "38.6, 61.4", tmp_path / "ours.json"):
        details = delineate(IMAGE, MIDDLE, "tsbr", tsbr=given).details
        assert (details["a"], details["b"]) == (38.6, 61.4)
    details = delineate(IMAGE, MIDDLE, "tsbr").details
    assert [details["a"], details["b"]] == pytest.approx(np.mean([*TSBR_PRESETS.values()], 0), 1e-3)


def test_the_background_is_found_or_given():
    warm = (35, 35, 35)
    image = scan((MIDDLE, 24, 8), (warm, 50, 2), noise=0.02)
    box = Box((30, 30, 30), (40, 40, 40))

    def background(given):
        return delineate(image, MIDDLE, "tsbr", background=given).details["background"]

    assert background(None) == pytest.approx(1, abs=0.02)
    for given in (2, "2", warm, "35,35,35", box, "30,30,30,40,40,40", box.on(image.grid)):
        assert background(given) == pytest.approx(2, abs=0.03)


def test_a50p_and_nestle_follow_their_formulas():
    a50p = delineate(IMAGE, MIDDLE, "a50p", background=1)
    assert a50p.details["threshold"] == pytest.approx(1 + (measure(IMAGE, a50p.mask).peak - 1) / 2)
    hot = IMAGE.array[IMAGE.array >= 0.7 * IMAGE.array.max()].mean()
    for factor, share in ((None, 0.3), (0.15, 0.15)):
        nestle = delineate(IMAGE, MIDDLE, "nestle", background=1, nestle_factor=factor)
        assert nestle.details["threshold"] == pytest.approx(1 + share * hot)


@pytest.mark.parametrize(
    ("method", "voters", "needed"),
    [
        ("mv2", "t41 a50p suv2.5 suv4", 2),
        ("mv3", "t41 a50p suv2.5 suv4", 3),
        ("t60+flab+suv2.5", "t60 flab suv2.5", 2),
        ("t60+flab+suv2.5+t30", "t60 flab suv2.5 t30", 3),
    ],
)
def test_votes(method, voters, needed):
    votes = sum(delineate(IMAGE, MIDDLE, name).mask.array.astype(int) for name in voters.split())
    assert np.array_equal(delineate(IMAGE, MIDDLE, method).mask.array, votes >= needed)


@pytest.mark.parametrize(
    ("uptake", "background", "refused", "runner_up"),
    [(3.4, 0.5, "suv4", "a50p"), (12, 3, "suv2.5", "suv4")],
)
def test_a_voter_that_finds_nothing_or_floods_is_outvoted(uptake, background, refused, runner_up):
    image = scan((MIDDLE, 28, uptake), background=background)
    with pytest.raises(RefusedError):
        delineate(image, MIDDLE, refused)
    assert same(delineate(image, MIDDLE, "mv2").mask, delineate(image, MIDDLE, runner_up).mask)


@pytest.mark.parametrize("method", ["suv4", "mv2", "mv3", "t42+suv4+fcm"])
def test_rules_in_suv_refuse_other_units(method):
    counts = replace(IMAGE, unit="counts", source=Source(no_suv_reason="PatientWeight is 0."))
    with pytest.raises(NoSuvError, match="PatientWeight is 0"):
        delineate(counts, MIDDLE, method)
    for unit in ("SUVlbm", "SUVbsa"):
        with pytest.raises(NoSuvError, match=f"needs SUVbw.*{unit}"):
            delineate(replace(IMAGE, unit=unit), MIDDLE, method)
    assert same(delineate(counts, MIDDLE, "t42").mask, delineate(IMAGE, MIDDLE, "t42").mask)


@pytest.mark.parametrize("uptake", [3, 30])
def test_gradient_finds_the_edge_at_any_contrast(uptake):
    image = scan((MIDDLE, 36, uptake), noise=0.03)
    agreement = compare(delineate(image, MIDDLE, "gradient").mask, truth(image, MIDDLE, 36))
    assert agreement.ce_percent < 8


@pytest.mark.parametrize("within", [None, Box((-40, -40, -40), (40, 40, 40))])
def test_flab_tells_the_parts_of_a_lesion_apart(within):
    image = scan((MIDDLE, 54, 4), ((8, 0, 0), 30, 10))
    lesion = delineate(image, MIDDLE, "flab", within=within)
    cooler, hotter = lesion.subvolumes
    assert [lesion.details[f"mean_{i}"] for i in range(3)] == pytest.approx([1, 4, 10], 0.15, 0.5)
    assert compare(lesion.mask, truth(image, MIDDLE, 54)).dice > 0.93
    assert compare(hotter, truth(image, (8, 0, 0), 30)).dice > 0.85
    assert same(cooler | hotter, lesion.mask)
    assert not cooler & hotter
    assert delineate(image, MIDDLE, "flab", classes=2).mask.voxels < 0.7 * lesion.mask.voxels


def test_flab_takes_two_classes_for_an_even_lesion_unless_told():
    chosen, told = (delineate(IMAGE, MIDDLE, "flab", classes=n) for n in (None, 3))
    assert (chosen.details["classes"], len(chosen.subvolumes)) == (2, 0)
    assert (told.details["classes"], len(told.subvolumes)) == (3, 2)
    assert compare(told.mask, chosen.mask).dice > 0.95


def test_flab_counts_an_enclosed_core():
    image = scan((MIDDLE, 50, 8), (MIDDLE, 28, 0.5))
    assert compare(delineate(image, (20, 0, 0), "flab").mask, truth(image, MIDDLE, 50)).dice > 0.9


def test_flab_barely_depends_on_its_seed():
    lesions = [delineate(IMAGE, MIDDLE, "flab", seed=seed) for seed in range(10)]
    volumes = [lesion.mask.volume_ml for lesion in lesions]
    assert np.ptp(volumes) <= 0.005 * np.mean(volumes)
    assert len({lesion.details["mean_1"] for lesion in lesions}) > 1
    assert delineate(IMAGE, MIDDLE, "flab", seed=3).details == lesions[3].details


def test_local_maximum_equals_scipy():
    values, spacing = np.random.default_rng(0).random((7, 9, 11), "f4"), np.array([9, 3, 2.0])
    radii = np.maximum(7 / spacing + 0.301, 1)
    offsets = np.moveaxis(np.indices(2 * radii.astype(int) + 1), 0, -1) - radii.astype(int)
    footprint = np.linalg.norm(offsets / radii, axis=-1) <= 1
    expected = ndimage.maximum_filter(values, footprint=footprint, mode="nearest")
    assert np.array_equal(local_maximum(values, spacing, 7), expected)


@pytest.mark.parametrize(
    ("typed", "name"),
    [(" T42.0", "t42"), ("SUV2,5", "suv2.5"), ("t041.50", "t41.5"), ("FLAB + t50", "flab+t50")],
)
def test_names_have_one_spelling(typed, name):
    assert method_name(typed) == name


@pytest.mark.parametrize("typed", ["", "otsu", "t0", "t0.42", "t101", "suv0", "t42+", "t42+T42"])
def test_bad_names_are_refused(typed):
    with pytest.raises(PetvolError):
        method_name(typed)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"sead": 1}, "no setting 'sead'"),
        ({"seed": -1}, "seed"),
        ({"classes": 4}, "2 or 3"),
        ({"nestle_factor": 30}, "between 0 and 1"),
        ({"tsbr": "vereos"}, "discovery-ls"),
        ({"tsbr": (0.4, 0.6)}, "in percent"),
        ({"background": "liver"}, "background"),
        ({"background": -1}, "background"),
        ({"at": (1, 2)}, "not a point"),
        ({"at": (1, 2, np.nan)}, "outside the image"),
        ({"at": None}, "Give a point"),
        ({"within": np.ones(IMAGE.grid.shape, bool)}, "Box or Mask"),
        ({"within": Box((200, 0, 0), (300, 9, 9))}, "no voxel"),
        ({"within": Box((20, 20, 20), (40, 40, 40))}, "not in the box"),
    ],
)
def test_bad_arguments_are_named(arguments, cause):
    with pytest.raises(PetvolError, match=cause):
        delineate(IMAGE, **{"at": MIDDLE, "method": "t42", **arguments})


def test_a_mask_on_another_grid_is_refused():
    other = Image(np.ones((4, 4, 4)), Grid.axial((4, 4, 4), 2))
    with pytest.raises(PetvolError, match="grids differ"):
        delineate(other, method="t42", within=truth(IMAGE, MIDDLE, 20))
