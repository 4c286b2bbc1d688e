"""The part of the body that a scan covers, to which a whole-body total applies."""

from typing import NamedTuple

import numpy as np

from petvol.core import Image


class Coverage(NamedTuple):
    length_mm: float
    """The length from feet to head."""
    description: str


def coverage(image: Image) -> Coverage:
    """A scan's coverage, from its geometry and headers alone."""
    grid, source = image.grid, image.source
    axis = grid.patient_order[0]
    step_mm = abs(float(grid.affine[2, axis]))
    length_mm = step_mm * grid.shape[axis]
    low, high = (round(z) for z in grid.corners[:, 2].mean() + np.array([-0.5, 0.5]) * length_mm)
    description = f"{length_mm:.0f} mm of the body's length, from z = {low} to {high} mm"
    if source.partial:
        present, declared = source.partial
        absent = f"{declared - present} of the series' {declared} slices"
        description += (
            f", without the top {(declared - present) * step_mm:.0f} mm at the head end ({absent})"
            if source.head_removed
            else f", without {absent}"
        )
    return Coverage(length_mm, description)
