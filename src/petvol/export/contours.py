"""One layer's contours, in each form that was asked for."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import numpy as np

from petvol import io
from petvol.core import Grid, Image, Lesion, Mask
from petvol.core.grid import enclose, relative
from petvol.core.structure import overlapping
from petvol.export.overlaps import as_labels
from petvol.pipeline import Finding, Layer, Result

NUMBERED = re.compile(r"(?:Lesion |Candidate )?(\d+)")
"""A name that nobody chose."""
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
    image, findings, formats = result.image, layer.findings, set(result.request.formats)
    path = {kind: folder / name for kind, name in contour_files(layer.name).items()}
    lesions, named = _by_number(image, findings), _by_name([f for f in findings if not f.refusal])
    reference = io.in_own_frame(result.ct or image)
    masks = [lesion.mask for lesion in lesions]
    layered = overlapping(masks, image.grid) or any(map(_has_own_name, findings))

    def write_maps(kind: str, masks: Sequence[Mask], grid: Grid) -> None:
        io.write_labels(as_labels(masks, grid), grid, path[kind])
        if layered:
            segments = {name: masks[finding.number - 1] for name, finding in named.items()}
            io.write_seg_nrrd(segments, grid, path[f"{kind} layers"])

    if result.ct:
        write_maps("pet-mask", masks, image.grid)
        masks = [replace(on_grid(each, result.ct.grid), grid=reference.grid) for each in lesions]
    write_maps("mask", masks, reference.grid)
    _write_fraction(findings, image.grid, path["fraction"])
    _write_subvolumes(findings, image.grid, path["subvolumes"])

    drawn = {name: finding for name, finding in named.items() if finding.mask}
    if drawn and "rtstruct" in formats:
        placed = {name: masks[finding.number - 1] for name, finding in drawn.items()}
        io.write_rtstruct(placed, reference, path["rtstruct"], method=layer.name)
    if drawn and formats & {"seg", "sr"}:  # a measurement report points at its segmentation
        segments = {name: finding.mask for name, finding in drawn.items()}
        io.write_seg(segments, image, path["seg"], method=layer.name)
    if drawn and "sr" in formats:
        figures = {name: finding.figures for name, finding in drawn.items() if finding.figures}
        io.write_sr(figures, image, path["seg"], path["sr"], method=layer.name)


def _by_number(image: Image, findings: Sequence[Finding]) -> list[Lesion]:
    """Lesions 1 to n, with an empty one for each number that is not in use."""
    lesions = {finding.number: finding.lesion for finding in findings}
    nothing = Lesion(Mask.empty(image.grid))
    return [lesions.get(number, nothing) for number in range(1, max(lesions, default=0) + 1)]


def on_grid(lesion: Lesion, grid: Grid) -> Mask:
    if grid is lesion.mask.grid:
        return lesion.mask
    return io.resample_mask(lesion.mask, grid, lesion.fraction)


def _has_own_name(finding: Finding) -> bool:
    """Whether its name says more than its label in a label map does."""
    numbered = NUMBERED.fullmatch(finding.name)
    return not numbered or numbered[1] != str(finding.number)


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
    """Those whose names repeat, as far as DICOM keeps them, get their numbers put first."""
    names = [finding.name for finding in findings]
    while True:
        kept = [name.encode(errors="replace")[:_NAME_BYTES] for name in names]
        if len(counts := Counter(kept)) == len(names):
            return dict(zip(names, findings, strict=True))
        names = [
            f"{finding.number} {name}" if counts[key] > 1 else name
            for finding, name, key in zip(findings, names, kept, strict=True)
        ]
