"""Writing a binary DICOM segmentation, through highdicom."""

from collections.abc import Mapping
from typing import Any

import highdicom as hd
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.pixels.utils import pack_bits
from pydicom.sr.coding import Code
from pydicom.uid import PositronEmissionTomographyImageStorage, generate_uid

from petvol.core import Image, Mask
from petvol.core.version import VERSION
from petvol.io.dicom.header import HeaderReader
from petvol.io.dicom.pixels import is_lossy
from petvol.io.dicom.writing import (
    Reference,
    colour,
    dataset,
    decimals,
    fit_text,
    plane_of,
    save,
    used_planes,
)
from petvol.io.dicom.zips import locate
from petvol.io.files import StrPath
from petvol.io.guard import quiet, reading

LESION = Code("52988006", "SCT", "Lesion")
_ABNORMAL = Code("49755003", "SCT", "Morphologically Abnormal Structure")
_ALGORITHM_FAMILY = Code("123101", "DCM", "Neighborhood Analysis")
_LOSS = ("LossyImageCompressionRatio", "LossyImageCompressionMethod")


def write_seg(
    masks: Mapping[str, Mask],
    reference: Image,
    path: StrPath,
    *,
    method: str = "",
    overwrite: bool = False,
) -> None:
    """Write masks, which lie on the grid of the DICOM image `reference`, as a SEG."""
    source = Reference(reference)
    source.check(masks)
    slices = sorted({index for mask in masks.values() for index, _ in used_planes(mask)}) or [0]
    with quiet():
        made = hd.seg.Segmentation(
            source_images=[_stand_in(source, index) for index in slices],
            pixel_array=_pixels(list(masks.values()), slices),
            segmentation_type="BINARY",
            segment_descriptions=[_describe(n, name, method) for n, name in enumerate(masks, 1)],
            series_instance_uid=generate_uid(),
            series_number=902,
            sop_instance_uid=generate_uid(),
            instance_number=1,
            manufacturer="petvol",
            manufacturer_model_name="petvol",
            software_versions=VERSION,
            device_serial_number="0",
            series_description=fit_text(f"petvol {method}"),
            content_label="PETVOL",
        )
        # highdicom would take the spacing from the slices in use, which may have gaps.
        measures = made.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
        measures.SpacingBetweenSlices = measures.SliceThickness
        _refer_to_source(made, source)
        made.update(_lossy_compression(source))
        if made.Rows * made.Columns < 8:
            _repack(made, list(masks.values()))
    save(made, path, overwrite)


def _pixels(masks: list[Mask], slices: list[int]) -> NDArray[Any]:
    """The masks on those slices: as one label map, or as a channel each if they overlap."""
    shape = (len(slices), *masks[0].grid.shape[1:])
    planes = [
        (label, np.s_[slices.index(index), mask.window[1], mask.window[2]], pixels)
        for label, mask in enumerate(masks, 1)
        for index, pixels in used_planes(mask)
    ]
    labels = np.zeros(shape, np.min_scalar_type(len(masks)))
    for label, place, pixels in planes:
        labels[place][pixels] = label
    if np.count_nonzero(labels) == sum(mask.voxels for mask in masks):
        return labels
    channels = np.zeros((*shape, len(masks)), dtype=bool)
    for label, place, pixels in planes:
        channels[..., label - 1][place] = pixels
    return channels


def _stand_in(source: Reference, index: int) -> Dataset:
    """A slice as highdicom wants it, whatever the source lacks. Its UID is its index."""
    return dataset(
        **source.context,
        **plane_of(source.image),
        SOPClassUID=PositronEmissionTomographyImageStorage,
        SOPInstanceUID=f"2.25.{index}",
        SeriesInstanceUID=source.series.series_uid,
        Modality="PT",
        ImagePositionPatient=decimals(source.series.positions[index]),
    )


def _refer_to_source(made: Dataset, source: Reference) -> None:
    """Replace each reference to a stand-in by one to the real slice or frame."""
    derivations = (
        derivation
        for frame in made.PerFrameFunctionalGroupsSequence
        for derivation in frame.DerivationImageSequence
    )
    items = [item for holder in (made, *derivations) for item in holder.SourceImageSequence]
    indices = [int(item.ReferencedSOPInstanceUID.rpartition(".")[2]) for item in items]
    for item, index in zip(items, indices, strict=True):
        item.update(source.slice(index))
    made.ReferencedSeriesSequence[0].ReferencedInstanceSequence = source.instances()


def _lossy_compression(source: Reference) -> Dataset:
    """What PS3.3 C.8.20.2.2 has a SEG say if any of its source images has lost detail."""
    reader = HeaderReader()
    with reading(source.series.files[0]):
        files = locate(source.series.files)
    for file, member in files.items():
        with reading(file):
            instance = reader.read(file, member)
        if (header := instance and instance.header) and is_lossy(header):
            loss = {key: list(values) for key in _LOSS if (values := header.values(key))}
            return dataset(LossyImageCompression="01", **loss)
    return dataset(LossyImageCompression="00")


def _repack(made: Dataset, masks: list[Mask]) -> None:
    """highdicom wrongly pads frames of less than a byte."""
    planes = []
    for frame in made.PerFrameFunctionalGroupsSequence:
        mask = masks[frame.SegmentIdentificationSequence[0].ReferencedSegmentNumber - 1]
        index = mask.grid.voxel_at(frame.PlanePositionSequence[0].ImagePositionPatient)[0]
        planes.append(mask.array[index])
    made.PixelData = pack_bits(np.ravel(planes))


def _describe(number: int, name: str, method: str) -> hd.seg.SegmentDescription:
    algorithm = hd.AlgorithmIdentificationSequence(
        fit_text(f"petvol {method}"), _ALGORITHM_FAMILY, VERSION
    )
    return hd.seg.SegmentDescription(
        number,
        fit_text(name),
        _ABNORMAL,
        LESION,
        "SEMIAUTOMATIC",
        algorithm,
        tracking_uid=generate_uid(),
        tracking_id=fit_text(name),
        display_color=hd.color.CIELabColor.from_rgb(*colour(number)),
    )
