"""Shape-based interpolation between the slices that a lesion is drawn on.

Each part of a slice is linked to its continuation on a later slice, and only linked parts are
blended. Separate parts of a lesion therefore stay separate, and a stray dab changes nothing.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import chain

import numpy as np

from petvol.core import Bools, Doubles, Ints, Mask
from petvol.lesions.record import Slice
from petvol.measurement.morphology import label

_DAB_SHARE = 0.5
"""A part that was not traced is a dab if it has under this share of its traced neighbours' area."""
_SHIFTED_SHARE = 0.25
"""Parts that do not overlap are linked only if the smaller has this share of the larger's area."""
_WIDEST_GAP = 3
"""A gap of over this many times the usual one lies between two separate parts of the lesion."""

_Link = tuple[int, int]
"""The labels of a part, and of its continuation on a later slice."""


def drawing_axis(mask: Mask, traced: Collection[Slice]) -> int:
    """The axis along which most of a mask is one slice thick, of those that it was traced on.

    If it was never traced, the axes along which it has an empty slice come first.
    """

    def rank(axis: int) -> tuple[bool, int]:
        planes = np.pad(np.moveaxis(mask.block, axis, 0), ((1, 1), (0, 0), (0, 0)))
        alone = planes[1:-1] & ~planes[:-2] & ~planes[2:]
        has_gap = not planes[1:-1].any(axis=(1, 2)).all()
        return any(on == axis for on, _ in traced) if traced else has_gap, int(alone.sum())

    return max(range(3), key=rank)


def between_slices(mask: Mask, axis: int, traced: Collection[Slice]) -> Mask:
    """The voxels that fill the gaps of a mask along an axis."""
    planes, spacing_mm = np.moveaxis(mask.block, axis, 0), mask.grid.spacing_mm
    parts = _Parts(planes, [index - mask.window[axis].start for on, index in traced if on == axis])
    links = parts.overlapping()
    links |= parts.shifted(links, np.delete(spacing_mm, axis), spacing_mm[axis])
    filled = np.zeros_like(planes)
    for earlier, later in parts.groups(parts.gaps(links)):
        start, stop = parts.index[earlier[0]], parts.index[later[0]]
        first, last = np.isin(parts.labels[start], earlier), np.isin(parts.labels[stop], later)
        filled[start + 1 : stop] |= _morph(first, last, stop - start, np.delete(spacing_mm, axis))
    return Mask.from_array(np.moveaxis(filled & ~planes, 0, axis), mask.grid, mask.window)


class _Parts:
    """The connected parts of each slice. The arrays of their properties are indexed by label."""

    def __init__(self, planes: Bools, traced_indices: list[int]) -> None:
        from scipy import ndimage

        in_plane = np.zeros((3, 3, 3), bool)
        in_plane[1] = True
        self.labels: Ints = ndimage.label(planes, in_plane)[0].astype(np.intp)
        self.boxes = dict(enumerate(ndimage.find_objects(self.labels), 1))
        labels, voxels = self.labels[planes], np.argwhere(planes)
        self.area = np.bincount(labels).clip(1)
        sums = np.column_stack([np.bincount(labels, along) for along in voxels.T])
        self.centre = sums[:, 1:] / self.area[:, None]
        self.index = np.rint(sums[:, 0] / self.area).astype(int)
        self.traced = np.isin(self.index, traced_indices)
        self.piece = np.zeros_like(self.index)
        self.piece[labels] = label(planes)[planes]

    def overlapping(self) -> set[_Link]:
        """Link each part to the nearest parts that lie over it, on either side."""
        from scipy.ndimage import binary_fill_holes

        links: set[_Link] = set()
        for part, (_, rows, columns) in self.boxes.items():
            column, index = self.labels[:, rows, columns], self.index[part]
            over = column[:, binary_fill_holes(column[index] == part)]
            links |= {(part, later) for later in self._continuation(part, over[index + 1 :])}
            links |= {(earlier, part) for earlier in self._continuation(part, over[:index][::-1])}
        return links

    def _continuation(self, part: int, over: Ints) -> Ints:
        """The first parts in `over`, unless they are dabs between this part and a traced one."""
        met = (np.unique(row[row > 0]) for row in over if row.any())
        nearest: Ints = next(met, np.zeros(0, int))
        dab_area = 0
        for found in chain([nearest], met) if len(nearest) and self.traced[part] else ():
            area = self.area[found].sum()
            if self.traced[found[0]]:
                return found if dab_area < _DAB_SHARE * area else nearest
            if (dab_area := max(dab_area, area)) >= _DAB_SHARE * self.area[part]:
                break
        return nearest

    def shifted(self, links: set[_Link], pixel_mm: Doubles, slice_mm: float) -> set[_Link]:
        """Link loose ends of similar size that lie no further apart sideways than lengthways."""
        ends, starts = (
            np.setdiff1d(list(self.boxes), [link[side] for link in links]) for side in (0, 1)
        )
        radius_mm = np.sqrt(self.area * pixel_mm.prod() / np.pi)
        found = set()
        for end in ends:
            along_mm = (self.index[starts] - self.index[end]) * slice_mm
            apart_mm = np.linalg.norm((self.centre[starts] - self.centre[end]) * pixel_mm, axis=1)
            ratio = self.area[starts] / self.area[end]
            near = (along_mm > 0) & (apart_mm - radius_mm[starts] - radius_mm[end] <= along_mm)
            near &= np.minimum(ratio, 1 / ratio) >= _SHIFTED_SHARE
            if near.any():
                found.add((end, starts[near][np.hypot(along_mm, apart_mm)[near].argmin()]))
        return found

    def gaps(self, links: set[_Link]) -> list[_Link]:
        """The links that cross a gap in the drawing, as opposed to a hollow in a solid piece."""
        widths = {
            (a, b): width
            for a, b in links
            if (width := self.index[b] - self.index[a]) > 1
            and (self.piece[a] != self.piece[b] or (self.traced[a] and self.traced[b]))
        }
        if not widths:
            return []
        areas = [self.area[list(link)].min() for link in widths]
        usual = np.median(np.repeat(list(widths.values()), areas))
        return [link for link, width in widths.items() if width <= _WIDEST_GAP * usual]

    def groups(self, links: list[_Link]) -> Iterator[tuple[list[int], list[int]]]:
        """Gather the links that cross one gap and share a part, as where a lesion branches."""
        by_gap: dict[tuple[int, int], list[set[int]]] = defaultdict(list)
        for a, b in links:
            groups = by_gap[self.index[a], self.index[b]]
            joined = {a, b}.union(*(group for group in groups if group & {a, b}))
            groups[:] = [*(group for group in groups if not group & joined), joined]
        for (start, stop), groups in by_gap.items():
            for group in groups:
                yield (
                    [part for part in group if self.index[part] == start],
                    [part for part in group if self.index[part] == stop],
                )


def _morph(first: Bools, last: Bools, steps: int, pixel_mm: Doubles) -> Bools:
    """The slices between two shapes. Rings' holes are blended apart, so thin walls last."""
    from scipy.ndimage import binary_fill_holes

    window = tuple(slice(along.min(), along.max() + 1) for along in np.nonzero(first | last))
    shapes = [first[window], last[window]]
    solids = [binary_fill_holes(shape) for shape in shapes]
    holes = [solid & ~shape for solid, shape in zip(solids, shapes, strict=True)]
    between = np.zeros((steps - 1, *first.shape), bool)
    if all(hole.any() for hole in holes):
        between[:, *window] = _blend(solids, steps, pixel_mm) & ~_blend(holes, steps, pixel_mm)
    else:
        between[:, *window] = _blend(shapes, steps, pixel_mm)
    return between


def _blend(shapes: list[Bools], steps: int, pixel_mm: Doubles) -> Bools:
    """Blends signed distances about a moving centre, so shapes that lie apart do not vanish."""
    from scipy.ndimage import distance_transform_edt, shift

    first, last = (np.pad(shape, 1) for shape in shapes)
    a, b = (
        distance_transform_edt(inside, pixel_mm) - distance_transform_edt(~inside, pixel_mm)
        for inside in (first, last)
    )
    drift = np.argwhere(last).mean(axis=0) - np.argwhere(first).mean(axis=0)
    blends = [
        (1 - t) * shift(a, t * drift, order=1, mode="nearest")
        + t * shift(b, (t - 1) * drift, order=1, mode="nearest")
        for t in np.arange(1, steps) / steps
    ]
    return np.array(blends)[:, 1:-1, 1:-1] > 0
