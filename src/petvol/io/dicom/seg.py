"""Writing a binary DICOM segmentation, through highdicom."""

from collections.abc import Mapping

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import PositronEmissionTomographyImageStorage, generate_uid

from petvol.core import Image, Mask
from petvol.io.dicom.writing import VERSION, Reference, dataset, decimals, fit_text, plane_of, save
from petvol.io.files import StrPath
from petvol.io.guard import quiet

LESION = Code("52988006", "SCT", "Lesion")
_ABNORMAL = Code("49755003", "SCT", "Morphologically Abnormal Structure")
_ALGORITHM_FAMILY = Code("123101", "DCM", "Neighborhood Analysis")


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
    grid = reference.grid
    used = {
        index
        for mask in masks.values()
        for index, pixels in enumerate(mask.block, mask.window[0].start)
        if pixels.any()
    }
    slices = sorted(used) or [0]
    with quiet():
        made = hd.seg.Segmentation(
            source_images=[stand_in(source, index) for index in slices],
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
            pixel_measures=hd.PixelMeasuresSequence(
                [float(s) for s in decimals(grid.spacing_mm[1:])],
                *[float(*decimals(grid.spacing_mm[:1]))] * 2,
            ),
        )
        _refer_to_source(made, source)
    save(made, path, overwrite)


def _pixels(masks: list[Mask], slices: list[int]) -> np.ndarray:
    """The masks on those slices: as one label map, or as a channel each if they overlap."""
    shape = (len(slices), *masks[0].grid.shape[1:])
    labels = np.zeros(shape, np.min_scalar_type(len(masks)))
    places = []
    for label, mask in enumerate(masks, 1):
        rows = [
            i
            for i, index in enumerate(slices)
            if mask.window[0].start <= index < mask.window[0].stop
        ]
        if not rows:
            places.append(None)
            continue
        place = (slice(rows[0], rows[-1] + 1), *mask.window[1:])
        block = mask.block[np.take(slices, rows) - mask.window[0].start]
        labels[place][block] = label
        places.append((place, block))
    if np.count_nonzero(labels) == sum(mask.voxels for mask in masks):
        return labels
    channels = np.zeros((*shape, len(masks)), dtype=bool)
    for channel, placed in enumerate(places):
        if placed:
            channels[(*placed[0], channel)] = placed[1]
    return channels


def stand_in(source: Reference, index: int) -> Dataset:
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
    for holder in (made, *derivations):
        for item in holder.get("SourceImageSequence", []):
            item.update(source.slice(int(item.ReferencedSOPInstanceUID.rpartition(".")[2])))
    made.ReferencedSeriesSequence[0].ReferencedInstanceSequence = source.instances()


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
    )
