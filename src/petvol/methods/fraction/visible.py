"""Holds a large lesion's outline to its visible uptake."""

import numpy as np

from petvol.core import Bools, Floats
from petvol.core.separable import gaussian, transform
from petvol.measurement.morphology import label, spread
from petvol.methods.fraction.view import SIZE, View

_COARSE_MM = 2.6
_FAINT = 0.4  # of the way from the background to the lesion's median
_BRIDGE_NODES = np.full(3, 2)
_SOFTEN = [gaussian(SIZE, 1, 2.4)] * 3


def held_to_uptake(logits: Floats, view: View) -> Floats:
    """The logits, less any stretch that is nearer the background than the lesion, unless enclosed.

    In a coarse view, tissue between a tumour and the skin can pass for a cool part of it.
    """
    valid = view.valid > 0.5
    inside = (logits > 0) & valid
    if view.frame.spacing.max() < _COARSE_MM or not inside.any():
        return logits
    shell = spread(inside, np.full(3, 3)) & ~spread(inside, np.full(3, 1)) & valid
    if not shell.any():
        return logits
    background, typical = np.median(view.uptake[shell]), np.median(view.uptake[inside])
    visible = inside & (view.uptake >= background + _FAINT * (typical - background))
    # The image's edge may be all that closes a core.
    kept = _enclosed(visible | (spread(inside, _BRIDGE_NODES) & ~valid))
    ceiling = 30 * (transform(kept.astype(np.float32), _SOFTEN) - 0.22)
    return np.asarray(np.minimum(logits, ceiling))


def _enclosed(rim: Bools) -> Bools:
    """`rim` with what it encloses, once its narrow gaps are bridged."""
    margin = _BRIDGE_NODES[0] + 1
    open_space = label(~spread(np.pad(rim, margin), _BRIDGE_NODES), connectivity=6)
    outside = spread(open_space == open_space.flat[0], _BRIDGE_NODES)
    return ~outside[margin:-margin, margin:-margin, margin:-margin]
