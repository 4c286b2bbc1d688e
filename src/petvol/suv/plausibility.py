"""Checks of an SUV image against the dose and the body that it was worked out from."""

import math
from typing import NamedTuple

import numpy as np

from petvol.core import Floats, Grid
from petvol.core.errors import advice

HEAVIEST_KG = 350
"""More than any scanner's table bears."""

_MOST_SHARE = 1.5  # real scans hold up to 0.98 of the dose
_MOST_LITRES_A_KG = 2
_PATIENT_LITRES = 15  # more than a NEMA phantom or a head
_MEAN_SUV = (0.15, 15)  # of a patient in the first hours; about 1 is usual
_UPTAKE_MIN = (5, 360)
_PHANTOM_SHARE = 0.8
_MBQ_A_KG = (0.02, 200)  # studies at the lowest doses give 0.04, and therapy with Y-90 about 100
_SAMPLES = 50_000


class Content(NamedTuple):
    """What is in view."""

    mass_kg: float
    """SUVbw times litres, summed. Over the weight, it is the share of the dose."""
    litres: float
    """The least volume that holds nine tenths of the activity, whatever its scale."""

    @property
    def mean_suv(self) -> float:
        return 0.9 * self.mass_kg / self.litres if self.litres else 0


def in_view(array: Floats, grid: Grid, to_suv_bw: float) -> Content:
    voxel_litres = grid.voxel_ml / 1000
    step = math.ceil((array.size / _SAMPLES) ** (1 / 3))
    sample = np.sort(array[::step, ::step, ::step], axis=None)
    held = sample[::-1].cumsum(dtype=np.float64)
    hottest = int((held >= 0.9 * held[-1]).argmax()) + 1 if held[-1] > 0 else 0
    return Content(
        mass_kg=float(array.sum()) * to_suv_bw * voxel_litres,
        litres=hottest / sample.size * array.size * voxel_litres,
    )


def dose_fault(seen: Content, weight_kg: float, dose_mbq: float, *, given: bool) -> str | None:
    """A dose that the user gave is meant, so only a slip of its unit is caught."""
    if (share := seen.mass_kg / weight_kg) > _MOST_SHARE * (2 if given else 1):
        return advice(
            f"The image holds {share:,.1f} times the injected dose of {dose_mbq:g} MBq "
            "(RadionuclideTotalDose, 0018,1074), so the dose, its unit or its time is wrong. "
            "Give the right one with $dose_mbq or $injection_time."
        )
    return None


def implausible_dose(weight_kg: float, dose_mbq: float) -> str | None:
    """Catches a dose in the wrong unit however little of the body is in view.

    Small animals get far more per kilogram, so they are allowed the dose for one kilogram.
    """
    if _MBQ_A_KG[0] * weight_kg <= dose_mbq <= _MBQ_A_KG[1] * max(weight_kg, 1):
        return None
    return advice(
        f"An injected dose of {dose_mbq:g} MBq is not plausible for a weight of {weight_kg:g} kg, "
        "so one of them is wrong or in another unit than stated. Give the right one with "
        "$dose_mbq or $weight_kg."
    )


def millicurie_fault(seen: Content, dose_mbq: float) -> str | None:
    """Part of a body holds too little of the dose to show that a bare number is not in MBq."""
    if seen.mean_suv > _MEAN_SUV[1]:
        return advice(
            f"Read as MBq, the dose of {dose_mbq:g} (RadionuclideTotalDose, 0018,1074) gives a "
            f"mean SUV of {seen.mean_suv:,.0f}, so it may be in mCi. Give it with $dose_mbq."
        )
    return None


def weight_fault(seen: Content, weight_kg: float) -> str | None:
    if seen.litres > _MOST_LITRES_A_KG * weight_kg:
        return advice(
            f"The body in view fills {seen.litres:.3g} litres, too much for a weight of "
            f"{weight_kg:g} kg (PatientWeight, 0010,1030). Give the right one with $weight_kg."
        )
    return None


def _is_too_faint(seen: Content, uptake_min: float | None) -> bool:
    """Whether a patient holds far less than the dose can have fallen to in a few hours."""
    early = uptake_min is not None and _UPTAKE_MIN[0] <= uptake_min <= _UPTAKE_MIN[1]
    return early and seen.litres > _PATIENT_LITRES and seen.mean_suv < _MEAN_SUV[0]


def faint_fault(seen: Content, dose_mbq: float, uptake_min: float | None) -> str | None:
    if _is_too_faint(seen, uptake_min):
        return advice(
            f"The body in view has a mean SUV of {seen.mean_suv:.2g}, where about 1 is usual, so "
            f"the dose of {dose_mbq:g} MBq, the weight or the injection time is wrong. Give the "
            "right one with $dose_mbq, $weight_kg or $injection_time."
        )
    return None


def uptake_fault(
    seen: Content, weight_kg: float, uptake_min: float | None, static: bool | None
) -> str | None:
    """Consoles offer the scan's time for the injection's. A phantom's dose may be that of then."""
    if static is None:
        static = seen.litres > _PATIENT_LITRES
    at_once = uptake_min is not None and uptake_min < _UPTAKE_MIN[0]
    if static and at_once and seen.mass_kg < _PHANTOM_SHARE * weight_kg:
        return advice(
            f"This static scan starts {uptake_min:.0f} min after the injection "
            "(RadiopharmaceuticalStartTime, 0018,1072), so that time was probably never entered. "
            "Give it, or confirm it, with $injection_time."
        )
    return None


def scanner_fault(seen: Content, uptake_min: float | None) -> str | None:
    """Of SUV that the scanner worked out, from a weight that the header may no longer give."""
    too_bright = seen.litres > 1 and seen.mass_kg > _MOST_SHARE * HEAVIEST_KG
    if too_bright or _is_too_faint(seen, uptake_min):
        return advice(
            f"The scanner's SUV averages {seen.mean_suv:.3g} over {seen.litres:.3g} litres, so it "
            "was worked out from a wrong dose or weight. Export the scan in Bq/mL."
        )
    return None
