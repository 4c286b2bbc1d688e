"""`fraction` on scans made elsewhere: its targets, which new weights must keep."""

import csv
from functools import lru_cache

import numpy as np
import pytest

import petvol

read = lru_cache(2)(petvol.read)


def graded(folder):
    """For each lesion from 13 mm up: CE and bias in percent, coverage, and the interval's width."""
    for case in csv.DictReader((folder / "cases.csv").read_text().splitlines()):
        if case["headline"] == "1":
            lesion = petvol.delineate(read(folder / case["image"]), [float(case[k]) for k in "xyz"])
            mask, truth = (
                lesion.mask.array,
                read(folder / case["truth"]).array == int(case["label"]),
            )
            low, high = np.divide(
                [lesion.estimate.low_ml, lesion.estimate.high_ml], float(case["true_ml"])
            )
            errors = (mask ^ truth).sum() / truth.sum(), mask.sum() / truth.sum() - 1
            yield 100 * np.array([*errors, low <= 1 <= high, high - low])


@pytest.mark.parametrize(
    ("name", "most_error"), [("nema-real", 5.2), ("nema-stir", 11.4), ("lesions", 8.4)]
)
def test_errors_and_intervals_meet_their_targets(data, name, most_error):
    error, bias, covered, width = np.array(list(graded(data / name))).T
    assert error.mean() <= most_error
    assert abs(bias.mean()) <= 5
    assert np.median(width) < 35
    if name != "nema-real":  # its spheres' volumes are only nominal
        assert 85 <= covered.mean() <= 97


def test_clicks_on_the_hot_spots_of_a_broken_mass_give_one_contour(data):
    image = petvol.read(data / "sarcoma" / "nifti" / "STS_020" / "PET_image.nii.gz")
    (contour,) = petvol.read_masks(data / "sarcoma/nifti/STS_020/PET_mask.nii.gz", image).values()
    uptake = image.array * contour.array
    hot = np.argwhere(uptake > uptake.max() / 2)
    clicks = image.grid.to_patient(hot[:: len(hot) // 6])
    assert len({petvol.delineate(image, at).mask.voxels for at in clicks}) == 1
