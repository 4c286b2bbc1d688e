"""Contours are filled in their own planes, whatever the image's slices."""

import numpy as np
import pydicom
import pytest
from contour_builders import structure_set
from dicom_builders import item, oblique, save, slices
from scipy.spatial.transform import Rotation

import petvol
from petvol import Grid, Image, Mask, PetvolError, io
from petvol.core.registered_ct import RegisteredCt

GRID = Grid.axial((70, 70, 70), (3, 4, 4), (-138, -138, -103.5))
CENTRE = np.array([0.7, -0.3, 0.4])
AXES = {"x": (1, 0, 0), "y": (0, 1, 0), "diagonal": (0.6, -0.8, 0)}
ISLANDS = [(-80, -30, 24), (0, 0, 24), (80, 40, 24)]
"""Squares as x, y and side in mm."""


def turn(degrees, axis="x"):
    return Rotation.from_rotvec(np.radians(degrees) * np.array(AXES[axis]))


def contours(squares, heights, rotation, decimals=6):
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2
    flat = (np.c_[corners * side + (x, y), [z] * 4] for z in heights for x, y, side in squares)
    return [(rotation.apply(polygon) + CENTRE).round(decimals) for polygon in flat]


def prisms(squares, low, high, rotation, grid=GRID, margin=0):
    """The voxels whose centres are in the solid, found by turning each centre back."""
    centres = grid.to_patient(np.indices(grid.shape).reshape(3, -1).T)
    u, v, w = rotation.inv().apply(centres - CENTRE).T.reshape(3, *grid.shape)
    inside = sum(np.maximum(abs(u - x), abs(v - y)) < side / 2 + margin for x, y, side in squares)
    return (inside % 2 == 1) & (w > low - margin) & (w < high + margin)


def read(folder, polygons, grid=GRID):
    return petvol.read_masks(structure_set(folder, [("a", polygons)]), grid)["a"]


def assert_fills(mask, squares, low, high, rotation, grid=GRID):
    """But for centres within the rounding of the surface."""
    least, most = (prisms(squares, low, high, rotation, grid, margin) for margin in (-0.03, 0.03))
    assert least.any()
    assert not ((least & most) > mask.array).any()
    assert not (mask.array > (least | most)).any()


@pytest.mark.parametrize("axis", AXES)
@pytest.mark.parametrize("degrees", [0, 0.05, 0.2, -1, 5, 20, 45, -70, 90])
def test_islands_keep_their_voxels_at_any_tilt(tmp_path, degrees, axis):
    rotation = turn(degrees, axis)
    mask = read(tmp_path, contours(ISLANDS, np.arange(-15, 16, 3), rotation, decimals=2))
    assert_fills(mask, ISLANDS, -16.5, 16.5, rotation)
    assert mask.volume_ml == pytest.approx(3 * 24 * 24 * 33 / 1000, rel=0.1)


@pytest.mark.parametrize("degrees", [0.2, 0.33, 3, 20])
@pytest.mark.parametrize(
    ("squares", "heights", "low", "high"),
    [
        ([(0, 0, 60), (4, 0, 30), (4, 0, 10)], [-5, 0, 5], -7.5, 7.5),
        (ISLANDS, [0, 3, 6, 12, 18, 24], -1.5, 27),
        (ISLANDS, [0], -1.5, 1.5),
        ([(x, y, 5) for x, y, _ in ISLANDS], range(12), -0.5, 11.5),
    ],
    ids=["a hole with an island", "uneven planes", "one plane", "small islands on thin planes"],
)
def test_any_shape_is_filled_at_a_tilt(tmp_path, degrees, squares, heights, low, high):
    rotation = turn(degrees, "diagonal")
    mask = read(tmp_path, contours(squares, heights, rotation, decimals=2)[::-1])
    assert_fills(mask, squares, low, high, rotation)


def test_a_tilted_roi_keeps_the_break_between_its_parts(tmp_path):
    rotation = turn(12, "y")
    mask = read(tmp_path, contours(ISLANDS, [0, 2, 4, 20, 22], rotation))
    expected = prisms(ISLANDS, -1, 5, rotation) | prisms(ISLANDS, 19, 23, rotation)
    assert (mask.array != expected).sum() <= 2


def test_each_roi_has_its_own_tilt_on_any_grid(tmp_path):
    affine = oblique(GRID.shape, (-3, 4, 3.5)).affine.copy()
    affine[:3, 3] = -affine[:3, :3] @ [35, 35, 35]
    grid, tilts = Grid(GRID.shape, affine), {"a": turn(0), "b": turn(7, "y"), "c": turn(90)}
    rois = [(name, contours([(0, 5, 40)], range(0, 21, 4), tilts[name])) for name in tilts]
    for name, mask in petvol.read_masks(structure_set(tmp_path, rois), grid).items():
        assert_fills(mask, [(0, 5, 40)], -2, 22, tilts[name], grid)


def test_a_registered_ct_takes_tilted_contours_in_its_own_coordinates(tmp_path):
    rotation, moved = turn(8), oblique(GRID.shape, (3, 4, 4))
    own = Image(np.zeros(GRID.shape), GRID, "HU")
    ct = RegisteredCt(own.array, moved, own.unit, own_grid=GRID, placed_by="", uptake_in_body=1)
    mask = read(tmp_path, contours(ISLANDS, [0, 3, 6], rotation), ct)
    assert mask.grid is moved
    assert_fills(mask, ISLANDS, -1.5, 7.5, rotation)


def test_contours_in_crossing_planes_are_refused(tmp_path):
    crossing = [*contours(ISLANDS, [0], turn(0)), *contours(ISLANDS, [0], turn(90))]
    with pytest.raises(PetvolError, match="parallel planes"):
        read(tmp_path, crossing)


@pytest.mark.parametrize("stated_by", [None, "slab thickness", "source planes"])
@pytest.mark.parametrize("used", [[3], [0, 2, 4, 6], [1, 3], [0, 1, 3, 4, 7]], ids=str)
def test_our_own_files_read_back_voxel_for_voxel(tmp_path, used, stated_by):
    """With their scan they need state no spacing. On a bare grid, either attribute gives it."""
    image = petvol.read(save(slices(np.ones((8, 6, 7)), oblique((8, 6, 7))), tmp_path / "scan"))
    drawn = np.zeros(image.grid.shape, bool)
    drawn[used] = np.random.default_rng(0).random((len(used), 6, 7)) < 0.4
    io.write_rtstruct({"a": Mask.from_array(drawn, image.grid)}, image, path := tmp_path / "rs.dcm")
    (roi,) = (made := pydicom.dcmread(path)).ROIContourSequence
    roi.pop("SourcePixelPlanesCharacteristicsSequence", None)
    if stated_by == "source planes":
        roi.SourcePixelPlanesCharacteristicsSequence = [item(SpacingBetweenSlices=3)]
    for contour in roi.ContourSequence:
        contour.pop("ContourSlabThickness", None)
        if stated_by == "slab thickness":
            contour.ContourSlabThickness = 3
    made.save_as(path)
    for on in (image, image.grid) if stated_by else (image,):
        assert np.array_equal(petvol.read_masks(path, on)["a"].array, drawn)
