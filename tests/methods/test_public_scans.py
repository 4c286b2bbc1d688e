"""Clicks and boxes on real scans: each must lead to the lesion that the user means."""

import numpy as np
import pytest
from graded_sets import sarcoma

import petvol
from petvol.measurement import count_overlap, preselect
from petvol.methods import Prompt, outline


def test_the_tumour_is_measured_and_not_the_bladder(data):
    image = petvol.read(data / "whole-body" / "image")
    uptake = petvol.delineate(image, (44.5, 44.5, -789.7), "t50").mask.points
    for at in ((44.5, 44.5, -789.7), uptake[0], uptake[-1]):
        prompt = Prompt(image, at)
        for method in ("flab", "t42", "t50", "tsbr", "fcm", "suv2.5", "mv2", "gradient"):
            figures = petvol.measure(image, outline(prompt, method).mask)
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


def test_flab_follows_the_uptake_of_each_sarcoma(data):
    """A patchy tumour is outlined whole, and most of the outline lies in the anatomical contour."""
    folders = sorted((data / "sarcoma" / "nifti").iterdir())
    assert len(folders) == 15
    for folder in folders:
        image, contour, uptake, click = sarcoma(folder)
        flab, t42 = (petvol.delineate(image, click, method).mask for method in ("flab", "t42"))
        # STS_035's faint spots lie apart from its one focus, and count as other lesions.
        least = count_overlap(t42, uptake).sensitivity if folder.name == "STS_035" else 0.9
        assert count_overlap(flab, uptake).sensitivity > least, folder.name
        assert count_overlap(flab, contour).ppv > 0.5, folder.name


def test_a_click_on_air_is_refused(data):
    with pytest.raises(petvol.RefusedError):
        petvol.delineate(petvol.read(data / "thorax" / "pet"), (264.8, 25.8, -10.3))


@pytest.mark.parametrize("name", ["STS_001", "STS_002", "STS_006", "STS_014", "STS_020", "STS_033"])
def test_clicks_on_the_hot_spots_of_a_necrotic_mass_give_one_contour(data, name):
    image, contour, *_ = sarcoma(data / "sarcoma" / "nifti" / name)
    uptake = image.array * contour.array
    hot = np.argwhere(uptake > uptake.max() / 2)
    clicks = image.grid.to_patient(hot[:: len(hot) // 6])
    assert len({petvol.delineate(image, at).mask.voxels for at in clicks}) == 1
