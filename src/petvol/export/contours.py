"""One layer's contours, in each form that was asked for."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

import numpy as np

from petvol import io
from petvol.core import Grid, Image, Mask
from petvol.core.grid import enclose, relative
from petvol.pipeline import Finding, Layer, Result
from petvol.pipeline.clicks import by_number


def contour_files(layer: str) -> dict[str, str]:
    """The name of every file that a layer can have, by kind."""
    volumes = ("mask", "pet-mask", "fraction", "subvolumes")
    return {kind: f"{kind}-{layer}.nii.gz" for kind in volumes} | {
        kind: f"{kind}-{layer}.dcm" for kind in ("seg", "rtstruct", "sr")
    }


def write_contours(result: Result, layer: Layer, folder: Path) -> None:
    """DICOM files leave out a lesion with no voxels, and a layer with none at all has no file."""
    image, findings, formats = result.image, layer.findings, set(result.request.formats)
    path = {kind: folder / name for kind, name in contour_files(layer.name).items()}
    reference, lesions = image, by_number(image, findings)
    masks = [lesion.mask for lesion in lesions]
    if result.ct:
        io.write_labels(masks, image.grid, path["pet-mask"])
        reference = result.ct
        masks = [io.resample_mask(each.mask, reference.grid, each.fraction) for each in lesions]
    io.write_labels(masks, reference.grid, path["mask"])
    _write_fraction(findings, image.grid, path["fraction"])
    _write_subvolumes(findings, image.grid, path["subvolumes"])

    drawn = _by_name([finding for finding in findings if finding.mask])
    if drawn and "rtstruct" in formats:
        placed = {name: masks[finding.number - 1] for name, finding in drawn.items()}
        io.write_rtstruct(placed, reference, path["rtstruct"], method=layer.name)
    if drawn and formats & {"seg", "sr"}:  # a measurement report points at its segmentation
        segments = {name: finding.mask for name, finding in drawn.items()}
        io.write_seg(segments, image, path["seg"], method=layer.name)
    if drawn and "sr" in formats:
        figures = {name: finding.figures for name, finding in drawn.items() if finding.figures}
        io.write_sr(figures, image, path["seg"], path["sr"], method=layer.name)


def _write_fraction(findings: Sequence[Finding], grid: Grid, path: Path) -> None:
    """On the block of the grid that holds the lesions: all of it would double the memory used."""
    crops = [finding.lesion.fraction for finding in findings if finding.lesion.fraction]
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


def _write_subvolumes(findings: Sequence[Finding], grid: Grid, path: Path) -> None:
    """Label 1 is the coolest part of every lesion that has several."""
    divided = [f.lesion.subvolumes for f in findings if len(f.lesion.subvolumes) > 1]
    if divided:
        levels = zip_longest(*divided, fillvalue=Mask.empty(grid))
        io.write_labels([Mask.union(level, grid) for level in levels], grid, path)


def _by_name(findings: Sequence[Finding]) -> dict[str, Finding]:
    """Names that repeat are told apart by number."""
    named = {finding.name: finding for finding in findings}
    return named if len(named) == len(findings) else {f"{f.number} {f.name}": f for f in findings}
