"""Sphericity and the heterogeneity figures, against IBSI, MIRP and plain calculations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lesion_builders import scan, truth
from scipy import stats

import petvol
from petvol import Grid, Image, Mask, measure


def test_ibsis_digital_phantom(data):
    folder = data / "ibsi-digital-phantom" / "nifti"
    image = petvol.read(next(folder.glob("image/*")))
    (mask,) = petvol.read_masks(next(folder.glob("mask/*")), image).values()
    figures = measure(image, mask)
    assert round(figures.skewness, 2) == 1.08
    ours = (figures.cov, figures.kurtosis, figures.sphericity)
    assert [round(value, 3) for value in ours] == [0.812, -0.355, 0.843]


def test_mirp_agrees_on_a_lobed_lesion(tmp_path):
    import mirp

    lobes = [((0, 0, 0), 30, 8), ((14, 6, 4), 18, 5)]
    image = scan(*lobes)
    mask = truth(image, *lobes[0][:2]) | truth(image, *lobes[1][:2])
    petvol.io.write_image(image, tmp_path / "pet.nii")
    petvol.io.write_labels([mask], image.grid, tmp_path / "mask.nii")
    (theirs,) = mirp.extract_features(
        image=str(tmp_path / "pet.nii"),
        mask=str(tmp_path / "mask.nii"),
        base_feature_families=["statistics", "morphology"],
    )
    ours = measure(image, mask)
    assert [ours.cov, ours.skewness, ours.kurtosis, ours.sphericity] == pytest.approx(
        theirs[["stat_cov", "stat_skew", "stat_kurt", "morph_sphericity"]].iloc[0].tolist(), 2e-3
    )


def test_one_voxel_is_an_octahedron_and_has_no_skewness():
    image = Image(np.full((3, 3, 3), 0.1), Grid.axial((3, 3, 3), (2, 2, 2)))
    figures = measure(image, Mask.from_array([[[True]]], image.grid, (slice(1, 2),) * 3))
    assert figures.sphericity == pytest.approx((np.pi / 3**1.5) ** (1 / 3))
    assert (figures.cov, figures.auc_csh, figures.skewness, figures.kurtosis) == (0, 1, None, None)
    assert "No skewness or kurtosis: every voxel has the same value." in figures.notes


def test_a_mean_below_zero_leaves_the_ratios_undefined():
    image = Image(-np.arange(27).reshape(3, 3, 3), Grid.axial((3, 3, 3), (2, 2, 2)))
    figures = measure(image, image.array < -5)
    assert (figures.cov, figures.auc_csh) == (None, None)
    assert any("coefficient of variation" in note for note in figures.notes)


@given(st.integers(0, 10_000))
def test_figures_equal_plain_calculations_however_the_scan_is_stored(seed):
    rng = np.random.default_rng(seed)
    array, spacing = rng.gamma(2, size=(5, 6, 7)) - 0.3, rng.uniform(1, 5, 3)
    inside = rng.random(array.shape) < rng.uniform(0.2, 0.9)
    image = Image(array, Grid.axial(array.shape, spacing))
    figures, values = measure(image, inside), image.array[inside].astype(float)
    thresholds = np.linspace(0, values.max(), 2000)
    area = (values > thresholds[:, None]).mean()
    assert figures.auc_csh == pytest.approx(area, abs=1e-3)
    assert [figures.cov, figures.skewness, figures.kurtosis] == pytest.approx(
        [stats.variation(values), stats.skew(values), stats.kurtosis(values)]
    )
    order, axis = rng.permutation(3), rng.integers(3)
    array, inside = (np.flip(each, axis).transpose(order) for each in (array, inside))
    other = measure(Image(1000 * array, Grid.axial(array.shape, spacing[order])), inside)
    for name in ("sphericity", "cov", "auc_csh", "skewness", "kurtosis"):
        assert getattr(other, name) == pytest.approx(getattr(figures, name), abs=1e-5)
