"""One layer's contours, in each form that was asked for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import numpy as np

from petvol import io
from petvol.core import Grid, Image, Lesion, Mask
from petvol.core.grid import enclose, relative
from petvol.core.registered_ct import in_own_frame
from petvol.core.resampling import on_grid
from petvol.core.structure import overlapping
from petvol.export.overlaps import as_labels
from petvol.lesions.record import AUTOMATIC_NAME, LesionRecord
from petvol.pipeline import Layer, Result

_NAME_BYTES = 64


def contour_files(layer: str) -> dict[str, str]:
    """The name of every file that a layer can have, by kind."""
    volumes = ("mask", "pet-mask", "fraction", "subvolumes")
    return (
        {kind: f"{kind}-{layer}.nii.gz" for kind in volumes}
        | {f"{kind} layers": f"{kind}-{layer}.seg.nrrd" for kind in volumes[:2]}
        | {kind: f"{kind}-{layer}.dcm" for kind in ("seg", "rtstruct", "sr")}
    )


def write_contours(result: Result, layer: Layer, folder: Path) -> None:
    """DICOM files leave out a lesion with no voxels, and a layer with none at all has no file."""
    image, records, formats = result.image, layer.records, set(result.request.formats)
    path = {kind: folder / name for kind, name in contour_files(layer.name).items()}
    lesions, named = _by_number(image, records), _by_name([f for f in records if not f.refusal])
    reference = in_own_frame(result.ct or image)
    masks = [lesion.mask for lesion in lesions]
    layered = overlapping(masks, image.grid) or any(map(_has_own_name, records))

    def write_maps(kind: str, masks: Sequence[Mask], grid: Grid) -> None:
        io.write_labels(as_labels(masks, grid), grid, path[kind])
        if layered:
            segments = {name: masks[record.number - 1] for name, record in named.items()}
            io.write_seg_nrrd(segments, grid, path[f"{kind} layers"])

    if result.ct:
        write_maps("pet-mask", masks, image.grid)
        masks = [replace(on_grid(each, result.ct.grid), grid=reference.grid) for each in lesions]
    write_maps("mask", masks, reference.grid)
    _write_fraction(records, image.grid, path["fraction"])
    _write_subvolumes(records, image.grid, path["subvolumes"])

    drawn = {name: record for name, record in named.items() if record.mask}
    if drawn and "rtstruct" in formats:
        placed = {name: masks[record.number - 1] for name, record in drawn.items()}
        io.write_rtstruct(placed, reference, path["rtstruct"], method=layer.name)
    if drawn and formats & {"seg", "sr"}:  # a measurement report points at its segmentation
        segments = {name: record.mask for name, record in drawn.items()}
        io.write_seg(segments, image, path["seg"], method=layer.name)
    if drawn and "sr" in formats:
        figures = {name: record.figures for name, record in drawn.items() if record.figures}
        io.write_sr(figures, image, path["seg"], path["sr"], method=layer.name)


def _by_number(image: Image, records: Sequence[LesionRecord]) -> list[Lesion]:
    """Lesions 1 to n, with an empty one for each number that is not in use."""
    lesions = {record.number: record.lesion for record in records}
    nothing = Lesion(Mask.empty(image.grid))
    return [lesions.get(number, nothing) for number in range(1, max(lesions, default=0) + 1)]


def _has_own_name(record: LesionRecord) -> bool:
    """Whether its name says more than its label in a label map does."""
    numbered = AUTOMATIC_NAME.fullmatch(record.name)
    return not numbered or numbered[1] != str(record.number)


def _write_fraction(records: Sequence[LesionRecord], grid: Grid, path: Path) -> None:
    """On the block of the grid that holds the lesions: all of it would double the memory used."""
    crops = [record.lesion.fraction for record in records if record.lesion.fraction]
    if not crops:
        return
    starts = [np.rint(grid.to_index(crop.grid.affine[:3, 3])) for crop in crops]
    windows = [grid.clip(at, at + crop.grid.shape) for at, crop in zip(starts, crops, strict=True)]
    block = enclose(*windows)
    shares = np.zeros(grid.crop(block).shape, dtype=np.float32)
    for crop, window in zip(crops, windows, strict=True):
        part = shares[relative(window, block)]
        np.maximum(part, crop.array, out=part)
    io.write_image(Image(shares, grid.crop(block)), path)


def _write_subvolumes(records: Sequence[LesionRecord], grid: Grid, path: Path) -> None:
    """Label 1 is the coolest part of every lesion that has several."""
    divided = [f.lesion.subvolumes for f in records if len(f.lesion.subvolumes) > 1]
    if divided:
        levels = zip_longest(*divided, fillvalue=Mask.empty(grid))
        io.write_labels([Mask.union(level, grid) for level in levels], grid, path)


def _by_name(records: Sequence[LesionRecord]) -> dict[str, LesionRecord]:
    """Those whose names repeat, as far as DICOM keeps them, get their numbers put first."""
    names = [record.name for record in records]
    while True:
        kept = [name.encode(errors="replace")[:_NAME_BYTES] for name in names]
        if len(counts := Counter(kept)) == len(names):
            return dict(zip(names, records, strict=True))
        names = [
            f"{record.number} {name}" if counts[key] > 1 else name
            for record, name, key in zip(records, names, kept, strict=True)
        ]
