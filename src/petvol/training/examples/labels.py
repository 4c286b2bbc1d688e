"""The lesions that a reader could mean by a click, and their ground truth on an image."""

from dataclasses import dataclass

import numpy as np

from petvol.core import Grid
from petvol.methods.localiser.lattice import between_faces, extent, outer_faces
from petvol.methods.localiser.patch import outer
from petvol.simulation.phantoms.scene import Uptake
from petvol.simulation.phantoms.shapes import Shape, centres, occupancy
from petvol.simulation.phantoms.tumour import random_direction
from petvol.training.examples.solids import depth_at, random_points, shifted

LATTICE = 28
CLICKS = 16
CORRECTIONS = 6
_PROBES = 600
_PATCHY_ML = 25


@dataclass(frozen=True)
class Intent:
    """One structure that a click could mean."""

    kind: str
    shape: Shape
    background: float
    uptake: Uptake | None = None
    """Given only for a single lesion of known uptake. Only such lesions train the interval."""
    odds: float = 1.0
    """How often readers mean it, relative to other structures."""
    rivals: tuple[Shape, ...] = ()
    """Shapes that might be outlined by mistake. Corrections fall where they differ from it."""
    corrected: bool = False
    """Whether a click alone means the first rival, and this only after a correction."""
    site: Shape | None = None
    """The largest thing that the click could mean, if that is not `shape`."""


@dataclass(frozen=True)
class Label:
    """The ground truth of an intent. Positions are those of `localiser.lattice`."""

    kind: str
    odds: float
    depth: np.ndarray
    """The signed distance inside its surface in mm, on a lattice of its own."""
    origin: np.ndarray
    step: np.ndarray
    centre: np.ndarray
    half_extent: np.ndarray
    faces: np.ndarray
    site: np.ndarray
    """The faces of the box round the largest structure that the click could mean."""
    volume_ml: float
    mean: float
    contrast: float
    exact: bool
    clicks: np.ndarray
    corrections: np.ndarray
    included: np.ndarray
    """Whether each correction is a point to include, rather than one to exclude."""
    corrected: bool


def label(
    rng: np.random.Generator,
    intent: Intent,
    array: np.ndarray,
    grid: Grid,
    noise: float | None,
    paint_mm: float,
) -> Label | None:
    """The ground truth, clicks and corrections of a lesion, or None if it cannot be seen.

    A lesion that someone has contoured on a real scan has no `noise`, and counts as seen.
    """
    shape, background, corner = (intent.shape, intent.background, grid.affine[2::-1, 3])
    low, high = shape.bounds[:, ::-1] + [[-3], [3]]
    step = (high - low) / (LATTICE - 1)
    lattice = Grid.axial((LATTICE,) * 3, step, low[::-1])
    points = centres(lattice)
    depth = shape.depth(points).reshape(lattice.shape)
    # Painting a curved surface with a soft edge adds a little volume, so the truth gets it too.
    depth += paint_mm**2 / (6 * max(8, (high - low).mean() - 6))
    nodes = (low - corner)[:, None] + step[:, None] * np.arange(LATTICE)
    ramp_mm = np.maximum(step, grid.spacing_mm)[:, None]
    in_image = between_faces(outer_faces(grid.shape, grid.spacing_mm), nodes, ramp_mm)
    share = np.clip(0.5 + depth / step.mean(), 0, 1) * outer(in_image)

    window, filled = occupancy(shape, grid, samples=1)
    inside = filled >= 0.5
    if not inside.any() or share.max() < 0.5:
        return None
    volume_ml = float(share.sum() * lattice.voxel_ml)
    seen, width = array[window], 12.4 * np.cbrt(volume_ml)
    cool, hot = np.percentile(seen[inside], [30, 85])
    typical = max(seen[inside].mean(), hot / 1.3 * (volume_ml > _PATCHY_ML))
    if noise is not None:
        min_excess = max(0.22 * background, 28 * noise * max(1, background) ** 0.5 / width)
        if typical < background + min_excess:
            return None
        outside = seen[filled == 0]
        if volume_ml < _PATCHY_ML and outside.size and typical < np.percentile(outside, 88):
            return None  # it is hidden by the spill from something hotter

    # Clicks fall on visible uptake: on the hottest voxel, within the lesion, or on its blurred
    # edge. A few fall in a cold core.
    middle = max((cool + background) / 2, (hot + 2 * background) / 3)
    odds = np.where(inside, 1, 0.3 * (filled > 0)) * np.where(seen > middle, 1, 0.04)
    if intent.corrected:
        rival = centres(grid.crop(window))
        odds *= 1e-6 + (intent.rivals[0].depth(rival) > 0).reshape(odds.shape)
    picks = rng.choice(odds.size, CLICKS, p=odds.ravel() / odds.sum())
    if not intent.corrected:
        picks[-CLICKS // 4 :] = np.argmax(seen * inside)
    voxels = np.transpose(np.unravel_index(picks, odds.shape)) + [s.start for s in window]

    corrections = _corrections(rng, intent)
    uptake = seen[inside].mean() if intent.uptake is None else intent.uptake
    if callable(uptake):
        core = share.ravel() > 0
        uptake = np.average(uptake(points[:, core]), weights=share.ravel()[core])
    used = np.nonzero(share >= 0.5)
    ends = np.transpose([at[[i.min(), i.max()]] for at, i in zip(nodes, used, strict=True)])
    return Label(
        intent.kind,
        intent.odds,
        depth.astype(np.float16),
        low - corner,
        step,
        *extent(share, nodes),
        ends + np.outer([-0.5, 0.5], step),
        (intent.site or shape).bounds[:, ::-1] - corner,
        volume_ml,
        float(uptake),
        float(uptake / max(background, 1e-3)),
        intent.uptake is not None,
        voxels * grid.spacing_mm,
        corrections[:, ::-1] - corner,
        depth_at(shape, corrections) > 0,
        intent.corrected,
    )


def _corrections(rng: np.random.Generator, intent: Intent) -> np.ndarray:
    """Points deep in what a rival would miss or wrongly include, for each rival in turn."""
    shape, points = intent.shape, []
    astray = shifted(
        shape, random_direction(rng) * np.ptp(shape.bounds, axis=0) * rng.uniform(0.2, 0.6)
    )
    rivals = [*intent.rivals, astray]
    for rival in rivals:
        probes = np.vstack([random_points(rng, s, _PROBES) for s in (shape, rival)])
        ours, theirs = depth_at(shape, probes), depth_at(rival, probes)
        odds = (np.minimum(abs(ours), abs(theirs)) * (ours * theirs < 0) + 1e-3).astype(float) ** 4
        points.append(rng.choice(probes, CORRECTIONS, p=odds / odds.sum()))
    return np.stack(points, axis=1).reshape(-1, 3)[:CORRECTIONS]
