"""Reading contours: label maps, SEG and RTSTRUCT."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from petvol.core import Grid, Image, Mask, PetvolError
from petvol.core.errors import advice
from petvol.core.location import Location, parse_location
from petvol.core.registered_ct import RegisteredCt, in_own_frame
from petvol.core.resampling import reindex, resample_mask, share_off
from petvol.core.source import Source
from petvol.io.file_errors import reading
from petvol.io.formats import volume_format
from petvol.io.volumes.files import open_volume
from petvol.io.volumes.label_maps import read_label_map
from petvol.storage.files import StrPath

_Contour = Mask | Callable[[], Mask]
_Value = TypeVar("_Value")
_log = logging.getLogger(__name__)


class Masks(dict[str, Mask]):
    """A file's masks by name.

    Attributes
    ----------
    left_out
        A sentence for each ROI that has points or open lines, or no contours at all.
    """

    def __init__(self, masks: Mapping[str, Mask], left_out: Iterable[str] = ()) -> None:
        super().__init__(masks)
        self.left_out = tuple(left_out)


@dataclass(frozen=True, eq=False)
class CutMask(Mask):
    """The part of a contour that lies on the image, for a contour that extends beyond it.

    Attributes
    ----------
    share_off
        The share of the contour's volume that lies off the image, from 0 to 1.
    """

    share_off: float

    @property
    def extent(self) -> str:
        return f"{100 * self.share_off:.3g}% of its volume lies outside the image"


def read_masks(
    path: StrPath,
    image: Image | Grid | None = None,
    *,
    names: Sequence[str] = (),
    resample: bool = False,
) -> Masks:
    """Read the contours of an RTSTRUCT, a SEG or a label map.

    Parameters
    ----------
    path
        The file. A label map is NIfTI, NRRD or MHA.
    image
        The scan or grid to put them on. With none, they are on the file's own grid.
    names
        Which contours to read; all by default. A label map's names are its values.
    resample
        Whether a file on another grid may be resampled.

    Returns
    -------
    dict of str to Mask
        By name. Beside whole contours, one that reaches past the image is a `CutMask`. An ROI's
        points and open lines enclose no volume: the attribute `left_out` names such ROIs, and so
        does a warning on the `petvol` logger.

    Raises
    ------
    PetvolError
        If the file cannot be read or lacks one of `names`; or, without `resample`, if it is on
        another grid or its contours all reach past the image.

    Examples
    --------
    >>> import petvol
    >>> from petvol import io
    >>> image = petvol.read("scan")
    >>> mask = petvol.delineate(image, (57.2, 0, 0), "t50").mask
    >>> io.write_rtstruct({"GTV": mask}, image, "rtstruct.dcm")
    >>> petvol.compare(petvol.read_masks("rtstruct.dcm", image)["GTV"], mask).dice
    1.0
    """
    if isinstance(image, RegisteredCt):  # its contours are in its own coordinates
        own = read_masks(path, in_own_frame(image), names=names, resample=resample)
        return Masks({n: replace(mask, grid=image.grid) for n, mask in own.items()}, own.left_out)
    path = parse_location(path)
    grid = image.grid if isinstance(image, Image) else image
    scan = image.source if isinstance(image, Image) else Source()
    with reading(path):
        omissions: list[tuple[str, str]] = []
        if volume_format(path):
            found = _named(read_label_map(path))
        else:
            from petvol.io.dicom.contours import read_contours

            contours, omissions = read_contours(path, grid, scan)
            found = _named(contours)
        for name, reason in omissions:
            if name in names and name not in found:
                raise PetvolError(reason, f"Choose a closed contour of {path}.", path=path)
        if volume_format(path) and not any(found.values()):  # an empty map serves any label
            found = dict.fromkeys(names, next(iter(found.values()))) | found
        chosen = choose_masks(found, names, path) if names else found
        masks = {name: mask() if callable(mask) else mask for name, mask in chosen.items()}
    left_out = [reason for name, reason in omissions if name in names or not names]
    for reason in left_out:
        _log.warning("%s: %s", path, reason)
    if grid is None:
        return Masks(masks, left_out)
    placed = {name: _place(path, mask, grid, resample) for name, mask in masks.items()}
    usable = (mask for mask in placed.values() if resample or not isinstance(mask, CutMask))
    if not any(usable):
        refuse_cut(path, placed)
    return Masks(placed, left_out)


def read_mask_pair(
    first: StrPath,
    second: StrPath,
    image: Image | None = None,
    *,
    names: tuple[Sequence[str], Sequence[str]] = ((), ()),
    resample: bool = False,
) -> tuple[Masks, Masks]:
    """Read two files' masks onto one grid: the image's, or else the files' own.

    A mask that extends beyond that grid is refused, unless `resample` is given.
    """
    on = image or _own_grid(parse_location(first), parse_location(second))

    def read(path: StrPath, wanted: Sequence[str]) -> Masks:
        masks = read_masks(path, on, names=wanted, resample=resample)
        if not resample:
            refuse_cut(path, masks)
        return masks

    return read(first, names[0]), read(second, names[1])


def choose_masks(
    masks: Mapping[str, _Value], names: Sequence[str], path: StrPath
) -> dict[str, _Value]:
    """The masks with these names, or all masks if `names` is empty."""
    if not masks:
        left_out = masks.left_out if isinstance(masks, Masks) else ()
        raise PetvolError(f"{path} holds no contour.", *left_out, "Give a file with at least one.")
    for name in names:
        if name not in masks:
            raise PetvolError(f"{path} has no contour {name!r}. Choose from: {', '.join(masks)}.")
    return {name: masks[name] for name in names or masks}


def _own_grid(first: Location, second: Location) -> Grid:
    if label_map := next(filter(volume_format, (first, second)), None):
        with reading(label_map):
            return open_volume(label_map).grid
    from petvol.io.dicom.contours import grid_of_segs

    return grid_of_segs(first, second)


def _named(pairs: Iterable[tuple[str, _Contour]]) -> dict[str, _Contour]:
    masks: dict[str, _Contour] = {}
    for name, mask in pairs:
        unique, count = name, 1
        while unique in masks:
            count += 1
            unique = f"{name} ({count})"
        masks[unique] = mask
    return masks


def _place(path: Location, mask: Mask, grid: Grid, resample: bool) -> Mask:
    moved = resample_mask(mask, grid, clip=True) if resample else reindex(mask, grid)
    if moved is None or (volume_format(path) and not (resample or same_extent(mask.grid, grid))):
        raise PetvolError(
            f"{path} is on another grid ({mask.grid}), not on the image's ({grid}).",
            advice("Give $resample to move it onto the image's grid."),
            path=path,
        )
    off = share_off(mask, grid)
    return CutMask(grid, moved.window, moved.block, off) if off else moved


def refuse_cut(path: StrPath, masks: Mapping[str, Mask]) -> None:
    for name, mask in masks.items():
        if isinstance(mask, CutMask):
            raise PetvolError(
                f"The contour {name!r} of {path} does not fit: {mask.extent}.",
                advice("Give the scan that it was drawn on, or $resample to measure what is left."),
                path=path,
            )


def same_extent(source: Grid, grid: Grid) -> bool:
    index = np.rint(grid.to_index(source.corners))
    return bool((index.min(axis=0) == 0).all() and (index.max(axis=0) + 1 == grid.shape).all())
