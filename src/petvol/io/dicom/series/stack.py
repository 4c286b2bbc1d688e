"""Putting planes in order, and finding the grid that they lie on."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise

import numpy as np

from petvol.core import Doubles, Grid, Ints, PetvolError
from petvol.core.uneven_grid import UnevenGrid
from petvol.io.dicom.files.planes import Plane
from petvol.io.dicom.series.ct_phases import choose_phase, labelled_phases
from petvol.io.dicom.series.missing_slices import finest_range, missing_slice
from petvol.io.dicom.series.times import acquisition_time
from petvol.io.formats import choose_frame
from petvol.io.limits import check_geometry
from petvol.storage.files import StrPath

_SAME_PLACE_MM = 0.005
_LAYOUT = ("ImageOrientationPatient", "PixelSpacing", "Rows", "Columns")
_PHASES = (
    "FrameReferenceTime",
    "TriggerTime",
    "NominalCardiacTriggerDelayTime",
    "NominalRespiratoryTriggerDelayTime",
)


def _numbers(plane: Plane, keyword: str, count: int) -> tuple[float, ...]:
    numbers = plane.header.numbers(keyword)
    if len(numbers) != count:
        raise PetvolError(
            f"{plane} has no valid {keyword}, so its position is unknown. "
            "Export the reconstructed slices again."
        )
    return numbers


def positions(planes: Sequence[Plane]) -> Doubles:
    return np.array([_numbers(plane, "ImagePositionPatient", 3) for plane in planes])


def plane_axes(planes: Sequence[Plane]) -> Doubles:
    """As columns: the planes' unit normal, then the steps in mm between rows and columns."""
    stated = [tuple(map(plane.header.values, _LAYOUT)) for plane in planes]
    if stated.count(stated[0]) == len(planes):  # as is usual, and much quicker
        planes = planes[:1]
    layouts = np.array(
        [
            (*_numbers(p, "ImageOrientationPatient", 6), *_numbers(p, "PixelSpacing", 2), *p.shape)
            for p in planes
        ]
    )
    usual = np.sort(layouts, axis=0)[len(layouts) // 2]
    if (odd := np.abs(layouts - usual).max(axis=1) > 1e-3).any():
        raise PetvolError(
            f"{planes[odd.argmax()]} differs from the other slices in size, spacing or "
            "orientation. Remove it, or export the series again."
        )
    across, down = usual[:3], usual[3:6]
    if not np.allclose([across @ across, down @ down, across @ down], [1, 1, 0], atol=0.01):
        raise PetvolError(
            f"{planes[0]} has the orientation {usual[:6].tolist()}, which is not two "
            "perpendicular directions. Export the series again."
        )
    check_geometry(planes[0].instance.path, (*planes[0].shape, 1)[::-1], usual[6:8].tolist())
    across = across / np.linalg.norm(across)
    down = down - across * (across @ down)
    down /= np.linalg.norm(down)
    return np.column_stack([np.cross(across, down), down * usual[6], across * usual[7]])


def grid_from(plane: Plane, axes: Doubles, slices: int, step_mm: float, origin: Doubles) -> Grid:
    shape = (slices, *plane.shape)
    check_geometry(plane.instance.path, shape, [step_mm, *np.linalg.norm(axes[:, 1:], axis=0)])
    affine = np.eye(4)
    affine[:3] = np.column_stack([axes * [step_mm, 1, 1], origin])
    return Grid(shape, affine)


def tolerance_mm(step_mm: float) -> float:
    """How far a slice may lie from its grid position. Some archives round to 0.1 mm."""
    return min(max(0.05 * step_mm, 0.11), 0.25 * step_mm)


def stack(path: StrPath, planes: Sequence[Plane], frame: int | None) -> tuple[list[Plane], Grid]:
    """One time frame's or phase's planes in the order of their positions, and their grid."""
    axes = plane_axes(planes)
    heights = positions(planes) @ axes[:, 0]
    order = np.argsort(heights, kind="stable")
    planes, heights = [planes[index] for index in order], heights[order]
    if _is_ct(planes[0]):
        phases = labelled_phases(planes, heights, _SAME_PLACE_MM) or _time_frames(planes, heights)
        chosen = choose_phase(path, phases, frame)
    else:
        frames = _time_frames(planes, heights)
        chosen = frames[choose_frame(path, len(frames), frame)]
    return chosen, _grid(chosen, axes)


def _is_ct(plane: Plane) -> bool:
    return plane.header.text("Modality") == "CT"


def _time_frames(planes: list[Plane], heights: Doubles) -> list[list[Plane]]:
    """Group sorted planes into time frames: the earliest at each position, then the next."""
    cuts = np.flatnonzero(np.diff(heights) > _SAME_PLACE_MM) + 1
    places = [_in_time_order(planes[a:b]) for a, b in pairwise([0, *cuts.tolist(), len(planes)])]
    frames = Counter(map(len, places)).most_common(1)[0][0]
    if odd := next((place for place in places if len(place) != frames), None):
        raise PetvolError(
            f"The slice {odd[-1]} has {len(odd)} time frame(s), and the others have {frames}. "
            "Remove what is repeated, or export the whole series again."
        )
    return [list(frame) for frame in zip(*places, strict=True)]


def _in_time_order(planes: list[Plane]) -> list[Plane]:
    if len(planes) == 1:
        return planes
    timed = sorted(((_time(plane), plane) for plane in planes), key=lambda pair: pair[0])
    for (before, first), (after, second) in pairwise(timed):
        if before == after:
            raise PetvolError(f"The slice {second} repeats {first}. Remove one of the two.")
    return [plane for _, plane in timed]


def _time(plane: Plane) -> tuple[object, ...]:
    header = plane.header
    gated = header.text("SeriesType") == "GATED"
    return (
        header.number("TemporalPositionIndex") or 0,
        header.number("ImageIndex") or 0 if gated else 0,
        acquisition_time(header) or datetime.min,
        *(header.number(keyword) or 0 for keyword in _PHASES),
        # Two phases of a CT may have nothing else to tell them apart.
        header.number("InstanceNumber") or 0 if _is_ct(plane) else 0,
    )


def _grid(planes: list[Plane], axes: Doubles) -> Grid:
    points = positions(planes)
    gaps = np.diff(points @ axes[:, 0])
    if len(planes) == 1:
        header = planes[0].header
        step_mm = header.positive("SpacingBetweenSlices") or header.positive("SliceThickness")
        if not step_mm:
            raise PetvolError(
                f"{planes[0]} is a single slice, and states no thickness. Give the whole series."
            )
        return grid_from(planes[0], axes, 1, step_mm, points[0])
    usual = float(np.sort(gaps)[(len(gaps) - 1) // 2])
    finest = finest_range(planes, gaps, 2 * tolerance_mm(usual)) if _is_ct(planes[0]) else None
    if finest is not None:
        grid: Grid = _uneven_grid(planes[0], axes, points, finest)
    elif (wide := gaps > 1.5 * usual).any():
        raise missing_slice(planes, int(wide.argmax()), gaps[wide][0], usual)
    else:
        grid = grid_from(planes[0], axes, len(planes), float(gaps.mean()), points[0])
    places = grid.acquired if isinstance(grid, UnevenGrid) else np.arange(len(planes))
    off_mm = np.abs(grid.to_index(points) - places[:, None] * [1, 0, 0]) * grid.spacing_mm
    excess = off_mm / [tolerance_mm(step) for step in grid.spacing_mm]
    at, axis = divmod(int(excess.argmax()), 3)
    if excess[at, axis] > 1:
        fault = "sheared, as by a tilted gantry" if axis else "unevenly spaced"
        raise PetvolError(
            f"The slices are {fault}: {planes[at]} lies {off_mm[at, axis]:.2f} mm from its "
            "expected position. Export the series again on a regular grid."
        )
    return grid


def _uneven_grid(plane: Plane, axes: Doubles, points: Doubles, finest: Ints) -> UnevenGrid:
    """A grid through the slices of the finest range.

    It has their spacing if all the other slices then lie on it too, and otherwise half of that.
    """
    heights = (points - points[finest[0]]) @ axes[:, 0]
    step_mm = float(heights[finest[-1] + 1]) / len(finest)
    if np.abs(heights - step_mm * np.rint(heights / step_mm)).max() > tolerance_mm(step_mm):
        step_mm /= 2
    first, last = np.rint(heights[[0, -1]] / step_mm).astype(int).tolist()
    origin = points[finest[0]] + first * step_mm * axes[:, 0]
    grid = grid_from(plane, axes, last - first + 1, step_mm, origin)
    return UnevenGrid(grid.shape, grid.affine, heights / step_mm - first)
