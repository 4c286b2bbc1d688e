"""Telling lost slices from a change in a CT's spacing, and from a head removed to de-identify."""

from collections.abc import Sequence

import numpy as np

from petvol.core import Doubles, Grid, Ints, PetvolError
from petvol.io.dicom.files.planes import Plane

_FEWEST_GAPS = 3
"""Fewer wide gaps in a row are taken for missing slices, unless the slices there are thicker."""
_WIDEST_GAP_MM = 10.5
_CLEARLY_WIDER = 1.2
_LONGEST_HEAD_MM = 260
"""From the chin to the top of a tall adult's head, with a little air above it."""
_LARGEST_HEAD_SHARE = 0.3
"""Of a scan from the top of the head to the thighs."""


def missing_slice(planes: Sequence[Plane], at: int, gap_mm: float, usual_mm: float) -> PetvolError:
    return PetvolError(
        f"A slice is missing between {planes[at]} and {planes[at + 1]}: they are "
        f"{gap_mm:.3g} mm apart, and the others {usual_mm:.3g} mm. Export the whole series."
    )


def finest_range(planes: Sequence[Plane], gaps: Doubles, rounding_mm: float) -> Ints | None:
    """The indices of the finest run of gaps, in a CT that was scanned with several spacings.

    A range is a run of equal gaps. The one gap that joins two ranges is no wider than those of the
    coarser. `None` means that the slices must fit one regular grid.
    """
    runs = np.split(np.arange(len(gaps)), np.flatnonzero(np.abs(np.diff(gaps)) > rounding_mm) + 1)
    if len(runs) == 1:
        return None
    steps = [float(gaps[run].mean()) for run in runs]
    thickness = np.array([plane.header.positive("SliceThickness") or 0 for plane in planes])
    numbers = np.array([plane.header.number("InstanceNumber") or 0 for plane in planes])
    for n, (run, step) in enumerate(zip(runs, steps, strict=True)):
        beside = [*steps[:n][-1:], *steps[n + 1 :][:1]]
        stated = float(np.median(thickness[run[0] : run[-1] + 2]))
        thicker = stated > thickness.min() and step <= stated + rounding_mm
        is_range = (len(run) >= _FEWEST_GAPS or thicker) and step <= _WIDEST_GAP_MM
        if step > max(beside) and not is_range:
            if step < _CLEARLY_WIDER * max(beside):
                return None
            raise missing_slice(planes, run[0], step, max(beside))
        if step > _CLEARLY_WIDER * min(beside):
            # A fine range that lacks a slice next to a coarse range makes that one look longer.
            thin = _CLEARLY_WIDER * np.maximum(thickness[run], thickness[run + 1]) < stated
            counted = np.abs(numbers[run + 1] - numbers[run])
            if (lacking := thin | (counted == np.median(counted) + 1)).any():
                raise missing_slice(planes, run[lacking.argmax()], step, min(beside))
    ranges = [run for run in runs if len(run) > 1]
    return min(ranges, key=lambda run: gaps[run].mean(), default=None)


def is_head_removed(planes: Sequence[Plane], grid: Grid, declared: int) -> bool:
    """Whether the missing slices are all at the head end, and span no more than a head.

    An interrupted copy can lack the head end too, so the missing length is what tells them apart.
    """
    absent, step_mm = declared - len(planes), float(grid.spacing_mm[0])
    if (
        not 0 < absent <= min(_LONGEST_HEAD_MM / step_mm, _LARGEST_HEAD_SHARE * declared)
        or grid.patient_order[0] != 0
        or planes[0].header.text("PatientIdentityRemoved") == "NO"
    ):
        return False
    upwards = planes if grid.affine[2, 0] > 0 else planes[::-1]
    # InstanceNumber would not do, since exports renumber it. ImageIndex counts on through the time
    # frames of a dynamic series.
    places = [((plane.header.number("ImageIndex") or 0) - 1) % declared for plane in upwards]
    from_the_feet = np.arange(len(planes))
    return any(np.array_equal(places, n) for n in (from_the_feet, declared - 1 - from_the_feet))
