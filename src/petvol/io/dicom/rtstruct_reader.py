"""Reading a structure set: even-odd fill by voxel centre, on the nearest slice."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from petvol.core import Doubles, Grid, Mask, PetvolError
from petvol.io.dicom.header import Header, Instance
from petvol.io.guard import check_geometry, damaged, unsupported
from petvol.io.polygons import fill
from petvol.io.slabs import nearest_planes, slab_thickness, touching

_UNCLOSED = ("POINT", "OPEN_PLANAR", "OPEN_NONPLANAR")
_ROI_CONTOURS = 0x3006_0039
_SLAB_THICKNESS = 0x3006_0044
_SAME_PLANE_SLICES = 0.04


@dataclass(frozen=True)
class Region:
    """One ROI. Its mask depends on no other's contours."""

    path: Path
    name: str
    frame_uid: str
    contours: list[Header]

    def mask(self, grid: Grid, drawn_on_it: bool) -> Mask:
        """On a grid with the voxels of `grid` that reaches as far as the contours do."""
        if not self.contours:
            return Mask.empty(grid)
        polygons = [grid.to_index(self._points(contour)) for contour in self.contours]
        axes = self._slicing(polygons)
        polygons = [polygon[:, axes] for polygon in polygons]
        heights, groups = _planes(polygons)
        step, slice_mm = grid.affine[:3, axes[0]], float(grid.spacing_mm[axes[0]])
        points = np.concatenate(polygons)
        corner, far = np.floor(points.min(axis=0)), np.ceil(points.max(axis=0)) + 1
        size = [int(length) for length in far - corner]
        check_geometry(f"The contour {self.name!r} of {self.path}", size, ())

        stated_mm = [self.contours[group[0]].positive(_SLAB_THICKNESS) or 0 for group in groups]
        if drawn_on_it or all(stated_mm):
            thickness = np.ones(len(groups)) if drawn_on_it else np.divide(stated_mm, slice_mm)
            thickness = thickness.clip(max=grid.shape[axes[0]])
            joined = touching(heights, thickness)
        else:
            thickness, joined = slab_thickness(heights, slice_mm)
        slices, planes = nearest_planes(heights, thickness, joined, bool(max(step, key=abs) > 0))

        corner[0], far[0] = slices.min(), slices.max() + 1
        block = np.zeros((far - corner).astype(int), dtype=bool)
        for index, plane in zip(slices - slices.min(), planes, strict=True):
            outlines = [(polygons[number] - corner)[:, 1:] for number in groups[plane]]
            block[index] = fill(outlines, block.shape[1:])
        back = np.argsort(axes)
        window = tuple(slice(int(corner[axis]), int(far[axis])) for axis in back)
        return Mask.from_array(block.transpose(back), grid.crop(window))

    def _points(self, contour: Header) -> Doubles:
        numbers = contour.numbers("ContourData")
        count = contour.number("NumberOfContourPoints") or len(numbers) // 3
        if not numbers or len(numbers) != 3 * count:
            cause = f"{len(numbers)} valid coordinates for {count:g} points"
            raise damaged(self.path, f"a contour of {self.name!r} has {cause}")
        return np.reshape(numbers, (-1, 3))

    def _slicing(self, polygons: list[Doubles]) -> list[int]:
        """The image's axes, with the one that the contours' planes cut first."""
        spread = np.max([np.ptp(polygon, axis=0) for polygon in polygons], axis=0)
        axis = int(spread.argmin())
        if spread[axis] > 0.5:
            raise unsupported(
                self.path,
                f"the contours of {self.name!r} are tilted against the image's slices",
                "Name the others that you need, or export them as a SEG or a label map.",
            )
        return [axis, *(other for other in range(3) if other != axis)]


def regions(instance: Instance) -> list[Region]:
    """Each that encloses a volume, or has no contours. Points and lines are left out."""
    header = instance.header
    rois = header.items("StructureSetROISequence")
    drawn = {
        roi.number("ReferencedROINumber"): roi.items("ContourSequence")
        for roi in header.items("ROIContourSequence")
    }
    if not (rois and _ROI_CONTOURS in header.elements):
        raise PetvolError(f"{instance.path} holds no contours. Export the structure set again.")
    found = []
    for roi in rois:
        contours = drawn.get(roi.number("ROINumber"), ())
        closed = [c for c in contours if c.text("ContourGeometricType") not in _UNCLOSED]
        if closed or not contours:
            name = roi.text("ROIName") or roi.text("ROINumber")
            frame_uid = roi.text("ReferencedFrameOfReferenceUID")
            found.append(Region(instance.path, name, frame_uid, closed))
    return found


def _planes(polygons: list[Doubles]) -> tuple[Doubles, list[list[int]]]:
    """The heights of the planes that hold polygons, in slices, and the polygons of each."""
    heights: list[float] = []
    groups: list[list[int]] = []
    for height, number in sorted((p[:, 0].mean(), n) for n, p in enumerate(polygons)):
        if not heights or height - heights[-1] > _SAME_PLANE_SLICES:
            heights.append(height)
            groups.append([])
        groups[-1].append(number)
    return np.array(heights), groups
