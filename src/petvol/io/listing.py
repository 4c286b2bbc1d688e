"""A series as a folder or an archive lists it, and the codes that stand for it and its patient."""

import hashlib
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from petvol.core.identity import Identity
from petvol.core.location import Location
from petvol.suv.acquisition import Acquisition

_UNCORRECTED = re.compile(r"(?<![a-z])(nac|no[n\W_]*ac|uncorr(ected)?)(?![a-z])", re.IGNORECASE)
_PROJECTION = re.compile(r"(?<![a-z])mip(?![a-z])", re.IGNORECASE)
_SECONDARY_CAPTURE = "1.2.840.10008.5.1.4.1.1.7"


class Geometry(NamedTuple):
    slices: int
    frames: int
    """The number of time frames, gates or phases."""
    axial: bool
    spacing_mm: tuple[float, float, float]
    """Between slices, rows and columns."""
    z_mm: tuple[float, float]
    """The lowest and highest position that it covers."""

    @property
    def length_mm(self) -> float:
        return self.z_mm[1] - self.z_mm[0]


@dataclass(frozen=True)
class ListedSeries:
    """What is known of a series without its pixels. An archive tells less than a folder."""

    code: str
    """Made from its UID. Series that differ and share a UID have a suffix, after a hyphen."""
    scan: Location
    modality: str
    uid: str
    study_uid: str
    day: date | None
    number: str
    description: str
    identity: Identity
    issuer: str
    patient_name: str
    frame_of_reference: str
    corrected: bool | None
    instances: int | None
    other_kind: str | None
    """What it is if it is no stack of slices, such as "a projection"."""
    patient: str = ""
    """The patient's code, which `with_patient_codes` gives."""
    scanner: str | None = None
    reconstruction: str | None = None
    geometry: Geometry | None = None
    acquisitions: tuple[Acquisition, ...] = field(default=(), repr=False)
    """One for each bed position of a corrected PET's first time frame."""
    fault: str | None = None
    """Why it cannot be read. It quotes no path."""
    partial: tuple[int, int] | None = None
    """The slices that are present and those that it declares, if more than the head is missing."""
    copies: tuple[Path, ...] = ()
    """Other places that hold all of it."""
    fragments: tuple[Path, ...] = ()
    """Places that hold only a part of it, or a damaged copy."""

    by_file: bool = False
    """Whether `scan` is one of its files, since its folder holds a file that cannot be read."""

    @property
    def name(self) -> str:
        """What the read option `series` knows it by."""
        return self.code.partition("-")[0]

    @property
    def is_uncorrected(self) -> bool:
        return self.modality == "PT" and self.corrected is False

    @property
    def person(self) -> tuple[str, str]:
        """A key for the patient. A study without a patient ID counts as a patient of its own."""
        return self.identity.patient_id or self.study_uid or self.code, self.issuer


def pseudonym(letter: str, uid: str) -> str:
    """Hash a UID. A hashed patient ID could be recovered by trying every number."""
    return letter + hashlib.sha256(uid.encode()).hexdigest()[:12]


def listed_series(
    code: str, scan: Location, values: Callable[[str], Iterable[Any]], **known: Any
) -> ListedSeries:
    """A series from its attributes, by keyword. `known` gives the fields that a source finds."""

    def text(keyword: str) -> str:
        first = next((value for value in values(keyword) if value is not None), "")
        return "".join(filter(str.isprintable, str(first))).strip()

    description, kinds = text("SeriesDescription"), {*values("ImageType"), *values("SeriesType")}
    if known["corrected"] is None and _UNCORRECTED.search(description):
        known["corrected"] = False
    other_kinds = {
        "a scout": "LOCALIZER" in kinds,
        "a projection": kinds & {"REPROJECTION", "MIP"} or _PROJECTION.search(description),
        "a screen capture": text("SOPClassUID").startswith(_SECONDARY_CAPTURE)
        or text("PhotometricInterpretation")[:3] in ("RGB", "YBR", "PAL"),
    }
    days = map(dicom_day, map(text, ("StudyDate", "AcquisitionDate", "SeriesDate")))
    return ListedSeries(
        code=code,
        scan=scan,
        uid=text("SeriesInstanceUID"),
        study_uid=text("StudyInstanceUID"),
        day=next(filter(None, days), None),
        number=text("SeriesNumber"),
        description=description,
        identity=Identity(text("PatientID"), text("PatientBirthDate"), text("PatientSex").upper()),
        issuer=text("IssuerOfPatientID"),
        patient_name=" ".join(re.findall(r"[^\W_]+", text("PatientName").casefold())),
        frame_of_reference=text("FrameOfReferenceUID"),
        other_kind=next((kind for kind, fits in other_kinds.items() if fits), None),
        **known,
    )


def dicom_day(text: str) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(text.replace(".", ""))
    return None


def with_patient_codes(series: Iterable[ListedSeries]) -> list[ListedSeries]:
    """The series by patient and date, each with a code made from its patient's first PET study."""
    ordered = sorted(
        series, key=lambda s: (s.person, s.day or date.min, s.study_uid, s.number.zfill(12), s.code)
    )
    codes: dict[tuple[str, str], str] = {}
    for each in sorted(ordered, key=lambda s: s.modality != "PT"):
        codes.setdefault(each.person, each.study_uid or each.code)
    return [replace(each, patient=pseudonym("P", codes[each.person])) for each in ordered]
