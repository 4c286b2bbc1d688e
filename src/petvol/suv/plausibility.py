"""Checks of an SUV image against the dose and the body that it was worked out from."""

import math
from typing import NamedTuple

import numpy as np

from petvol.core import Floats, Grid
from petvol.core.errors import advice

HEAVIEST_KG = 350
"""More than any scanner's table bears."""

_MAX_DOSE_FRACTION = 1.5  # real scans hold up to 0.98 of the dose
_MAX_LITRES_PER_KG = 2
_PATIENT_LITRES = 15  # more than a NEMA phantom or a head
_MEAN_SUV = (0.15, 15)  # of a patient in the first hours; about 1 is usual
_UPTAKE_MIN = (5, 360)
_PHANTOM_SHARE = 0.8
_MBQ_PER_KG = (0.02, 200)  # studies at the lowest doses give 0.04, and therapy with Y-90 about 100
_SAMPLES = 50_000


class ActivityInView(NamedTuple):
    """A summary of the activity in the field of view."""

    mass_kg: float
    """The sum of SUVbw times volume. Divided by the weight, it is the fraction of the dose."""
    litres: float
    """The least volume that holds nine tenths of the activity, whatever its scale."""

    @property
    def mean_suv(self) -> float:
        return 0.9 * self.mass_kg / self.litres if self.litres else 0


def activity_in_view(array: Floats, grid: Grid, to_suv_bw: float) -> ActivityInView:
    voxel_litres = grid.voxel_ml / 1000
    step = math.ceil((array.size / _SAMPLES) ** (1 / 3))
    sample = np.sort(array[::step, ::step, ::step], axis=None)
    held = sample[::-1].cumsum(dtype=np.float64)
    hottest = int((held >= 0.9 * held[-1]).argmax()) + 1 if held[-1] > 0 else 0
    return ActivityInView(
        mass_kg=float(array.sum()) * to_suv_bw * voxel_litres,
        litres=hottest / sample.size * array.size * voxel_litres,
    )


def excess_activity_fault(
    view: ActivityInView, weight_kg: float, dose_mbq: float, *, by_user: bool
) -> str | None:
    """Flag an image that holds more than the dose. A dose from the user gets twice the margin."""
    if (share := view.mass_kg / weight_kg) > _MAX_DOSE_FRACTION * (2 if by_user else 1):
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
    if _MBQ_PER_KG[0] * weight_kg <= dose_mbq <= _MBQ_PER_KG[1] * max(weight_kg, 1):
        return None
    return advice(
        f"An injected dose of {dose_mbq:g} MBq is not plausible for a weight of {weight_kg:g} kg, "
        "so one of them is wrong or in another unit than stated. Give the right one with "
        "$dose_mbq or $weight_kg."
    )


def millicurie_fault(view: ActivityInView, dose_mbq: float) -> str | None:
    """Flag a dose that may be in mCi. The mean SUV shows that even in part of a body."""
    if view.mean_suv > _MEAN_SUV[1]:
        return advice(
            f"Read as MBq, the dose of {dose_mbq:g} (RadionuclideTotalDose, 0018,1074) gives a "
            f"mean SUV of {view.mean_suv:,.0f}, so it may be in mCi. Give it with $dose_mbq."
        )
    return None


def weight_fault(view: ActivityInView, weight_kg: float) -> str | None:
    if view.litres > _MAX_LITRES_PER_KG * weight_kg:
        return advice(
            f"The body in view fills {view.litres:.3g} litres, too much for a weight of "
            f"{weight_kg:g} kg (PatientWeight, 0010,1030). Give the right one with $weight_kg."
        )
    return None


def _is_too_faint(view: ActivityInView, uptake_min: float | None) -> bool:
    """Whether a patient's mean SUV is far lower than excretion in a few hours can explain."""
    early = uptake_min is not None and _UPTAKE_MIN[0] <= uptake_min <= _UPTAKE_MIN[1]
    return early and view.litres > _PATIENT_LITRES and view.mean_suv < _MEAN_SUV[0]


def low_suv_fault(view: ActivityInView, dose_mbq: float, uptake_min: float | None) -> str | None:
    if _is_too_faint(view, uptake_min):
        return advice(
            f"The body in view has a mean SUV of {view.mean_suv:.2g}, where about 1 is usual, so "
            f"the dose of {dose_mbq:g} MBq, the weight or the injection time is wrong. Give the "
            "right one with $dose_mbq, $weight_kg or $injection_time."
        )
    return None


def uptake_fault(
    view: ActivityInView, weight_kg: float, uptake_min: float | None, static: bool | None
) -> str | None:
    """Flag an injection time left at the console's default, the scan time. Phantoms are exempt."""
    if static is None:
        static = view.litres > _PATIENT_LITRES
    at_once = uptake_min is not None and uptake_min < _UPTAKE_MIN[0]
    if static and at_once and view.mass_kg < _PHANTOM_SHARE * weight_kg:
        return advice(
            f"This static scan starts {uptake_min:.0f} min after the injection "
            "(RadiopharmaceuticalStartTime, 0018,1072), so that time was probably never entered. "
            "Give it, or confirm it, with $injection_time."
        )
    return None


def stored_suv_fault(view: ActivityInView, uptake_min: float | None) -> str | None:
    """Flag implausible SUV that the scanner computed, without relying on the header's weight."""
    too_bright = view.litres > 1 and view.mass_kg > _MAX_DOSE_FRACTION * HEAVIEST_KG
    if too_bright or _is_too_faint(view, uptake_min):
        return advice(
            f"The scanner's SUV averages {view.mean_suv:.3g} over {view.litres:.3g} litres, so it "
            "was worked out from a wrong dose or weight. Export the scan in Bq/mL."
        )
    return None
