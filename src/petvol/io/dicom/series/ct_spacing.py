"""Telling a CT whose slice spacing changes by design from one that lacks a slice."""

from collections.abc import Sequence

import numpy as np

from petvol.core import Doubles, Ints, PetvolError
from petvol.io.dicom.files.planes import Plane

_FEWEST_GAPS = 3
"""Fewer wide gaps in a row are taken for missing slices, unless the slices there are thicker."""
_WIDEST_GAP_MM = 10.5
_CLEARLY_WIDER = 1.2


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
