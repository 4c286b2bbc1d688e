"""Reading a DICOM segmentation: binary, fractional or label map."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from petvol.core import Doubles, Grid, Ints, Mask, PetvolError
from petvol.io.dicom.files.header import Header, Instance
from petvol.io.dicom.files.pixels import stored_values
from petvol.io.dicom.files.planes import planes_of
from petvol.io.dicom.series.stack import grid_from, plane_axes, positions, tolerance_mm
from petvol.io.file_errors import damaged


class Segmentation:
    """A SEG and the grid of its frames.

    Empty frames are omitted from a SEG, and its stated slice spacing is often absent or wrong. So
    several spacings are tried, the image's among them, and the first that fits is used.
    """

    def __init__(
        self, instance: Instance, image: Grid | None = None, same_series: bool = False
    ) -> None:
        self._instance, self._planes = instance, planes_of(instance)
        axes, points = plane_axes(self._planes), positions(self._planes)
        heights = points @ axes[:, 0]
        origin, heights = points[heights.argmin()], heights - heights.min()
        header, gaps = self._planes[0].header, np.diff(np.unique(heights.round(2)))
        image_mm = float(np.abs(axes[:, 0] @ image.affine[:3, :3]).max()) if image else None
        guesses = (
            image_mm if same_series else None,
            header.positive("SpacingBetweenSlices"),
            image_mm,
            header.positive("SliceThickness"),
            gaps.min() if gaps.size else None,
        )
        for guess_mm in filter(None, guesses):
            self._slices, step_mm = _count_steps(heights, guess_mm)
            expected = origin + np.outer(self._slices * step_mm, axes[:, 0])
            if np.abs(expected - points).max() <= 1.5 * tolerance_mm(step_mm):
                count = self._slices.max() + 1
                self.grid = grid_from(self._planes[0], axes, count, step_mm, origin)
                return
        raise PetvolError(
            f"The frames of {instance.path} do not lie on a regular grid. Export it on one."
        )

    def masks(self) -> Iterator[tuple[str, Mask]]:
        """Each segment's mask. Fractions are thresholded at a half, unless all are 0 or 1."""
        header = self._instance.header
        names, full = segment_names(header), header.number("MaximumFractionalValue")
        ones: dict[int, list[Mask]] = {number: [] for number in names}
        halves: dict[int, list[Mask]] = {}
        for index, number, stored in self._frames():
            window = (slice(index, index + 1), *self.grid.whole[1:])
            if stored.max() <= 1:
                ones.get(number, []).append(Mask.from_array(stored[None], self.grid, window))
            elif full or header.text("SegmentationType") == "BINARY":
                part = Mask.from_array(stored[None] >= (full or 1) / 2, self.grid, window)
                halves.setdefault(number, []).append(part)
            else:
                raise damaged(self._instance.path, "it has no MaximumFractionalValue")
        for number, name in names.items():
            ones_count = number not in halves or (full or 1) <= 2
            yield name, Mask.union(halves.get(number, []) + ones[number] * ones_count, self.grid)

    def _frames(self) -> Iterator[tuple[int, int, NDArray[Any]]]:
        """The slice, the segment and the pixels of each frame."""
        header = self._instance.header
        kind = header.text("SegmentationType")
        numbers = {s.number("SegmentNumber") for s in header.items("SegmentSequence")}
        frames = zip(self._slices.tolist(), self._planes, stored_values(self._planes), strict=True)
        for index, plane, stored in frames:
            if kind == "LABELMAP":
                yield from ((index, int(n), stored == n) for n in np.unique(stored) if n)
            elif (number := plane.header.number("ReferencedSegmentNumber")) in numbers and number:
                yield index, int(number), stored
            else:
                raise damaged(str(plane), "it does not belong to any segment")


def segment_names(header: Header) -> dict[int, str]:
    return {
        int(number): segment.text("SegmentLabel") or f"{number:g}"
        for segment in header.items("SegmentSequence")
        if (number := segment.number("SegmentNumber"))
        and number != header.number("PixelPaddingValue")
    }


def _count_steps(heights: Doubles, step_mm: float) -> tuple[Ints, float]:
    """Each height as a whole number of steps, and the step corrected for accumulated rounding."""
    levels, level_of = np.unique(heights, return_inverse=True)
    steps = np.r_[0, np.rint(np.diff(levels) / step_mm).cumsum()].astype(int)
    drift_mm = abs(levels[-1] - steps[-1] * step_mm)
    if tolerance_mm(step_mm) < drift_mm < 0.01 * levels[-1]:
        step_mm = levels[-1] / steps[-1]
    return steps[level_of], step_mm
