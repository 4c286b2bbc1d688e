"""Uptake that is laid over a body's tissues: lesions, urine, loops of bowel and the like."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from petvol.core import Bools, Doubles
from petvol.simulation.patients.shapes import Solid
from petvol.simulation.patients.tissues import Tissue


@dataclass(frozen=True, eq=False)
class Deposit:
    """Solids of one uptake, moulded by the tissues that they may not enter.

    Attributes
    ----------
    solids, suv
        Its shape and its mean uptake.
    allowed
        For each tissue, whether the deposit may take its place.
    tissue
        The label that normal uptake leaves. It is None for a lesion, which leaves the labels alone.
    site
        Where a lesion lies, in words.
    unevenness
        The standard deviation of the logarithm of its uptake.
    gap_mm, apart_from
        It keeps this distance from these tissues.
    parts
        Solids within it that have an SUV of their own: a necrotic core, or a hot nodule.
    """

    solids: Sequence[Solid]
    suv: float
    allowed: Bools
    tissue: Tissue | None = None
    site: str = ""
    unevenness: float = 0.1
    gap_mm: float = 0
    apart_from: Bools | None = None
    parts: Sequence[tuple[Solid, float]] = ()

    @cached_property
    def bounds(self) -> Doubles:
        """The lowest and highest corner of a box that holds it."""
        corners = np.concatenate([solid.bounds for solid in self.solids])
        return np.array([corners.min(axis=0), corners.max(axis=0)])
