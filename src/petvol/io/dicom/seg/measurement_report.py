"""Writing a TID 1500 measurement report on the segments of a SEG."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydicom import Dataset, dcmread
from pydicom.sr.codedict import codes
from pydicom.uid import EnhancedSRStorage, generate_uid

from petvol.core import Image, PetvolError, Unit
from petvol.core.version import VERSION
from petvol.io.dicom.files.header import Header
from petvol.io.dicom.seg.writer import LESION
from petvol.io.dicom.writing.datasets import (
    SourceImages,
    dataset,
    dated,
    fit_text,
    method_label,
    save,
)
from petvol.io.dicom.writing.raw_sequences import Code, coded, item, with_sequences
from petvol.io.file_errors import library_warnings_ignored, reading
from petvol.measurement.figures import Figures
from petvol.storage.files import StrPath
from petvol.suv.body_size import default_suv_kind

_CONTAINS, _CONTEXT, _MODIFIER = "CONTAINS", "HAS OBS CONTEXT", "HAS CONCEPT MOD"
_VALUES = {"TEXT": "TextValue", "UIDREF": "UID", "CODE": "ConceptCodeSequence"}
_VALUES |= {"NUM": "MeasuredValueSequence", "IMAGE": "ReferencedSOPSequence"}
_VALUES |= {"CONTAINER": "ContinuityOfContent"}
_SOURCE_SERIES = Code("121232", "DCM", "Source Series for Segmentation")
_ENGLISH = Code("en-US", "RFC5646", "English (United States)")
_PET = Code("44136-0", "LN", "PET unspecified body region")
_DEVICE = Code("121007", "DCM", "Device")
_ACTIVITY = Code("110821", "DCM", "Nuclear Medicine Tomographic Activity")
_VOLUME = Code("118565006", "SCT", "Volume"), Code("ml", "UCUM", "milliliter")
_DIAMETER = Code("L0JK", "IBSI", "Maximum 3D Diameter of a Mesh"), Code("mm", "UCUM", "millimeter")
_TLG = Code("126033", "DCM", "Total Lesion Glycolysis"), Code("g", "UCUM", "gram")
_SUVS = {  # the concept's code and meaning, and the unit
    "bw": ("126401", "SUVbw", "g/ml{SUVbw}"),
    "james": ("126402", "SUVlbm", "g/ml{SUVlbm}"),
    "james128": ("126406", "SUVlbm(James128)", "g/ml{SUVlbm(James128)}"),
    "lbm": ("126405", "SUVlbm(Janma)", "g/ml{SUVlbm(Janma)}"),
    "bsa": ("126403", "SUVbsa", "cm2/ml{SUVbsa}"),
    "ibw": ("126404", "SUVibw", "g/ml{SUVibw}"),
}
_OTHER_UNITS = {Unit.BQ_ML: "Bq/ml", Unit.COUNTS: "{counts}"}
_STATISTICS = {
    "max": Code("56851009", "SCT", "Maximum"),
    "mean": Code("373098007", "SCT", "Mean"),
    "peak": Code("126031", "DCM", "Peak Value Within ROI"),
    "sd": Code("386136009", "SCT", "Standard Deviation"),
}


def write_sr(
    figures: Mapping[str, Figures],
    image: Image,
    seg_path: StrPath,
    path: StrPath,
    *,
    method: str = "",
    overwrite: bool = False,
) -> None:
    """Write the figures of a SEG's segments as a DICOM measurement report (TID 1500).

    Parameters
    ----------
    figures
        By name, in the order of the SEG's segments.
    image
        The DICOM image that they were measured on.
    seg_path
        The file that `write_seg` wrote.
    path
        The file to write.
    method
        What the file says drew the segments.
    overwrite
        Whether to replace a file at `path`.

    Raises
    ------
    PetvolError
        If `image` is not DICOM, the SEG holds other segments, or the file exists.

    Examples
    --------
    >>> import petvol, pydicom
    >>> from petvol import io
    >>> image = petvol.read("scan")
    >>> mask = petvol.delineate(image, (57.2, 0, 0), "t50").mask
    >>> io.write_seg({"Tumour": mask}, image, "seg.dcm")
    >>> io.write_sr({"Tumour": petvol.measure(image, mask)}, image, "seg.dcm", "sr.dcm")
    >>> pydicom.dcmread("sr.dcm").Modality
    'SR'
    """
    source = SourceImages(image)
    with reading(seg_path):
        seg = dcmread(seg_path, stop_before_pixels=True)
        segments, patient = list(seg.SegmentSequence), Header.of(seg, []).identity
    image.source.identity.require_same(patient, f"The scan and the segmentation {seg_path}")
    if [segment.SegmentLabel for segment in segments] != [fit_text(name) for name in figures]:
        raise PetvolError(f"{seg_path} holds other segments. Give the SEG of the measured ones.")
    groups = [
        _group(seg, segment, source, list(_measurements(measured, image)), method)
        for segment, measured in zip(segments, figures.values(), strict=True)
    ]
    with library_warnings_ignored():
        ds = source.new_series("SR", EnhancedSRStorage, 903, method)
    del ds.FrameOfReferenceUID, ds.PositionReferenceIndicator
    ds.update(dataset(**dated("Content")))
    ds.ValueType, ds.ContinuityOfContent = "CONTAINER", "CONTINUOUS"
    ds.CompletionFlag, ds.VerificationFlag = "COMPLETE", "UNVERIFIED"
    ds.PreliminaryFlag = "PRELIMINARY"
    evidence = [
        item(SeriesInstanceUID=source.series_uid, ReferencedSOPSequence=source.instances()),
        item(SeriesInstanceUID=seg.SeriesInstanceUID, ReferencedSOPSequence=[_refer_to(seg)]),
    ]
    observer = generate_uid(entropy_srcs=["petvol", VERSION])
    with_sequences(
        ds,
        ReferencedPerformedProcedureStepSequence=[],
        PerformedProcedureCodeSequence=[],
        CurrentRequestedProcedureEvidenceSequence=[
            item(StudyInstanceUID=ds.StudyInstanceUID, ReferencedSeriesSequence=evidence)
        ],
        ConceptNameCodeSequence=[coded(_concept("ImagingMeasurementReport"))],
        ContentTemplateSequence=_template("1500"),
        ContentSequence=[
            _node(_MODIFIER, "CODE", "LanguageOfContentItemAndDescendants", _ENGLISH),
            _node(_CONTEXT, "CODE", "ObserverType", _DEVICE),
            _node(_CONTEXT, "UIDREF", "DeviceObserverUID", observer),
            _node(_CONTEXT, "TEXT", "DeviceObserverName", "petvol"),
            _node(_MODIFIER, "CODE", "ProcedureReported", _PET),
            _container("ImagingMeasurements", groups),
        ],
    )
    save(ds, path, overwrite)


def _group(
    seg: Dataset, segment: Dataset, source: SourceImages, measurements: list[bytes], method: str
) -> bytes:
    parameters = [source.harmonised] if source.harmonised else []
    content = [
        _node(_CONTEXT, "TEXT", "TrackingIdentifier", segment.TrackingID),
        _node(_CONTEXT, "UIDREF", "TrackingUniqueIdentifier", segment.TrackingUID),
        _node(_CONTAINS, "CODE", "Finding", LESION),
        _node(_MODIFIER, "TEXT", "AlgorithmName", method_label(method)),
        _node(_MODIFIER, "TEXT", "AlgorithmVersion", VERSION),
        *(_node(_MODIFIER, "TEXT", "AlgorithmParameters", text) for text in parameters),
        *measurements,
        _node(_CONTAINS, "IMAGE", "ReferencedSegment", [_refer_to(seg, segment.SegmentNumber)]),
        _node(_CONTAINS, "UIDREF", _SOURCE_SERIES, source.series_uid),
    ]
    return _container("MeasurementGroup", content, ContentTemplateSequence=_template("1411"))


def _measurements(figures: Figures, image: Image) -> Iterator[bytes]:
    """A content item for each defined figure. TLG is reported only for SUV in g/mL."""
    if kind := image.source.suv_kind or default_suv_kind(image.unit):
        value, meaning, unit = _SUVS[kind]
        uptake = Code(value, "DCM", meaning), Code(unit, "UCUM", unit)
    else:
        unit = _OTHER_UNITS.get(image.unit, "[arb'U]")
        uptake = _ACTIVITY, Code(unit, "UCUM", unit)
    rows = [
        (_VOLUME, figures.volume_ml, None),
        *((uptake, getattr(figures, name), code) for name, code in _STATISTICS.items()),
        (_TLG, figures.tlg if unit.startswith("g/ml") else None, None),
        (_DIAMETER, figures.diameter_mm, None),
    ]
    for (concept, in_unit), number, derivation in rows:
        if number is not None:
            text = f"{number:.7g}"
            measured = item(
                NumericValue=text,
                FloatingPointValue=float(text),
                MeasurementUnitsCodeSequence=in_unit,
            )
            how = [_node(_MODIFIER, "CODE", "Derivation", derivation)] if derivation else None
            yield _node(_CONTAINS, "NUM", concept, [measured], ContentSequence=how)


def _node(relation: str, kind: str, name: str | Code, value: Any, **more: Any) -> bytes:
    """A content item."""
    return item(
        RelationshipType=relation,
        ValueType=kind,
        ConceptNameCodeSequence=_concept(name) if isinstance(name, str) else name,
        **more | {_VALUES[kind]: value},
    )


def _container(name: str, content: list[bytes], **more: Any) -> bytes:
    return _node(_CONTAINS, "CONTAINER", name, "CONTINUOUS", ContentSequence=content, **more)


def _concept(keyword: str) -> Code:
    """One of DICOM's own codes, by its keyword in pydicom."""
    code = getattr(codes.DCM, keyword)
    return Code(code.value, code.scheme_designator, code.meaning)


def _template(identifier: str) -> list[bytes]:
    return [item(MappingResource="DCMR", TemplateIdentifier=identifier)]


def _refer_to(seg: Dataset, segment: int | None = None) -> bytes:
    return item(
        ReferencedSOPClassUID=seg.SOPClassUID,
        ReferencedSOPInstanceUID=seg.SOPInstanceUID,
        ReferencedSegmentNumber=segment,
    )
