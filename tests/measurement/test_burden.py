"""Whole-body burden."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lesion_builders import ball, scan, truth
from scipy import ndimage

import petvol
from petvol import Grid, Image, NoSuvError, PetvolError
from petvol.measurement import Burden, liver_reference, preselect, total_burden


def test_the_whole_body_scan_has_14_candidates(data):
    regions = preselect(petvol.read(data / "whole-body" / "image"))
    assert len(regions) == 14
    heights = [region.points[:, 2].mean() for region in regions]
    assert heights == sorted(heights, reverse=True)


@given(st.integers(0, 10_000), st.sampled_from([0, 1, 3]))
def test_preselection_equals_scipy(seed, min_ml):
    rng = np.random.default_rng(seed)
    array = rng.choice([1, 4, 9, np.nan], (14, 7, 8), p=[0.87, 0.05, 0.06, 0.02])
    array[rng.integers(14, size=3)] = 0
    labels, count = ndimage.label(array >= 4, np.ones((3, 3, 3)))
    expected = [np.flatnonzero(labels == n).tolist() for n in range(1, count + 1)]
    regions = preselect(Image(array, Grid.axial(array.shape, 10), "SUVbw"), min_ml=min_ml)
    found = sorted(np.flatnonzero(region.array).tolist() for region in regions)
    assert found == sorted(voxels for voxels in expected if len(voxels) >= min_ml)


def test_preselection_needs_suv_by_body_weight():
    assert preselect(scan()) == []
    with pytest.raises(NoSuvError, match="SUVlbm"):
        preselect(replace(scan(), unit="SUVlbm"))


def test_totals_count_no_voxel_twice():
    image = scan(background=2, noise=0)
    a, b, c = (truth(image, at, 20) for at in ((-30, 0, 0), (-20, 0, 0), (0, 40, 0)))
    volume = (a | b | c).volume_ml
    burden = total_burden(image, [a, b, a - a, c])
    assert burden.lesions == 3
    assert [burden.volume_ml, burden.tlg] == pytest.approx([volume, 2 * volume])
    assert burden.dmax_mm == pytest.approx(50)
    assert total_burden(image, [a]).dmax_mm is None
    assert total_burden(image, []) == Burden(0, 0, 0, None)


def test_percist_liver_threshold():
    sul = replace(scan(background=2), unit="SUVlbm")
    values = sul.array[ball(sul.grid, (5, 5, 5), 30)]
    reference = liver_reference(sul, (5, 5, 5))
    assert reference.threshold == pytest.approx(1.5 * values.mean() + 2 * values.std(ddof=1))
    with pytest.raises(PetvolError, match="extends outside the image"):
        liver_reference(sul, (50, 0, 0))
    with pytest.raises(NoSuvError, match="SUL"):
        liver_reference(scan(), (5, 5, 5))
