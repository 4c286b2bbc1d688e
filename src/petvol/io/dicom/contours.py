"""Finding a SEG or a structure set, and telling whether it belongs to an image."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from petvol.core import Grid, Mask, PetvolError
from petvol.core.location import Location
from petvol.core.source import DicomSeries, Source
from petvol.io.dicom.files.header import Instance
from petvol.io.dicom.files.instances import find_one
from petvol.io.dicom.files.references import frames_of_reference, listed_images, referred_to
from petvol.io.dicom.rtstruct.reader import Region, regions
from petvol.io.dicom.seg.reader import Segmentation, segment_names
from petvol.io.formats import SUFFIX_LIST
from petvol.io.guard import reading


def read_contours(
    path: Location, grid: Grid | None, scan: Source
) -> tuple[Iterable[tuple[str, Mask | Callable[[], Mask]]], list[tuple[str, str]]]:
    """The contours by name; and for each ROI that is left out, wholly or in part, the reason.

    An ROI is filled on demand, so that a fault in one does not keep the others from use.
    """
    instance, series = _find(path), scan.dicom
    scan.identity.require_same(instance.header.identity, f"The scan and the contours in {path}")
    if instance.header.text("Modality") == "SEG":
        return _segments(instance, grid, _check_belongs(instance, series)), []
    if grid is None:
        raise _needs_scan(path)

    def fill(region: Region) -> Mask:
        return region.mask(grid, _check_belongs(instance, series, region))

    rois = regions(instance)
    omissions = [(roi.name, roi.omission) for roi in rois if roi.omission]
    return [(roi.name, partial(fill, roi)) for roi in rois if roi.has_mask], omissions


def _segments(instance: Instance, grid: Grid | None, drawn_on_it: bool) -> list[tuple[str, Mask]]:
    """Empty frames may be left out, and so a SEG of nothing may have none."""
    if grid and instance.header.number("NumberOfFrames") == 0:
        return [(name, Mask.empty(grid)) for name in segment_names(instance.header).values()]
    return list(Segmentation(instance, grid, drawn_on_it).masks())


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
        raise PetvolError(mismatch, "Either option needs their scan too.")
    if len(frames) > 1:
        raise PetvolError(
            f"{first} and {second} are in different frames of reference. Give two of one scan."
        )
    grid, other = grids
    index = np.rint(grid.to_index([*grid.corners, *other.corners])).astype(int)
    return grid.crop(tuple(map(slice, index.min(axis=0), index.max(axis=0) + 1)))


def _needs_scan(path: Location) -> PetvolError:
    return PetvolError(f"{path} is an RTSTRUCT, which has no grid of its own. Give its scan too.")


def _find(path: Location) -> Instance:
    return find_one(path, ("SEG", "RTSTRUCT"), f", or a {SUFFIX_LIST} label map")


def _check_belongs(
    instance: Instance, series: DicomSeries | None, region: Region | None = None
) -> bool:
    """Refuse another scan's contours. Return whether they were drawn on this very series."""
    if not series:
        return False
    header = instance.header
    references = referred_to(region.contours, "ContourImageSequence") if region else set()
    references = references or listed_images(header)
    drawn_on_it = bool(references) and references <= set(series.instance_uids)
    frames = frames_of_reference(header)
    if region and region.frame_uid:
        frames = {region.frame_uid}
    if not drawn_on_it and frames != {series.frame_of_reference_uid}:
        if region and not region.contours and any(r.contours for r in regions(instance)):
            return False  # it has no references of its own to go by, and no voxels to misplace
        what = f"The contour {region.name!r} of " if region else ""
        raise PetvolError(
            f"{what}{instance.path} belongs to another scan: its frame of reference "
            f"({', '.join(sorted(frames)) or 'none'}) is not the image's "
            f"({series.frame_of_reference_uid or 'none'}), and it refers to other slices. "
            "Give the scan that it was drawn on."
        )
    return drawn_on_it
