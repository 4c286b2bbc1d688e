"""From a click to the rough extent of its lesion.

A lesion is defined from its highest point, never from the click, so every click on it finds the
same one. The level is lowered from that summit for as long as the outline stays firm.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from petvol.core import Bools, Floats, Image, Mask, Window
from petvol.core.grid import enclose, relative
from petvol.measurement.morphology import dilate, fill_holes, pieces_holding
from petvol.measurement.uptake import SHELL_MM, Background, background_of, shell_around
from petvol.methods.relief import Relief

LARGEST_ML = 3500.0  # the rough extent of a lesion of 2 litres, with room to spare
_FIRST_REACH_MM = 40.0
_LEVELS = 0.87 ** np.arange(1, 16)  # shares of the summit, down to an eighth
_FIRM_MM, _FIRM_SHARE = 2.5, 0.08  # how far a firm outline moves from one level to the next
_PART_RATIO = 6.0  # a cooler part this many times the volume of the rest is an organ
_EDGE_MM = 4.0  # how far outside the extent a click still counts
_SLAB_MM = 150.0  # uptake this wide that crosses the whole image is the body


class _OutgrownError(Exception):
    """The search has to look at `window`."""

    def __init__(self, window: Window):
        self.window = window


@dataclass(frozen=True)
class Found:
    extent: Mask
    """A generous outline of the visible uptake."""
    core: Mask
    """The hotter half of it."""
    hotter: Mask
    """The ground of hotter neighbours that touch it."""
    neighbours: Mask
    """The ground of all that do."""


def find_lesion(image: Image, voxel: tuple[int, ...]) -> Found | None:
    """The lesion that `voxel` is on, if it is on one."""
    window = image.grid.pad(tuple(slice(i, i + 1) for i in voxel), _FIRST_REACH_MM)
    while True:
        try:
            return _search(Relief(image, window, voxel, _LEVELS[-1]), voxel)
        except _OutgrownError as outgrown:
            window = enclose(window, outgrown.window)


def _search(relief: Relief, voxel: tuple[int, ...]) -> Found | None:
    """Take the highest summit whose lesion holds the click."""
    if not relief.top_height[relief.own_hill] > 0:
        return None
    tree, hills = relief.tree(), [relief.own_hill]
    while tree.pass_height[hills[-1]] >= relief.top_height[hills[-1]] / 2:
        hills.append(int(tree.parent[hills[-1]]))

    def holds(outline: _Outline | None) -> bool:
        return bool(outline and outline.holds(relief.top_of(relief.own_hill), voxel))

    found = above = None
    for hill in reversed(hills):
        outline = _Summit(relief, hill).outline()
        if holds(outline):
            found = outline
            break
        above = outline or above
    # A hot spot stands alone if it is clicked, but is part of a far larger mass that is.
    if above and (not found or found.rough.voxels > _PART_RATIO * above.rough.voxels):
        whole = above.summit.outline(below=float(relief.height[relief.local(voxel)]))
        found = whole if holds(whole) else found
    return found.result if found else None


class _Summit:
    """One hill's top, and the ground that can be reached from it."""

    def __init__(self, relief: Relief, hill: int):
        self.relief, self.hill, self.tree = relief, hill, relief.tree(root=hill)
        self.height = float(relief.top_height[hill])
        self.reach = self.reach_without(self.apart(Background(0, 0.1 * self.height)))

    def apart(self, background: Background) -> Bools:
        """Which hills are structures of their own: the hotter ones, and those beyond a valley.

        Between equals a valley falls half way to the background. The hotter the higher of two
        hills, the less of a dip it takes, since its spill fills the valley.
        """
        tops, passes = self.relief.top_height, self.tree.pass_height
        rise, depth = tops - background.level, tops - passes
        higher = np.maximum(rise[self.tree.parent], np.finfo(np.float32).tiny)
        needed = np.maximum(0.5 * rise * np.sqrt(np.clip(rise, 0, higher) / higher), 0)
        apart: Bools = depth > np.maximum(needed, 3 * background.noise)
        apart[: self.hill] = True
        apart[self.hill] = False
        return apart

    def lowest_pass(self, passes: Floats) -> Floats:
        """For each voxel, the least of `passes` on its hill's way to the summit."""
        parent, lowest = self.tree.parent, passes.copy()
        lowest[self.hill] = np.inf
        for _ in range(len(parent).bit_length()):
            lowest, parent = np.minimum(lowest, lowest[parent]), parent[parent]
        return np.append(lowest, np.float32(0)).take(self.relief.hill)

    def reach_without(self, barred: Bools) -> Floats:
        """For each voxel, the highest level at which it is connected to the summit."""
        passes = np.where(barred, np.float32(0), self.tree.pass_height)
        return np.minimum(self.relief.height, self.lowest_pass(passes))

    def outline(self, below: float = np.inf) -> "_Outline | None":
        """The lowest firm outline that has not spread from a lesion into an organ."""
        best = None
        for least_ml, level in self._firm_levels(below):
            if best and least_ml > _PART_RATIO * best.rough.volume_ml and best.stands_alone:
                break
            outline = _Outline(self, level)
            if outline.is_body:
                break
            outline.require_room()
            best = outline
        return best if best and best.stands_out else None

    def _firm_levels(self, below: float) -> Iterator[tuple[float, float]]:
        """For each run of levels with a firm outline: its first volume, and its last level."""
        levels = (self.height * _LEVELS).astype(np.float32)
        ordered = np.sort(self.reach[self.reach >= levels[-1]])
        ml = (ordered.size - np.searchsorted(ordered, levels)) * self.relief.grid.voxel_ml
        radii = np.cbrt(ml * 750 / np.pi)
        firm = np.diff(radii) <= _FIRM_MM + _FIRM_SHARE * radii[:-1]
        firm[0] = True  # the only outline of a lesion that is barely seen
        firm &= (ml[:-1] <= LARGEST_ML) & (levels[:-1] <= below)
        for start, stop in np.flatnonzero(np.diff(firm, prepend=0, append=0)).reshape(-1, 2):
            yield float(ml[start]), float(levels[stop - 1])


class _Outline:
    """The ground connected to a summit at one level."""

    def __init__(self, summit: _Summit, level: float):
        self.summit, self.relief, self.level = summit, summit.relief, level
        self.rough = self._mask(summit.reach >= level)

    def _mask(self, inside: Bools) -> Mask:
        return Mask.from_array(inside, self.relief.grid, self.relief.window)

    def _heights(self, mask: Mask) -> Floats:
        return self.relief.height[mask.over(self.relief.window)]

    @property
    def is_body(self) -> bool:
        grid, shape = self.rough.grid, np.array(self.rough.block.shape)
        crosses = shape == grid.shape
        return bool(crosses.all() or (crosses.any() and (shape * grid.spacing_mm).max() > _SLAB_MM))

    def require_room(self) -> None:
        """Look further if the outline and its shell do not fit in the window."""
        grid, window, own = self.relief.grid, self.relief.window, self.rough.window
        needed = grid.pad(own, SHELL_MM[1])
        if enclose(window, needed) == window:
            return
        # Where the outline is cut off, there is no telling how far it goes on.
        steps = [(span.stop - span.start) // 3 for span in window]
        sides = list(zip(needed, own, window, steps, strict=True))
        start = [n.start - 1 - step * (o.start == w.start) for n, o, w, step in sides]
        stop = [n.stop + 1 + step * (o.stop == w.stop) for n, o, w, step in sides]
        raise _OutgrownError(grid.clip(start, stop))

    @cached_property
    def background(self) -> Background:
        """From the shell or, in an image too small to have one, from all the rest."""
        shell = self._heights(shell_around(self.rough))
        rest = shell if shell.size else self.relief.height[self.summit.reach < self.level]
        return background_of(rest) or Background(self.level, 0)

    def _exceeds(self, contrast: float, sigmas: float) -> bool:
        level, noise = self.background
        return self.summit.height > max(contrast * level, level + sigmas * noise)

    @property
    def stands_out(self) -> bool:
        """Whether it is more than noise."""
        return self._exceeds(1.25, 3.5)

    @property
    def stands_alone(self) -> bool:
        """Whether it is more than a bump on a larger lesion."""
        return self._exceeds(1.4, 6) or self._exceeds(2, 3.5)

    def holds(self, top: tuple[int, ...], click: tuple[int, ...]) -> bool:
        extent = self.result.extent
        if top in extent and (click in extent or click in dilate(extent, _EDGE_MM)):
            return True
        return click in fill_holes(extent) - extent

    @cached_property
    def result(self) -> Found:
        summit, relief, (background, noise) = self.summit, self.relief, self.background
        apart = summit.apart(self.background)
        reach = summit.reach_without(apart)
        level = max(self.level, background + 2 * noise)
        for _ in range(2):
            level = max(level, background + 0.35 * (reach[reach >= level].mean() - background))
        extent = self._mask(pieces_holding(reach >= level, reach >= summit.height))
        heights = relief.height[relative(extent.window, relief.window)]
        core = extent.block & (heights >= heights[extent.block].mean(dtype=np.float64) * 0.999)
        touching = apart & (summit.tree.pass_height > background + 2 * noise + 0.02 * level)

        def ground(hills: Bools) -> Mask:
            if not hills.any():
                return Mask.empty(relief.grid)
            passes = np.where(hills, np.float32(-1), np.float32(1))
            return self._mask(summit.lowest_pass(passes) < 0)

        hotter = touching & (relief.top_height > summit.height)
        core_mask = Mask.from_array(core, relief.grid, extent.window)
        return Found(extent, core_mask, ground(hotter), ground(touching))
