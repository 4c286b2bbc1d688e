"""Figures against known answers and plain, slow calculations."""

from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lesion_builders import restored, scan, truth
from scipy import ndimage
from scipy.spatial.distance import cdist, pdist
from scipy.spatial.transform import Rotation

import petvol
from petvol import Grid, Image, Mask, PetvolError, compare, measure
from petvol.measurement.figures import FIGURE_COLUMNS, Figures
from petvol.measurement.morphology import dilate, label

SEEDS = st.integers(0, 10_000)


def random_case(seed):
    """Random values and a ragged mask, on a turned grid of uneven voxels."""
    rng = np.random.default_rng(seed)
    affine = np.eye(4)
    affine[:3, :3] = Rotation.random(rng=rng).as_matrix() * rng.uniform(1.5, 7, 3)
    affine[:3, 3] = rng.uniform(-500, 500, 3)
    grid = Grid(tuple(rng.integers(1, 9, 3)), affine)
    inside = rng.random(grid.shape) < rng.uniform(0.05, 0.9)
    inside.flat[rng.integers(inside.size)] = True
    return Image(rng.random(grid.shape), grid), Mask.from_array(inside, grid)


def sampled_peak(image, centre):
    """The mean of the voxels under a million random points of a 1 mL sphere."""
    points = np.random.default_rng(0).uniform(-6.2035, 6.2035, (2_000_000, 3))
    points = points[np.linalg.norm(points, axis=1) <= 6.2035]
    index = np.rint(image.grid.to_index(points + centre)).astype(int)
    index = index[((index >= 0) & (index < image.grid.shape)).all(axis=1)]
    return image.array[tuple(index.T)].mean(dtype=float)


@pytest.mark.parametrize("spacing", [1, 2, 3, 4, 5, 6.2, (3.27, 4.69, 4.69), (5, 2.73, 2.73)])
def test_the_peaks_sphere_holds_one_millilitre_on_any_grid(spacing):
    """A voxel wholly inside the sphere adds its share of 1 mL."""
    array = np.zeros((15, 15, 15))
    array[7, 7, 7] = 100
    image = Image(array, Grid.axial(array.shape, spacing))
    peak = measure(image, Mask.from_array(array > 0, image.grid)).peak
    assert peak == pytest.approx(100 * image.grid.voxel_ml, rel=0.003)


@pytest.mark.parametrize("shear", [0, 0.3])
@pytest.mark.parametrize("seed", range(4))
def test_the_peak_equals_that_of_random_points_in_the_sphere(seed, shear):
    image, _ = random_case(seed)
    affine = image.grid.affine.copy()
    affine[:3, 0] += shear * affine[:3, 1]
    image = Image(image.array**4, Grid(image.grid.shape, affine))
    mask = Mask.from_array(image.array >= np.sort(image.array, axis=None)[-2], image.grid)
    sampled = max(sampled_peak(image, centre) for centre in mask.points)
    assert measure(image, mask).peak == pytest.approx(sampled, rel=0.005)


def test_ibsi_digital_phantom(data):
    folder = data / "ibsi-digital-phantom" / "nifti"
    image = petvol.read(next(folder.glob("image/*")))
    (mask,) = petvol.read_masks(next(folder.glob("mask/*")), image).values()
    figures = measure(image, mask)
    assert figures.volume_ml == pytest.approx(0.592)
    published = pytest.approx([2.15, 2.6, 3.1], 2e-3)
    assert [figures.mean, figures.local_peak, figures.ibsi_peak] == published
    assert figures.sd**2 == pytest.approx(3.05, abs=0.005)
    assert figures.diameter_mm == pytest.approx(13.1, abs=0.05)


@given(SEEDS)
def test_figures_equal_a_plain_calculation(seed):
    image, mask = random_case(seed)
    figures, values = measure(image, mask), image.array[mask.array].astype(float)
    everywhere = Mask.from_array(np.ones(image.grid.shape), image.grid).points
    spheres = cdist(mask.points, everywhere) <= 6.2035
    peaks = spheres @ image.array.ravel().astype(float) / spheres.sum(axis=1)
    halves = np.vstack([image.grid.affine[:3, :3].T / 2, -image.grid.affine[:3, :3].T / 2])
    faces = (mask.points[:, None] + halves).reshape(-1, 3)
    assert figures.ibsi_peak == pytest.approx(peaks.max())
    assert figures.local_peak == pytest.approx(peaks[values.argmax()])
    assert figures.diameter_mm == pytest.approx(pdist(faces).max())
    assert figures.centroid == pytest.approx(mask.points.mean(axis=0))
    assert [figures.max, figures.sd] == pytest.approx([values.max(), values.std()])
    assert figures.tlg == pytest.approx(values.sum() * image.grid.voxel_ml)


@given(SEEDS, st.permutations(range(3)), st.sets(st.integers(0, 2)))
def test_storage_does_not_matter(seed, order, flips):
    image, mask = random_case(seed)
    other = restored(image, order, flips)
    turned = Mask.from_array(np.flip(mask.array, tuple(flips)).transpose(order), other.grid)
    before, after = asdict(measure(image, mask)), asdict(measure(other, turned))
    assert all(after[name] == pytest.approx(value) for name, value in before.items())


def test_background_and_contrast_ignore_a_hot_neighbour():
    image = scan(((0, 0, 0), 30, 12), ((32, 0, 0), 22, 40), background=2, noise=0.02)
    figures = measure(image, truth(image, (0, 0, 0), 30))
    assert figures.background == pytest.approx(2, abs=0.03)
    assert figures.contrast == pytest.approx(figures.mean / figures.background)


def test_one_voxel_in_a_corner_has_a_peak():
    array = np.ones((9, 9, 9))
    array[0, 0, 0] = 8
    image = Image(array, Grid.axial(array.shape, 5))
    figures = measure(image, Mask.from_array(array > 1, image.grid))
    assert (figures.ibsi_peak, figures.sd, figures.diameter_mm) == ((8 + 3) / 4, 0, 5)
    assert figures.peak == pytest.approx(sampled_peak(image, (0, 0, 0)), rel=0.005)


def test_undefined_figures_are_none_with_a_reason():
    grid = Grid.axial((12, 12, 12), 4)
    spot, holed = np.zeros(grid.shape), np.ones(grid.shape)
    spot[6, 6, 6], holed[6, 6, 6] = 5, np.nan
    for array, inside, name, reason in (
        (spot, spot > 9, "mean", "empty"),
        (spot, spot > 0, "contrast", "not above zero"),
        (spot, spot >= 0, "background", "no voxels around"),
        (holed, spot > 0, "max", "no finite number"),
    ):
        figures = measure(Image(array, grid), Mask.from_array(inside, grid))
        assert getattr(figures, name) is None
        assert reason in figures.notes[0]
    beside = measure(Image(holed, grid), Mask.from_array(np.roll(spot, 1), grid))
    assert (beside.peak, beside.background) == (1, 1)


def test_a_mask_on_another_grid_is_refused():
    with pytest.raises(PetvolError, match="grids differ"):
        measure(random_case(1)[0], random_case(2)[1])


def test_agreement_of_two_slabs():
    grid = Grid.axial((1, 1, 12), (5, 5, 2))
    columns = np.arange(12).reshape(grid.shape)
    reference = Mask.from_array(columns < 5, grid)
    agreement = compare(Mask.from_array((columns >= 2) & (columns < 8), grid), reference)
    assert asdict(agreement) == pytest.approx(
        {
            "ce_percent": 100,
            "dice": 6 / 11,
            "volume_error_percent": 20,
            "sensitivity": 0.6,
            "ppv": 0.5,
            "hausdorff95_mm": 5.5,
            "mean_surface_mm": (2 + 4 + 6 + 2 + 4) / 11,
        }
    )
    nothing = compare(Mask.empty(grid), reference)
    assert (nothing.ce_percent, nothing.ppv, nothing.hausdorff95_mm) == (100, None, None)
    with pytest.raises(PetvolError, match="reference mask is empty"):
        compare(reference, Mask.empty(grid))


def test_surface_distances_equal_those_of_distance_maps():
    image = scan()
    a, b = truth(image, (0, 0, 0), 40), truth(image, (6, 3, 0), 30)
    edges = [m.array & ~ndimage.binary_erosion(m.array) for m in (a, b)]
    maps = [ndimage.distance_transform_edt(~edge, image.grid.spacing_mm) for edge in edges]
    ways, agreement = (maps[0][edges[1]], maps[1][edges[0]]), compare(a, b)
    assert agreement.hausdorff95_mm == pytest.approx(max(np.percentile(way, 95) for way in ways))
    assert agreement.mean_surface_mm == pytest.approx(np.concatenate(ways).mean())


@given(SEEDS, st.floats(0, 20))
def test_morphology_equals_scipy(seed, margin_mm):
    _, mask = random_case(seed)
    steps = np.maximum(1, np.floor(margin_mm / mask.grid.spacing_mm + 0.501)).astype(int)
    wide = ndimage.maximum_filter(mask.array, 2 * steps + 1, mode="constant")
    assert np.array_equal(dilate(mask, margin_mm).array, wide)
    specks = (np.indices(mask.grid.shape) % 2 == 0).all(axis=0)
    for inside in (mask.array, specks):
        assert label(inside).max() == ndimage.label(inside, np.ones((3, 3, 3)))[1]


def test_every_figure_but_the_centroid_is_a_column():
    assert {*FIGURE_COLUMNS, "centroid"} == set(vars(Figures(0, 0.0)))
    assert FIGURE_COLUMNS[:2] == ("voxels", "volume_ml")
