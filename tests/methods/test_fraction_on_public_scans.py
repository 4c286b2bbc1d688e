"""`fraction` on scans made elsewhere: its targets, which new weights must keep."""

import numpy as np
import pytest

import petvol
from petvol.measurement import count_overlap


def grade(image, at, truth, true_ml):
    """In percent: CE, bias, whether the interval covers the truth, and its width."""
    lesion = petvol.delineate(image, at)
    overlap = count_overlap(lesion.mask, truth)
    low, high = lesion.estimate.low_ml, lesion.estimate.high_ml
    covered, width = low <= true_ml <= high, (high - low) / true_ml
    return overlap.ce_percent, overlap.volume_error_percent, 100 * covered, 100 * width


@pytest.mark.parametrize(
    ("name", "most_error"), [("nema-real", 5.0), ("nema-stir", 8.8), ("lesions", 8.4)]
)
def test_errors_and_intervals_meet_their_targets(graded_cases, name, most_error):
    error, bias, covered, width = np.transpose([grade(*case) for case in graded_cases(name)])
    assert error.mean() <= most_error
    assert abs(bias.mean()) <= 5
    assert np.median(width) < 35
    assert 90 <= covered.mean() <= (100 if name == "nema-real" else 97)


def dice_of(image, at, method, truth):
    try:
        return count_overlap(petvol.delineate(image, at, method).mask, truth).dice
    except petvol.RefusedError:
        return 0


@pytest.mark.parametrize(
    ("name", "method", "least_dice", "most_missed"),
    [
        ("sarcoma-clicks", "fraction", 0.76, 0.09),
        ("sarcoma-clicks", "flab", 0.7, 0.12),
        ("implants", "fraction", 0.93, 0.01),
        ("implants", "flab", 0.88, 0.02),
    ],
)
def test_the_right_lesion_is_found_in_real_anatomy(
    graded_cases, name, method, least_dice, most_missed
):
    dice = np.array(
        [dice_of(image, at, method, truth) for image, at, truth, _ in graded_cases(name)]
    )
    assert dice.mean() >= least_dice
    assert (dice < 0.5).mean() <= most_missed


def test_a_click_on_air_is_refused(data):
    with pytest.raises(petvol.RefusedError):
        petvol.delineate(petvol.read(data / "thorax" / "pet"), (264.8, 25.8, -10.3))


@pytest.mark.parametrize("name", ["STS_001", "STS_002", "STS_006", "STS_014", "STS_033"])
def test_clicks_on_the_hot_spots_of_a_necrotic_mass_give_one_contour(data, name):
    folder = data / "sarcoma" / "nifti" / name
    image = petvol.read(folder / "PET_image.nii.gz")
    (contour,) = petvol.read_masks(folder / "PET_mask.nii.gz", image).values()
    uptake = image.array * contour.array
    hot = np.argwhere(uptake > uptake.max() / 2)
    clicks = image.grid.to_patient(hot[:: len(hot) // 6])
    assert len({petvol.delineate(image, at).mask.voxels for at in clicks}) == 1
