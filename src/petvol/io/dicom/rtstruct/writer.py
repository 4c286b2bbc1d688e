"""Writing a structure set, with contours on voxel edges."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial

import numpy as np
from pydicom import Dataset
from pydicom.charset import convert_encodings, encode_string
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_sequence_item
from pydicom.uid import ImplicitVRLittleEndian, RTStructureSetStorage

from petvol.core import Image, Mask
from petvol.core.location import parse_location
from petvol.core.polygons import outlines
from petvol.core.structure import Structure, colour
from petvol.core.uneven_grid import UnevenGrid
from petvol.io.dicom.rtstruct.existing_set import ROI_LISTS, copy_structure_set
from petvol.io.dicom.writing import raw_sequences
from petvol.io.dicom.writing.datasets import (
    SourceImages,
    dataset,
    dated,
    decimals,
    fit_text,
    method_label,
    plane_of,
    save,
)
from petvol.io.file_errors import library_warnings_ignored
from petvol.storage.files import StrPath

_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"
_item = partial(raw_sequences.item, implicit=True)  # explicit VR caps a contour at 64 kB


def write_rtstruct(
    masks: Mapping[str, Mask],
    reference: Image,
    path: StrPath,
    *,
    method: str = "",
    overwrite: bool = False,
) -> None:
    """Write masks as a DICOM RTSTRUCT. `write_structures` also sets their colours and types.

    Parameters
    ----------
    masks
        By name, on the grid of `reference`.
    reference
        A DICOM image, whose patient and study the file takes.
    path
        The file to write.
    method
        Goes into the file's label and description.
    overwrite
        Whether to replace a file at `path`.

    Raises
    ------
    PetvolError
        If `reference` is not DICOM, a mask is on another grid, or the file exists.

    Examples
    --------
    >>> import petvol
    >>> from petvol import io
    >>> image = petvol.read("scan")
    >>> mask = petvol.delineate(image, (57.2, 0, 0), "t50").mask
    >>> io.write_rtstruct({"GTV": mask}, image, "rtstruct.dcm", method="t50")
    >>> list(petvol.read_masks("rtstruct.dcm", image))
    ['GTV']
    """
    structures = [Structure(*each, colour(n)) for n, each in enumerate(masks.items(), 1)]
    write_structures(structures, reference, path, method=method, overwrite=overwrite)


def write_structures(
    structures: Sequence[Structure],
    reference: Image,
    path: StrPath,
    *,
    add_to: StrPath | None = None,
    method: str = "",
    overwrite: bool = False,
) -> None:
    """Write an RTSTRUCT whose ROIs have their own colours and types.

    Parameters
    ----------
    structures
        Their masks lie on the grid of `reference`.
    reference
        A DICOM image. Contours are written in its own coordinates, even if it has been registered.
    path
        The file to write.
    add_to
        An RTSTRUCT of `reference`. The file is then a new, unapproved instance that holds its
        structures as they were, and these after them.
    method
        Goes into the file's label and description.
    overwrite
        Whether to replace a file at `path`.

    Raises
    ------
    PetvolError
        If `reference` is not DICOM, a mask is on another grid, or `add_to` is of another series.

    Examples
    --------
    >>> import petvol
    >>> from petvol import io
    >>> from petvol.core.structure import Structure
    >>> image = petvol.read("scan")
    >>> mask = petvol.delineate(image, (57.2, 0, 0), "t50").mask
    >>> io.write_structures([Structure("PTV1", mask, (0, 0, 255), "PTV")], image, "rs.dcm")
    >>> petvol.read_masks("rs.dcm", image)["PTV1"].voxels == mask.voxels
    True
    """
    source = SourceImages(reference)
    source.check([structure.mask for structure in structures])
    with library_warnings_ignored():
        ds = (
            copy_structure_set(parse_location(add_to), source) if add_to else _empty(source, method)
        )
        ds.update(dataset(**dated("StructureSet")))
        ds.StructureSetLabel, ds.ApprovalStatus = method_label(method, 16), "UNAPPROVED"
        taken = [roi.ROINumber for roi in ds.StructureSetROISequence]
        taken += [roi.get("ReferencedROINumber") for roi in ds.ROIContourSequence]
        taken += [roi.get("ObservationNumber") for roi in ds.RTROIObservationsSequence]
        first = max(filter(None, taken), default=0) + 1
        charset = convert_encodings(ds.get("SpecificCharacterSet"))
        lists = {keyword: [_implicit(ds[keyword].value, charset)] for keyword in ROI_LISTS}
        slices = cache(partial(_slice, source))
        for number, structure in enumerate(structures, first):
            contours = list(_contours(source, structure.mask, slices))
            items = _roi(number, structure, contours, source, charset)
            for keyword, item in zip(ROI_LISTS, items, strict=True):
                lists[keyword].append(item)
    save(
        raw_sequences.with_sequences(ds, implicit=True, **lists),
        path,
        overwrite,
        ImplicitVRLittleEndian,
    )


def _empty(source: SourceImages, method: str) -> Dataset:
    ds = source.new_series("RTSTRUCT", RTStructureSetStorage, 901, method)
    ds.OperatorsName = ""
    if source.harmonised:
        ds.StructureSetDescription = source.harmonised
    ds.StructureSetROISequence, ds.ROIContourSequence = [], []
    ds.RTROIObservationsSequence = []
    images = source.instances(implicit=True)
    series = _item(SeriesInstanceUID=source.series_uid, ContourImageSequence=images)
    study = _item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=ds.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    frame = _item(FrameOfReferenceUID=source.frame_uid, RTReferencedStudySequence=[study])
    return raw_sequences.with_sequences(
        ds, implicit=True, ReferencedFrameOfReferenceSequence=[frame]
    )


def _implicit(items: Sequence[Dataset], charset: list[str]) -> bytes:
    buffer = DicomBytesIO()
    buffer.is_implicit_VR = buffer.is_little_endian = True
    for item in items:
        write_sequence_item(buffer, item, charset)
    return buffer.getvalue()


def _roi(
    number: int,
    structure: Structure,
    contours: list[bytes],
    source: SourceImages,
    charset: list[str],
) -> Iterator[bytes]:
    """The ROI's encoded item for each sequence in `ROI_LISTS`."""
    description = structure.description and fit_text(structure.description, 1024)
    yield _item(
        ROINumber=number,
        ReferencedFrameOfReferenceUID=source.frame_uid,
        ROIName=encode_string(fit_text(structure.name), charset),
        ROIDescription=encode_string(description, charset) if description else None,
        ROIGenerationAlgorithm="SEMIAUTOMATIC",
    )
    yield _item(
        ReferencedROINumber=number,
        ROIDisplayColor=list(structure.colour),
        ContourSequence=contours or None,
        SourcePixelPlanesCharacteristicsSequence=_source_planes(source) if contours else None,
    )
    yield _item(
        ObservationNumber=number,
        ReferencedROINumber=number,
        RTROIInterpretedType=structure.kind,
        ROIInterpreter="",
    )


def _source_planes(source: SourceImages) -> list[bytes] | None:
    """The grid that the contours were drawn on, which tells a reader how thick each one is."""
    if isinstance(grid := source.image.grid, UnevenGrid):
        return None
    plane = plane_of(source.image)
    spacing_mm = plane.pop("SliceThickness")
    return [
        _item(
            **plane,
            SpacingBetweenSlices=spacing_mm,
            ImagePositionPatient=decimals(source.series.positions[0]),
            NumberOfFrames=grid.shape[0],
        )
    ]


def _slice(source: SourceImages, index: int) -> bytes:
    """The encoded attributes that all contours on one slice share."""
    return raw_sequences.encoded(
        implicit=True,
        ContourImageSequence=[_item(**source.slice(index))],
        ContourGeometricType="CLOSED_PLANAR",
    )


def _contours(source: SourceImages, mask: Mask, shared: Callable[[int], bytes]) -> Iterator[bytes]:
    """The encoded contours of a mask. Its slices are tiled into one sheet and traced at once."""
    if not mask:
        return
    first, block = source.on_slices(mask)
    count, rows, columns = block.shape
    sheet = np.zeros((count, rows + 1, columns), dtype=bool)
    sheet[:, :-1] = block
    corners, lengths = outlines(sheet.reshape(-1, columns))
    planes = ((corners[:, 0] + 1) // (rows + 1)).astype(int)
    corners[:, 0] -= planes * (rows + 1)
    corners += [span.start for span in mask.window[1:]]
    origins = np.array(source.series.positions[first : first + count])
    points = corners @ source.image.grid.affine[:3, 1:3].T + origins[planes]
    distinct, places = np.unique(points.round(4).ravel(), return_inverse=True)
    texts = np.array([text.encode() for text in decimals(distinct.tolist())], dtype=object)
    numbers, start = texts[places].tolist(), 0
    for length in lengths:
        yield _item(
            shared(first + planes.item(start)),
            NumberOfContourPoints=length,
            ContourData=b"\\".join(numbers[3 * start : 3 * (start + length)]),
        )
        start += length
