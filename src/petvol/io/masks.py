"""Reading contours: label maps, SEG and RTSTRUCT."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from petvol.core import Grid, Image, Mask, PetvolError
from petvol.core.source import DicomSeries
from petvol.io.files import StrPath
from petvol.io.formats import volume_format
from petvol.io.guard import reading
from petvol.io.resampling import off_image, reindex, resample_mask

Masks = dict[str, Mask]


def read_masks(
    path: StrPath, image: Image | Grid | None = None, *, resample: bool = False
) -> Masks:
    """Each contour of an RTSTRUCT, a SEG or a label map, by name, on the image's grid.

    A label map's names are its values. With no image, the masks are on the file's own grid.
    One on another grid, or partly off the image, is refused unless `resample` is given.
    """
    path = Path(path)
    grid = image.grid if isinstance(image, Image) else image
    series = image.source.dicom if isinstance(image, Image) else None
    with reading(path):
        masks = _named(_read(path, grid, series, resample))
    return masks if grid is None else _place(path, masks, grid, resample)


def read_mask_pair(
    first: StrPath, second: StrPath, image: Image | None = None, *, resample: bool = False
) -> tuple[Masks, Masks]:
    """Two files' masks on one grid: the image's, or else one that the files themselves give."""
    on = image or _own_grid(Path(first), Path(second))
    return read_masks(first, on, resample=resample), read_masks(second, on, resample=resample)


def _own_grid(first: Path, second: Path) -> Grid:
    if label_map := next(filter(volume_format, (first, second)), None):
        from petvol.io.volumes import VolumeFile

        with reading(label_map):
            return VolumeFile(label_map).grid
    from petvol.io.dicom.contours import grid_of_segs

    return grid_of_segs(first, second)


def _read(
    path: Path, grid: Grid | None, series: DicomSeries | None, resample: bool
) -> Iterable[tuple[str, Mask]]:
    if volume_format(path):
        from petvol.io.label_maps import read_label_map

        return read_label_map(path)
    from petvol.io.dicom.contours import read_contours

    return read_contours(path, grid, series, resample)


def _named(pairs: Iterable[tuple[str, Mask]]) -> Masks:
    masks: Masks = {}
    for name, mask in pairs:
        unique, count = name, 1
        while unique in masks:
            count += 1
            unique = f"{name} ({count})"
        masks[unique] = mask
    return masks


def _place(path: Path, masks: Masks, grid: Grid, resample: bool) -> Masks:
    if resample:
        placed = {name: resample_mask(mask, grid, clip=True) for name, mask in masks.items()}
        if any(masks.values()) and not any(placed.values()):
            raise off_image(path, next(name for name, mask in masks.items() if mask))
        return placed
    placed = {}
    for name, mask in masks.items():
        moved = reindex(mask, grid)
        if moved is None or (volume_format(path) and not _same_extent(mask.grid, grid)):
            raise PetvolError(
                f"{path} is on another grid ({mask.grid}) than the image ({grid}). "
                "Give --resample to move it onto the image's."
            )
        if moved.voxels < mask.voxels:
            raise off_image(path, name)
        placed[name] = moved
    return placed


def _same_extent(source: Grid, grid: Grid) -> bool:
    index = np.rint(grid.to_index(source.corners))
    return bool((index.min(axis=0) == 0).all() and (index.max(axis=0) + 1 == grid.shape).all())
