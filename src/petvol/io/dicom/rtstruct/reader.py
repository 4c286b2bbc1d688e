"""Reading a structure set: even-odd fill by voxel centre, in the contours' own planes."""

from dataclasses import dataclass

import numpy as np

from petvol.core import Bools, Doubles, Grid, Mask, PetvolError
from petvol.io.dicom.files.header import Header, Instance
from petvol.io.dicom.files.references import listed_images
from petvol.io.dicom.rtstruct.contour_planes import ContourPlanes, find_planes
from petvol.io.dicom.rtstruct.slabs import fill_slabs, slab_bounds, slab_thickness, touching
from petvol.io.file_errors import damaged, unsupported
from petvol.io.limits import check_geometry
from petvol.storage.files import StrPath

_UNCLOSED = {"POINT": "points", "OPEN_PLANAR": "open lines", "OPEN_NONPLANAR": "open lines"}
_ROI_CONTOURS = 0x3006_0039
_SLAB_THICKNESS = 0x3006_0044  # retired, but older files have it
_SOURCE_PLANES = 0x3006_004A
_MAX_UNEVENNESS_SLICES = 0.5


@dataclass(frozen=True)
class Roi:
    """One ROI of a structure set. Its mask is independent of the other ROIs."""

    path: StrPath
    name: str
    frame_uid: str
    contours: list[Header]
    """The closed contours."""
    unclosed: list[str]
    """The geometric types of the other contours."""
    spacing_mm: float | None
    """The spacing of the slices that the ROI was drawn on, if the file states it."""
    structure_set: Header

    @property
    def has_mask(self) -> bool:
        """Whether it gives a mask. One without contours gives an empty mask."""
        return bool(self.contours or not self.unclosed)

    @property
    def omission(self) -> str | None:
        """A sentence on what is left out of the ROI, or `None` if nothing is."""
        if not self.unclosed:
            empty = f"The ROI {self.name!r} is left out, with 0 mL: it has no contours."
            return None if self.contours else empty
        kinds = " and ".join(dict.fromkeys(_UNCLOSED[kind] for kind in self.unclosed))
        kinds += f" ({', '.join(self.unclosed)})"
        if self.contours:
            return f"The {kinds} of the ROI {self.name!r} are left out: they enclose no volume."
        return f"The ROI {self.name!r} is left out: it has only {kinds}, which enclose no volume."

    def mask(self, grid: Grid, same_series: bool) -> Mask:
        """Rasterise the ROI on `grid`, cropped or extended to fit the contours."""
        if not self.contours:
            return Mask.empty(grid)
        points = [self._points(contour) for contour in self.contours]
        planes = find_planes([each - grid.affine[:3, 3] for each in points], grid.affine[:3, :3])
        if planes.unevenness > _MAX_UNEVENNESS_SLICES:
            raise unsupported(
                self.path,
                f"the contours of {self.name!r} do not lie in parallel planes",
                "Choose other structures by name, or export this one as a SEG or a label map.",
            )
        polygons = [grid.to_index(each) for each in points]
        thickness, joined = self._thickness(planes, grid, same_series)
        mask = self._fill(polygons, planes, slab_bounds(planes.heights, thickness, joined), grid)
        if not mask:  # a thin ROI may lie between two slices, and then goes on the nearer one
            bounds = slab_bounds(planes.heights, thickness.clip(min=1), joined)
            mask = self._fill(polygons, planes, bounds, grid)
        return mask

    def _thickness(
        self, planes: ContourPlanes, grid: Grid, same_series: bool
    ) -> tuple[Doubles, Bools]:
        """The thickness of each plane's slab in slices, and which neighbouring slabs touch."""
        stated_mm = [
            self.contours[members[0]].positive(_SLAB_THICKNESS) or self.spacing_mm or 0
            for members in planes.members
        ]
        if same_series and planes.aligned:
            thickness = np.ones(len(stated_mm))
        elif all(stated_mm):
            thickness = np.divide(stated_mm, planes.slice_mm).clip(max=grid.shape[planes.axis])
        else:
            consecutive = self._on_consecutive_images(planes)
            return slab_thickness(planes.heights, planes.slice_mm, planes.aligned, consecutive)
        return thickness, touching(planes.heights, thickness)

    def _on_consecutive_images(self, planes: ContourPlanes) -> Bools:
        """Which neighbouring planes have no image between them in the structure set's list."""
        place = {uid: n for n, uid in enumerate(listed_images(self.structure_set))}
        images = (self.contours[m[0]].item("ContourImageSequence") for m in planes.members)
        steps = np.diff([place.get(i.text("ReferencedSOPInstanceUID"), np.nan) for i in images])
        # A list that is out of order, or that has only the contoured images, shows nothing.
        in_order = (steps > 0).all() or (steps < 0).all()
        return np.asarray((np.abs(steps) == 1) & (in_order and len(place) > len(planes.members)))

    def _fill(
        self, polygons: list[Doubles], planes: ContourPlanes, bounds: Doubles, grid: Grid
    ) -> Mask:
        axes = [planes.axis, *(axis for axis in range(3) if axis != planes.axis)]
        normal, gradient = planes.normal[axes], planes.gradient[axes]
        points = np.concatenate(polygons)[:, axes]
        reach = np.abs(bounds - planes.heights[:, None]).max() * np.abs(normal)
        corner, far = np.floor(points.min(axis=0) - reach), np.ceil(points.max(axis=0) + reach) + 1
        shape = tuple(int(length) for length in far - corner)
        check_geometry(f"The contour {self.name!r} of {self.path}", shape, ())
        slabs = [[polygons[n][:, axes] - corner for n in members] for members in planes.members]
        block = fill_slabs(slabs, bounds - corner @ gradient, normal, gradient, shape)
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


def read_rois(instance: Instance) -> list[Roi]:
    header = instance.header
    rois = header.items("StructureSetROISequence")
    drawn = {roi.number("ReferencedROINumber"): roi for roi in header.items("ROIContourSequence")}
    if not (rois and _ROI_CONTOURS in header.elements):
        raise PetvolError(f"{instance.path} holds no contours. Export the structure set again.")
    return [_read_roi(instance, roi, drawn.get(roi.number("ROINumber"), Header())) for roi in rois]


def _read_roi(instance: Instance, roi: Header, drawn: Header) -> Roi:
    typed = [(c.text("ContourGeometricType"), c) for c in drawn.items("ContourSequence")]
    return Roi(
        instance.path,
        name=roi.text("ROIName") or roi.text("ROINumber"),
        frame_uid=roi.text("ReferencedFrameOfReferenceUID"),
        contours=[contour for kind, contour in typed if kind not in _UNCLOSED],
        unclosed=list(dict.fromkeys(kind for kind, _ in typed if kind in _UNCLOSED)),
        spacing_mm=drawn.item(_SOURCE_PLANES).positive("SpacingBetweenSlices"),
        structure_set=instance.header,
    )
