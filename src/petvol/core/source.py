"""What is known of an image beyond its voxels."""

from dataclasses import dataclass, field
from pathlib import Path

from petvol.core.errors import Message, advice
from petvol.core.grid import Point
from petvol.core.identity import Identity
from petvol.core.location import Location
from petvol.core.profile import Harmonisation, ScannerProfile
from petvol.core.read_options import SuvKind
from petvol.core.tracer import Tracer


@dataclass(frozen=True)
class DicomSeries:
    """The instances that an image was read from: what DICOM output must refer to.

    Its slices are the array's, except for a CT of uneven spacing, whose array has more.
    """

    series_uid: str
    frame_of_reference_uid: str | None
    files: tuple[Path | str, ...]
    """The file of each slice, in the array's order, or its URL. A zip counts as a folder."""
    instance_uids: tuple[str, ...]
    """The SOP instance of each slice."""
    sop_class_uid: str
    frame_numbers: tuple[int | None, ...]
    """Each slice's place in a multi-frame instance, counted from 1."""
    positions: tuple[Point, ...]
    """Each slice's position as its header gives it, which may be off the grid by rounding."""
    headers: dict[Path | str, bytes] = field(default_factory=dict, repr=False, compare=False)
    """The headers of a series from an archive, so that DICOM output need not retrieve it again."""


@dataclass(frozen=True)
class Source:
    """Where an image came from. Only `path`, `dicom` and `identity` can identify a patient."""

    path: Location | None = None
    dicom: DicomSeries | None = None
    derivation: tuple[tuple[str, str], ...] = ()
    """How the unit was reached, as (quantity, value) rows for a person to read."""
    assumptions: tuple[str, ...] = ()
    """What was assumed where the headers were ambiguous, such as a dose taken to be in MBq."""
    partial: tuple[int, int] | None = None
    """The slices that are present and those that the series declares, if some are missing."""
    no_suv_reason: str | None = None
    """Why the image is not in SUV, with the remedy."""
    suv_kind: SuvKind | None = None
    """What the values are normalised by, if they are SUV."""
    weight_kg: float | None = None
    height_cm: float | None = None
    sex: str | None = None
    scanner: str | None = None
    reconstruction: str | None = None
    uptake_min: float | None = None
    bq_ml_per_unit: float | None = None
    """The activity concentration, at the start of the scan, that a value of 1 stands for."""
    harmonisation: Harmonisation | None = None
    """The harmonising filter that was applied, on reading or before `convert` wrote them."""
    profile: ScannerProfile | None = None
    """The scanner profile that the image was read with."""
    head_removed: bool = False
    """Whether a `partial` series lacks only the head, which archives remove for anonymity."""
    identity: Identity = field(default_factory=Identity, repr=False)
    tracer: Tracer = field(default_factory=Tracer)
    resolution_mm: float | None = None
    """The FWHM of the image's blur, including any harmonising filter, if it is known."""
    dose_mbq: float | None = None
    """The injected activity."""

    def why_not_comparable(self, other: "Source") -> Message | None:
        """Why two scans cannot be compared, if their patients or tracers differ."""
        if mismatch := self.identity.mismatch(other.identity, "The scans"):
            return mismatch
        if difference := self.tracer.difference(other.tracer):
            return Message(
                f"The scans were made with different tracers: {difference}.",
                advice("If a header is wrong, correct it with $tracer or $half_life_s."),
            )
        return None
