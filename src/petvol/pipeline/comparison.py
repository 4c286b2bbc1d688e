"""The agreement of two files of contours."""

from dataclasses import asdict

from petvol import measurement
from petvol.core import Image, Mask, PetvolError
from petvol.pipeline.contours import read_contours, union
from petvol.pipeline.request import Contours
from petvol.pipeline.rows import Row


def compare_contours(ours: Contours, reference: Contours, image: Image | None = None) -> list[Row]:
    """A row for each reference contour and its best match; for several, one more for them all.

    Programs number and name lesions as they please, so contours are paired by overlap.
    """
    masks, truths = _on_one_grid(ours, reference, image)
    grid = next(iter(truths.values())).grid
    if len(masks) == len(truths) == 1:
        return [_row(*masks.popitem(), *truths.popitem())]
    rows = []
    for name, truth in truths.items():
        if truth:
            dice = {n: measurement.count_overlap(mask, truth).dice for n, mask in masks.items()}
            best = max(dice, key=dice.__getitem__)
            match = (best, masks[best]) if dice[best] else (None, Mask.empty(grid))
            rows.append(_row(*match, name, truth))
    return [*rows, _row("all", union(masks.values(), grid), "all", union(truths.values(), grid))]


def _on_one_grid(
    ours: Contours, reference: Contours, image: Image | None
) -> tuple[dict[str, Mask], dict[str, Mask]]:
    """The scan's grid, or the reference's; or the other file's, where the reference's won't do.

    An RTSTRUCT has no grid, and a SEG's may leave out slices that the other contours are on.
    """
    if image:
        return read_contours(ours, image), read_contours(reference, image)
    try:
        truths = read_contours(reference, None)
        return read_contours(ours, next(iter(truths.values())).grid), truths
    except PetvolError as error:
        try:
            masks = read_contours(ours, None)
            return masks, read_contours(reference, next(iter(masks.values())).grid)
        except PetvolError:
            raise error from None


def _row(name: str | None, mask: Mask, reference_name: str, reference: Mask) -> Row:
    return {
        "mask": name,
        "reference": reference_name,
        "volume_ml": mask.volume_ml,
        "reference_ml": reference.volume_ml,
        **asdict(measurement.compare(mask, reference)),
    }
