"""Reading a SEG or an RTSTRUCT as masks, after checking that it belongs to the scan."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from petvol.core import Grid, Mask, PetvolError
from petvol.core.location import Location
from petvol.core.source import DicomSeries, Source
from petvol.io.dicom.files.header import Instance
from petvol.io.dicom.files.instances import find_one
from petvol.io.dicom.files.references import frames_of_reference, listed_images, referenced_uids
from petvol.io.dicom.rtstruct.reader import Roi, read_rois
from petvol.io.dicom.seg.reader import Segmentation, segment_names
from petvol.io.file_errors import reading
from petvol.io.formats import SUFFIX_LIST


def read_contours(
    path: Location, grid: Grid | None, scan: Source
) -> tuple[Iterable[tuple[str, Mask | Callable[[], Mask]]], list[tuple[str, str]]]:
    """The contours by name, and the reason for each ROI that is wholly or partly left out.

    An ROI is rasterised on demand, so that a faulty one does not block the others.
    """
    instance, series = _find(path), scan.dicom
    scan.identity.require_same(instance.header.identity, f"The scan and the contours in {path}")
    if instance.header.text("Modality") == "SEG":
        return _segments(instance, grid, _check_belongs(instance, series)), []
    if grid is None:
        raise _needs_scan(path)

    def fill(roi: Roi) -> Mask:
        return roi.mask(grid, _check_belongs(instance, series, roi))

    rois = read_rois(instance)
    omissions = [(roi.name, roi.omission) for roi in rois if roi.omission]
    return [(roi.name, partial(fill, roi)) for roi in rois if roi.has_mask], omissions


def _segments(instance: Instance, grid: Grid | None, same_series: bool) -> list[tuple[str, Mask]]:
    """The masks of a SEG. One whose segments are all empty may have no frames."""
    if grid and instance.header.number("NumberOfFrames") == 0:
        return [(name, Mask.empty(grid)) for name in segment_names(instance.header).values()]
    return list(Segmentation(instance, grid, same_series).masks())


def grid_of_segs(first: Location, second: Location) -> Grid:
    """The first SEG's grid, extended to hold the second's frames."""
    grids, frames, patients = [], set(), []
    for path in (first, second):
        with reading(path):
            if (instance := _find(path)).header.text("Modality") != "SEG":
                raise _needs_scan(path)
            grids.append(Segmentation(instance).grid)
            frames.add(instance.header.text("FrameOfReferenceUID"))
            patients.append(instance.header.identity)
    if mismatch := patients[0].mismatch(patients[1], f"{first} and {second}"):
        raise PetvolError(mismatch, "To use either option, give their scan too.")
    if len(frames) > 1:
        raise PetvolError(
            f"{first} and {second} are in different frames of reference. "
            "Give two segmentations of the same scan."
        )
    grid, other = grids
    index = np.rint(grid.to_index([*grid.corners, *other.corners])).astype(int)
    return grid.crop(tuple(map(slice, index.min(axis=0), index.max(axis=0) + 1)))


def _needs_scan(path: Location) -> PetvolError:
    return PetvolError(f"{path} is an RTSTRUCT, which has no grid of its own. Give its scan too.")


def _find(path: Location) -> Instance:
    return find_one(path, ("SEG", "RTSTRUCT"), f", or a {SUFFIX_LIST} label map")


def _check_belongs(instance: Instance, series: DicomSeries | None, roi: Roi | None = None) -> bool:
    """Refuse another scan's contours. Return whether they were drawn on this very series."""
    if not series:
        return False
    header = instance.header
    references = referenced_uids(roi.contours, "ContourImageSequence") if roi else []
    references = references or listed_images(header)
    same_series = bool(references) and set(references) <= set(series.instance_uids)
    frames = frames_of_reference(header)
    if roi and roi.frame_uid:
        frames = {roi.frame_uid}
    if not same_series and frames != {series.frame_of_reference_uid}:
        if roi and not roi.contours and any(r.contours for r in read_rois(instance)):
            return False  # an empty ROI has no references to check, and cannot be misplaced
        what = f"The contour {roi.name!r} of " if roi else ""
        raise PetvolError(
            f"{what}{instance.path} belongs to another scan: its frame of reference "
            f"({', '.join(sorted(frames)) or 'none'}) is not the image's "
            f"({series.frame_of_reference_uid or 'none'}), and it refers to other slices. "
            "Give the scan that it was drawn on. If that is a planning CT, copy the contours to "
            "the PET in the planning system and export them again; or, in Python, read them on "
            "the CT that io.read_ct registers to the PET."
        )
    return same_series
