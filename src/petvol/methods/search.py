"""From a click to the rough extent of its lesion.

A lesion is defined from its summit, never from the click, so every click on it finds the same one.
"""

import numpy as np

from petvol.core import Image, Mask
from petvol.core.grid import relative
from petvol.measurement.morphology import dilate, fill_holes, voxel_window
from petvol.methods.relief import Relief
from petvol.methods.summit import (
    LEVELS,
    PART_RATIO,
    SPILL_RATIO,
    Found,
    OutgrownError,
    Outline,
    Summit,
)

_FIRST_REACH_MM = 40.0
_EDGE_MM = 4.0  # how far outside the extent a click still counts


def find_lesion(image: Image, voxel: tuple[int, ...]) -> Found | None:
    """The lesion that `voxel` is on, if it is on one."""
    window = image.grid.pad(voxel_window(voxel), _FIRST_REACH_MM)
    while True:
        relief = Relief(image, window, voxel, floor_share=LEVELS[-1])
        try:
            outline = _clicked(relief, voxel)
            return outline.found if outline else None
        except OutgrownError as outgrown:
            window = outgrown.window


def _clicked(relief: Relief, click: tuple[int, ...]) -> Outline | None:
    """The lesion under the click or, if the click is in the spill of one, that beside it."""
    own, height = int(relief.hill[relief.local(click)]), relief.height[relief.local(click)]
    tops = relief.top_height
    if not height > 0:
        return None
    near = relief.hill[relative(relief.grid.pad(voxel_window(click), _EDGE_MM), relief.window)]
    for hill in np.unique(near[near >= 0]).tolist():
        if height / 1.5 <= tops[hill] <= tops[own] / SPILL_RATIO:
            outline = _lesion_on(relief, hill, click)
            if outline and outline.stands_alone:
                return outline
    return _lesion_on(relief, own, click)


def _lesion_on(relief: Relief, start: int, click: tuple[int, ...]) -> Outline | None:
    """The outline of the highest summit whose lesion holds both the hill `start` and the click."""
    tree, hills = relief.tree(), [start]
    while tree.pass_height[hills[-1]] >= relief.top_height[hills[-1]] / 3:
        hills.append(int(tree.parent[hills[-1]]))

    def holds(extent: Mask) -> bool:
        if relief.top_of(start) in extent:
            return click in extent or click in dilate(fill_holes(extent), _EDGE_MM)
        return click in fill_holes(extent) - extent

    own = above = None
    for hill in reversed(hills):
        if above and relief.top_of(hill) in above.found.extent:
            continue
        outline = Summit(relief, hill).outline()
        if outline and holds(outline.found.extent):
            own = outline
            break
        above = outline or above
    # A hot spot stands alone if it is clicked, but is part of a far larger mass that is.
    if above and (not own or own.rough.voxels > PART_RATIO * above.rough.voxels):
        whole = above.summit.outline(below=min(relief.height[relief.local(click)], above.level))
        if whole and holds(whole.found.extent):
            return whole
    return own
