"""Checks of an SUV image against the dose and the body that it was worked out from."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from petvol.core import Floats, Grid
from petvol.core.errors import advice
from petvol.suv.quantities import HEAVIEST_KG, Quantities

_MAX_DOSE_MCI = 100
_SHORT_LIVED_S = 900  # O-15, N-13 and Rb-82 are scanned from the injection on
_MAX_DOSE_FRACTION = 1.5  # real scans hold up to 0.98 of the dose
_MAX_LITRES_PER_KG = 2
_PATIENT_LITRES = 15  # more than a NEMA phantom or a head
_MEAN_SUV = (0.15, 15)  # of a patient in the first hours; about 1 is usual
_UPTAKE_MIN = (5, 360)
_PHANTOM_SHARE = 0.8  # a phantom has nearly all of its dose in view, and needs no uptake time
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


def faults(scan: Quantities, view: ActivityInView) -> Iterator[str]:
    """The reasons why SUV that was computed from the dose is implausible, the likeliest first."""
    acq, overrides, uptake_min = scan.first, scan.overrides, scan.uptake_min
    weight_kg, dose_mbq = scan.body(acq).size("bw"), scan.dose_mbq(acq)
    if view.litres > _MAX_LITRES_PER_KG * weight_kg:
        yield advice(
            f"The body in view fills {view.litres:.3g} litres, too much for a weight of "
            f"{weight_kg:g} kg (PatientWeight, 0010,1030). Give the right one with $weight_kg."
        )
    # A dose from the user gets twice the margin.
    if (share := view.mass_kg / weight_kg) > _MAX_DOSE_FRACTION * (2 if overrides.dose_mbq else 1):
        yield advice(
            f"The image holds {share:,.1f} times the injected dose of {dose_mbq:g} MBq "
            "(RadionuclideTotalDose, 0018,1074), so the dose, its unit or its time is wrong. "
            "Give the right one with $dose_mbq or $injection_time."
        )
    # The mean SUV reveals a dose in mCi even if only part of the body is in view.
    may_be_mci = not overrides.dose_mbq and (acq.dose_mbq or acq.dose or 0) < _MAX_DOSE_MCI
    if may_be_mci and view.mean_suv > _MEAN_SUV[1]:
        yield advice(
            f"Read as MBq, the dose of {dose_mbq:g} (RadionuclideTotalDose, 0018,1074) gives a "
            f"mean SUV of {view.mean_suv:,.0f}, so it may be in mCi. Give it with $dose_mbq."
        )
    if _lacks_injection_time(scan, view) and view.mass_kg < _PHANTOM_SHARE * weight_kg:
        yield advice(
            f"This static scan starts {uptake_min:.0f} min after the injection "
            "(RadiopharmaceuticalStartTime, 0018,1072), so that time was probably never entered. "
            "Give it, or confirm it, with $injection_time."
        )
    if _is_too_faint(view, uptake_min):
        yield advice(
            f"The body in view has a mean SUV of {view.mean_suv:.2g}, where about 1 is usual, so "
            f"the dose of {dose_mbq:g} MBq, the weight or the injection time is wrong. Give the "
            "right one with $dose_mbq, $weight_kg or $injection_time."
        )
    if fault := implausible_dose(weight_kg, dose_mbq):
        yield fault


def implausible_dose(weight_kg: float, dose_mbq: float) -> str | None:
    """Catches a dose in the wrong unit however little of the body is in view.

    Small animals get far more per kilogram, so they are allowed the dose for one kilogram.
    """
    if _MBQ_PER_KG[0] * weight_kg <= dose_mbq <= _MBQ_PER_KG[1] * max(weight_kg, 1):
        return None
    return advice(
        f"An injected dose of {dose_mbq:g} MBq is not plausible for a weight of {weight_kg:g} kg, "
        "so one of them is wrong, or is not in its stated unit. Give the right one with "
        "$dose_mbq or $weight_kg."
    )


def _is_too_faint(view: ActivityInView, uptake_min: float | None) -> bool:
    """Whether a patient's mean SUV is far lower than excretion in a few hours can explain."""
    early = uptake_min is not None and _UPTAKE_MIN[0] <= uptake_min <= _UPTAKE_MIN[1]
    return early and view.litres > _PATIENT_LITRES and view.mean_suv < _MEAN_SUV[0]


def _lacks_injection_time(scan: Quantities, view: ActivityInView) -> bool:
    """Whether a static scan's injection time was left at the console's default, the scan time."""
    acq, overrides = scan.first, scan.overrides
    half_life_s = overrides.half_life_s or acq.half_life_s or 0
    if overrides.injection_time or half_life_s <= _SHORT_LIVED_S or scan.uptake_min is None:
        return False
    seems_static = view.litres > _PATIENT_LITRES and not overrides.frame
    static = seems_static if acq.static is None else acq.static
    return static and scan.uptake_min < _UPTAKE_MIN[0]


def stored_suv_fault(view: ActivityInView, uptake_min: float | None) -> str | None:
    """Flag implausible SUV that the scanner computed, without relying on the header's weight."""
    too_bright = view.litres > 1 and view.mass_kg > _MAX_DOSE_FRACTION * HEAVIEST_KG
    if too_bright or _is_too_faint(view, uptake_min):
        return advice(
            f"The scanner's SUV averages {view.mean_suv:.3g} over {view.litres:.3g} litres, so it "
            "was worked out from a wrong dose or weight. Export the scan in Bq/mL."
        )
    return None
