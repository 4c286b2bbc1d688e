"""From a click to the rough extent of its lesion.

A lesion is defined from its summit, never from the click, so every click on it finds the same one.
"""

import numpy as np

from petvol.core import Image, Mask
from petvol.core.grid import relative
from petvol.measurement.morphology import dilate, fill_holes, voxel_window
from petvol.methods.growing import widened
from petvol.methods.relief import Relief
from petvol.methods.summit import (
    LEVELS,
    PART_RATIO,
    SPILL_RATIO,
    Found,
    OutgrownError,
    Outline,
    Summit,
    is_body,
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
    if not height > 0:
        return None
    tops = relief.top_height
    near = relief.hill[relative(relief.grid.pad(voxel_window(click), 2 * _EDGE_MM), relief.window)]
    for hill in np.unique(near[near >= 0]).tolist():
        if height / 1.5 <= tops[hill] <= tops[own] / SPILL_RATIO:
            outline = _lesion_on(relief, hill, click)
            if outline and outline.stands_alone:
                return outline
    return _lesion_on(relief, own, click)


def _lesion_on(relief: Relief, start: int, click: tuple[int, ...]) -> Outline | None:
    """The outline of the highest summit whose lesion holds both the hill `start` and the click."""

    def holds(extent: Mask) -> bool:
        if relief.top_of(start) in extent:
            return click in extent or click in dilate(fill_holes(extent), _EDGE_MM)
        return click in fill_holes(extent) - extent

    own = above = None
    for hill in reversed(_summits_above(relief, start)):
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


def _summits_above(relief: Relief, start: int) -> list[int]:
    """`start`, then each higher hill whose lesion it could be part of."""
    tree, tops, hills = relief.tree(), relief.top_height, [start]
    while tree.pass_height[hills[-1]] > tops[hills[-1]] / 3:
        hills.append(int(tree.parent[hills[-1]]))
    hills = [hill for hill in hills if tops[hill] * LEVELS[-1] <= tops[start]]
    if len(hills) == 1:
        return hills
    # No lesion reaches a summit through the body at large, so the search does not wander off there.
    reach = relief.reach(relief.tree(root=start), start)
    while len(hills) > 1:
        joined = relief.mask(reach >= tree.pass_height[hills[-2]])
        if not is_body(joined):
            if (wider := widened(relief.window, joined)) != relief.window:
                raise OutgrownError(wider)
            break
        hills.pop()
    return hills
