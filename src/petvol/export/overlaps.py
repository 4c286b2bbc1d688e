"""Fits contours into a label map, which has one label for each voxel, and ends with its grid."""

from collections.abc import Sequence
from dataclasses import replace

from petvol.core import Grid, Image, Mask
from petvol.core.resampling import share_off
from petvol.core.structure import overlapping
from petvol.io.volumes.files import label_map
from petvol.lesions.record import LesionRecord
from petvol.pipeline.result import Layer, Result


def as_labels(masks: Sequence[Mask], grid: Grid) -> list[Mask]:
    """The masks made disjoint. A shared voxel goes to the smaller, so a nested mask still shows."""
    if not overlapping(masks, grid):
        return list(masks)
    order = sorted(range(len(masks)), key=lambda n: masks[n].voxels)
    labels = label_map([masks[n] for n in order], grid)
    label_of = {n: label for label, n in enumerate(order, 1)}
    return [
        Mask.from_array(labels[mask.window] == label_of[n], grid, mask.window)
        for n, mask in enumerate(masks)
    ]


def with_losses_noted(result: Result) -> Result:
    """The result, with a note on each contour that loses voxels in the label map."""
    layers = (_noted(each, result.image.grid, result.contour_ct) for each in result.layers)
    return replace(result, layers=tuple(layers))


def _noted(layer: Layer, grid: Grid, ct: Image | None) -> Layer:
    def noted(record: LesionRecord, label: Mask) -> LesionRecord:
        notes = []
        if label.voxels != record.mask.voxels:
            notes.append(
                f"It overlaps another contour, so mask-{layer.name}.nii.gz holds only "
                f"{label.volume_ml:.4g} of its {record.mask.volume_ml:.4g} mL. "
                f"mask-{layer.name}.seg.nrrd holds all of it."
            )
        if ct and (off := share_off(record.mask, ct.grid, margin=1)):
            notes.append(
                f"{off:.0%} of it lies outside the CT, and is missing from "
                f"mask-{layer.name}.nii.gz. The figures and pet-mask-{layer.name}.nii.gz "
                "include that part."
            )
        lesion = replace(record.lesion, notes=(*record.lesion.notes, *notes))
        return replace(record, lesion=lesion) if notes else record

    lesions = layer.lesions
    labels = as_labels(lesions.masks, grid)
    return replace(layer, lesions=lesions.put(*map(noted, lesions.kept, labels)))
