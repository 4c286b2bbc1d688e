"""A small made-up patient with known hot spots, for testing commands and the viewer."""

import csv
import json

import numpy as np
from dicom_builders import SUV_PER_BQ_ML, ct_slices, save, slices
from lesion_builders import centred_grid
from lesion_builders import scan as painted
from scipy import ndimage

from petvol import Grid, Image, Mask, Unit

GRID = Grid.axial((60, 40, 48), (3, 4, 4), (-94, -78, -390))
CT_GRID = Grid.axial((110, 100, 120), (1.5, 1.5, 1.5), (-90.3, -75.1, -383.2))

BRAIN, TUMOUR, NODE, BLADDER = (2, 2, -240), (42, -18, -291), (-42, 22, -321), (-2, -10, -360)
LIVER = (-42, -30, -285)
"""Plain background, at SUV 1."""

_SPOTS = {BRAIN: (15, 9), TUMOUR: (17, 8), NODE: (8, 10), BLADDER: (14, 30)}  # radius, SUV


def ball(centre, radius_mm, grid=GRID):
    points = grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1))
    return Mask.from_array(np.linalg.norm(points - centre, axis=-1) <= radius_mm, grid)


def image():
    """At SUV 4 and 3 mL the regions are brain, tumour and bladder: the node is too small."""
    array = 1 + sum((suv - 1.0) * ball(at, mm).array for at, (mm, suv) in _SPOTS.items())
    array += np.random.default_rng(0).normal(0, 0.2, GRID.shape)
    return Image(ndimage.gaussian_filter(array, 2.6 / GRID.spacing_mm), GRID, Unit.SUV_BW)


def write_pet(folder, **changes):
    """The header's name is Müller^Zoë, and its ID P0471."""
    stored = np.rint(image().array / SUV_PER_BQ_ML / 5)
    described = {"RescaleSlope": 5, "SeriesDescription": "PET Müller"}
    return save(slices(stored, GRID, **described | changes), folder)


def write_ct(folder, **changes):
    """Water, with bone where the tumour is."""
    return save(ct_slices(1024 + 700 * ball(TUMOUR, 17, CT_GRID).array, CT_GRID, **changes), folder)


def typed(point):
    return ",".join(map(str, point))


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def record(folder):
    return json.loads((folder / "result.json").read_text(encoding="utf-8"))


def restored(scan, order, signs):
    """The same scan, stored with its axes in another order and direction."""
    array = scan.array.transpose(order)[tuple(slice(None, None, sign) for sign in signs)]
    affine = scan.grid.affine[:, [*order, 3]]
    affine[:, 3] += affine[:, :3] @ np.where(np.less(signs, 0), np.subtract(array.shape, 1), 0)
    affine[:, :3] *= signs
    return Image(array, Grid(array.shape, affine), scan.unit)


def marked():
    """A hot cube of 12 mm at the patient's left, front and head, on voxels of three sizes."""
    array = np.ones((12, 16, 30))
    array[9:11, 2:6, 22:28] = 9
    return Image(array, Grid.axial(array.shape, (6, 3, 2)), Unit.SUV_BW)


def mass(nodule):
    """230 mL at 3:1 round the origin, with 11.5 mL at 11:1 in it."""
    return painted(((0, 0, 0), 76, 3), (nodule, 28, 11), grid=centred_grid(172, (4, 4, 4)))
