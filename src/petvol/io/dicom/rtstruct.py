"""Writing a structure set, with contours on voxel edges."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from pydicom import Dataset
from pydicom.charset import default_encoding
from pydicom.datadict import keyword_dict
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_sequence_item
from pydicom.tag import BaseTag
from pydicom.uid import ImplicitVRLittleEndian, RTStructureSetStorage, generate_uid

from petvol.core import Image, Mask
from petvol.core.version import VERSION
from petvol.io.dicom.writing import (
    Reference,
    colour,
    dataset,
    decimals,
    fit_text,
    save,
    used_planes,
)
from petvol.io.files import StrPath
from petvol.io.guard import quiet
from petvol.io.polygons import outline

_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"


def write_rtstruct(
    masks: Mapping[str, Mask],
    reference: Image,
    path: StrPath,
    *,
    method: str = "",
    overwrite: bool = False,
) -> None:
    """Write masks, which lie on the grid of the DICOM image `reference`, as an RTSTRUCT."""
    source = Reference(reference)
    source.check(masks)
    now = datetime.now()
    with quiet():
        made = dataset(
            **source.context,
            SOPClassUID=RTStructureSetStorage,
            SOPInstanceUID=generate_uid(),
            Modality="RTSTRUCT",
            SeriesInstanceUID=generate_uid(),
            SeriesNumber=901,
            SeriesDescription=fit_text(f"petvol {method}"),
            InstanceNumber=1,
            OperatorsName="",
            Manufacturer="petvol",
            SoftwareVersions=VERSION,
            StructureSetLabel=fit_text(f"petvol {method}", 16),
            StructureSetDate=f"{now:%Y%m%d}",
            StructureSetTime=f"{now:%H%M%S}",
            ApprovalStatus="UNAPPROVED",
            ReferencedFrameOfReferenceSequence=[_frame_of_reference(source)],
            StructureSetROISequence=[],
            ROIContourSequence=[],
            RTROIObservationsSequence=[],
        )
        for number, (name, mask) in enumerate(masks.items(), 1):
            _add_region(made, source, number, name, mask)
    save(made, path, overwrite, ImplicitVRLittleEndian)  # explicit VR caps a contour at 64 kB


def _frame_of_reference(source: Reference) -> Dataset:
    series = dataset(
        SeriesInstanceUID=source.series.series_uid, ContourImageSequence=source.instances()
    )
    study = dataset(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=source.context["StudyInstanceUID"],
        RTReferencedSeriesSequence=[series],
    )
    return dataset(FrameOfReferenceUID=source.frame_uid, RTReferencedStudySequence=[study])


def _add_region(made: Dataset, source: Reference, number: int, name: str, mask: Mask) -> None:
    made.StructureSetROISequence.append(
        dataset(
            ROINumber=number,
            ReferencedFrameOfReferenceUID=source.frame_uid,
            ROIName=fit_text(name),
            ROIGenerationAlgorithm="SEMIAUTOMATIC",
        )
    )
    region = dataset(ReferencedROINumber=number, ROIDisplayColor=colour(number))
    if mask:
        region.ContourSequence = list(_contours(source, mask))
    made.ROIContourSequence.append(region)
    made.RTROIObservationsSequence.append(
        dataset(
            ObservationNumber=number,
            ReferencedROINumber=number,
            RTROIInterpretedType="GTV",
            ROIInterpreter="",
        )
    )


def _contours(source: Reference, mask: Mask) -> Iterator[Dataset]:
    grid = source.image.grid
    corner, steps = [s.start for s in mask.window[1:]], grid.affine[:3, 1:3].T
    for index, pixels in used_planes(mask):
        shared = [
            _raw("ContourImageSequence", _sequence(source.slice(index))),
            _raw("ContourGeometricType", b"CLOSED_PLANAR"),
            _raw("ContourSlabThickness", decimals(grid.spacing_mm[:1])[0].encode()),
        ]
        for polygon in outline(pixels):
            points = (polygon + corner) @ steps + source.series.positions[index]
            count = _raw("NumberOfContourPoints", b"%d" % len(points))
            data = _raw(
                "ContourData", "\\".join(decimals(points.round(4).ravel().tolist())).encode()
            )
            contour = Dataset({element.tag: element for element in (*shared, count, data)})
            contour.set_original_encoding(True, True, default_encoding)
            yield contour


def _raw(keyword: str, value: bytes) -> RawDataElement:
    """A ready-made element, which pydicom writes without parsing each number in it."""
    value += b" " * (len(value) % 2)
    return RawDataElement(BaseTag(keyword_dict[keyword]), None, len(value), value, 0, True, True)


def _sequence(item: Dataset) -> bytes:
    buffer = DicomBytesIO()
    buffer.is_implicit_VR = buffer.is_little_endian = True
    write_sequence_item(buffer, item, [default_encoding])
    return buffer.getvalue()
