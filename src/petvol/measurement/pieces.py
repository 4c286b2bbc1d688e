"""A mask's connected pieces, each as a mask of its own."""

import cc3d
import numpy as np

from petvol.core import Mask
from petvol.measurement.morphology import label


def pieces(mask: Mask, min_ml: float = 0.0) -> list[Mask]:
    """The connected pieces of at least `min_ml`. The mask must not be empty."""
    labels, found = label(mask.block), []
    statistics = cc3d.statistics(labels)
    large = statistics["voxel_counts"][1:] * mask.grid.voxel_ml >= min_ml * (1 - 1e-9)
    for number in np.flatnonzero(large) + 1:
        box = statistics["bounding_boxes"][number]
        window = tuple(
            slice(w.start + int(b.start), w.start + int(b.stop))
            for w, b in zip(mask.window, box, strict=True)
        )
        found.append(Mask.from_array(labels[box] == number, mask.grid, window))
    return found
