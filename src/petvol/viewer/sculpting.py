"""Steps by hand. Positions are continuous indices of the image's own array."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from petvol.core import Doubles, Grid, Image, Lesion, Mask, RefusedError
from petvol.core.grid import relative
from petvol.pipeline import Corrections, Finding
from petvol.pipeline.clicks import measured
from petvol.viewer.work import Entry, Work

MANUAL = "manual"


def reshape(image: Image, entry: Entry, mask: Mask) -> Entry:
    """`entry` with a contour by hand, to which no method's interval or fraction map applies."""
    old = entry.finding
    at = old.at if old.at and image.grid.voxel_at(old.at) in mask else None
    finding = replace(
        old, lesion=Lesion(mask, old.method), at=at, edited=True, corrections=Corrections()
    )
    return replace(entry, finding=measured(image, finding))


def stroke(grid: Grid, path: Doubles, radius_mm: float, flat_axis: int | None = None) -> Mask:
    """The voxels that a ball sweeps along a path; with `flat_axis`, a disc in the path's slice."""
    reach = radius_mm / grid.spacing_mm + 0.5
    if flat_axis is not None:
        reach[flat_axis] = 0
    window = grid.clip(np.rint(path.min(axis=0) - reach), np.rint(path.max(axis=0) + reach) + 1)
    swept = np.zeros([span.stop - span.start for span in window], dtype=bool)
    for start, end in pairwise([path[0], *path]):
        steps = int(np.abs(end - start).max() * 2) + 1
        for centre in np.linspace(start, end, steps + 1)[1:]:
            near = grid.clip(np.rint(centre - reach), np.rint(centre + reach) + 1)
            offsets = [index - at for index, at in zip(np.ogrid[near], centre, strict=True)]
            squares = sum((o * mm) ** 2 for o, mm in zip(offsets, grid.spacing_mm, strict=True))
            under = (abs(offsets[0]) <= 0.5) & (abs(offsets[1]) <= 0.5) & (abs(offsets[2]) <= 0.5)
            swept[relative(near, window)] |= under | (squares <= radius_mm**2)
    return Mask.from_array(swept, grid, window)


def paint(image: Image, work: Work, entry: Entry | None, swept: Mask) -> Work:
    """Add voxels to `entry`, or start a lesion with them. Other lesions keep theirs."""
    free = swept
    for other in work.kept:
        free -= other.mask
    if not free:
        raise RefusedError(
            "Every voxel under the brush is in a lesion already. Paint further out, or merge them."
            if swept
            else "The stroke is outside the image. Paint on the slice."
        )
    entry = entry or Entry(Finding(work.next_number, "", MANUAL, Lesion(free)))
    return work.put(reshape(image, entry, entry.mask | free))


def erase(image: Image, work: Work, entry: Entry | None, swept: Mask) -> Work:
    """Take voxels from `entry`; if the stroke misses it, from any lesion that it touches."""
    touched = [each for each in work.kept if each.mask & swept]
    if not touched:
        raise RefusedError("The eraser touched no lesion. Drag it over a contour.")
    for each in [entry] if entry and entry in touched else touched:
        left = each.mask - swept
        work = work.put(reshape(image, each, left)) if left else work.drop(each.number)
    return work


def split(image: Image, work: Work, entry: Entry | None, line: Doubles, axis: int) -> Work:
    """Cut the lesion that a line crosses, through every slice along `axis`."""
    drawn = stroke(image.grid, line, 0, axis)
    crossed = [each for each in work.kept if each.mask & drawn]
    if crossed:
        entry = entry if entry and entry in crossed else crossed[0]
        mask = entry.mask
        normal = np.cross(line[-1] - line[0], np.eye(3)[axis])
        indices = np.ogrid[mask.window]
        side = sum((i - at) * n for i, at, n in zip(indices, line[0], normal, strict=True)) > 0
        part = Mask.from_array(mask.block & side, image.grid, mask.window)
        smaller, larger = sorted((part, mask - part), key=lambda each: each.voxels)
        if smaller:
            entry = replace(entry, overlays=())
            new = replace(entry, finding=replace(entry.finding, number=work.next_number, name=""))
            return work.put(reshape(image, entry, larger)).put(reshape(image, new, smaller))
    raise RefusedError("The line divides no lesion. Drag it right across one.")


def merge(image: Image, work: Work, entry: Entry | None, other: Entry) -> Work:
    """Join `other` to `entry`."""
    if entry is None or entry is other:
        raise RefusedError(
            f"{work.name_of(other)} is selected. Now click the lesion to join to it."
        )
    joined = reshape(image, replace(entry, box=None, overlays=()), entry.mask | other.mask)
    return work.drop(other.number).put(joined)
