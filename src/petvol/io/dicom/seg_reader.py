"""Reading a DICOM segmentation: binary, fractional or label map."""

from collections.abc import Iterator

import numpy as np

from petvol.core import Bools, Doubles, Grid, Mask, PetvolError
from petvol.core.grid import enclose, relative
from petvol.io.dicom.header import Instance
from petvol.io.dicom.planes import planes_of, stored_values
from petvol.io.dicom.stack import grid_from, plane_axes, positions, tolerance_mm
from petvol.io.guard import damaged


class Segmentation:
    """A SEG and the grid of its frames. Empty frames are left out, so that takes a guess at the
    slice spacing, which the grid of the `image` helps with."""

    def __init__(
        self, instance: Instance, image: Grid | None = None, drawn_on_it: bool = False
    ) -> None:
        self._instance, self._planes = instance, planes_of(instance)
        axes, points = plane_axes(self._planes), positions(self._planes)
        heights = points @ axes[:, 0]
        origin, heights = points[heights.argmin()], heights - heights.min()
        header, gaps = self._planes[0].header, np.diff(np.unique(heights.round(2)))
        image_mm = image and float(np.abs(axes[:, 0] @ image.affine[:3, :3]).max())
        guesses = (
            image_mm if drawn_on_it else None,
            header.positive("SpacingBetweenSlices"),
            image_mm,
            header.positive("SliceThickness"),
            gaps.min() if gaps.size else None,
        )
        for step_mm in filter(None, guesses):
            self._slices = _count_steps(heights, step_mm)
            last = int(self._slices.max())
            step_mm = (
                heights.max() / last
                if last and abs(heights.max() - last * step_mm) > tolerance_mm(step_mm)
                else step_mm
            )
            expected = origin + np.outer(self._slices * step_mm, axes[:, 0])
            if np.abs(expected - points).max() <= 1.5 * tolerance_mm(step_mm):
                self.grid = grid_from(self._planes[0], axes, last + 1, step_mm, origin)
                return
        raise PetvolError(
            f"The frames of {instance.path} lie on no regular grid. Export it again, on one."
        )

    def masks(self) -> Iterator[tuple[str, Mask]]:
        header = self._instance.header
        names = {
            int(number): segment.text("SegmentLabel") or f"{number:g}"
            for segment in header.items("SegmentSequence")
            if (number := segment.number("SegmentNumber"))
            and number != header.number("PixelPaddingValue")
        }
        parts: dict[int, list[Mask]] = {number: [] for number in names}
        for index, number, pixels in self._frames():
            if number in parts:
                window = (slice(index, index + 1), *self.grid.whole[1:])
                parts[number].append(Mask.from_array(pixels[None], self.grid, window))
        for number, name in names.items():
            yield name, _join([part for part in parts[number] if part], self.grid)

    def _frames(self) -> Iterator[tuple[int, int, Bools]]:
        """The slice, the segment and the pixels of each frame."""
        header = self._instance.header
        kind = header.text("SegmentationType")
        half = (header.number("MaximumFractionalValue") or 1) / 2
        numbers = {s.number("SegmentNumber") for s in header.items("SegmentSequence")}
        frames = zip(self._slices.tolist(), self._planes, stored_values(self._planes), strict=True)
        for index, plane, stored in frames:
            if kind == "LABELMAP":
                yield from ((index, int(n), stored == n) for n in np.unique(stored) if n)
            elif (number := plane.header.number("ReferencedSegmentNumber")) in numbers and number:
                yield index, int(number), stored >= half
            else:
                raise damaged(str(plane), "it belongs to no segment")


def _count_steps(heights: Doubles, step_mm: float) -> np.ndarray:
    """Each height in whole steps, gap by gap, so that a rounded step does not add up."""
    levels, level_of = np.unique(heights, return_inverse=True)
    return np.r_[0, np.rint(np.diff(levels) / step_mm).cumsum()].astype(int)[level_of]


def _join(parts: list[Mask], grid: Grid) -> Mask:
    if not parts:
        return Mask.empty(grid)
    window = enclose(*(part.window for part in parts))
    block = np.zeros([s.stop - s.start for s in window], dtype=bool)
    for part in parts:
        block[relative(part.window, window)] |= part.block
    return Mask.from_array(block, grid, window)
