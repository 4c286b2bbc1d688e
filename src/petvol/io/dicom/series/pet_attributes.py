"""Reading units, dose, tracer and patient size from classic and enhanced PET headers."""

from petvol.core import Unit
from petvol.core.tracer import tracer_name
from petvol.io.dicom.files.header import Header
from petvol.io.dicom.series.real_world_values import mapped_unit
from petvol.io.dicom.series.times import times_of
from petvol.suv.acquisition import Acquisition, non_pet
from petvol.suv.body_size import NORMS
from petvol.suv.overrides import SUV_TYPES

_PHILIPS = "Philips PET Private Group"
_TRACER_KEYS = (
    *("RadionuclideTotalDose", "RadionuclideHalfLife"),
    *("RadiopharmaceuticalStartTime", "RadiopharmaceuticalStartDateTime"),
)

_STATIC = {"STATIC": True, "WHOLEBODY": True, "GATED": True, "DYNAMIC": False}
_UNITS = {"BQML": Unit.BQ_ML, "CNTS": Unit.COUNTS}


def attenuation_corrected(header: Header) -> bool | None:
    if stated := header.text("AttenuationCorrected"):
        return stated == "YES"
    corrections = header.values("CorrectedImage") or _converted(header).values("CorrectedImage")
    return "ATTN" in corrections if corrections else None


def _converted(header: Header) -> Header:
    """The item in which a series that was converted to multi-frame keeps its PET attributes."""
    shared = header.item("SharedFunctionalGroupsSequence")
    return shared.item("UnassignedSharedConvertedAttributesSequence")


def acquisition_of(header: Header) -> Acquisition:
    if (modality := header.text("Modality")) != "PT":
        return non_pet(modality, header.text("Units"), header.identity)
    units, suv_type = mapped_unit(header) or (header.text("Units"), header.text("SUVType"))
    kind, counts = SUV_TYPES.get((units, suv_type)), units == "CNTS"
    tracer, ambiguous = _tracer(header)
    sex, dose = header.text("PatientSex").upper(), tracer.positive("RadionuclideTotalDose")
    in_mbq = header.text("DecayCorrected") and dose and dose < 10_000  # as enhanced PET defines it
    series_type = header.text("SeriesType") or "".join(header.values("ImageType")[2:3])
    return Acquisition(
        stated_unit="" if units in ("", "NONE") else f"{units} {suv_type}".strip(),
        unit=NORMS[kind].unit if kind else _UNITS.get(units, Unit.UNKNOWN),
        suv_kind=kind,
        attenuation_corrected=attenuation_corrected(header),
        counts_to_bq_ml=header.positive(header.private(0x7053_1009, _PHILIPS)) if counts else None,
        counts_to_suv=header.positive(header.private(0x7053_1000, _PHILIPS)) if counts else None,
        weight=header.positive("PatientWeight"),
        height=header.positive("PatientSize"),
        sex=sex if sex in ("M", "F", "O") else None,
        dose=None if in_mbq else dose,
        dose_mbq=dose if in_mbq else None,
        half_life_s=tracer.positive("RadionuclideHalfLife"),
        tracer=None if ambiguous else _tracer_name(tracer),
        ambiguous_tracer=ambiguous,
        static=_STATIC.get(series_type.replace("_", "").replace(" ", "")),
        times=times_of(header, tracer),
        identity=header.identity,
    )


def _tracer(header: Header) -> tuple[Header, bool]:
    """The radiopharmaceutical's item, and whether several candidates conflict.

    Where they conflict, the item holds only the attributes that they agree on.
    """
    listed = header.items("RadiopharmaceuticalInformationSequence")
    if len(listed) < 2:
        return header.item("RadiopharmaceuticalInformationSequence"), False
    key = "RadiopharmaceuticalAgentNumber"
    used = {usage.number(key) for usage in header.items("RadiopharmaceuticalUsageSequence")}
    named = [tracer for tracer in listed if tracer.number(key) in used - {None}]
    tracers = [t for t in named or listed if any(map(t.values, _TRACER_KEYS))] or [Header()]
    differing = [k for k in _TRACER_KEYS if len({t.numbers(k) or t.text(k) for t in tracers}) > 1]
    if any("Start" in key for key in differing):  # then neither form of the start time is reliable
        differing += _TRACER_KEYS[2:]
    return tracers[0].without(differing), bool(differing)


def _tracer_name(tracer: Header) -> str | None:
    coded = tracer.item("RadiopharmaceuticalCodeSequence").text("CodeMeaning")
    return tracer_name(coded, tracer.text("Radiopharmaceutical"))


def scanner(header: Header) -> str | None:
    return f"{header.text('Manufacturer')} {header.text('ManufacturerModelName')}".strip() or None


def reconstruction(header: Header) -> str | None:
    keys = ("ReconstructionMethod", "ReconstructionAlgorithm", "ConvolutionKernel")
    return ", ".join(filter(None, map(header.text, keys))) or None
