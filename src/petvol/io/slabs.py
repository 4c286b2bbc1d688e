"""Which slices each plane of contours stands for. Heights are in slices of the image."""

import math

import numpy as np

from petvol.core import Bools, Doubles, Ints

_THICKEST_MM = 10
_NEAR = 0.1  # of a step
_TIE = 1e-3


def slab_thickness(heights: Doubles, slice_mm: float) -> tuple[Doubles, Bools]:
    """For planes drawn on an unknown series: each one's thickness, and which gaps hold no slice.

    That series' spacing may change along the way, so each gap is judged by those beside it. One
    that is a multiple of both has slices with no contour in it.
    """
    gaps = np.diff(heights)
    steps = np.where(gaps * slice_mm <= _THICKEST_MM * (1 + _TIE), gaps, np.nan)
    padded = np.pad(steps, 1, constant_values=np.nan)
    beside = np.fmax(padded[:-2], padded[2:])
    if np.abs(heights - heights.round()).max() < _NEAR:  # they may be on the image's own slices
        beside = np.nan_to_num(beside, nan=1)
    times = steps / beside
    joined = ~np.isnan(steps) & ~((times > 1.5) & (np.abs(times - times.round()) < _NEAR))
    own = np.pad(np.where(joined, gaps, np.nan), 1, constant_values=np.nan)
    alone = gaps[joined].min() if joined.any() else 1
    return np.nan_to_num(np.fmin(own[:-1], own[1:]), nan=alone), joined


def touching(heights: Doubles, thickness: Doubles) -> Bools:
    """Which gaps are closed by slabs of a known thickness."""
    return np.diff(heights) <= (1 + _NEAR) * (thickness[:-1] + thickness[1:]) / 2


def nearest_planes(
    heights: Doubles, thickness: Doubles, joined: Bools, upward: bool
) -> tuple[Ints, Ints]:
    """The slices that lie in a slab, and the nearest plane of each.

    Ties go the same way in the patient, whether or not slices count `upward` along its axes.
    """
    if not upward:
        slices, planes = nearest_planes(-heights[::-1], thickness[::-1], joined[::-1], True)
        return -slices, len(heights) - 1 - planes
    covered: list[int] = []
    for run in np.split(np.arange(len(heights)), np.flatnonzero(~joined) + 1):
        low = heights[run[0]] - thickness[run[0]] / 2
        high = heights[run[-1]] + thickness[run[-1]] / 2
        # A slice on the slab's very edge is left out, but for one of two: that keeps the volume.
        both = max(abs(edge - round(edge)) for edge in (low, high)) < _TIE
        covered += range(math.floor(low + _TIE) + 1 - both, math.ceil(high - _TIE))
    slices = np.unique(covered or np.ceil(heights - 0.5)).astype(int)
    return slices, np.abs(slices[:, None] + _TIE - heights).argmin(axis=1)
