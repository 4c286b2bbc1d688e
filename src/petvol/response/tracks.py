"""Follow each lesion between two scans. Where one has no contour, the same site is measured."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from petvol import measurement
from petvol.core import Mask
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.record import LesionRecord
from petvol.measurement.morphology import dilate
from petvol.measurement.uptake import background_of, values_in
from petvol.response.matching import TOLERANCE_MM, Matcher

Status = Literal["persisting", "new", "resolved", "split", "merged", "out of view"]

SIGNIFICANT_CHANGE = 0.3  # of SULpeak, as in PERCIST
_IN_VIEW = 0.5  # of a lesion's volume
_SURROUNDINGS_MM = (15.0, 25.0)
_VISIBLE_RATIO = 1.3
"""A peak is visible above this multiple of its surroundings' median plus 2 SD."""


@dataclass(frozen=True)
class Uptake:
    """Uptake on one scan, in its unit: in `lesions`, or at the site of the other scan's lesion."""

    lesions: Sequence[LesionRecord] = ()
    peak: float | None = None
    max: float | None = None
    surroundings: float | None = None
    visible: bool = False
    """Whether the peak stands out from the surroundings."""

    @property
    def volume_ml(self) -> float:
        return sum(each.mask.volume_ml for each in self.lesions)


@dataclass(frozen=True)
class Track:
    status: Status
    before: Uptake
    after: Uptake


def has_risen(before: float, after: float) -> bool:
    return round(after - before, 6) > round(SIGNIFICANT_CHANGE * before, 6)


def tracks(
    baseline: LesionSet, later: LesionSet, matcher: Matcher, scale: float
) -> Iterator[Track]:
    """Yield every track. `scale` corrects the follow-up's values for a change in lean mass."""
    groups = matcher.groups(baseline, later)
    old_sites = [matcher.carried(each.mask) for old, _ in groups for each in old]
    for old, new in groups:
        if old and new:
            status: Status = "split" if len(old) < len(new) else "persisting"
            status = "merged" if len(old) > len(new) else status
            yield Track(status, _outlined(baseline, old, []), _outlined(later, new, old_sites))
        elif old:
            place = matcher.carried(old[0].mask)
            seen = place.volume_ml >= _IN_VIEW * old[0].mask.volume_ml
            after = _residual(later, place, old_sites) if seen else Uptake()
            status = "persisting" if after.visible else "resolved" if seen else "out of view"
            yield Track(status, _outlined(baseline, old, []), after)
        else:
            yield _appeared(baseline, _outlined(later, new, old_sites), matcher, scale)


def _appeared(baseline: LesionSet, after: Uptake, matcher: Matcher, scale: float) -> Track:
    """Track a lesion with no baseline contour. It is not new if it only crossed the threshold."""
    (lesion,) = after.lesions
    place = matcher.alignment.carry_back(lesion.mask, baseline.image.grid)
    seen = place.volume_ml >= _IN_VIEW * lesion.mask.volume_ml
    before = _residual(baseline, place, []) if seen else Uptake()
    if lesion.origin is not None:
        return Track("persisting" if lesion.origin else "new", before, after)
    if not seen:
        return Track("out of view", before, after)
    steady = before.peak and after.peak and not has_risen(before.peak, after.peak * scale)
    return Track("persisting" if steady else "new", before, after)


def _outlined(scan: LesionSet, lesions: Sequence[LesionRecord], tumour: Sequence[Mask]) -> Uptake:
    figures = [each.figures for each in lesions if each.figures]
    peak, most = (max(getattr(f, name) or 0 for f in figures) for name in ("peak", "max"))
    whole = Mask.union((each.mask for each in lesions), scan.image.grid)
    return Uptake(lesions, peak, most, *_contrast(scan, whole, peak, tumour))


def _residual(scan: LesionSet, place: Mask, tumour: Sequence[Mask]) -> Uptake:
    """Measure a site that has no contour, leaving out the voxels near any other contour."""
    reach = dilate(place, TOLERANCE_MM / 2)
    for other in scan.overlapping(dilate(reach, TOLERANCE_MM)):
        reach -= dilate(other.mask, TOLERANCE_MM)
    if not (values := values_in(scan.image, reach)).size:
        return Uptake()
    peak = float(measurement.sphere_means(scan.image, reach).max())
    return Uptake((), peak, float(values.max()), *_contrast(scan, place, peak, tumour))


def _contrast(
    scan: LesionSet, place: Mask, peak: float, tumour: Sequence[Mask]
) -> tuple[float | None, bool]:
    """The surroundings' level, away from any `tumour` site, and whether the peak stands out."""
    near_mm, far_mm = _SURROUNDINGS_MM
    shell = dilate(place, far_mm) - dilate(place, near_mm)
    for other in tumour:
        if other and shell & other:
            shell = (shell - dilate(other, near_mm)) or shell
    if not (around := background_of(values_in(scan.image, shell))):
        return None, True
    return around.level, peak > _VISIBLE_RATIO * (around.level + 2 * around.noise)
