"""The quick ways give what the plain ones do, and clicks can share a process."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest
from lesion_builders import centred_grid, same, scan
from scipy import ndimage
from scipy.spatial.distance import pdist
from skimage.measure import marching_cubes

from petvol import Box, Grid, Mask, compare, delineate
from petvol.measurement.extent import longest_diameter_mm
from petvol.measurement.morphology import dilate_array
from petvol.methods import Prompt, filters, flab, mixture, outline
from petvol.methods.localiser.network import LocaliserNetwork

CLICKS = (-25, 0, 0), (25, 5, 0)
IMAGE = scan((CLICKS[0], 24, 7), (CLICKS[1], 30, 5))


@pytest.mark.parametrize("seed", range(12))
def test_the_local_maximum_and_the_spread_are_scipys(seed, monkeypatch):
    monkeypatch.setattr(filters, "CACHED_VOXELS", 500)
    rng = np.random.default_rng(seed)
    values, spacing_mm = rng.random(rng.integers(1, 20, 3), np.float32), rng.uniform(1, 9, 3)
    radii = np.maximum(7 / spacing_mm + 0.301, 1)
    ball = sum((i / r) ** 2 for i, r in zip(np.ogrid[-8:9, -8:9, -8:9], radii, strict=True)) <= 1
    expected = ndimage.maximum_filter(values, footprint=ball[ndimage.find_objects(1 * ball)[0]])
    assert np.array_equal(filters.local_maximum(values, spacing_mm, 7), expected)
    inside, steps = values > 0.99, rng.integers(0, 7, 3)
    assert np.array_equal(
        dilate_array(inside, steps), ndimage.maximum_filter(inside, 2 * steps + 1)
    )


@pytest.mark.parametrize("seed", range(12))
def test_the_diameter_is_that_of_the_whole_mesh_on_a_sheared_grid(seed):
    rng, affine = np.random.default_rng(seed), np.eye(4)
    affine[:3, :3] += rng.random((3, 3))
    field = ndimage.gaussian_filter(rng.random(rng.integers(1, 14, 3)), seed % 3)
    inside = field >= np.quantile(field, rng.random())
    grid = Grid(inside.shape, affine)
    vertices = grid.to_patient(marching_cubes(np.pad(inside, 1), 0.5)[0])
    diameter_mm = longest_diameter_mm(Mask.from_array(inside, grid))
    assert diameter_mm == pytest.approx(pdist(vertices).max())


@pytest.mark.parametrize("classes", [2, 3])
def test_flab_on_coarser_nodes_gives_what_it_does_on_the_voxels(classes, monkeypatch):
    image = scan(
        ((0, 0, 0), 50, 4), ((8, 0, 0), 30, 4 * (classes - 1)), grid=centred_grid(80, (1.5,) * 3)
    )
    prompt = Prompt(image, within=Box((-40,) * 3, (40,) * 3))
    on_nodes = outline(prompt, "flab", {"classes": classes}).mask
    monkeypatch.setattr(flab, "_NODES", 10**9)
    assert compare(on_nodes, outline(prompt, "flab", {"classes": classes}).mask).dice > 0.98


def test_a_labels_prior_is_its_count_in_the_cube():
    values = np.random.default_rng(0).random((5, 6, 7), np.float32)
    model = mixture._StochasticEm(values, values > 0.1, None, 0.1)
    model.update(labels := model.posterior())
    for prior, label in zip(model.priors, labels, strict=True):
        counts = 27 * ndimage.uniform_filter(label.reshape(model.shape), 3, mode="constant")
        inside = model.inside > 0
        assert prior[inside] == pytest.approx(counts.ravel()[inside] + 2, abs=1e-4)


def test_methods_share_their_forward_passes(monkeypatch):
    asked, run = [], LocaliserNetwork.run
    monkeypatch.setattr(LocaliserNetwork, "run", lambda *a, **k: asked.append(k) or run(*a, **k))
    prompt = Prompt(IMAGE, CLICKS[0])
    outline(prompt, "t42")
    asked.clear()
    outline(prompt, "fraction")
    assert asked == [{}, {"mirrored": True}]  # only those that a small lesion's edge adds


@pytest.mark.parametrize("method", ["fraction", "flab"])
def test_clicks_in_threads_do_not_wait_for_each_other(method, monkeypatch):
    def together(*args, **kwargs):
        barrier.wait()
        return run(*args, **kwargs)

    def drawn(at):
        return delineate(IMAGE, at, method)

    alone, barrier, run = list(map(drawn, CLICKS)), Barrier(2, timeout=30), LocaliserNetwork.run
    with ThreadPoolExecutor(2) as pool:
        for lesion, expected in zip(pool.map(drawn, CLICKS * 3), alone * 3, strict=True):
            assert same(lesion.mask, expected.mask)
            assert (lesion.estimate, lesion.details) == (expected.estimate, expected.details)
        monkeypatch.setattr(LocaliserNetwork, "run", together)
        assert all(lesion.mask for lesion in pool.map(drawn, CLICKS[:1] * 2))


def test_a_volume_chooses_the_nearest_candidate():
    nodule = (18, 0, 0)
    image = scan(((0, 0, 0), 70, 3.5), (nodule, 26, 12))
    first, *_, last = Prompt(image, nodule).candidates
    for each in (first, last):
        volume_ml = each.outline.volume_ml
        assert Prompt(image, nodule, about_ml=1.1 * volume_ml).chosen.outline.volume_ml == volume_ml
