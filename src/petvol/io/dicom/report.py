"""Writing a TID 1500 measurement report on the segments of a SEG, through highdicom."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import highdicom as hd
from pydicom import Dataset, dcmread
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from petvol.core import Figures, Image, PetvolError, Unit
from petvol.core.version import VERSION
from petvol.io.dicom.seg import LESION
from petvol.io.dicom.writing import Reference, dataset, fit_text, save
from petvol.io.files import StrPath
from petvol.io.guard import quiet, reading
from petvol.io.suv.body import kind_of

_PET = Code("44136-0", "LN", "PET unspecified body region")
_DEVICE = hd.sr.CodedConcept("121007", "DCM", "Device")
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
    """Write the figures of the segments that `write_seg` wrote, named and ordered alike."""
    source = Reference(image)
    with reading(Path(seg_path)):
        seg = dcmread(seg_path, stop_before_pixels=True)
        segments = list(seg.SegmentSequence)
    if [segment.SegmentLabel for segment in segments] != [fit_text(name) for name in figures]:
        raise PetvolError(f"{seg_path} holds other segments than those measured. Give their SEG.")
    with quiet():
        observer = hd.sr.DeviceObserverIdentifyingAttributes(
            generate_uid(entropy_srcs=["petvol", VERSION]), name="petvol"
        )
        report = hd.sr.MeasurementReport(
            hd.sr.ObservationContext(
                observer_device_context=hd.sr.ObserverContext(_DEVICE, observer)
            ),
            procedure_reported=_PET,
            imaging_measurements=[
                _group(seg, segment, source, list(_measurements(measured, image)), method)
                for segment, measured in zip(segments, figures.values(), strict=True)
            ],
        )
        slices = [
            dataset(
                **source.context,
                SeriesInstanceUID=source.series.series_uid,
                SOPClassUID=source.series.sop_class_uid,
                SOPInstanceUID=uid,
            )
            for uid in dict.fromkeys(source.series.instance_uids)
        ]
        made = hd.sr.EnhancedSR(
            evidence=[*slices, seg],
            content=report,
            series_instance_uid=generate_uid(),
            series_number=903,
            sop_instance_uid=generate_uid(),
            instance_number=1,
            manufacturer="petvol",
            software_versions=VERSION,
            series_description=fit_text(f"petvol {method}"),
            is_complete=True,
        )
    save(made, path, overwrite)


def _group(
    seg: Dataset,
    segment: Dataset,
    source: Reference,
    measurements: list[hd.sr.Measurement],
    method: str,
) -> hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations:
    return hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        hd.sr.TrackingIdentifier(segment.TrackingUID, segment.TrackingID),
        referenced_segment=hd.sr.ReferencedSegment(
            seg.SOPClassUID,
            seg.SOPInstanceUID,
            segment.SegmentNumber,
            source_series=hd.sr.SourceSeriesForSegmentation(source.series.series_uid),
        ),
        finding_type=LESION,
        algorithm_id=hd.sr.AlgorithmIdentification(fit_text(f"petvol {method}"), VERSION),
        measurements=measurements,
    )


def _measurements(figures: Figures, image: Image) -> Iterator[hd.sr.Measurement]:
    """The figures that are defined. TLG is one only in SUV by mass."""
    if kind := image.source.suv_kind or kind_of(image.unit):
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
            yield hd.sr.Measurement(concept, float(f"{number:.7g}"), in_unit, derivation=derivation)
