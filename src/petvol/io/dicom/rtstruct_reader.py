"""Reading a structure set: even-odd fill by voxel centre, on the nearest slice."""

from pathlib import Path

import numpy as np

from petvol.core import Doubles, Grid, Mask, PetvolError
from petvol.io.dicom.header import Header, Instance
from petvol.io.guard import damaged
from petvol.io.polygons import fill
from petvol.io.resampling import off_image

_UNCLOSED = ("POINT", "OPEN_PLANAR", "OPEN_NONPLANAR")
_SLAB_THICKNESS = 0x3006_0044
_THICKEST_MM = 10
_SAME_PLANE_SLICES = 0.04


def read_structures(
    instance: Instance, grid: Grid, drawn_on_it: bool, clip: bool
) -> list[tuple[str, Mask]]:
    """Each region that encloses a volume, or has no contours. Points and lines are left out."""
    path, regions = instance.path, _regions(instance)
    polygons = [[grid.to_index(_points(path, c)) for c in contours] for _, contours in regions]
    every = [polygon for own in polygons for polygon in own]
    axes = _slicing(path, every)
    slice_mm = float(grid.spacing_mm[axes[0]])
    stated_mm = next((c.positive(_SLAB_THICKNESS) for _, own in regions for c in own), None)
    if drawn_on_it:
        thickness = 1.0
    elif stated_mm:
        thickness = stated_mm / slice_mm
    else:
        thickness = _thickness(_planes([polygon[:, axes] for polygon in every])[0], slice_mm)
    names = [name for name, _ in regions]
    off = [name for name, own in zip(names, polygons, strict=True) if _is_off(own, grid, axes[0])]
    masks = [_rasterise(own, grid, axes, thickness) for own in polygons]
    if off and not (clip and any(masks)):
        raise off_image(path, off[0])
    return list(zip(names, masks, strict=True))


def _regions(instance: Instance) -> list[tuple[str, list[Header]]]:
    """The name and the closed contours of each region."""
    header = instance.header
    rois = header.items("StructureSetROISequence")
    drawn = {
        roi.number("ReferencedROINumber"): roi.items("ContourSequence")
        for roi in header.items("ROIContourSequence")
    }
    if not (rois and drawn):
        raise PetvolError(f"{instance.path} holds no contours. Export the structure set again.")
    regions = []
    for roi in rois:
        contours = drawn.get(roi.number("ROINumber"), ())
        closed = [c for c in contours if c.text("ContourGeometricType") not in _UNCLOSED]
        if closed or not contours:
            regions.append((roi.text("ROIName") or roi.text("ROINumber"), closed))
    return regions


def _is_off(polygons: list[Doubles], grid: Grid, axis: int) -> bool:
    """Whether a contour lies past the end slices, or reaches a voxel centre beside the image."""
    if not polygons:
        return False
    half = np.array(grid.shape) / 2
    beyond = np.abs(np.concatenate(polygons) + 0.5 - half) - half
    return bool(beyond.max() > 0.5 or beyond[:, axis].max() > 0.01)


def _points(path: Path, contour: Header) -> Doubles:
    numbers = contour.numbers("ContourData")
    count = contour.number("NumberOfContourPoints") or len(numbers) // 3
    if not numbers or len(numbers) != 3 * count:
        raise damaged(path, f"a contour of {count:g} points has {len(numbers)} valid coordinates")
    return np.reshape(numbers, (-1, 3))


def _slicing(path: Path, polygons: list[Doubles]) -> list[int]:
    """The image's axes, with the one that the contours' planes cut first."""
    spread = np.max([np.ptp(polygon, axis=0) for polygon in polygons] or [[0, 0, 0]], axis=0)
    axis = int(spread.argmin())
    if spread[axis] > 0.5:
        raise PetvolError(
            f"The contours of {path} are tilted against the image's slices. "
            "Give the scan that they were drawn on, or export them as a SEG or a label map."
        )
    return [axis, *(other for other in range(3) if other != axis)]


def _planes(polygons: list[Doubles]) -> tuple[Doubles, list[list[Doubles]]]:
    """The heights of the planes that hold polygons, in slices, and the polygons of each."""
    heights: list[float] = []
    groups: list[list[Doubles]] = []
    for height, polygon in sorted(((p[:, 0].mean(), p) for p in polygons), key=lambda x: x[0]):
        if not heights or height - heights[-1] > _SAME_PLANE_SLICES:
            heights.append(height)
            groups.append([])
        groups[-1].append(polygon[:, 1:])
    return np.array(heights), groups


def _thickness(heights: Doubles, slice_mm: float) -> float:
    """The spacing, in our slices, of the series (often a CT) that the contours were drawn on."""
    gaps = np.diff(heights)
    if not gaps.size or gaps.min() * slice_mm > _THICKEST_MM:
        return 1.0
    on_our_slices = np.abs(heights - heights.round()).max() < 0.1
    regular = (gaps < 1.1 * gaps.min()).sum() >= max(2, 0.8 * gaps.size)
    return 1.0 if on_our_slices and not regular else float(np.median(gaps[gaps < 1.5 * gaps.min()]))


def _rasterise(polygons: list[Doubles], grid: Grid, axes: list[int], thickness: float) -> Mask:
    """Each slice takes the nearest plane of contours, if it lies within that plane's slab."""
    if not polygons:
        return Mask.empty(grid)
    points = np.concatenate(polygons)
    reach = np.eye(3)[axes[0]] * max(thickness, 1) / 2
    window = grid.clip(
        np.floor(points.min(axis=0) - reach), np.ceil(points.max(axis=0) + reach) + 1
    )
    start = [s.start for s in window]
    heights, groups = _planes([(polygon - start)[:, axes] for polygon in polygons])
    block = np.zeros([s.stop - s.start for s in window], dtype=bool)
    slices = block.transpose(axes)
    # The nudge settles a slice midway between two planes; the second rule, uneven gaps.
    distance = np.abs(np.arange(len(slices))[:, None] + 1e-3 - heights)
    nearest = distance.min(axis=1)
    covered = nearest <= thickness / 2
    covered |= (nearest <= 0.55 * thickness) & ((distance <= 0.55 * thickness).sum(axis=1) > 1)
    for index in np.flatnonzero(covered if covered.any() else nearest <= 0.5):
        slices[index] = fill(groups[distance[index].argmin()], slices.shape[1:])
    return Mask.from_array(block, grid, window)
