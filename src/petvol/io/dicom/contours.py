"""Finding a SEG or a structure set, and telling whether it belongs to an image."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from petvol.core import Grid, Mask, PetvolError
from petvol.core.source import DicomSeries
from petvol.io.dicom.header import Header, Instance
from petvol.io.dicom.rtstruct_reader import read_structures
from petvol.io.dicom.seg_reader import Segmentation
from petvol.io.dicom.series import find_instances
from petvol.io.guard import reading


def read_contours(
    path: Path, grid: Grid | None, series: DicomSeries | None, clip: bool
) -> Iterable[tuple[str, Mask]]:
    instance = _find(path)
    drawn_on_it = bool(series and _check_belongs(instance, series))
    if instance.header.text("Modality") == "SEG":
        return Segmentation(instance, grid, drawn_on_it).masks()
    if grid is None:
        raise _needs_scan(path)
    return read_structures(instance, grid, drawn_on_it, clip)


def grid_of_segs(first: Path, second: Path) -> Grid:
    """The first SEG's grid, extended to hold the second's frames."""
    grids, frames = [], set()
    for path in (first, second):
        with reading(path):
            if (instance := _find(path)).header.text("Modality") != "SEG":
                raise _needs_scan(path)
            grids.append(Segmentation(instance).grid)
            frames.add(instance.header.text("FrameOfReferenceUID"))
    if len(frames) > 1:
        raise PetvolError(
            f"{first} and {second} are in different frames of reference. Give two of one scan."
        )
    grid, other = grids
    index = np.rint(grid.to_index([*grid.corners, *other.corners])).astype(int)
    return grid.crop(tuple(map(slice, index.min(axis=0), index.max(axis=0) + 1)))


def _needs_scan(path: Path) -> PetvolError:
    return PetvolError(f"{path} is an RTSTRUCT, which has no grid of its own. Give its scan too.")


def _find(path: Path) -> Instance:
    found = [i for i in find_instances(path) if i.header.text("Modality") in ("SEG", "RTSTRUCT")]
    if not found:
        raise PetvolError(
            f"There is no SEG or RTSTRUCT in {path}. Give one, or a .nii, .nii.gz, .nrrd or .mha "
            "label map."
        )
    if len(found) > 1:
        raise PetvolError(
            f"{path} holds {len(found)} contour files. Give one, such as {found[0].path}."
        )
    if found[0].broken:
        raise found[0].damage()
    return found[0]


def _check_belongs(instance: Instance, series: DicomSeries) -> bool:
    """Refuse another scan's contours. Return whether they were drawn on this very series."""
    header = instance.header
    references = set(_referenced_images(header))
    drawn_on_it = bool(references) and references <= set(series.instance_uids)
    rois = header.items("StructureSetROISequence")
    frames = {roi.text("ReferencedFrameOfReferenceUID") for roi in rois} - {""} or {
        holder.text("FrameOfReferenceUID")
        for holder in header.items("ReferencedFrameOfReferenceSequence") or [header]
    }
    if not drawn_on_it and frames != {series.frame_of_reference_uid}:
        raise PetvolError(
            f"{instance.path} belongs to another scan: its frame of reference "
            f"({', '.join(sorted(frames)) or 'none'}) is not the image's "
            f"({series.frame_of_reference_uid or 'none'}), and it refers to other slices. "
            "Give the scan that it was drawn on."
        )
    return drawn_on_it


def _referenced_images(header: Header) -> Iterator[str]:
    paths = (
        "ReferencedSeriesSequence/ReferencedInstanceSequence",
        "ROIContourSequence/ContourSequence/ContourImageSequence",
        "ReferencedFrameOfReferenceSequence/RTReferencedStudySequence/RTReferencedSeriesSequence/"
        "ContourImageSequence",
    )
    for path in paths:
        items = [header]
        for keyword in path.split("/"):
            items = [inner for item in items for inner in item.items(keyword)]
        yield from (item.text("ReferencedSOPInstanceUID") for item in items)
