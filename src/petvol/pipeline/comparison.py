"""The agreement of two files of contours."""

from dataclasses import asdict

from petvol import io, measurement
from petvol.core import Image, Mask
from petvol.io.masks import choose_masks
from petvol.pipeline.request import Contours
from petvol.pipeline.rows import Row


def compare_contours(ours: Contours, reference: Contours, image: Image | None = None) -> list[Row]:
    """Compare two files of contours, as `petvol compare` does.

    Contours are paired by overlap, because programs number and name lesions differently.

    Parameters
    ----------
    ours, reference
        The two files, each with the names of the contours to use.
    image
        The scan whose grid they are compared on. By default, a grid that the files give.

    Returns
    -------
    list of dict
        A row for each reference contour and its best match; with several contours, a last row
        compares their unions.

    Raises
    ------
    PetvolError
        If a file cannot be read or holds no contour, or the grids differ without `resample`.

    Examples
    --------
    >>> from pathlib import Path
    >>> from petvol import Grid, Mask, io, pipeline
    >>> grid = Grid.axial((1, 1, 3), 4)
    >>> io.write_labels([Mask.from_array([[[0, 1, 0]]], grid)], grid, "a.nii")
    >>> io.write_labels([Mask.from_array([[[1, 1, 1]]], grid)], grid, "b.nii")
    >>> a, b = (pipeline.Contours(Path(name)) for name in ("a.nii", "b.nii"))
    >>> pipeline.compare_contours(a, b)[0]["dice"]
    0.5
    """
    resample = ours.resample or reference.resample
    names = ours.names, reference.names
    pair = io.read_mask_pair(ours.path, reference.path, image, names=names, resample=resample)
    masks, truths = choose_masks(pair[0], (), ours.path), choose_masks(pair[1], (), reference.path)
    grid = next(iter(truths.values())).grid
    if len(masks) == len(truths) == 1:
        return [_row(*masks.popitem(), *truths.popitem())]
    rows = []
    for name, truth in truths.items():
        if truth:
            dice = {n: measurement.count_overlap(mask, truth).dice for n, mask in masks.items()}
            best = max(dice, key=dice.__getitem__)
            match = masks[best] if dice[best] else Mask.empty(grid)
            rows.append(_row(best if match else None, match, name, truth))
    union, true_union = (Mask.union(each.values(), grid) for each in (masks, truths))
    return [*rows, _row("all", union, "all", true_union)]


def _row(name: str | None, mask: Mask, reference_name: str, reference: Mask) -> Row:
    """A row of `petvol compare`. It ends with the fields of `Agreement`.

    - `mask`, `reference`: The names of the two contours. In the row of the unions, both are `all`.
    - `volume_ml`, `reference_ml`: Their volumes.
    """
    return {
        "mask": name,
        "reference": reference_name,
        "volume_ml": mask.volume_ml,
        "reference_ml": reference.volume_ml,
        **asdict(measurement.compare(mask, reference)),
    }
