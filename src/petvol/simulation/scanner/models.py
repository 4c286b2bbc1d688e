"""Scanner models: how each one counts, and how it reconstructs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from petvol.core import PetvolError, Point

_MM_PER_PS = 0.15
_MODELLED = 0.9


@dataclass(frozen=True)
class Scanner:
    """A simulated scanner. Widths are FWHM in mm, and a pair is (axial, transaxial)."""

    name: str
    description: str
    voxels_mm: Mapping[str, Point]
    """Voxel sizes by name, (z, y, x). Slice thicknesses are multiples of the thinnest."""
    resolution_mm: tuple[float, float]
    sensitivity: float
    """True counts a minute from 1 mL at SUV 1, before attenuation."""
    iterations: int
    subsets: int
    filter_mm: tuple[float, float]
    tof_mm: float | None = None
    """The time-of-flight resolution along the line of response."""
    modelled: float = 0.0
    """The width of the reconstruction's PSF model, as a fraction of `resolution_mm`."""
    views: int = 96
    bin_mm: float = 2.0
    scatter: float = 0.3
    """Scattered counts for each true one."""
    randoms: float = 0.15
    """Random counts for each true one."""
    modelled_in_image: bool = False
    """Whether the PSF is modelled in image space rather than in the sinogram."""

    @property
    def plane_mm(self) -> float:
        return min(z for z, _, _ in self.voxels_mm.values())

    @property
    def reconstruction(self) -> str:
        """A description of the reconstruction that fits in DICOM's 64 characters."""
        axial, transaxial = self.filter_mm
        parts = [
            f"OSEM {self.iterations}i{self.subsets}s",
            self.tof_mm and f"TOF {self.tof_mm / _MM_PER_PS:.0f} ps",
            self.modelled and "PSF",
            f"filter {transaxial:.3g} mm" + f", axially {axial:.3g}" * (axial != transaxial),
        ]
        return ", ".join(part for part in parts if isinstance(part, str))


_PRESETS = (
    Scanner(
        "gemini",
        "Philips Gemini: RAMLA 3D as OSEM 2i24s, 5 mm filter",
        {"small": (2, 2, 2), "large": (4, 4, 4)},
        resolution_mm=(4.5, 4.5),
        sensitivity=15_000,
        iterations=2,
        subsets=24,
        filter_mm=(5, 5),
    ),
    Scanner(
        "gemini-tf",
        "Philips Gemini TF: time of flight at 600 ps, OSEM 2i12s, blobs as a 4 mm filter",
        {"small": (2, 2, 2), "large": (4, 4, 4)},
        resolution_mm=(4.5, 4.5),
        sensitivity=13_000,
        iterations=2,
        subsets=12,
        filter_mm=(4, 4),
        tof_mm=600 * _MM_PER_PS,
    ),
    Scanner(
        "biograph",
        "Siemens Biograph: FORE and OSEM 4i8s, 5 mm filter",
        {"small": (2, 2, 2), "large": (2, 5.33, 5.33)},
        resolution_mm=(4.2, 4.2),
        sensitivity=22_000,
        iterations=4,
        subsets=8,
        filter_mm=(5, 5),
    ),
    Scanner(
        "discovery-ls",
        "GE Discovery LS: FORE and OSEM as 2i16s, 4 mm transaxial filter",
        {"small": (4.25, 1.95, 1.95), "large": (4.25, 4.3, 4.3)},
        resolution_mm=(4.5, 4.3),
        sensitivity=22_000,
        iterations=2,
        subsets=16,
        filter_mm=(0, 4),
    ),
    Scanner(
        "digital-psf",
        "A silicon-photomultiplier scanner: 210 ps, resolution modelling, 4i5s, 2 mm filter",
        {"small": (1.65, 1.65, 1.65), "large": (3.3, 3.3, 3.3)},
        resolution_mm=(3.8, 3.8),
        sensitivity=20_000,
        iterations=4,
        subsets=5,
        filter_mm=(2, 2),
        tof_mm=210 * _MM_PER_PS,
        modelled=_MODELLED,
        views=50,
        bin_mm=1.6,
    ),
    Scanner(
        "total-body",
        "A long axial field: 430 ps, resolution modelling, 4i10s, no filter",
        {"small": (2.34, 2.34, 2.34), "large": (4.68, 4, 4)},
        resolution_mm=(3.5, 3.5),
        sensitivity=60_000,
        iterations=4,
        subsets=10,
        filter_mm=(0, 0),
        tof_mm=430 * _MM_PER_PS,
        modelled=_MODELLED,
        views=80,
    ),
)
SCANNERS = {scanner.name: scanner for scanner in _PRESETS}
STUDY_SCANNERS = tuple(SCANNERS)[:4]


def preset(
    name: str, *, time_of_flight_ps: float | None = None, resolution_modelling: bool | None = None
) -> Scanner:
    """A simulated scanner by name.

    Parameters
    ----------
    name
        A key of `SCANNERS`, such as "biograph".
    time_of_flight_ps
        Changes its timing resolution: 100 to 2000 ps, or 0 for no time of flight.
    resolution_modelling
        Switches PSF modelling on or off in its reconstruction.

    Returns
    -------
    Scanner
        For `simulate`.

    Raises
    ------
    PetvolError
        If the name is unknown, or the timing resolution is out of range.

    Examples
    --------
    >>> from petvol import phantom
    >>> phantom.preset("biograph", time_of_flight_ps=400).reconstruction
    'OSEM ... TOF 400 ps...'
    """
    if (scanner := SCANNERS.get(name.strip().lower())) is None:
        raise PetvolError(f"There is no scanner '{name}'. Choose from {', '.join(SCANNERS)}.")
    changes = []
    if time_of_flight_ps is not None:
        if time_of_flight_ps and not 100 <= time_of_flight_ps <= 2000:
            raise PetvolError(
                f"The timing resolution is {time_of_flight_ps:g} ps. Give 100 to 2000, or 0."
            )
        scanner = replace(scanner, tof_mm=_MM_PER_PS * time_of_flight_ps or None)
        changes.append(f"{time_of_flight_ps:g} ps" if scanner.tof_mm else "no time of flight")
    if resolution_modelling is not None:
        scanner = replace(scanner, modelled=_MODELLED * resolution_modelling)
        changes.append(f"resolution modelling {'on' if resolution_modelling else 'off'}")
    return replace(scanner, description="; changed to ".join([scanner.description, *changes]))
