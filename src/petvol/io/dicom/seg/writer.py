"""Writing a binary DICOM segmentation."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from pydicom import Dataset
from pydicom.uid import SegmentationStorage, generate_uid

from petvol.core import Bools, Grid, Image, Mask, Window
from petvol.core.profile import STANDARD_NAMES
from petvol.core.structure import colour, overlapping
from petvol.core.uneven_grid import UnevenGrid
from petvol.core.version import VERSION
from petvol.io.dicom.files.instances import reread_headers
from petvol.io.dicom.files.pixels import is_lossy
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
from petvol.io.dicom.writing.raw_sequences import Code, item, with_sequences
from petvol.io.file_errors import library_warnings_ignored
from petvol.storage.files import StrPath

LESION = Code("52988006", "SCT", "Lesion")
_ABNORMAL = Code("49755003", "SCT", "Morphologically Abnormal Structure")
_ALGORITHM_FAMILY = Code("123101", "DCM", "Neighborhood Analysis")
_SEGMENTATION = Code("113076", "DCM", "Segmentation")
_SOURCE = Code("121322", "DCM", "Source image for image processing operation")
_LOSS = ("LossyImageCompressionRatio", "LossyImageCompressionMethod")
_DIMENSIONS = {
    "ReferencedSegmentNumber": "SegmentIdentificationSequence",
    "ImagePositionPatient": "PlanePositionSequence",
}
_CONSTANT = {
    **dict.fromkeys(("SamplesPerPixel", "BitsAllocated", "BitsStored"), 1),
    **dict.fromkeys(("HighBit", "PixelRepresentation"), 0),
    **dict.fromkeys(("ContentDescription", "ContentCreatorName"), ""),
    "ImageType": ["DERIVED", "PRIMARY"],
    "PhotometricInterpretation": "MONOCHROME2",
    "SegmentationType": "BINARY",
    "ContentLabel": "PETVOL",
    "ManufacturerModelName": "petvol",
    "DeviceSerialNumber": "0",
}
_SRGB_TO_XYZ = np.array([[4124, 3576, 1805], [2126, 7152, 722], [193, 1192, 9505]])


class _Frame(NamedTuple):
    segment: int
    slice: int
    window: Window
    pixels: Bools


def write_seg(
    masks: Mapping[str, Mask],
    reference: Image,
    path: StrPath,
    *,
    method: str = "",
    overwrite: bool = False,
) -> None:
    """Write masks as a DICOM SEG.

    Parameters
    ----------
    masks
        By name, on the grid of `reference`. They may overlap.
    reference
        A DICOM image, whose patient and study the file takes.
    path
        The file to write.
    method
        What the file says drew the segments.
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
    >>> io.write_seg({"Tumour": mask}, image, "seg.dcm", method="t50")
    >>> petvol.read_masks("seg.dcm", image)["Tumour"].voxels == mask.voxels
    True
    """
    source = SourceImages(reference)
    source.check(masks.values())
    frames = [
        _Frame(number, index, mask.window[1:], pixels)
        for number, mask in enumerate(masks.values(), 1)
        for index, pixels in source.used_planes(mask)
    ] or [_Frame(1, 0, (slice(0, 0),) * 2, np.zeros((0, 0), dtype=bool))]
    plane, organisation = plane_of(source.image), generate_uid()
    with library_warnings_ignored():
        ds = source.new_series("SEG", SegmentationStorage, 902, method)
        ds.update(dataset(**_CONSTANT, **dated("Content")))
        ds.update(_lossy_compression(source))
        if by := reference.source.harmonisation:
            ds.ContentDescription = f"Drawn on an image harmonised to {STANDARD_NAMES[by.standard]}"
    ds.Rows, ds.Columns, ds.NumberOfFrames = plane["Rows"], plane["Columns"], len(frames)
    ds.SegmentsOverlap = "YES" if overlapping(masks.values(), reference.grid) else "NO"
    ds.add_new("PixelData", "OB", _pixels(frames, reference.grid))
    measures = item(
        PixelSpacing=plane["PixelSpacing"],
        SliceThickness=plane["SliceThickness"],
        SpacingBetweenSlices=plane["SliceThickness"],
    )
    shared = None if isinstance(source.image.grid, UnevenGrid) else [measures]
    orientation = item(ImageOrientationPatient=plane["ImageOrientationPatient"])
    series = item(
        SeriesInstanceUID=source.series_uid, ReferencedInstanceSequence=source.instances()
    )
    with_sequences(
        ds,
        ReferencedSeriesSequence=[series],
        DimensionOrganizationSequence=[item(DimensionOrganizationUID=organisation)],
        DimensionIndexSequence=[
            item(
                DimensionOrganizationUID=organisation,
                DimensionIndexPointer=index,
                FunctionalGroupPointer=group,
            )
            for index, group in _DIMENSIONS.items()
        ],
        SegmentSequence=[
            _describe(n, name, method, source.harmonised) for n, name in enumerate(masks, 1)
        ],
        SharedFunctionalGroupsSequence=[
            item(PixelMeasuresSequence=shared, PlaneOrientationSequence=[orientation])
        ],
        PerFrameFunctionalGroupsSequence=_frame_groups(frames, source),
    )
    save(ds, path, overwrite)


def _pixels(frames: Sequence[_Frame], grid: Grid) -> bytes:
    """Pack the frames at one bit per pixel, eight at a time so that no padding falls between."""
    packed = []
    for start in range(0, len(frames), 8):
        batch = frames[start : start + 8]
        planes = np.zeros((len(batch), *grid.shape[1:]), dtype=bool)
        for plane, frame in zip(planes, batch, strict=True):
            plane[frame.window] = frame.pixels
        packed.append(np.packbits(planes, bitorder="little").tobytes())
    return b"".join(packed)


def _frame_groups(frames: Sequence[_Frame], source: SourceImages) -> list[bytes]:
    places = {}
    for rank, index in enumerate(sorted({frame.slice for frame in frames}), 1):
        image = item(
            **source.slice(index),
            SpatialLocationsPreserved="YES",
            PurposeOfReferenceCodeSequence=_SOURCE,
        )
        derivation = item(SourceImageSequence=[image], DerivationCodeSequence=_SEGMENTATION)
        position = item(ImagePositionPatient=decimals(source.series.positions[index]))
        places[index] = rank, derivation, position, _own_measures(source.image.grid, index)
    return [
        item(
            DerivationImageSequence=[derivation],
            FrameContentSequence=[item(DimensionIndexValues=[frame.segment, rank])],
            PlanePositionSequence=[position],
            PixelMeasuresSequence=measures,
            SegmentIdentificationSequence=[item(ReferencedSegmentNumber=frame.segment)],
        )
        for frame in frames
        for rank, derivation, position, measures in [places[frame.slice]]
    ]


def _own_measures(grid: Grid, index: int) -> list[bytes] | None:
    """On a CT of uneven spacing, each frame states its own thickness."""
    if not isinstance(grid, UnevenGrid):
        return None
    thickness = decimals([grid.thickness_mm[index]])
    return [item(PixelSpacing=decimals(grid.spacing_mm[1:]), SliceThickness=thickness)]


def _lossy_compression(source: SourceImages) -> Dataset:
    """The attributes that PS3.3 C.8.20.2.2 requires about lossy compression of the source."""
    for header in (instance.header for instance in reread_headers(source.series)):
        if is_lossy(header):
            loss = {key: list(values) for key in _LOSS if (values := header.values(key))}
            return dataset(LossyImageCompression="01", **loss)
    return dataset(LossyImageCompression="00")


def _describe(number: int, name: str, method: str, remark: str | None) -> bytes:
    algorithm = item(
        AlgorithmFamilyCodeSequence=_ALGORITHM_FAMILY,
        AlgorithmName=method_label(method),
        AlgorithmVersion=VERSION,
    )
    return item(
        SegmentNumber=number,
        SegmentLabel=fit_text(name),
        SegmentDescription=remark,
        SegmentedPropertyCategoryCodeSequence=_ABNORMAL,
        SegmentedPropertyTypeCodeSequence=LESION,
        SegmentAlgorithmType="SEMIAUTOMATIC",
        SegmentAlgorithmName=method_label(method),
        SegmentationAlgorithmIdentificationSequence=[algorithm],
        RecommendedDisplayCIELabValue=_cielab(colour(number)),
        TrackingID=fit_text(name),
        TrackingUID=generate_uid(),
    )


def _cielab(rgb: Sequence[int]) -> list[int]:
    """An sRGB colour as 16-bit CIELab (PS3.3 C.10.7.1.1). It is valid for bright colours only."""
    linear = ((np.divide(rgb, 255) + 0.055) / 1.055) ** 2.4
    x, y, z = np.cbrt(_SRGB_TO_XYZ @ linear / _SRGB_TO_XYZ.sum(axis=1))
    shares = (116 * y - 16) / 100, (500 * (x - y) + 128) / 255, (200 * (y - z) + 128) / 255
    return [round(65535 * share) for share in shares]
