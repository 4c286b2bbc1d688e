"""What classic and enhanced PET headers say of their values."""

import re
from datetime import datetime

from petvol.core import Unit
from petvol.core.read_options import SuvKind
from petvol.io.dicom.header import Header, parse_datetime
from petvol.io.suv.body import NORMS
from petvol.io.suv.decay import ANY_DAY
from petvol.io.suv.facts import Facts, Times

_PHILIPS_SUV, _PHILIPS_BQ_ML = 0x7053_1000, 0x7053_1009
_PRIVATE_REFERENCES = {
    0x0071_1022: "Siemens' decay reference (0071,1022)",
    0x0009_100D: "GE's scan time (0009,100D)",
}
_GE = re.compile(r"(?<![a-z])(ge|gems)(?![a-z])", re.IGNORECASE)
_VERIFIED = re.compile(r"siemens|philips|\bcps\b|\bcti\b", re.IGNORECASE)

_SUV_TYPES: dict[tuple[str, str], SuvKind] = {
    ("GML", ""): "bw",
    ("GML", "BW"): "bw",
    ("GML", "LBM"): "james",
    ("GML", "LBMJAMES128"): "james128",
    ("GML", "LBMJANMA"): "lbm",
    ("GML", "IBW"): "ibw",
    ("CM2ML", "BSA"): "bsa",
}
_UNITS = {"BQML": Unit.BQ_ML, "CNTS": Unit.COUNTS}
_UNIT_CODES = {  # a part of the UCUM code, and the same in classic terms; the best comes first
    "{suvbw}": ("GML", "BW"),
    "bq/ml": ("BQML", ""),
    "{suvlbm(janma)}": ("GML", "LBMJANMA"),
    "{suvlbm(james128)}": ("GML", "LBMJAMES128"),
    "{suvlbm}": ("GML", "LBM"),
    "{suvibw}": ("GML", "IBW"),
    "{suvbsa}": ("CM2ML", "BSA"),
}


def attenuation_corrected(header: Header) -> bool | None:
    if stated := header.text("AttenuationCorrected"):
        return stated == "YES"
    corrections = header.values("CorrectedImage") or _converted(header).values("CorrectedImage")
    return "ATTN" in corrections if corrections else None


def _converted(header: Header) -> Header:
    """Where a classic series, converted to multi-frame, keeps its PET attributes."""
    shared = header.item("SharedFunctionalGroupsSequence")
    return shared.item("UnassignedSharedConvertedAttributesSequence")


def _mapping(header: Header) -> tuple[Header, tuple[str, str]] | None:
    """Enhanced PET's best linear mapping to real values, and its unit."""
    mappings = () if header.text("Units") else header.items("RealWorldValueMappingSequence")
    for part, units in _UNIT_CODES.items() if mappings else ():
        for mapping in mappings:
            code = mapping.item("MeasurementUnitsCodeSequence").text("CodeValue").lower()
            fits = part in code if part.startswith("{") else part == code
            if fits and mapping.values("RealWorldValueSlope"):
                return mapping, units
    return None


def rescale(header: Header) -> tuple[float | None, float | None]:
    """Slope and intercept, or `None` for one that is there but is no number."""
    keys = ("RescaleSlope", "RescaleIntercept")
    if found := _mapping(header):
        header, keys = found[0], ("RealWorldValueSlope", "RealWorldValueIntercept")
    slope, intercept = keys
    return (
        header.number(slope) if header.values(slope) else 1.0,
        header.number(intercept) if header.values(intercept) else 0.0,
    )


def facts_of(header: Header) -> Facts:
    if (modality := header.text("Modality")) != "PT":
        return Facts(
            unit=Unit.HU if modality == "CT" else Unit.UNKNOWN,
            unit_problem=f"The modality is {modality!r}, not PET. Choose a PET with --series.",
        )
    mapping = _mapping(header)
    units, suv_type = mapping[1] if mapping else (header.text("Units"), header.text("SUVType"))
    kind = _SUV_TYPES.get((units, suv_type))
    drug = header.item("RadiopharmaceuticalInformationSequence")
    sex = header.text("PatientSex").upper()
    found = f"{units} {suv_type}".strip() or "missing"
    return Facts(
        unit=NORMS[kind].unit if kind else _UNITS.get(units, Unit.UNKNOWN),
        suv_kind=kind,
        unit_problem=f"The unit is {found} (Units, 0054,1001), which gives no SUV. "
        "If you know what the values are, state it with --unit.",
        attenuation_corrected=attenuation_corrected(header),
        counts_to_bq_ml=header.positive(_PHILIPS_BQ_ML),
        counts_to_suv=header.positive(_PHILIPS_SUV),
        weight=header.positive("PatientWeight"),
        height=header.positive("PatientSize"),
        sex=sex if sex in ("M", "F", "O") else None,
        dose=drug.positive("RadionuclideTotalDose"),
        half_life_s=drug.positive("RadionuclideHalfLife"),
        times=_times(header, drug),
    )


def _times(header: Header, drug: Header) -> Times:
    correction = header.text("DecayCorrection")
    stated = _PRIVATE_REFERENCES if correction == "START" else {}
    if enhanced := header.text("DecayCorrected"):
        correction = "START" if enhanced == "YES" else "NONE"
        stated = (
            {0x0018_9701: "the decay correction time (0018,9701)"}
            if enhanced == "YES"
            else {0x0018_9151: "each frame's reference time (no decay correction)"}
        )
    references = ((_moment(header, tag, header), name) for tag, name in stated.items())
    reference, stated_by = next((r for r in references if r[0]), (None, ""))
    if enhanced == "YES" and not reference:
        correction = ""
    offset_ms = header.number("FrameReferenceTime")
    duration_ms = header.positive("ActualFrameDuration") or header.positive(0x0018_9220)
    clock = parse_datetime(f"{ANY_DAY:%Y%m%d}" + drug.text("RadiopharmaceuticalStartTime"))
    maker = header.text("Manufacturer")
    made_by_ge = bool(_GE.search(maker))
    return Times(
        decay_correction=correction,
        stated_reference=reference,
        stated_by=stated_by,
        series=_dated(header, "Series"),
        acquisition=acquisition_time(header),
        frame_reference_s=None if offset_ms is None else offset_ms / 1000,
        duration_s=duration_ms and duration_ms / 1000,
        made_by_ge=made_by_ge,
        unverified_maker=not (made_by_ge or _VERIFIED.search(maker)),
        injection=_moment(drug, "RadiopharmaceuticalStartDateTime", header),
        injection_clock=clock.time() if clock else None,
    )


def acquisition_time(header: Header) -> datetime | None:
    return (
        _moment(header, "FrameAcquisitionDateTime", header)
        or _dated(header, "Acquisition")
        or _moment(header, "AcquisitionDateTime", header)
    )


def _moment(holder: Header, key: str | int, header: Header) -> datetime | None:
    text = holder.text(key)
    return parse_datetime(text, header.text("TimezoneOffsetFromUTC")) if text else None


def _dated(header: Header, event: str) -> datetime | None:
    """An event's time of day on its own date, or on the nearest that the header still has."""
    day = header.text(f"{event}Date") or header.text("SeriesDate") or header.text("StudyDate")
    clock = header.text(f"{event}Time")
    return parse_datetime((day or f"{ANY_DAY:%Y%m%d}") + clock) if clock else None


def scanner(header: Header) -> str | None:
    return f"{header.text('Manufacturer')} {header.text('ManufacturerModelName')}".strip() or None


def reconstruction(header: Header) -> str | None:
    keys = ("ReconstructionMethod", "ReconstructionAlgorithm", "ConvolutionKernel")
    return ", ".join(filter(None, map(header.text, keys))) or None
