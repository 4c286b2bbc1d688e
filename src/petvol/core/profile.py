"""What is known of one scanner: its harmonising filter, TSBR calibration and resolution."""

import math
import re
from dataclasses import dataclass
from typing import Literal

Standard = Literal["earl1", "earl2"]
STANDARD_NAMES: dict[Standard, str] = {"earl1": "EARL standard 1", "earl2": "EARL standard 2"}

UNNAMED = "unnamed"
"""What a study calls a scanner that neither its table nor its scans name."""

RESOLUTION_RANGE_MM = (0.5, 30.0)
"""The resolutions that are accepted, from a small-animal scanner's to a heavily filtered one's."""

_VOXEL_TOLERANCE = 0.05


@dataclass(frozen=True)
class Harmonisation:
    """The filter that an image has been through, and the standard that it was found for."""

    standard: Standard
    fwhm_mm: float
    """The FWHM of the 3D Gaussian filter. It is 0 if the scanner meets the standard unfiltered."""
    scanner: str | None = None
    """The scanner's name in the profile. A file that `convert` wrote does not keep this."""
    forced: bool = False
    """Whether the profile was another scanner's, so that the standard may not be met."""

    def __str__(self) -> str:
        way = f"by a Gaussian filter of {self.fwhm_mm:g} mm FWHM" if self.fwhm_mm else "unfiltered"
        whose = f", with the profile of {self.scanner}" if self.scanner else ""
        forced = ", forced on another scanner or reconstruction" * self.forced
        return f"to {STANDARD_NAMES[self.standard]}, {way}{whose}{forced}"


@dataclass(frozen=True)
class ScannerProfile:
    """A scanner's filter, TSBR calibration and resolution, and the scans that they apply to."""

    scanner: str | None = None
    """The user's name for the scanner."""
    models: tuple[str, ...] = ()
    """The scanner models in the phantom scans' headers. The next two also come from there."""
    reconstructions: tuple[str, ...] = ()
    voxels_mm: tuple[tuple[float, ...], ...] = ()
    """The voxel sizes, each along x, y and z."""
    standard: Standard | None = None
    """What the filter harmonises to; `None` for a profile that only calibrates TSBR."""
    fwhm_mm: float = 0.0
    tsbr: tuple[float, float] | None = None
    """(a, b), for images that have been through the filter."""
    resolution_mm: float | None = None
    """The FWHM of the blur in images that have been through the filter."""

    @property
    def name(self) -> str | None:
        return self.scanner or " or ".join(self.models) or None

    @property
    def harmonisation(self) -> Harmonisation | None:
        return Harmonisation(self.standard, self.fwhm_mm, self.name) if self.standard else None

    def fits_model(self, model: str) -> bool:
        """Whether the profile is for this scanner model. A leading manufacturer is ignored.

        A TSBR calibration that lists no models is matched by its name. A harmonising profile that
        lists none fits any model.
        """
        words = _words(model)
        if self.models:
            return any(words[-len(own) :] == own for own in map(_words, self.models))
        return bool(self.standard) or {*_words(self.scanner or "")} <= {*words}

    def fits_reconstruction(self, reconstruction: str) -> bool:
        known = [_words(own) for own in self.reconstructions]
        return not known or _words(reconstruction) in known

    def fits_voxels(self, voxel_mm: tuple[float, ...]) -> bool:
        return not self.voxels_mm or any(
            all(
                math.isclose(a, b, rel_tol=_VOXEL_TOLERANCE)
                for a, b in zip(own, voxel_mm, strict=True)
            )
            for own in self.voxels_mm
        )


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", name.casefold())
