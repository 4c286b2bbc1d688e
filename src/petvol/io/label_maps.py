"""Label maps in NIfTI, NRRD and MHA, and 3D Slicer's segmentations."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from petvol.core import Grid, Mask, PetvolError
from petvol.io.guard import MAX_LABELS
from petvol.io.volumes import VolumeFile


def read_label_map(path: Path) -> Iterator[tuple[str, Mask]]:
    file = VolumeFile(path)
    segments = [m[1] for key in file.fields if (m := re.fullmatch(r"Segment(\d+)_Name", key))]
    if not segments:
        if file.frames > 1:
            raise PetvolError(f"{path} holds {file.frames} volumes. Save one 3D label map.")
        masks = split_labels(path, file.read(), file.grid)
        yield from ((str(label), mask) for label, mask in masks.items())
        return
    layers = [split_labels(path, file.read(n), file.grid) for n in range(file.frames)]
    for number in sorted(segments, key=int):
        layer = int(file.fields.get(f"Segment{number}_Layer", number))
        label = int(file.fields.get(f"Segment{number}_LabelValue", 1))
        yield file.fields[f"Segment{number}_Name"], layers[layer].get(label, Mask.empty(file.grid))


def split_labels(path: Path, labels: NDArray[Any], grid: Grid) -> dict[int, Mask]:
    """A mask for each value but 0, at a cost that follows the labelled voxels."""
    found: dict[int, list[tuple[int, NDArray[np.intp]]]] = {}
    for index, plane in enumerate(labels):
        places = np.flatnonzero(plane != 0)
        if not places.size:
            continue
        values = plane.ravel()[places]
        order = np.argsort(values, kind="stable")
        distinct, starts = np.unique(values[order], return_index=True)
        if (odd := ~np.isfinite(distinct) | (distinct < 0) | (distinct != distinct.round())).any():
            raise PetvolError(
                f"{path} holds the value {distinct[odd][0]:g}, so it is no label map. "
                "Give whole numbers from 0 up; threshold a probability map first."
            )
        for value, part in zip(distinct, np.split(places[order], starts[1:]), strict=True):
            found.setdefault(int(value), []).append((index, part.astype(np.int32)))
        if len(found) > MAX_LABELS:
            raise PetvolError(
                f"{path} holds over {MAX_LABELS:,} values, so it is no label map. Give the mask."
            )
    return {label: _gather(found[label], grid) for label in sorted(found)}


def _gather(parts: list[tuple[int, NDArray[np.intp]]], grid: Grid) -> Mask:
    cells = [(index, *np.divmod(places, grid.shape[2])) for index, places in parts]
    start = np.min([(index, rows[0], columns.min()) for index, rows, columns in cells], axis=0)
    stop = np.max([(index, rows[-1], columns.max()) for index, rows, columns in cells], axis=0) + 1
    block = np.zeros(stop - start, dtype=bool)
    for index, rows, columns in cells:
        block[index - start[0], rows - start[1], columns - start[2]] = True
    return Mask.from_array(block, grid, grid.clip(start, stop))
