"""A made-up whole-body FDG patient with organs, and moved or changed copies of any scan."""

from contextlib import contextmanager
from dataclasses import replace
from unittest import mock

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from petvol import Grid, Image, Mask, Unit, io
from petvol.anatomy.body_map import BodyMap
from petvol.anatomy.lattice import Lattice
from petvol.core import Source
from petvol.core.tracer import Tracer
from petvol.io import resample_image

GRID = Grid.axial((130, 64, 64), (7, 7, 7), (-220.5, -220.5, -903))
SOURCE = Source(weight_kg=75, height_cm=175, sex="M", uptake_min=60, tracer=Tracer("FDG"))

# Points in LPS mm, before any `pose`.
BRAIN, HEART, BLADDER = (0, 0, -85), (42, -35, -385), (0, -35, -765)
KIDNEYS = (-68, 50, -565), (70, 50, -550)
LIVER, SPLEEN, AORTA = (-75, -5, -470), (105, 40, -470), (22, 35, -350)
LUNG, MUSCLE, AIR = (-85, 5, -330), (-90, 0, -850), (190, -190, -500)
NECK, AXILLA, GROIN = (35, 0, -195), (-135, 0, -270), (85, -45, -790)
"""Places for lesions that touch no organ, as are `LUNG` and `MUSCLE`."""

FDG = {
    "muscle": 0.7,
    "lung": 0.4,
    "blood": 1.7,
    "bowel": 1.3,
    "marrow": 1.4,
    "liver": 2.3,
    "spleen": 1.9,
    "kidney": 6.0,
    "heart": 8.0,
    "brain": 9.0,
    "urine": 30.0,
}
PSMA = FDG | {"muscle": 0.4, "lung": 0.35, "blood": 1.4, "bowel": 1.0, "marrow": 0.7}
PSMA |= {"liver": 12, "spleen": 9, "kidney": 25, "heart": 1.0, "brain": 0.1, "urine": 12}

_PARTS = [  # tissue, centre, radii; each covers those before it
    ("muscle", (0, 0, -95), (78, 98, 105)),
    ("muscle", (0, 10, -210), (55, 58, 90)),
    ("muscle", (0, 5, -290), (185, 95, 75)),
    ("muscle", (0, 0, -440), (162, 115, 230)),
    ("muscle", (0, 0, -590), (150, 108, 240)),
    ("muscle", (0, 5, -740), (170, 112, 130)),
    *[("muscle", (x, 0, -900), (80, 85, 220)) for x in (-88, 88)],
    *[("lung", (x, 5, -365), (58, 78, 105)) for x in (-80, 80)],
    ("bowel", (10, -35, -620), (95, 45, 75)),
    ("marrow", (0, 62, -500), (18, 18, 280)),
    ("blood", (15, -25, -370), (48, 45, 60)),
    ("liver", (-70, 0, -475), (72, 85, 70)),
    ("liver", (-10, -45, -465), (70, 40, 35)),
    ("blood", (22, 35, -420), (14, 14, 150)),
    ("spleen", SPLEEN, (28, 42, 45)),
    *[("kidney", at, (27, 25, 52)) for at in KIDNEYS],
    ("heart", HEART, (40, 44, 38)),
    ("blood", (38, -30, -382), (27, 33, 25)),
    ("brain", BRAIN, (64, 82, 58)),
    ("urine", BLADDER, (34, 32, 26)),
]
_ARMS = {
    "up": [("muscle", (x, 10, -150), (40, 42, 170)) for x in (-165, 165)],
    "down": [("muscle", (x, 10, -500), (36, 42, 280)) for x in (-186, 186)],
}


def pose(shift=(0, 0, 0), degrees=(0, 0, 0), about=(0, 0, -450)):
    """A 4x4 rigid motion: turns round the x, y and z axes through `about`, then a shift in mm."""
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    matrix[:3, 3] = np.add(about, shift) - matrix[:3, :3] @ about
    return matrix


def posed(point, motion):
    """Where a point, or many, lie after a `pose`."""
    return np.asarray(point) @ motion[:3, :3].T + motion[:3, 3]


def whole_body(
    lesions=(), *, scale=1.0, motion=None, grid=None, seed=0, noise=0.08, arms="up", size=1.0, **suv
):
    """A patient from the top of the head to the thighs, in SUVbw.

    Each lesion is a sphere, `(centre, radius_mm, suv)`, placed before the `motion` (a `pose`).
    Unless a `grid` is given, the field of view follows the motion's shift. `scale` multiplies the
    image and `size` the body; other keywords replace uptakes of `FDG`, as `liver=3` or `**PSMA`.
    Without lesions, preselection gives the brain, heart, two kidneys and bladder.
    """
    motion = np.eye(4) if motion is None else motion
    centre = GRID.corners.mean(axis=0)
    if grid is None:
        origin = GRID.affine[:3, 3] + posed(centre, motion) - centre
        grid = Grid.axial(GRID.shape, GRID.spacing_mm, origin)
    unposed = Grid(grid.shape, np.diag([*[1 / size] * 3, 1]) @ np.linalg.solve(motion, grid.affine))
    array, uptake = np.zeros(grid.shape, np.float32), FDG | suv
    for tissue, at, radii in _ARMS[arms] + _PARTS:
        _paint(array, unposed, at, radii, uptake[tissue])
    for at, radius_mm, value in lesions:
        _paint(array, unposed, at, (radius_mm,) * 3, value)
    array = ndimage.gaussian_filter(array, 2.5 / grid.spacing_mm)
    return Image(scale * _noisy(array, noise, seed), grid, Unit.SUV_BW, SOURCE)


def write_organs(folder, motion=None):
    """The organs of `whole_body`, a file each as TotalSegmentator writes them, on a grid of 5 mm.

    The hot ones are a little larger than life, so that they hold the blur.
    """
    grid = Grid.axial((182, 90, 90), 5, GRID.affine[:3, 3])
    posed_grid = Grid(grid.shape, (np.eye(4) if motion is None else motion) @ grid.affine)
    names = {"brain": "brain", "heart": "heart", "kidney": "kidney", "urine": "urinary_bladder"}
    for tissue, name in (names | {"liver": "liver"}).items():
        inside = np.zeros(grid.shape, np.float32)
        for at, radii in (part[1:] for part in _PARTS if part[0] == tissue):
            _paint(inside, grid, at, np.add(radii, 9 * (tissue in names)), 1)
        mask = Mask.from_array(inside > 0.5, posed_grid)
        io.write_labels([mask], posed_grid, folder / f"{name}.nii.gz")
    return folder


@contextmanager
def threshold_network():
    """Stands in for the organ network, so that a test does not depend on its weights.

    It sees no organ, and takes all uptake above 3 for lesion. Organs are then given as masks.
    """

    def map_body(image, *, tracer):
        lattice = Lattice.covering(image.grid)
        uptake = lattice.resample(image.array)
        lesion = (uptake > 3) * (1 - 1 / (2 + uptake))
        classes, confidence = np.zeros(uptake.shape, np.uint8), np.ones_like(uptake)
        return BodyMap(tracer or "FDG", lattice, uptake, classes, confidence, lesion)

    with mock.patch.multiple("petvol.anatomy.organs", map_body=map_body, _body_maps={}):
        yield


def _paint(array, grid, centre, radii, value):
    """An ellipsoid, whose edge covers voxels in part."""
    index, reach = grid.to_index(centre), 2 + np.abs(np.linalg.inv(grid.affine[:3, :3])) @ radii
    window = grid.clip(index - reach, index + reach + 1)
    axes = np.ogrid[window]
    offsets = [
        sum(step * (i - c).astype(np.float32) for step, i, c in zip(row, axes, index, strict=True))
        for row in (grid.affine[:3, :3] / np.c_[list(radii)]).astype(np.float32)
    ]
    depth_mm = (1 - np.sqrt(sum(offset**2 for offset in offsets))) * min(radii)
    share = np.clip(depth_mm / grid.spacing_mm.min() + 0.5, 0, 1)
    array[window] += share * (value - array[window])


def _noisy(array, noise, seed):
    """`noise` is the SD at SUV 1, and it grows as the root of the uptake."""
    grain = np.random.default_rng(seed).standard_normal(array.shape, np.float32)
    return (array + noise * np.sqrt(array.clip(0)) * grain).clip(0)


def with_lesions(image, lesions):
    """The scan with blurred spheres, `(centre, radius_mm, suv)`, in place of its own uptake."""
    array = image.array.copy()
    for at, radius_mm, value in lesions:
        voxel = tuple(slice(i, i + 1) for i in image.grid.voxel_at(at))
        window = image.grid.pad(voxel, radius_mm + 15)
        share = np.zeros_like(array[window])
        _paint(share, image.grid.crop(window), at, (radius_mm,) * 3, 1)
        share = ndimage.gaussian_filter(share, 2.5 / image.grid.spacing_mm)
        array[window] += share * (value - array[window])
    return replace(image, array=array)


def rescanned(image, motion, spacing_mm, *, scale=1.0, noise=0.15, seed=0):
    """The scan after a `pose`, on a new axial grid with the same field of view, with more noise."""
    extent = np.ptp(image.grid.corners, axis=0)[::-1]
    shape = (extent // spacing_mm).astype(int) + 1
    centre = posed(image.grid.corners.mean(axis=0), motion)
    grid = Grid.axial(shape, spacing_mm, centre - ((shape - 1) * spacing_mm / 2)[::-1])
    moved = replace(image, grid=Grid(image.grid.shape, motion @ image.grid.affine))
    array = _noisy(resample_image(moved, grid).array, noise, seed)
    return Image(scale * array, grid, image.unit, replace(image.source, dicom=None))


def between(image, low_mm, high_mm):
    """The slices of an axial scan that lie between two heights."""
    z = image.grid.to_patient(np.outer(range(image.grid.shape[0]), (1, 0, 0)))[:, 2]
    kept = np.flatnonzero((z >= low_mm) & (z <= high_mm))
    window = (slice(int(kept[0]), int(kept[-1]) + 1), *image.grid.whole[1:])
    return Image(image.array[window], image.grid.crop(window), image.unit)
