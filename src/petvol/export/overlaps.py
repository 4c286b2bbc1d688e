"""Fits overlapping contours into a label map, which has only one label for each voxel."""

from collections.abc import Sequence
from dataclasses import replace

from petvol.core import Grid, Mask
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


def with_overlaps_noted(result: Result) -> Result:
    """The result, with a note on each contour that loses voxels in the label map."""
    return replace(result, layers=tuple(_noted(each, result.image.grid) for each in result.layers))


def _noted(layer: Layer, grid: Grid) -> Layer:
    def noted(record: LesionRecord, label: Mask) -> LesionRecord:
        if label.voxels == record.mask.voxels:
            return record
        note = (
            f"It overlaps another contour, so mask-{layer.name}.nii.gz holds only "
            f"{label.volume_ml:.4g} of its {record.mask.volume_ml:.4g} mL. "
            f"mask-{layer.name}.seg.nrrd holds all of it."
        )
        return replace(record, lesion=replace(record.lesion, notes=(*record.lesion.notes, note)))

    lesions = layer.lesions
    labels = as_labels(lesions.masks, grid)
    return replace(layer, lesions=lesions.put(*map(noted, lesions.kept, labels)))
