"""Random lattices, clicks, boxes and corrections, like those that the network gets in use."""

from dataclasses import astuple, dataclass

import numpy as np

from petvol.methods.localiser.lattice import Lattice, outer_faces
from petvol.training.examples.labels import CLICKS, CORRECTIONS

POINTS = 3


@dataclass(frozen=True)
class Prompts:
    """The prompts for a batch of lesions. An absent click, box or point is NaN."""

    lattice: Lattice
    click: np.ndarray
    box: np.ndarray
    points: np.ndarray
    """The positions of corrections (batch x POINTS x 3)."""
    included: np.ndarray
    """Whether each correction is a point to include, rather than one to exclude."""
    crop: np.ndarray
    """The first and the last voxel that the image keeps (batch x 2 x 3)."""
    present: np.ndarray
    """Whether the prompt is on a lesion, rather than on the background."""
    fitted: np.ndarray
    """Whether the lattice fits as in the method's last pass. Only these train the interval."""
    error_mm: np.ndarray
    """The typical error of the rough outline that is to be refined."""


def to_refine(rng: np.random.Generator, lesions: np.ndarray) -> Prompts:
    """A rough outline of each lesion, in a lattice that roughly fits."""
    count, centre, half = len(lesions), lesions["centre"], lesions["half_extent"]
    rough = rng.random(count) < 0.2
    # The fit is loose, or the network would learn to read the lesion's size off the lattice.
    slack = np.where(rough, 1.7, 1)[:, None]
    guess = half * np.exp(0.06 + slack * _scatter(rng, count, 0.19, 0.08))
    lattice = Lattice.around(centre + slack * rng.normal(0, 0.6 + 0.17 * half), guess)
    crop, thin = _crop(rng, lesions, lesions["faces"], centre, 0.12)
    nothing = np.full((count, 3), np.nan)
    error_mm = slack[:, 0] * (1.5 + 0.08 * half.mean(axis=1))
    present, fitted = np.ones(count, bool), lesions["exact"] & ~rough & ~thin
    box, points = np.stack([nothing] * 2, 1), _points(rng, lesions, 0.15)
    return Prompts(lattice, nothing, box, *points, crop, present, fitted, error_mm)


def to_propose(rng: np.random.Generator, lesions: np.ndarray) -> Prompts:
    """A click or a box, on each lesion or on the background near it."""
    count, image = len(lesions), lesions["image"]
    present = ~(lesions["has_background"] & (rng.random(count) < 0.15))
    picks = np.arange(count), rng.integers(CLICKS, size=count)
    background, room_mm = np.split(lesions["background_clicks"][picks], [3], axis=1)
    click = np.where(present[:, None], lesions["clicks"][picks], background)
    click = click + rng.uniform(-0.5, 0.5, (count, 3)) * image["step"]
    speck = click[:, None] + rng.uniform(3, 9, (count, 2, 3)) * [[-1], [1]]
    faces, site = (np.where(present[:, None, None], lesions[k], speck) for k in ("faces", "site"))

    size = np.ptp(faces, axis=1)[:, None]
    looseness = rng.choice([0.15, 0.5, 1], (count, 1, 1), p=[0.5, 0.35, 0.15])
    scale = np.where(size < 60, size, 30 + size / 2)
    margins = rng.uniform(-0.07, looseness, (count, 2, 3)) * scale
    margins += rng.uniform(0, 32 * looseness, (count, 2, 3))
    box = faces + margins * [[-1], [1]]
    empty = click[:, None] + room_mm[:, None] * rng.uniform(0.6, 1, (count, 2, 3)) * [[-1], [1]]
    box = np.where((~present & (room_mm[:, 0] > 20))[:, None, None], empty, box)
    unclicked = rng.random(count) < np.where(present, 0.15, 0.3)
    boxed = Lattice.around(box.mean(axis=1), np.ptp(box, axis=1) / 2)
    clicked = Lattice.at_click(click)
    lattice = Lattice(*np.where(unclicked[:, None], astuple(boxed), astuple(clicked)))
    # A box that comes with a click may be far larger, or have no end along an axis.
    box += ~unclicked[:, None, None] * (rng.random((count, 1, 3)) < 0.15) * [[-300], [300]]
    box[~unclicked & (rng.random(count) > 0.14)] = np.nan

    crop, _ = _crop(rng, lesions, site, click, 0.35)
    points, included = _points(rng, lesions, 0.18)
    points[~present] = click[unclicked] = np.nan
    never = np.zeros(count, bool)
    return Prompts(lattice, click, box, points, included, crop, present, never, np.zeros(count))


def _scatter(rng: np.random.Generator, count: int, size: float, stretch: float) -> np.ndarray:
    return rng.normal(0, size, (count, 1)) + rng.normal(0, stretch, (count, 3))


def _points(
    rng: np.random.Generator, lesions: np.ndarray, share: float
) -> tuple[np.ndarray, np.ndarray]:
    """Corrections for a `share` of the lesions, and for each that needs one."""
    count, needed = len(lesions), lesions["corrected"]
    first = np.where(needed, 0, rng.integers(CORRECTIONS, size=count))
    picks = np.arange(count)[:, None], (first[:, None] + np.arange(POINTS)) % CORRECTIONS
    used = rng.choice([1, 2, 3], count, p=[0.55, 0.33, 0.12])
    used *= needed | (rng.random(count) < share)
    points = lesions["corrections"][picks].astype(float)
    points[np.arange(POINTS) >= used[:, None]] = np.nan
    return points, lesions["included"][picks]


def _crop(
    rng: np.random.Generator, lesions: np.ndarray, faces: np.ndarray, at: np.ndarray, share: float
) -> tuple[np.ndarray, np.ndarray]:
    """The voxels that each image keeps, and whether those are only a thin slab.

    A `share` of the images are cropped round `faces`, and a few are cut to a slab through `at`.
    """
    count, image = len(lesions), lesions["image"]
    margins = rng.uniform(6, 70, (count, 1, 1)) * rng.uniform(0.6, 1.4, (count, 2, 3))
    cropped = (rng.random(count) < share)[:, None, None]
    whole = outer_faces(image["shape"], image["step"])
    kept = np.where(cropped, faces + margins * [[-1], [1]], whole)
    thin = (rng.random(count) < 0.025) & ~lesions["corrected"]
    kept[thin, :, 0] = (at[:, :1] + rng.uniform(-12, 12, (count, 1)).clip(0) * [-1, 1])[thin]
    index = np.rint(kept / image["step"][:, None]).astype(int)
    return index.clip(0, image["shape"][:, None] - 1), thin
