"""Reads a user's organ masks, as TotalSegmentator, MOOSE or a planning system writes them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from petvol import io
from petvol.anatomy.organ_names import organ_named
from petvol.core import Image, Mask, PetvolError
from petvol.core.errors import advice
from petvol.core.location import Location, parse_location
from petvol.core.resampling import resample_mask
from petvol.io.formats import volume_format
from petvol.io.volumes.label_names import label_names
from petvol.storage.files import os_errors

_ORGAN_IN_NAME = re.compile(r"brain|heart|kidney|(?<!gall)(?<!gall[ _])bladder")


def read_organs(paths: Sequence[Location], image: Image) -> dict[str, Mask]:
    """One mask on the image's grid for each organ that the files or folders name."""
    found: dict[str, list[Mask]] = {}
    empty = Mask.empty(image.grid)
    for path in map(parse_location, paths):
        is_folder = isinstance(path, Path) and path.is_dir()
        organs = list(_of_folder(Path(path), image) if is_folder else _of_file(path, image))
        if not organs:
            raise PetvolError(
                f"Nothing in {path} is named as an organ, such as liver or urinary_bladder.",
                advice("Rename the file or its contours, or give it as $remove_masks."),
            )
        placed = [resample_mask(m, image.grid, clip=True) if m else empty for _, m in organs]
        if any(mask for _, mask in organs) and not any(placed):
            raise PetvolError(f"The organs of {path} lie outside the scan. Give this scan's masks.")
        for (organ, _), mask in zip(organs, placed, strict=True):
            found.setdefault(organ, []).append(mask)
    return {organ: Mask.union(masks, image.grid) for organ, masks in found.items()}


def _of_folder(folder: Path, image: Image) -> Iterator[tuple[str, Mask]]:
    """The organs of the files that are named after one, or that name their own labels."""
    with os_errors("read", folder):
        files = sorted(file for file in folder.iterdir() if not file.name.startswith("."))
    for file in filter(volume_format, files):
        if organ_named(_stem(file)) or label_names(file):
            yield from _of_file(file, image)


def _of_file(path: Location, image: Image) -> Iterator[tuple[str, Mask]]:
    """Each contour that its name shows to be an organ, or the file's name if it has only one."""
    is_volume = bool(volume_format(path))
    masks = io.read_masks(path, None if is_volume else image, resample=True)
    names = label_names(Path(path)) if is_volume else {}
    file_name = _stem(Path(path)) if len(masks) == 1 else ""
    for label, mask in masks.items():
        name = names.get(label, label)
        within = _ORGAN_IN_NAME.search(f"{name} {file_name}".lower())
        if organ := organ_named(name) or organ_named(file_name) or (within and within[0]):
            yield organ, mask


def _stem(file: Path) -> str:
    return Path(file.name.removesuffix(".gz")).stem
