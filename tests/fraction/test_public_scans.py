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
    ("name", "most_error"), [("nema-real", 5.2), ("nema-stir", 11.4), ("lesions", 8.4)]
)
def test_errors_and_intervals_meet_their_targets(graded_cases, name, most_error):
    error, bias, covered, width = np.transpose([grade(*case) for case in graded_cases(name)])
    assert error.mean() <= most_error
    assert abs(bias.mean()) <= 5
    assert np.median(width) < 35
    if name != "nema-real":  # its spheres' volumes are only nominal
        assert 85 <= covered.mean() <= 97


def test_clicks_on_the_hot_spots_of_a_broken_mass_give_one_contour(data):
    folder = data / "sarcoma" / "nifti" / "STS_020"
    image = petvol.read(folder / "PET_image.nii.gz")
    (contour,) = petvol.read_masks(folder / "PET_mask.nii.gz", image).values()
    uptake = image.array * contour.array
    hot = np.argwhere(uptake > uptake.max() / 2)
    clicks = image.grid.to_patient(hot[:: len(hot) // 6])
    assert len({petvol.delineate(image, at).mask.voxels for at in clicks}) == 1
