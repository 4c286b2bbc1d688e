"""The methods on real scans, and on simulated ones that petvol did not make."""

import numpy as np
import pytest

import petvol
from petvol.measurement import count_overlap, preselect
from petvol.methods import Prompt, outline


def test_the_tumour_is_measured_and_not_the_bladder(data):
    image = petvol.read(data / "whole-body" / "image")
    uptake = petvol.delineate(image, (44.5, 44.5, -789.7), "t50").mask.points
    for at in ((44.5, 44.5, -789.7), uptake[0], uptake[-1]):
        target = Prompt(image, at)
        for method in ("flab", "t42", "t50", "tsbr", "fcm", "suv2.5", "mv2", "gradient"):
            figures = petvol.measure(image, outline(target, method).mask)
            assert figures.max == pytest.approx(7.911, abs=0.001)


def test_a_fixed_suv_gives_the_region_that_was_clicked(data):
    image, at = petvol.read(data / "whole-body" / "image"), (96.1, 11.7, -763.6)
    (region,) = (r for r in preselect(image, 4, 3) if image.grid.voxel_at(at) in r)
    assert np.array_equal(petvol.delineate(image, at, "suv4").mask.array, region.array)


@pytest.mark.parametrize("method", ["fraction", "flab", "t42"])
def test_a_loose_box_round_the_tumour_leaves_the_bladder_out(data, method):
    image = petvol.read(data / "whole-body" / "image")
    box = petvol.Box((-40, -70, -880), (150, 110, -640))
    mask = petvol.delineate(image, method=method, within=box).mask
    assert petvol.measure(image, mask).max == pytest.approx(7.911, abs=0.001)


@pytest.mark.parametrize(("name", "most"), [("nema-real", 8.7), ("nema-stir", 20), ("lesions", 14)])
def test_flab_error(graded_cases, name, most):
    errors = [
        count_overlap(petvol.delineate(image, at, "flab").mask, truth).ce_percent
        for image, at, truth, _ in graded_cases(name)
    ]
    assert np.mean(errors) <= most


def test_flab_follows_the_uptake_of_each_sarcoma(data):
    folders = sorted((data / "sarcoma" / "nifti").iterdir())
    assert len(folders) == 15
    for folder in folders:
        image = petvol.read(folder / "PET_image.nii.gz")
        (drawn,) = petvol.read_masks(folder / "PET_mask.nii.gz", image).values()
        values = image.array[drawn.window][drawn.block]
        hot = petvol.Mask.from_array(drawn.array & (image.array > values.max() / 3), image.grid)
        typical = hot.points[np.argsort(image.array[hot.array])[hot.voxels // 2]]
        mask = petvol.delineate(image, typical, "flab").mask
        # STS_035's faint spots lie apart from its one focus, and count as neighbours.
        least = 0.7 if folder.name == "STS_035" else 0.8
        assert count_overlap(mask, hot).sensitivity > least, folder.name
        assert count_overlap(mask, drawn).ppv > 0.45, folder.name
