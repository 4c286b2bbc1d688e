"""Search a follow-up for disease that no contour covers, at any size that the scanner shows."""

from collections.abc import Iterator
from dataclasses import replace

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
from petvol.response.tracks import Scan, Side, Track, appeared, scans_of

_CONTRAST = 1.4
"""A new focus stands out more than a known lesion must, since the whole body is searched for it."""
_MAX_RADIUS_MM = 30.0
_LIKELY, _SURE = 0.5, 0.8
_CLEAR_RISE = 2
"""A focus that the finder does not take for a lesion has this multiple of the baseline's uptake."""
_SAME_REGION = 0.3  # as a Dice coefficient
_DIFFUSE = (*HOSTS, "muscle", "bone marrow")
"""The normal uptake of these tissues is diffuse, so a focus in one of them is not normal."""
_PATCHY = (
    *("mouth and nose", "tonsil", "larynx", "oesophagus", "stomach", "gallbladder", "bowel"),
    *("heart", "ureter", "brown fat"),
)
"""The normal uptake of these is often focal, so the finder must be sure of a lesion in them."""
_IN_PATCHY = 1 / 3  # of a focus
_UNNAMED = "normal uptake"
_NOTE = (
    "Found by comparison with the baseline, and outlined at a threshold half way between its "
    "background and its maximum."
)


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
    doubtful = [each for each in _unjudged(pair, scan) if not _counts(pair, first, scan, each.mask)]
    later = later.put(*(replace(each, organ=_UNNAMED, probable=True) for each in doubtful))
    scan = replace(scan, lesions=later)
    proposed = [(each.at, each.likelihood) for each in pair.proposals(later.body_map)]
    for at, likelihood in (*proposed, *((at, None) for at in pair.risen_peaks)):
        mask = _outline(scan.lesions, at)
        if mask and _is_disease(pair, first, scan, mask, likelihood):
            scan = replace(scan, lesions=_with_focus(scan.lesions, mask, likelihood))
    return scan.lesions


def _unjudged(pair: ScanPair, scan: Scan) -> Iterator[LesionRecord]:
    """The regions that count only by their SUV: no reader, finder or baseline lesion backs them."""
    for each in () if scan.lesions.reviewed else scan.counted:
        judged = each.by_hand or each.origin is not None or each.likelihood is not None
        judged |= each.confirmed
        if each.preselected and not judged and not _continues(pair, scan, each.mask):
            yield each


def _counts(pair: ScanPair, first: Scan, scan: Scan, region: Mask) -> bool:
    """Whether a threshold's region is a lesion to the finder, or else a new focus of its own."""
    track = _track(pair, first, scan, region)
    if _is_likely(first, scan, track):
        return True
    if not (_has_risen(pair, scan, track) and _stands_out(scan, region)):
        return False
    site = pair.carry_back(region)
    normal = [each.mask for each in first.lesions.overlapping(site) if each.organ or each.removed]
    return all(2 * (site & m).voxels < _SAME_REGION * (site.voxels + m.voxels) for m in normal)


def _is_disease(
    pair: ScanPair, first: Scan, scan: Scan, mask: Mask, likelihood: float | None
) -> bool:
    """Whether a focus that the follow-up does not list is to be added."""
    lesions, protocol = scan.lesions, scan.lesions.protocol
    if not _stands_out(scan, mask) or _continues(pair, scan, mask):
        return False
    if any(each in scan.counted for each in lesions.overlapping(dilate(mask, 0))):
        return False  # it is the edge of a lesion that is listed
    track = _track(pair, first, scan, mask)
    # A missed focus could give a complete response, so doubt counts for it, except in the heart.
    outside_heart = lesions.body_map.share(mask, "heart") < _IN_PATCHY
    if likelihood and _is_only_too_small(lesions, track):
        return outside_heart
    if not _is_likely(first, scan, track):
        is_sure = outside_heart and track.status == "new" and (likelihood or 0) >= _SURE
        return (is_sure or _has_risen(pair, scan, track)) and not _is_normal(lesions, mask)
    hottest = track.after.uptake.max or 0
    hot = protocol and protocol.thresholds and hottest >= protocol.threshold_suv
    return track.status == "new" or bool(hot and (likelihood or 0) >= _SURE)


def _is_only_too_small(lesions: LesionSet, track: Track) -> bool:
    """Whether a focus's peak reaches the protocol's SUV on both scans, but its volume is short."""
    protocol = lesions.protocol
    if not (protocol and protocol.thresholds and track.status == "persisting"):
        return False
    peak = min(side.uptake.peak or 0 for side in (track.before, track.after))
    return peak >= protocol.threshold_suv and track.after.sites[0].volume_ml < protocol.min_ml


def _track(pair: ScanPair, first: Scan, scan: Scan, mask: Mask) -> Track:
    return appeared(pair, first, Side((), [mask], scan.uptake_in(mask)), None)


def _is_likely(first: Scan, later: Scan, track: Track) -> bool:
    """Whether the finder takes a focus for a lesion. If both scans show it, both looks count."""
    (mask,) = track.after.sites
    probability = later.lesions.body_map.lesion_probability(mask)
    if track.status == "persisting":
        before = first.lesions.body_map.lesion_probability(track.before.sites[0])
        probability = (probability + before) / 2
    return probability >= (_SURE if _is_patchy(later, mask) else _LIKELY)


def _has_risen(pair: ScanPair, later: Scan, track: Track) -> bool:
    """Whether a focus is new by its rise alone, in tissue where normal uptake does not do that."""
    before, after = (side.uptake.peak or 0 for side in (track.before, track.after))
    is_clear = track.status == "new" and after >= _CLEAR_RISE * pair.gain * before
    return is_clear and not _is_patchy(later, track.after.sites[0])


def _is_patchy(scan: Scan, mask: Mask) -> bool:
    """Whether a focus lies where normal uptake is often focal, or may be a piece of an organ."""
    touched = (each.organ for each in scan.lesions.overlapping(dilate(mask, 0)))
    in_patchy = scan.lesions.body_map.share(mask, *_PATCHY) >= _IN_PATCHY
    return in_patchy or any(organ not in (None, _UNNAMED, *_DIFFUSE) for organ in touched)


def _continues(pair: ScanPair, scan: Scan, mask: Mask) -> bool:
    """Whether a mask lies at the site of a baseline lesion, which is measured in any case."""
    return any(pair.overlap(site, mask) for site in scan.carried_index.near(mask))


def _stands_out(scan: Scan, mask: Mask) -> bool:
    """Whether a mask holds a summit of its own, well above its surroundings."""
    uptake = scan.summit_in(mask)
    return uptake.visible and (uptake.peak or 0) >= _CONTRAST * (uptake.surroundings or 0)


def _is_normal(lesions: LesionSet, mask: Mask) -> bool:
    """Whether the scan's own anatomy explains a focus."""
    organ = parts_of(lesions.image, mask, lesions.body_map)[0].organ
    return bool(organ) and organ not in _DIFFUSE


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
