"""Telling a series whose head was removed to de-identify it from one that was copied in part."""

from collections.abc import Sequence

import numpy as np

from petvol.core import Grid
from petvol.io.dicom.files.planes import Plane

_LONGEST_HEAD_MM = 260
"""From the chin to the top of a tall adult's head, with a little air above it."""
_LARGEST_HEAD_SHARE = 0.3
"""Of a scan from the top of the head to the thighs."""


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
