"""The phases of a CT series that covers the same part of the body more than once."""

from collections.abc import Sequence

import numpy as np

from petvol.core import Doubles, PetvolError
from petvol.core.errors import advice
from petvol.io.dicom.files.planes import Plane
from petvol.io.dicom.series.times import acquisition_time
from petvol.storage.files import StrPath

_LABELS = {
    "NominalPercentageOfRespiratoryPhase": "{:g}% of the breathing cycle",
    "NominalPercentageOfCardiacPhase": "{:g}% of the heart cycle",
    "TemporalPositionIndex": "temporal position {:g}",
    "TemporalPositionIdentifier": "temporal position {:g}",
    "AcquisitionNumber": "acquisition {:g}",
    "KVP": "{:g} kV",
}


def labelled_phases(
    planes: Sequence[Plane], heights: Doubles, same_place_mm: float
) -> list[list[Plane]]:
    """Split planes, sorted by `heights`, into phases by the first attribute that separates them.

    Phases may differ in length and in their slices' positions, but they all overlap, and none holds
    a position twice. The list is empty if no attribute divides the planes in that way.
    """
    for keyword in (*_LABELS, "AcquisitionTime"):
        labels = np.array([plane.header.number(keyword) or 0 for plane in planes])
        groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        overlap = max(heights[g[0]] for g in groups) < min(heights[g[-1]] for g in groups)
        distinct = all((np.diff(heights[group]) > same_place_mm).all() for group in groups)
        if len(groups) > 1 and overlap and distinct:
            return [[planes[index] for index in group.tolist()] for group in groups]
    return []


def choose_phase(path: StrPath, phases: Sequence[list[Plane]], number: int | None) -> list[Plane]:
    """The planes of the chosen phase. If there are several phases, `number` is required."""
    if (number or len(phases)) == 1 or (number and number <= len(phases)):
        return phases[(number or 1) - 1]
    if len(phases) == 1:
        raise PetvolError(f"The CT in {path} has only one phase.", advice("Leave $frame out."))
    listed = "; ".join(f"{n} ({_describe(phase, phases)})" for n, phase in enumerate(phases, 1))
    raise PetvolError(
        f"The CT in {path} holds {len(phases)} phases: {listed}.",
        advice(f"Choose one with $frame, 1 to {len(phases)}."),
    )


def _describe(phase: list[Plane], phases: Sequence[list[Plane]]) -> str:
    """What distinguishes a phase. Times are relative, since a date may identify the patient."""
    header = phase[0].header
    differences = [
        words.format(value)
        for keyword, words in _LABELS.items()
        if (value := header.number(keyword)) is not None
        and any(other[0].header.number(keyword) != value for other in phases)
    ]
    own, first = acquisition_time(header), acquisition_time(phases[0][0].header)
    if own and first and (seconds := (own - first).total_seconds()):
        differences.append(f"{abs(seconds):g} s {'after' if seconds > 0 else 'before'} phase 1")
    if header.text("ContrastBolusAgent"):
        differences.append("with contrast")
    return ", ".join([*dict.fromkeys(differences), f"{len(phase)} slices"])
