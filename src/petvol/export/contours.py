"""Writes one layer's contours in each of the requested formats."""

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
from petvol.pipeline.result import Layer, Result

_NAME_BYTES = 64


def contour_files(layer: str) -> dict[str, str]:
    """The name of every file that a layer can have, by kind."""
    volumes = ("mask", "pet-mask", "fraction", "subvolumes")
    return (
        {kind: f"{kind}-{layer}.nii.gz" for kind in volumes}
        | {f"{kind} segments": f"{kind}-{layer}.seg.nrrd" for kind in volumes[:2]}
        | {kind: f"{kind}-{layer}.dcm" for kind in ("seg", "rtstruct", "sr")}
    )


def write_contours(result: Result, layer: Layer, folder: Path) -> None:
    """Write a layer's label maps and DICOM files. The DICOM files leave out empty lesions."""
    image, records, formats = result.image, layer.records, set(result.request.formats)
    path = {kind: folder / name for kind, name in contour_files(layer.name).items()}
    lesions, named = _by_number(image, records), _by_name([r for r in records if not r.refusal])
    reference = in_own_frame(result.contour_ct or image)
    masks = [lesion.mask for lesion in lesions]
    needs_segments = overlapping(masks, image.grid) or any(map(_has_own_name, records))

    def write_maps(kind: str, masks: Sequence[Mask], grid: Grid) -> None:
        io.write_labels(as_labels(masks, grid), grid, path[kind])
        if needs_segments:
            segments = {name: masks[record.number - 1] for name, record in named.items()}
            io.write_seg_nrrd(segments, grid, path[f"{kind} segments"])

    if ct := result.contour_ct:
        write_maps("pet-mask", masks, image.grid)
        on_ct = (on_grid(each, ct.grid, clip=not result.request.has_targets) for each in lesions)
        masks = [replace(mask, grid=reference.grid) for mask in on_ct]
    write_maps("mask", masks, reference.grid)
    _write_fraction(records, image.grid, path["fraction"])
    _write_subvolumes(records, image.grid, path["subvolumes"])

    drawn = {name: record for name, record in named.items() if record.mask}
    if drawn and "rtstruct" in formats:
        placed = {name: masks[record.number - 1] for name, record in drawn.items()}
        io.write_rtstruct(placed, reference, path["rtstruct"], method=layer.name)
    if drawn and formats & {"seg", "sr"}:  # a measurement report refers to its segmentation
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
    """Whether a lesion's name is more than its number, and so would be lost in a label map."""
    numbered = AUTOMATIC_NAME.fullmatch(record.name)
    return not numbered or numbered[1] != str(record.number)


def _write_fraction(records: Sequence[LesionRecord], grid: Grid, path: Path) -> None:
    """Write tumour fractions, cropped to the lesions: the whole grid would double the memory."""
    crops = [record.lesion.fraction for record in records if record.lesion.fraction]
    if not crops:
        return
    windows = [grid.window_of(crop.grid) for crop in crops]
    block = enclose(*windows)
    fractions = np.zeros(grid.crop(block).shape, dtype=np.float32)
    for crop, window in zip(crops, windows, strict=True):
        part = fractions[relative(window, block)]
        np.maximum(part, crop.array, out=part)
    io.write_image(Image(fractions, grid.crop(block)), path)


def _write_subvolumes(records: Sequence[LesionRecord], grid: Grid, path: Path) -> None:
    """Write the subvolumes of the lesions that have several. Label 1 is the coolest of each."""
    divided = [r.lesion.subvolumes for r in records if len(r.lesion.subvolumes) > 1]
    if divided:
        levels = zip_longest(*divided, fillvalue=Mask.empty(grid))
        io.write_labels([Mask.union(level, grid) for level in levels], grid, path)


def _by_name(records: Sequence[LesionRecord]) -> dict[str, LesionRecord]:
    """The records by name. Names that are equal in DICOM's 64 bytes get their number first."""
    names = [record.name for record in records]
    while True:
        truncated = [name.encode(errors="replace")[:_NAME_BYTES] for name in names]
        if len(counts := Counter(truncated)) == len(names):
            return dict(zip(names, records, strict=True))
        names = [
            f"{record.number} {name}" if counts[key] > 1 else name
            for record, name, key in zip(records, names, truncated, strict=True)
        ]
