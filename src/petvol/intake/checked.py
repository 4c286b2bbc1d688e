"""The result of checking a visit, and the role of each of its series."""

from dataclasses import dataclass, field
from datetime import date

from petvol.core.errors import Message
from petvol.intake.entry import Entry, Status
from petvol.intake.visits import Visit
from petvol.io.listing import ListedSeries
from petvol.io.tables.scans import in_column_terms
from petvol.suv.overrides import Overrides
from petvol.suv.quantities import Quantities

_ASKED_FOR = (
    *("weight_kg", "height_cm", "sex", "dose_mbq", "injection_time", "scan_time", "half_life_s"),
    *("unit", "frame", "same_patient", "ct_aligned", "ct_phase"),
)


@dataclass(frozen=True)
class CheckedSeries:
    """One series of a visit. Its description and its paths may name the patient."""

    code: str
    """What `choose` takes."""
    modality: str
    number: str
    role: str
    """Whether it is chosen or a candidate, or else the reason why it is neither."""
    images: int | None
    reconstruction: str | None
    voxel_mm: tuple[float, float, float] | None
    coverage_mm: float | None
    uptake_min: float | None
    dose_mbq: float | None
    weight_kg: float | None
    description: str
    places: tuple[str, ...]
    """The folder or zip that it is read from, and then any others that hold it."""


@dataclass
class CheckedVisit:
    """One visit. Only `patient_id`, `scan_date` and `series` can identify the patient."""

    id: str
    patient: str
    time_point: str | None
    status: Status
    """With a row: added or listed. With none: to choose, unusable, no PET or left out."""
    patient_id: str
    scan_date: date | None
    series: list[CheckedSeries]
    has_ct: bool = False
    suv: bool | None = None
    """Whether SUV can be derived, if a PET is chosen. `batch` also checks it against the pixels."""
    tracer: str | None = None
    uptake_min: float | None = None
    dose_mbq: float | None = None
    weight_kg: float | None = None
    height_cm: float | None = None
    scanner: str | None = None
    reconstruction: str | None = None
    coverage_mm: float | None = None
    """The length of the body that the PET covers."""
    to_do: list[str] = field(default_factory=list)
    """What the user must decide."""
    ask_site: list[str] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)
    """How it differs from the patient's baseline, and from PERCIST's protocol."""
    notes: list[str] = field(default_factory=list)
    empty_columns: list[str] = field(default_factory=list)
    """The manifest's columns that the user is asked to fill for it."""

    def need(self, messages: list[str], *sentences: str | None) -> None:
        """Add a message, in which read options become columns of the manifest."""
        message = Message(*sentences)
        self.empty_columns += [name for name in message.options if name in _ASKED_FOR]
        messages.append(in_column_terms(message, **{n: f"the column {n}" for n in _ASKED_FOR}))


def described(entry: Entry, visit: Visit) -> CheckedVisit:
    candidates = visit.candidates + visit.ct_candidates(entry.pet or visit.first)

    def role(series: ListedSeries) -> str:
        if series is entry.pet or series is entry.ct:
            return "chosen"
        if any(series is each for each in candidates) and not series.fault:
            return "candidate"
        return _why_not(series)

    return CheckedVisit(
        id=entry.cell("id") or entry.id,
        patient=entry.listed_patient,
        time_point=entry.cell("time_point") or None,
        status=entry.status,
        patient_id=visit.first.identity.patient_id,
        scan_date=visit.day,
        has_ct=bool(entry.cell("ct")),
        series=[_checked_series(each, role(each)) for each in visit.series],
    )


def _checked_series(series: ListedSeries, role: str) -> CheckedSeries:
    shape = series.geometry
    stated = Quantities(series.acquisitions, Overrides()) if series.acquisitions else None
    return CheckedSeries(
        *(series.code, series.modality, series.number, role, series.instances),
        reconstruction=series.reconstruction,
        voxel_mm=shape.spacing_mm[::-1] if shape else None,
        coverage_mm=shape.length_mm if shape else None,
        uptake_min=stated.uptake_min if stated else None,
        dose_mbq=stated.known_dose_mbq(stated.first) if stated else None,
        weight_kg=stated.body(stated.first).weight_kg if stated else None,
        description=series.description,
        places=tuple(map(str, (series.scan, *series.copies, *series.fragments))),
    )


def _why_not(series: ListedSeries) -> str:
    shape = series.geometry
    reasons = {
        series.other_kind or "": series.other_kind,
        "neither PET nor CT": series.modality not in ("PT", "CT"),
        "not corrected for attenuation": series.is_uncorrected,
        "unreadable": series.fault,
        "dynamic or gated": shape and shape.frames > 1 and series.modality == "PT",
        "a reformat": shape and not shape.axial,
        "not marked as corrected": series.modality == "PT" and series.corrected is None,
    }
    return next(
        (why for why, holds in reasons.items() if holds), "does not belong to the chosen PET"
    )
