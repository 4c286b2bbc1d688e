"""Adds blurred lesions to real scans, with noise that does not reveal where they were added."""

from collections.abc import Sequence

import numpy as np

from petvol.core import Floats, Grid
from petvol.core.grid import as_point
from petvol.core.separable import FWHM_PER_SIGMA, transform
from petvol.simulation.phantoms.scene import Part, centred_grid
from petvol.simulation.phantoms.shapes import Sphere, Union, centres
from petvol.simulation.phantoms.tumour import blob
from petvol.simulation.scanner.projector import blur
from petvol.training.examples.backgrounds import ORGAN_SUV, TISSUE_SUV, BackgroundScan
from petvol.training.examples.example import Example, background_clicks
from petvol.training.examples.labels import Intent, label
from petvol.training.examples.masses import Site
from petvol.training.examples.protocols import MAX_VOXELS, correlated_noise, log_normal, log_uniform
from petvol.training.examples.sites import lesion_site, nodes_site
from petvol.training.examples.solids import Cuboid, EvenPart, depth_at

SCANS_PER_SHARD = 16
_TEST_OBJECTS, _LIVERS = 0.1, 0.25
_OWN_NOISE = 0.17
_TRIES = 7
_PAINT_MM = 1.5


def shard(bodies: list[BackgroundScan], seed: int, count: int = SCANS_PER_SHARD) -> list[Example]:
    rng = np.random.default_rng(seed)
    examples: list[Example] = []
    while len(examples) < count:
        digital = rng.random() < _TEST_OBJECTS
        example = _test_object(rng) if digital else _patient(rng, bodies[rng.integers(len(bodies))])
        examples += [example] if example.labels else []
    return examples


def _patient(rng: np.random.Generator, body: BackgroundScan) -> Example:
    array, plain, grid = body.block(rng)
    fwhm_mm = log_normal(rng, 6.7, 0.17, 4, 11) * np.exp(rng.normal(0, 0.04, 3))
    fwhm_mm[0] = np.hypot(fwhm_mm[0], rng.uniform(0, 10) * (rng.random() < 0.15))  # breathing
    overshoot = rng.uniform(0, 0.5) * (rng.random() < 0.15)
    painted = array
    if rng.random() < _LIVERS:  # random livers, so that the real ones are not memorised
        size, level = rng.uniform(145, 220), rng.choice([rng.uniform(1.8, 4), rng.uniform(4, 14)])
        liver = blob(rng, as_point(rng.normal(0, 45, 3)), size, 0.25, 0.1)
        painted = _implanted(array, grid, [Part(liver, level)], fwhm_mm, overshoot)
        plain = plain & (painted < ORGAN_SUV)
    parts, intents = _sites(rng, blur(painted, grid, 10, 10), grid)
    painted = _implanted(painted, grid, parts, fwhm_mm, overshoot)

    grain = correlated_noise(rng, grid)
    noise = log_uniform(rng, 0.03, 0.45) * (rng.random() < 0.6)
    added = (abs(painted - array) / (painted + 0.1)).clip(0, 1)
    own = np.float32(rng.triangular(0, 0.08, 0.3)) * added
    spread = own + (noise / (painted + 0.02) ** np.float32(rng.uniform(0.1, 0.5))).clip(0, 1)
    if rng.random() < 0.4:  # the end slices have few counts
        from_end = np.minimum(*(np.arange(len(grain), dtype=np.float32)[::way] for way in (1, -1)))
        grain *= 1 + rng.uniform(0, 1.5) * np.exp(-from_end / 2)[:, None, None]
    array = painted * np.exp(spread * grain.clip(-5, 5) - spread**2 / 2)
    if rng.random() < 0.5:  # specks in the air
        air, spikiness = log_uniform(rng, 0.001, 0.04), rng.uniform(0.5, 1.5)
        logs = np.float32(spikiness) * (grain[::-1].clip(-5, 5) - spikiness / 2)
        array += np.float32(air) * np.exp(logs)
    if rng.random() < 0.15:
        array = blur(array, grid, *[smoothing_mm := rng.uniform(3, 8)] * 2)
        fwhm_mm = np.hypot(fwhm_mm, smoothing_mm)
    noise = np.hypot(noise, _OWN_NOISE)
    return _example(rng, array, grid, plain, parts, intents, noise, fwhm_mm[1])


def _sites(rng: np.random.Generator, smooth: Floats, grid: Grid) -> Site:
    """Place as many lesions as fit, the large ones first. Some are put in or near hot organs."""

    def background(centre: np.ndarray, diameter: float) -> float:
        index, reach = grid.to_index(centre), 0.4 * diameter / grid.spacing_mm
        start = np.clip(index - reach, 0, np.subtract(grid.shape, 1))
        return max(0.15, float(np.percentile(smooth[grid.clip(start, start + 2 * reach + 1)], 90)))

    voxels = (rng.uniform(0.12, 0.88, (600, 3)) * grid.shape).astype(int)
    places, levels = grid.to_patient(voxels), smooth[tuple(voxels.T)].astype(float)
    largest = min(172, 0.62 * (grid.shape * grid.spacing_mm).min())
    sizes = [log_uniform(rng, 38, largest) ** 0.6 * rng.uniform(38, largest) ** 0.4 for _ in "ab"]
    sizes = sizes[: rng.choice(3, p=[0.2, 0.55, 0.25])]
    sizes += [log_normal(rng, 22, 0.45, 9, 60) for _ in range(_TRIES - len(sizes))]
    parts: list[Part] = []
    intents: list[Intent] = []
    free, taken = (levels > TISSUE_SUV) & (levels < 14), np.empty((0, 2, 3))
    for size in sizes:
        room = (grid.shape * grid.spacing_mm)[::-1] / 2 - abs(places)
        odds = free * np.where(room.min(axis=1) > 0.65 * size + 15, 1, 0.03)
        odds *= levels.clip(0, 3) ** 2.5 if size < 70 and rng.random() < 0.3 else 1.0
        if not odds.any():
            break
        at = rng.choice(places, p=odds / odds.sum()) + rng.uniform(-2, 2, 3)
        nodes = size < 35 and rng.random() < 0.3
        site = nodes_site(rng, at, background) if nodes else lesion_site(rng, at, size, background)
        low, high = bounds = Union(tuple(part.shape for part in site[0])).bounds
        shared = np.minimum(high, taken[:, 1]) - np.maximum(low, taken[:, 0])
        if not (shared > 0.1 * np.minimum(high - low, np.ptp(taken, axis=1))).all(axis=1).any():
            parts, intents = parts + site[0], intents + site[1]
            taken = np.concatenate([taken, [bounds]])
            free &= ((places < low - 10) | (places > high + 10)).any(axis=1)
    return parts, intents


def _test_object(rng: np.random.Generator) -> Example:
    """A digital test object: spheres and cuboids on a uniform or empty background."""
    voxel_mm = np.repeat(rng.uniform(1, 5.5, 2), (1, 2))
    voxel_mm[0] = rng.choice([voxel_mm[1], np.clip(voxel_mm[0], voxel_mm[1] / 2, 2 * voxel_mm[1])])
    grid = centred_grid((int(rng.integers(24, MAX_VOXELS + 1)),) * 3, voxel_mm)
    half_field = grid.shape * voxel_mm / 2
    background = rng.choice([0, 1, rng.random()], p=[0.2, 0.7, 0.1])
    parts: list[EvenPart] = []
    intents = []
    low, high = np.log([9, max(12, 1.3 * half_field.min())])
    sizes = np.exp(rng.uniform(low, high, 4))
    for size in np.sort(sizes)[::-1]:
        at = rng.uniform(-0.6, 0.6, 3) * half_field[::-1] * (len(parts) > 0 or rng.random())
        corners = at + np.outer([-0.5, 0.5], size * rng.uniform(0.6, 1, 3))
        shape = Cuboid(corners) if rng.random() < 0.35 else Sphere(as_point(at), size)
        may_nest = len(parts) == 1 and rng.random() < 0.5
        if may_nest and size < np.ptp(parts[0].shape.bounds[:, 0]) / 2:
            whole = parts[0]  # a large object is more likely an organ with a lesion in it
            span_mm = np.ptp(whole.shape.bounds, axis=0).min()
            at = whole.shape.bounds.mean(axis=0) + rng.uniform(-0.25, 0.25, 3) * (span_mm - size)
            uptake = whole.uptake * rng.uniform(1.8, 4.5)
            parts.append(EvenPart(Sphere(as_point(at), size), uptake))
            odds = np.interp(span_mm, [70, 130], [0.12, 1.6])
            nested = (parts[1].shape, whole.uptake, uptake, odds, (whole.shape,))
            intents.append(Intent("test object", *nested, site=whole.shape))
        elif all(depth_at(part.shape, at) < -0.9 * size for part in parts):
            parts.append(EvenPart(shape, log_normal(rng, 6, 0.7, 1.8, 100)))
            intents.append(Intent("test object", shape, background, parts[-1].uptake))
    fwhm_mm = np.full(3, rng.choice([0, rng.uniform(4, 9), rng.uniform(0, 20)]))
    array = _implanted(np.full(grid.shape, background, np.float32), grid, parts, fwhm_mm, 0)
    noise = log_uniform(rng, 0.01, 0.25) * (rng.random() < 0.6)
    white = rng.standard_normal(grid.shape, np.float32)
    array += noise * white * array.clip(0) ** rng.choice([0, 0.5])
    return _example(rng, array, grid, np.ones(grid.shape, bool), parts, intents, noise, fwhm_mm[1])


def _example(
    rng: np.random.Generator,
    array: Floats,
    grid: Grid,
    plain: np.ndarray,
    parts: Sequence[Part],
    intents: list[Intent],
    noise: float,
    fwhm_mm: float,
) -> Example:
    labels = [label(rng, intent, array, grid, noise, _PAINT_MM) for intent in intents]
    clicks = background_clicks(rng, array, grid, [part.shape for part in parts], plain)
    seen, fwhm_mm = tuple(filter(None, labels)), np.hypot(fwhm_mm, grid.spacing_mm[1] / 2)
    return Example("implant", array.astype(np.float16), grid.spacing_mm, seen, clicks, fwhm_mm)


def _implanted(
    array: Floats, grid: Grid, parts: Sequence[Part], fwhm_mm: np.ndarray, overshoot: float
) -> Floats:
    """`array`, with each part painted on a fine lattice and blurred, in place of the tissue."""
    array = array.copy()
    for part in parts:
        low, high = part.shape.bounds[:, ::-1] + [[-1.5], [1.5]]
        step = np.clip((high - low).mean() / 40, _PAINT_MM, 4)
        lattice = Grid.axial(tuple(((high - low) // step + 2).astype(int)), (step,) * 3, low[::-1])
        points = centres(lattice)
        share = np.clip(0.5 + part.shape.depth(points) / np.float32(step), 0, 1)
        level, filled = share.copy(), share > 0
        level[filled] *= part.uptake(points[:, filled]) if callable(part.uptake) else part.uptake

        start, reach = low - grid.affine[2::-1, 3], 1.5 * fwhm_mm + grid.spacing_mm
        ends = np.array([start - reach, start + high - low + reach]) / grid.spacing_mm
        window = grid.clip(ends[0], ends[1] + 1)
        axes = zip(window, grid.spacing_mm, start, lattice.shape, fwhm_mm, strict=True)
        matrices = [_blur_matrix(*axis, step, overshoot) for axis in axes]
        share, level = (transform(v.reshape(lattice.shape), matrices) for v in (share, level))
        array[window] += level - share * array[window]
    return array.clip(0)


def _blur_matrix(
    span: slice,
    voxel_mm: float,
    start: float,
    count: int,
    fwhm_mm: float,
    step: float,
    overshoot: float,
) -> Floats:
    """The matrix that blurs `count` points of a lattice into the voxels of `span`."""
    offsets = np.arange(span.start, span.stop)[:, None] * voxel_mm - start
    offsets = offsets - step * np.arange(-40, count + 40)
    sigma = max(np.hypot(fwhm_mm / FWHM_PER_SIGMA, voxel_mm / 12**0.5), step / 2)
    narrow, wide = (np.exp(-0.5 * (offsets / width) ** 2) + 1e-12 for width in (sigma, 1.8 * sigma))
    narrow, wide = (bell / bell.sum(axis=1, keepdims=True) for bell in (narrow, wide))
    return np.asarray((narrow + overshoot * (narrow - wide))[:, 40:-40], np.float32)
