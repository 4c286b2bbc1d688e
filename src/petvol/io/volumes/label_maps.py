"""Label maps in NIfTI, NRRD and MHA, and 3D Slicer's segmentations."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from petvol.core import Grid, Mask, PetvolError
from petvol.io.limits import MAX_LABELS
from petvol.io.volumes.files import open_volume
from petvol.storage.files import StrPath

_ROUNDING = (1e-3, 0.25)  # the least and the most by which a stored label may be off


def read_label_map(path: StrPath) -> Iterator[tuple[str, Mask]]:
    """The named masks of a label map. An empty map gives one empty mask: a complete response."""
    file = open_volume(path)
    segments = sorted({int(m[1]) for key in file.fields if (m := re.match(r"Segment(\d+)_", key))})
    if not segments and file.frames > 1:
        raise PetvolError(f"{path} holds {file.frames} volumes. Save one 3D label map.")
    rounding = float(np.clip(0.51 * file.step, *_ROUNDING))
    layers = [split_labels(path, file.read(n), file.grid, rounding) for n in range(file.frames)]
    empty = Mask.empty(file.grid)
    if not segments:
        yield from ((str(label), mask) for label, mask in (layers[0] or {1: empty}).items())
    for name, layer, label in _places(path, file.fields, segments, layers):
        yield name, layers[layer].get(label, empty)


def _places(
    path: StrPath, fields: dict[str, str], segments: list[int], layers: list[dict[int, Mask]]
) -> Iterator[tuple[str, int, int]]:
    """Each segment's name, layer and label. Old Slicer files state neither: each has a layer."""
    apart = len(layers) == len(segments)
    for order, number in enumerate(segments):
        key = f"Segment{number}_"
        layer = fields.get(key + "Layer", 0 if len(layers) == 1 else order if apart else None)
        if layer is None or not 0 <= int(layer) < len(layers):
            raise _lacks(path, key + "Layer")
        values = list(layers[int(layer)]) or [1]
        label = fields.get(key + "LabelValue", values[0] if apart and len(values) == 1 else None)
        if label is None:
            raise _lacks(path, key + "LabelValue")
        yield fields.get(key + "Name") or str(number + 1), int(layer), int(label)


def _lacks(path: StrPath, field: str) -> PetvolError:
    return PetvolError(
        f"{path} has no valid {field}, so that segment's voxels cannot be told from the others'. "
        "Save it again from 3D Slicer."
    )


def split_labels(
    path: StrPath, labels: NDArray[Any], grid: Grid, rounding: float
) -> dict[int, Mask]:
    """A mask for each non-zero label, in time proportional to the labelled voxels."""
    found: dict[int, list[tuple[int, NDArray[np.intp]]]] = {}
    for index, plane in enumerate(labels):
        places = np.flatnonzero(plane != 0)
        if not places.size:
            continue
        values = plane.ravel()[places]
        if values.dtype.kind == "f":
            values = np.where(np.abs(values - values.round()) <= rounding, values.round(), values)
        order = np.argsort(values, kind="stable")
        distinct, starts = np.unique(values[order], return_index=True)
        if (odd := ~np.isfinite(distinct) | (distinct < 0) | (distinct != distinct.round())).any():
            raise PetvolError(
                f"{path} holds the value {distinct[odd][0]:g}, so it is not a label map. "
                "Give whole numbers from 0 up; threshold a probability map first."
            )
        for value, part in zip(distinct, np.split(places[order], starts[1:]), strict=True):
            if value:
                found.setdefault(int(value), []).append((index, part.astype(np.int32)))
        if len(found) > MAX_LABELS:
            raise PetvolError(
                f"{path} holds over {MAX_LABELS:,} values, so it is not a label map. Give a mask."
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
