"""One layer's contours, in each form that was asked for."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

import numpy as np

from petvol import io
from petvol.core import Grid, Image, Mask
from petvol.pipeline import Finding, Layer, Request, Result
from petvol.pipeline.clicks import by_number
from petvol.pipeline.contours import union


def contour_files(request: Request, layer: str) -> dict[str, str]:
    """The name of each file that a request asks for, by kind."""
    dicom = set(request.formats) - {"nifti"}
    if "sr" in dicom:
        dicom.add("seg")  # a measurement report points at its segmentation
    volumes = ("mask", "pet-mask") if request.ct else ("mask",)
    return {kind: f"{kind}-{layer}.nii.gz" for kind in volumes} | {
        kind: f"{kind}-{layer}.dcm" for kind in sorted(dicom)
    }


def write_contours(result: Result, layer: Layer, folder: Path) -> None:
    image, findings = result.image, layer.findings
    path = {kind: folder / name for kind, name in contour_files(result.request, layer.name).items()}
    reference, lesions = image, by_number(image, findings)
    masks = [lesion.mask for lesion in lesions]
    if result.ct:
        io.write_labels(masks, image.grid, path["pet-mask"])
        reference = result.ct
        masks = [io.resample_mask(each.mask, reference.grid, each.fraction) for each in lesions]
    io.write_labels(masks, reference.grid, path["mask"])
    _write_fraction(findings, image.grid, folder / f"fraction-{layer.name}.nii.gz")
    _write_subvolumes(findings, image.grid, folder / f"subvolumes-{layer.name}.nii.gz")

    if not any(finding.mask for finding in findings):
        return  # DICOM cannot say "no contour"; the table does
    names = _distinct_names(findings)
    if "rtstruct" in path:
        named = {name: masks[f.number - 1] for name, f in zip(names, findings, strict=True)}
        io.write_rtstruct(named, reference, path["rtstruct"], method=layer.name)
    if "seg" in path:
        named = {name: finding.mask for name, finding in zip(names, findings, strict=True)}
        io.write_seg(named, image, path["seg"], method=layer.name)
    if "sr" in path:
        figures = {name: f.figures for name, f in zip(names, findings, strict=True) if f.figures}
        io.write_sr(figures, image, path["seg"], path["sr"], method=layer.name)


def _write_fraction(findings: Sequence[Finding], grid: Grid, path: Path) -> None:
    if crops := [finding.lesion.fraction for finding in findings if finding.lesion.fraction]:
        whole = np.zeros(grid.shape, dtype=np.float32)
        for crop in crops:
            start = np.rint(grid.to_index(crop.grid.affine[:3, 3]))
            part = whole[grid.clip(start, start + crop.grid.shape)]
            np.maximum(part, crop.array, out=part)
        io.write_image(Image(whole, grid), path)


def _write_subvolumes(findings: Sequence[Finding], grid: Grid, path: Path) -> None:
    """Label 1 is the coolest part of every lesion that has several."""
    divided = [f.lesion.subvolumes for f in findings if len(f.lesion.subvolumes) > 1]
    if divided:
        levels = zip_longest(*divided, fillvalue=Mask.empty(grid))
        io.write_labels([union(level, grid) for level in levels], grid, path)


def _distinct_names(findings: Sequence[Finding]) -> list[str]:
    names = [finding.name for finding in findings]
    if len(set(names)) == len(names):
        return names
    return [f"{finding.number} {finding.name}" for finding in findings]
