"""Search a follow-up for disease that no contour covers, at any size that the scanner shows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from petvol.anatomy.organs import HOSTS, body_map_of, parts_of
from petvol.anatomy.proposals import propose_lesions
from petvol.core import Image, Lesion, Mask, Point
from petvol.core.grid import as_point
from petvol.core.separable import gaussian, transform
from petvol.lesions.delineator import hottest_point
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.overlaps import leave_out
from petvol.lesions.record import FROM_FILE, LesionRecord
from petvol.measurement.morphology import ball, dilate, piece_at, voxel_mask
from petvol.measurement.uptake import background_around
from petvol.response.pair import ScanPair
from petvol.response.sites import counted_lesions
from petvol.response.tracks import Scan, Side, appeared, scans_of

_SMOOTHING_MM = 8.0
_RISE, _LEAST_RISE = 1.4, 1.0
"""A focus has this multiple of the baseline's uptake nearby, and this much soft tissue more."""
_LEAST_PEAK = 2.5
"""In multiples of soft tissue, which makes it about the blood pool's uptake."""
_CONTRAST = 1.4
"""A new focus stands out more than a known lesion must, since the whole body is searched for it."""
_MAX_RADIUS_MM = 30.0
_SURE = 0.8
_NOTE = "Found by comparison with the baseline, and outlined half way from its background."


def with_new_foci(pair: ScanPair, baseline: LesionSet, later: LesionSet) -> LesionSet:
    """The follow-up with a candidate added for each new focus that it does not list yet.

    A focus is proposed by the lesion finder, or by its rise from the baseline. Whether it is normal
    uptake is judged on the follow-up alone. A clear lesion that both scans show, but that was too
    small for the whole-body protocol, is added too, so that it prevents a complete response.
    """
    if not pair.trusted:
        return later
    image = later.image
    proposed = [(p.at, p.likelihood) for p in propose_lesions(image, later.body_map)]
    first, scan = scans_of(pair, baseline, later)
    for at, likelihood in (*proposed, *((at, None) for at in _risen_peaks(pair))):
        if _is_listed(scan, at) or not (mask := _outline(scan, at)):
            continue
        if not _is_disease(pair, first, scan, mask, likelihood):
            continue
        number = later.next_number
        for organ in later.overlapping(mask):  # the focus takes its voxels from normal uptake
            rest = leave_out(organ, mask, f"number {number}")
            later = later.put(rest) if rest.mask else later.drop(organ.number)
        lesion = Lesion(mask, FROM_FILE, notes=(_NOTE,))
        at = hottest_point(image, mask)
        later = later.put(
            LesionRecord(
                number, "", FROM_FILE, lesion, at=at, preselected=True, likelihood=likelihood
            )
        )
        scan = replace(scan, lesions=later)
    return later


def _risen_peaks(pair: ScanPair) -> Iterator[Point]:
    """The follow-up's local maxima that far exceed all of the baseline's uptake nearby."""
    old, new = (_smoothed(image) for image in (pair.baseline, pair.follow_up))
    was = pair.deformation.warp(old, new.grid, np.inf).array
    now = new.array
    index = np.argwhere((now > _LEAST_PEAK) & (now > _RISE * was))
    for voxel in index[np.argsort(-now[tuple(index.T)])]:
        near = new.grid.clip(voxel - 1, voxel + 2)
        peak, before = now[tuple(voxel)], was[near].max()
        if peak == now[near].max() and peak > max(_RISE * before, before + _LEAST_RISE):
            if pair.follow_up.grid.covers(at := as_point(new.grid.to_patient(voxel))):
                yield at


def _smoothed(image: Image) -> Image:
    """A scan on the organ network's voxels, in multiples of its soft tissue's uptake."""
    body_map = body_map_of(image)
    grid = body_map.lattice.grid
    filters = [
        gaussian(n, mm, _SMOOTHING_MM) for n, mm in zip(grid.shape, grid.spacing_mm, strict=True)
    ]
    return Image(transform(body_map.uptake, filters), grid)


def _claimed(lesions: LesionSet) -> list[LesionRecord]:
    """The lesions, and what the reader removed. A removed liver or spleen may hide a focus."""
    return [*counted_lesions(lesions), *(r for r in lesions.removed if r.organ not in HOSTS)]


def _is_listed(scan: Scan, at: Point) -> bool:
    grid = scan.lesions.image.grid
    near = dilate(voxel_mask(grid, grid.voxel_at(at)), 0)
    return not {*scan.lesions.overlapping(near)}.isdisjoint(_claimed(scan.lesions))


def _outline(scan: Scan, at: Point) -> Mask:
    """The uptake round a point that is over half way from the background to its maximum."""
    image, grid = scan.lesions.image, scan.lesions.image.grid
    core = dilate(voxel_mask(grid, grid.voxel_at(at)), 0)
    voxel = grid.voxel_at(hottest_point(image, core))
    reach, claimed = ball(grid, at, _MAX_RADIUS_MM), _claimed(scan.lesions)
    for other in scan.lesions.overlapping(reach):
        reach -= other.mask if other in claimed else Mask.empty(grid)
    background = background_around(image, core)
    level = (image.array[voxel] + (background.level if background else 0)) / 2
    above = reach.block & (image.array[reach.window] >= level)
    return piece_at(Mask.from_array(above, grid, reach.window), voxel)


def _is_disease(
    pair: ScanPair, first: Scan, scan: Scan, mask: Mask, likelihood: float | None
) -> bool:
    lesions = scan.lesions
    uptake = scan.uptake_in(mask)
    if not uptake.visible or (uptake.peak or 0) < _CONTRAST * (uptake.surroundings or 0):
        return False
    if any(pair.overlap(site, mask) for site in scan.carried):
        return False  # it is measured as what remains of the baseline's lesion
    if not likelihood and _is_normal(lesions, mask):
        return False
    if appeared(pair, first, Side((), [mask], uptake), None).status == "new":
        return True
    protocol = lesions.protocol
    hot = protocol and protocol.thresholds and (uptake.max or 0) >= protocol.threshold_suv
    return bool(hot and (likelihood or 0) >= _SURE)


def _is_normal(lesions: LesionSet, mask: Mask) -> bool:
    part = parts_of(lesions.image, mask, lesions.body_map)[0]
    return bool(part.organ) and part.organ not in (*HOSTS, "muscle", "bone marrow")
