"""Each lesion's course, with what the other scan shows at its place where it has no contour."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from petvol import measurement
from petvol.core import Mask
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.record import LesionRecord
from petvol.measurement.morphology import dilate
from petvol.measurement.uptake import background_of, values_in
from petvol.response.criteria import has_risen
from petvol.response.matching import TOLERANCE_MM, Matcher

Status = Literal["persisting", "new", "resolved", "split", "merged", "out of view"]

_IN_VIEW = 0.5  # of a lesion's volume
_SURROUNDINGS_MM = (15.0, 25.0)
_VISIBLE = 1.3
"""Times the upper range of the surroundings, which is their median and 2 SD."""


@dataclass(frozen=True)
class Uptake:
    """On one scan, in its own unit: of lesions, or else of the place of the other scan's."""

    lesions: Sequence[LesionRecord] = ()
    peak: float | None = None
    max: float | None = None
    surroundings: float | None = None
    visible: bool = False
    """Whether it stands out from them."""

    @property
    def volume_ml(self) -> float:
        return sum(each.mask.volume_ml for each in self.lesions)


@dataclass(frozen=True)
class Track:
    status: Status
    before: Uptake
    after: Uptake


def tracks(
    baseline: LesionSet, later: LesionSet, matcher: Matcher, scale: float
) -> Iterator[Track]:
    """`scale` takes the follow-up's values to the baseline's, as lean mass changes."""
    groups = matcher.groups(baseline, later)
    were = [matcher.carried(each.mask) for old, _ in groups for each in old]
    for old, new in groups:
        if old and new:
            status: Status = "split" if len(old) < len(new) else "persisting"
            status = "merged" if len(old) > len(new) else status
            yield Track(status, _outlined(baseline, old, []), _outlined(later, new, were))
        elif old:
            place = matcher.carried(old[0].mask)
            seen = place.volume_ml >= _IN_VIEW * old[0].mask.volume_ml
            after = _remaining(later, place, were) if seen else Uptake()
            status = "persisting" if after.visible else "resolved" if seen else "out of view"
            yield Track(status, _outlined(baseline, old, []), after)
        else:
            yield _appeared(baseline, _outlined(later, new, were), matcher, scale)


def _appeared(baseline: LesionSet, after: Uptake, matcher: Matcher, scale: float) -> Track:
    """Uptake that was there already, and has only crossed the threshold, is not new."""
    (lesion,) = after.lesions
    place = matcher.alignment.carry_back(lesion.mask, baseline.image.grid)
    seen = place.volume_ml >= _IN_VIEW * lesion.mask.volume_ml
    before = _remaining(baseline, place, []) if seen else Uptake()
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


def _remaining(scan: LesionSet, place: Mask, tumour: Sequence[Mask]) -> Uptake:
    """Outlined and removed uptake nearby is another's. It may hide the whole place."""
    reach = dilate(place, TOLERANCE_MM / 2)
    for other in scan.meeting(dilate(reach, TOLERANCE_MM)):
        reach -= dilate(other.mask, TOLERANCE_MM)
    if not (values := values_in(scan.image, reach)).size:
        return Uptake()
    peak = float(measurement.sphere_means(scan.image, reach).max())
    return Uptake((), peak, float(values.max()), *_contrast(scan, place, peak, tumour))


def _contrast(
    scan: LesionSet, place: Mask, peak: float, tumour: Sequence[Mask]
) -> tuple[float | None, bool]:
    """The surroundings lie clear of where any `tumour` was, which may still glow."""
    near_mm, far_mm = _SURROUNDINGS_MM
    shell = dilate(place, far_mm) - dilate(place, near_mm)
    for other in tumour:
        if other and shell & other:
            shell = (shell - dilate(other, near_mm)) or shell
    if not (around := background_of(values_in(scan.image, shell))):
        return None, True
    return around.level, peak > _VISIBLE * (around.level + 2 * around.noise)
