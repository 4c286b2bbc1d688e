"""A synthetic patient's scan, with its truth."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from petvol.core import Grid, Image, Mask, PetvolError, Source, Unit
from petvol.core.tracer import Tracer as Radiopharmaceutical
from petvol.simulation.patients.body import build_body
from petvol.simulation.patients.patient import SyntheticLesion, draw_patient
from petvol.simulation.patients.scanner import FIELDS
from petvol.simulation.patients.tissues import ORGANS, among
from petvol.simulation.patients.uptake import Tracer

_WIDTH_MM = np.array([480.0, 620.0])
_CENTRE_MM = np.array([-55.0, 0.0])
_MOST_VOXELS = 150e6


@dataclass(frozen=True, eq=False)
class SyntheticPatient:
    """A simulated scan and what it shows.

    Attributes
    ----------
    image
        In SUVbw.
    tracer
        `"FDG"` or `"PSMA"`.
    organs
        Those in the field of view, by name. They include any lesions that grow in them.
    lesions
        Each with its `mask`, `site` and `volume_ml`. Neighbouring lesions may overlap.
    """

    image: Image
    tracer: Tracer
    organs: dict[str, Mask]
    lesions: list[SyntheticLesion]


def simulate_patient(
    tracer: Tracer = "FDG",
    *,
    seed: int = 0,
    voxel_mm: ArrayLike = 4.0,
    field: str = "whole body",
    patterns: int | None = None,
) -> SyntheticPatient:
    """Simulates the PET scan of a patient with cancer.

    Parameters
    ----------
    tracer
        `"FDG"` or `"PSMA"`.
    seed
        Chooses the body, its uptake, its lesions and the scanner. One seed gives the same patient
        at every voxel size and in every field of view.
    voxel_mm
        One size, or the distances between slices, rows and columns.
    field
        `"whole body"`, `"total body"`, `"without head"`, `"thorax"`, `"head and neck"` or
        `"pelvis"`.
    patterns
        How many patterns of disease there are, such as a chain of nodes or a mass in the lung. By
        default 1 to 5; 0 gives a healthy patient. Some may lie outside the field of view.

    Returns
    -------
    SyntheticPatient
        The image, its organs and its lesions.

    Raises
    ------
    PetvolError
        If the tracer or the field is unknown, a count is negative, or the voxels are too small.

    Examples
    --------
    >>> from petvol.simulation.patients import simulate_patient
    >>> patient = simulate_patient("PSMA", seed=1, voxel_mm=6)
    >>> str(patient.image.unit), "liver" in patient.organs
    ('SUVbw', True)
    """
    if tracer not in ("FDG", "PSMA"):
        raise PetvolError(f"The tracer {tracer!r} cannot be simulated. Choose FDG or PSMA.")
    if field not in FIELDS:
        raise PetvolError(f"{field!r} is not a field of view. Choose from: {', '.join(FIELDS)}.")
    if seed < 0 or (patterns or 0) < 0:
        raise PetvolError("The seed and the number of patterns of disease must be 0 or more.")
    rng = np.random.default_rng([seed, 1])
    grid = _field_of_view(rng, field, voxel_mm)
    patient = draw_patient(build_body(seed), tracer, rng, patterns)
    rendering = patient.render(grid)
    array = patient.scanner.add_noise(patient.scanner.blur(rendering.activity, grid), grid, rng)
    organs = {
        name: mask
        for name, tissues in ORGANS.items()
        if (mask := Mask.from_array(among(*tissues)[rendering.tissues], grid))
    }
    image = Image(array, grid, Unit.SUV_BW, Source(tracer=Radiopharmaceutical(tracer)))
    return SyntheticPatient(image, tracer, organs, rendering.lesions)


def _field_of_view(rng: np.random.Generator, field: str, voxel_mm: ArrayLike) -> Grid:
    low, high = (rng.uniform(*ends) for ends in FIELDS[field])
    extent_mm, spacing_mm = np.array([high - low, *_WIDTH_MM]), np.asarray(voxel_mm, float)
    valid = spacing_mm.shape in ((), (3,)) and (np.isfinite(spacing_mm) & (spacing_mm > 0)).all()
    if not valid or np.prod(extent_mm / spacing_mm) > _MOST_VOXELS:
        raise PetvolError(
            f"A patient cannot be simulated with voxels of {spacing_mm} mm. "
            "Give one size or three, of about 1.5 mm or more."
        )
    y, x = _CENTRE_MM - _WIDTH_MM / 2
    shape = tuple(np.ceil(extent_mm / spacing_mm).astype(int))
    return Grid.axial(shape, spacing_mm * np.ones(3), (x, y, low))
