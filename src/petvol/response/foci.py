"""Search a follow-up for disease that no contour covers, at any size that the scanner shows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from petvol.anatomy.organ_network import CLASSES
from petvol.anatomy.organs import HOSTS, parts_of
from petvol.core import Lesion, Mask, Point
from petvol.lesions.delineator import hottest_point
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.overlaps import leave_out
from petvol.lesions.record import FROM_FILE, LesionRecord
from petvol.measurement.morphology import ball, dilate, piece_at, voxel_mask
from petvol.measurement.uptake import background_around
from petvol.response.pair import ScanPair
from petvol.response.sites import MaskIndex, counted_lesions
from petvol.response.tracks import Scan, Side, appeared, scans_of

_CONTRAST = 1.4
"""A new focus stands out more than a known lesion must, since the whole body is searched for it."""
_MAX_RADIUS_MM = 30.0
_LIKELY, _SURE = 0.5, 0.8
_AT_HEART = 0.1  # of a mask and its rim
_SAME_REGION = 0.3  # as a Dice coefficient
_DIFFUSE = (*HOSTS, "muscle", "bone marrow")
"""The normal uptake of these tissues is diffuse, so a focus in one of them is not normal."""
_NOTE = "Found by comparison with the baseline, and outlined half way from its background."


def with_new_foci(pair: ScanPair, baseline: LesionSet, later: LesionSet) -> LesionSet:
    """The follow-up with a candidate added for each new focus that it does not list yet.

    A focus is proposed by the lesion finder, or by its rise from the baseline. A clear lesion that
    both scans show, but that was too small for the whole-body protocol, is added too, so that it
    prevents a complete response. A threshold's region that is no such focus, and that the finder
    does not take for a lesion, is labelled as probably normal.
    """
    if not pair.trusted:
        return later
    first, scan = scans_of(pair, baseline, later)
    doubtful = [
        each for each in _unjudged(pair, scan) if not _is_new_focus(pair, first, scan, each)
    ]
    later = later.put(*(replace(each, organ="normal uptake", probable=True) for each in doubtful))
    scan = replace(scan, lesions=later)
    proposed = [(each.at, each.likelihood) for each in pair.proposals(later.body_map)]
    for at, likelihood in (*proposed, *((at, None) for at in pair.risen_peaks)):
        mask = _outline(scan.lesions, at)
        if mask and _is_disease(pair, first, scan, mask, likelihood):
            scan = replace(scan, lesions=_with_focus(scan.lesions, mask, likelihood))
    return scan.lesions


def _unjudged(pair: ScanPair, scan: Scan) -> Iterator[LesionRecord]:
    """The regions that count only by their SUV: no reader, finder or baseline lesion backs them."""
    lesions = scan.lesions
    for each in () if lesions.reviewed else scan.counted:
        judged = each.by_hand or each.origin is not None or each.likelihood is not None
        judged |= each.confirmed
        listed = each.preselected and not judged and not _continues(pair, scan, each.mask)
        if listed and not _is_likely(lesions, each.mask):
            yield each


def _is_likely(lesions: LesionSet, mask: Mask) -> bool:
    """Whether the lesion finder takes most of a mask's high uptake for a lesion."""
    body_map, window, block = lesions.body_map, mask.window, mask.block
    probability = body_map.lattice.linear(body_map.lesion, window)[block]
    least = _SURE if _borders_heart(lesions, mask) else _LIKELY
    return bool(np.average(probability, weights=lesions.image.array[window][block] ** 2) >= least)


def _borders_heart(lesions: LesionSet, mask: Mask) -> bool:
    """The myocardium's uptake is often patchy, and differs from one visit to the next."""
    body_map, near = lesions.body_map, dilate(mask, 0)
    classes = body_map.lattice.nearest(body_map.classes, near.window)[near.block]
    return bool(np.mean(classes == CLASSES.index("heart")) >= _AT_HEART)


def _is_new_focus(pair: ScanPair, first: Scan, scan: Scan, region: LesionRecord) -> bool:
    """Whether a region is a focus of its own, and not the baseline's uptake under another label."""
    if not (_stands_out(scan, region.mask) and _is_new(pair, first, scan, region.mask)):
        return False
    site = pair.carry_back(region.mask)
    normal = [each.mask for each in first.lesions.overlapping(site) if each.organ or each.removed]
    if not normal:
        return not _borders_heart(scan.lesions, region.mask)
    if any(each.organ for each in scan.lesions.overlapping(dilate(region.mask, 0))):
        return False  # it is a piece of an organ that both scans show here
    return all(2 * (site & m).voxels < _SAME_REGION * (site.voxels + m.voxels) for m in normal)


def _is_disease(
    pair: ScanPair, first: Scan, scan: Scan, mask: Mask, likelihood: float | None
) -> bool:
    lesions = scan.lesions
    if not _stands_out(scan, mask) or _continues(pair, scan, mask):
        return False
    if any(each in scan.counted for each in lesions.overlapping(dilate(mask, 0))):
        return False  # it is the edge of a lesion that is listed
    if not _is_likely(lesions, mask) and _is_normal(lesions, mask):
        return False
    if _is_new(pair, first, scan, mask):
        return True
    protocol = lesions.protocol
    hot = (
        protocol
        and protocol.thresholds
        and (scan.uptake_in(mask).max or 0) >= protocol.threshold_suv
    )
    return bool(hot and (likelihood or 0) >= _SURE)


def _continues(pair: ScanPair, scan: Scan, mask: Mask) -> bool:
    """Whether a mask lies at the site of a baseline lesion, which is measured in any case."""
    return any(pair.overlap(site, mask) for site in scan.carried_index.near(mask))


def _stands_out(scan: Scan, mask: Mask) -> bool:
    """Whether a mask holds a summit of its own, well above its surroundings."""
    uptake = scan.summit_in(mask)
    return uptake.visible and (uptake.peak or 0) >= _CONTRAST * (uptake.surroundings or 0)


def _is_new(pair: ScanPair, first: Scan, scan: Scan, mask: Mask) -> bool:
    return appeared(pair, first, Side((), [mask], scan.uptake_in(mask)), None).status == "new"


def _is_normal(lesions: LesionSet, mask: Mask) -> bool:
    """Whether the scan's own anatomy explains a focus, or the organ that it is a hot spot of."""
    around = lesions.record_at(mask.grid.voxel_at(hottest_point(lesions.image, mask)))
    organ = around.organ if around else None
    organ = organ or parts_of(lesions.image, mask, lesions.body_map)[0].organ
    return (bool(organ) and organ not in _DIFFUSE) or _borders_heart(lesions, mask)


def _claimed(lesions: LesionSet, near: Mask) -> list[Mask]:
    """The lesions near a mask, and what the reader removed. A removed liver may hide a focus."""
    records = (*counted_lesions(lesions), *(r for r in lesions.removed if r.organ not in HOSTS))
    return list(MaskIndex([each.mask for each in records]).near(near))


def _outline(lesions: LesionSet, at: Point) -> Mask | None:
    """The uptake round a point, to half way from its background; None if the point is listed."""
    image, grid = lesions.image, lesions.image.grid
    core = dilate(voxel_mask(grid, grid.voxel_at(at)), 0)
    if any(core & other for other in _claimed(lesions, core)):
        return None
    voxel, reach = grid.voxel_at(hottest_point(image, core)), ball(grid, at, _MAX_RADIUS_MM)
    reach -= Mask.union(_claimed(lesions, reach), grid)
    background = background_around(image, core)
    level = (image.array[voxel] + (background.level if background else 0)) / 2
    above = reach.block & (image.array[reach.window] >= level)
    return piece_at(Mask.from_array(above, grid, reach.window), voxel)


def _with_focus(lesions: LesionSet, mask: Mask, likelihood: float | None) -> LesionSet:
    """Add a candidate, which takes its voxels from any normal uptake that holds them."""
    number, at = lesions.next_number, hottest_point(lesions.image, mask)
    for organ in lesions.overlapping(mask):
        rest = leave_out(organ, mask, f"number {number}")
        lesions = lesions.put(rest) if rest.mask else lesions.drop(organ.number)
    focus = LesionRecord(number, "", FROM_FILE, Lesion(mask, FROM_FILE, notes=(_NOTE,)), at=at)
    return lesions.put(replace(focus, preselected=True, likelihood=likelihood))
