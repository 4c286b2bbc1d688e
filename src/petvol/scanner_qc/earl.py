"""EARL's limits on recovery, and the Gaussian filter that meets them best."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from petvol.core import Doubles, Image, Mask
from petvol.core.grid import enclose
from petvol.core.profile import Standard
from petvol.core.separable import gaussian, transform
from petvol.phantom.quality import A50_REACH_MM, a50_and_max
from petvol.scanner_qc.filling import TrueFilling
from petvol.simulation.phantoms.iec import NEMA_DIAMETERS_MM

BANDS: dict[Standard, dict[str, tuple[tuple[float, float], ...]]] = {
    "earl1": {
        "a50": ((0.76, 0.89), (0.72, 0.85), (0.63, 0.78), (0.57, 0.73), (0.44, 0.60), (0.27, 0.43)),
        "max": ((0.95, 1.16), (0.91, 1.13), (0.83, 1.09), (0.73, 1.01), (0.59, 0.85), (0.34, 0.57)),
    },
    "earl2": {
        "a50": ((0.85, 1.00), (0.82, 0.97), (0.80, 0.99), (0.76, 0.97), (0.63, 0.86), (0.39, 0.61)),
        "max": ((1.05, 1.29), (1.01, 1.26), (1.01, 1.32), (1.00, 1.38), (0.85, 1.22), (0.52, 0.88)),
    },
}
"""Each recovery coefficient's limits, in the order of `NEMA_DIAMETERS_MM`."""

RATIOS = (7.0, 13.0)
"""The range of sphere-to-background ratios that is accepted as EARL's 10:1."""
CALIBRATION_PERCENT = 10.0
WIDTHS_MM = np.arange(121) / 10
"""The filters that are tried."""


@dataclass(frozen=True)
class BandCheck:
    """One recovery coefficient of one sphere, against its band."""

    diameter_mm: float
    figure: str
    """a50 or max."""
    value: float
    low: float
    high: float

    @property
    def passes(self) -> bool:
        return self.low <= self.value <= self.high

    @property
    def offset(self) -> float:
        """The position in the band: -1 at its lower limit, 0 in the middle and 1 at its upper."""
        return (2 * self.value - self.low - self.high) / (self.high - self.low)

    @property
    def verdict(self) -> str:
        return "pass" if self.passes else "high" if self.value > self.high else "low"


def check_sphere(
    standard: Standard, diameter_mm: float | None, a50: float | None, maximum: float | None
) -> tuple[BandCheck, ...]:
    """A sphere's two checks; none if it has no recovery, or is not of a NEMA size."""
    if diameter_mm not in NEMA_DIAMETERS_MM or a50 is None or maximum is None:
        return ()
    place = NEMA_DIAMETERS_MM.index(diameter_mm)
    return tuple(
        BandCheck(NEMA_DIAMETERS_MM[place], figure, value, *BANDS[standard][figure][place])
        for figure, value in (("a50", a50), ("max", maximum))
    )


def verdict(checks: Sequence[BandCheck]) -> str | None:
    """The verdict on one sphere: pass or fail, or `None` if it has no checks."""
    return ("pass" if all(check.passes for check in checks) else "fail") if checks else None


def meets(checks: Sequence[BandCheck]) -> bool | None:
    """Whether a standard is met; `None` if nothing fails, but some sphere was not checked."""
    if not all(check.passes for check in checks):
        return False
    return {check.diameter_mm for check in checks} == {*NEMA_DIAMETERS_MM} or None


def filling_faults(filled: TrueFilling, background: float | None) -> list[str]:
    """The faults of the filling or calibration that make EARL's limits inapplicable to a scan."""
    if not background:
        return []
    faults, ratio = [], filled.ratio or (filled.uptake or 0) / background
    if ratio and not RATIOS[0] <= ratio <= RATIOS[1]:
        faults.append(f"EARL's limits are for a ratio of about 10, and this one is {ratio:.3g}.")
    error = 100 * (background * ratio / filled.uptake - 1) if filled.uptake else 0
    if abs(error) > CALIBRATION_PERCENT:
        faults.append(
            f"The measured background differs from the filled concentration by {error:+.0f}%. The "
            "scanner's calibration or the record of the filling is wrong, and so is every "
            "recovery coefficient."
        )
    return faults


@dataclass(frozen=True)
class FilterSearch:
    """The checks of one standard, after each filter of `WIDTHS_MM`."""

    checks: tuple[tuple[BandCheck, ...], ...]

    @classmethod
    def of(
        cls, image: Image, spheres: Sequence[Mask], standard: Standard, level: float, uptake: float
    ) -> Self:
        """Try every filter. `spheres` are largest first, and `level` is the background's uptake."""
        grid = image.grid
        inner = grid.pad(enclose(*(sphere.window for sphere in spheres)), 2 * A50_REACH_MM)
        outer, part = grid.pad(inner, 2 * WIDTHS_MM[-1]), grid.crop(inner)
        masks = [Mask.from_array(sphere.over(inner), part) for sphere in spheres]
        axes = list(zip(grid.shape, grid.spacing_mm, inner, outer, strict=True))

        def after(fwhm_mm: float) -> tuple[BandCheck, ...]:
            kernels = [gaussian(n, mm, fwhm_mm)[rows, columns] for n, mm, rows, columns in axes]
            smooth = Image(transform(image.array[outer], kernels), part)
            return tuple(
                check
                for diameter, mask in zip(NEMA_DIAMETERS_MM, masks, strict=True)
                for check in check_sphere(
                    standard, diameter, *(x / uptake for x in a50_and_max(smooth, mask, level))
                )
            )

        return cls(tuple(map(after, WIDTHS_MM)))

    @property
    def offsets(self) -> Doubles:
        """Each check's `offset`, with a row for each filter."""
        return np.array([[check.offset for check in checks] for checks in self.checks])

    @property
    def best(self) -> int:
        """The index of the filter whose worst check lies nearest the middle of its band."""
        return int(np.abs(self.offsets).max(axis=1).round(4).argmin())

    @property
    def passing_mm(self) -> tuple[float, float] | None:
        """The continuous range of passing widths around the best one; `None` if that fails."""
        failing = np.flatnonzero([not meets(checks) for checks in self.checks])
        if (best := self.best) in failing:
            return None
        low = failing[failing < best].max(initial=-1) + 1
        high = failing[failing > best].min(initial=len(WIDTHS_MM)) - 1
        return float(WIDTHS_MM[low]), float(WIDTHS_MM[high])
