"""The lesion that belongs to one summit of the smoothed image.

The level is lowered from the summit for as long as the outline stays firm. Then whatever hangs on
by a narrow neck is cut off.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from petvol.core import Bools, Doubles, Floats, Mask, Window
from petvol.core.grid import enclose, relative
from petvol.measurement.morphology import piece_at
from petvol.measurement.uptake import SHELL_MM, Background, background_of, shell_around
from petvol.methods.growing import widened
from petvol.methods.relief import Relief

LARGEST_ML = 3500.0  # the rough extent of a lesion of 2 litres, with room to spare
LEVELS = 0.87 ** np.arange(1, 16)  # shares of the summit, down to an eighth
PART_RATIO, _ORGAN_ML = 10.0, 100.0  # a cooler part larger than both is an organ, not lesion
JUMP_RATIO = 3.0  # in volume, from one level to the next, when an even organ joins
_ALL_ROUND = 0.05  # of the summit's rise: what joins this near the shell's level is the shell
_FIRM_MM, _FIRM_SHARE = 2.5, 0.08  # how far a firm outline moves from one level to the next
_SHARP_RATIO, _SHARP_MM = 1.5, 0.75  # the same, from the least move so far
_LONGEST_MM = 320.0
_ACROSS_MM = 75.0  # uptake that crosses an image this long is the body
SPILL_RATIO = 2.5  # the spill of a structure this much hotter can fill the dip beside it
_EXTENT_SHARE = 0.35  # of the way from the background to the lesion's mean
_NECK_SHARE = 0.4  # of the cross-section: a narrower neck parts two equally hot structures


class OutgrownError(Exception):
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


class Summit:
    """One hill's top, and the ground that can be reached from it without climbing higher."""

    def __init__(self, relief: Relief, hill: int):
        self.relief, self.hill, self.tree = relief, hill, relief.tree(root=hill)
        self.height = float(relief.top_height[hill])
        self.levels = (self.height * LEVELS).astype(np.float32)
        self.hotter = np.arange(len(self.tree.parent)) < hill
        self.reach = relief.reach(self.tree, hill, barred=self.hotter)
        below = np.sort(self.reach).searchsorted(self.levels)
        self.ml = (self.reach.size - below) * relief.grid.voxel_ml
        """The volume that is connected at each of `levels`."""

    def outline(self, below: float = np.inf) -> "Outline | None":
        """The lowest firm outline that has not spread from a lesion into an organ.

        With `below`, only outlines under that level are considered.
        """
        best = None
        for run in self._firm_runs(below):
            if best and best.stands_alone and best.meets_organ_at(run[0]):
                break
            outlines = (Outline(self, step) for step in reversed(run))
            if not (outline := next((each for each in outlines if not is_body(each.rough)), None)):
                break
            self._require_room(outline.rough, outline.next_level)
            best = outline
        if best and (third := (self.height + 2 * best.background.level) / 3) < best.next_level:
            self._require_room(best.rough, third)  # it may be only a patch on a thin rim
        return best if best and best.stands_out else None

    def _firm_runs(self, below: float) -> list[range]:
        """The runs of levels from which the outline moves little to the next.

        Little is also relative to the sharpest edge so far, which tells where the lesion's edge
        ends and the slopes of the tissue round it begin.
        """
        radii = _radius_mm(self.ml)
        moves = np.diff(radii)
        firm = moves <= _FIRM_MM + _FIRM_SHARE * radii[:-1]
        firm &= moves <= _SHARP_RATIO * np.minimum.accumulate(moves) + _SHARP_MM
        firm[0] = True  # the only outline of a lesion that is barely seen
        firm &= (self.ml[1:] <= LARGEST_ML) & (self.levels[:-1] < below)
        ends = np.flatnonzero(np.diff(firm, prepend=0, append=0)).reshape(-1, 2)
        return [range(start, stop) for start, stop in ends]

    def _require_room(self, rough: Mask, lower_level: float) -> None:
        """An outline needs room for its shell, and seems firm if the window cuts off the next."""
        grid, window = self.relief.grid, self.relief.window
        lower = self.relief.mask(self.reach >= lower_level)
        wider = widened(window, rough if is_body(lower) else lower)
        if enclose(wider, grid.pad(rough.window, SHELL_MM[1])) != window:
            raise OutgrownError(enclose(wider, grid.pad(rough.window, 1.5 * SHELL_MM[1])))


class Outline:
    """The ground connected to a summit at one level."""

    def __init__(self, summit: Summit, step: int):
        self.summit, self.relief, self.step = summit, summit.relief, step
        self.level, self.next_level = summit.levels[step : step + 2].tolist()
        self.rough = self.relief.mask(summit.reach >= self.level)

    @cached_property
    def background(self) -> Background:
        """From the shell or, in an image too small to have one, from all the rest."""
        height, window = self.relief.height, self.relief.window
        shell = height[shell_around(self.rough).over(window)]
        rest = shell if shell.size else height[~self.rough.over(window)]
        return background_of(rest) or Background(self.level, 0)

    @property
    def stands_out(self) -> bool:
        """Whether it is more than noise."""
        return self._exceeds(contrast=1.25, sigmas=4)

    @property
    def stands_alone(self) -> bool:
        """Whether it is more than a bump on a larger lesion."""
        return self._exceeds(contrast=1.4, sigmas=6) or self._exceeds(contrast=2, sigmas=4)

    def _exceeds(self, contrast: float, sigmas: float) -> bool:
        level, noise = self.background
        return self.summit.height > max(contrast * level, level + sigmas * noise)

    def meets_organ_at(self, step: int) -> bool:
        """Whether what has joined the outline by level `step` is too large to be a part of it.

        It need not be as large if it lies to one side, not all round, and is far cooler, or is
        cooler and so even that it joins all at once. Far cooler uptake all round is background.
        """
        summit, background = self.summit, self.background.level
        own_ml = min(summit.ml[self.step + 1], PART_RATIO * summit.ml[self.step])
        share = (summit.levels[step] - background) / (summit.height - background)
        jumps = summit.ml[self.step + 1 : step + 1] / summit.ml[self.step : step]
        if share <= _ALL_ROUND and background < summit.height / 4:
            return True
        if _ALL_ROUND < share < (0.4 if jumps.max() > JUMP_RATIO else 0.25):
            return bool(summit.ml[step] > JUMP_RATIO * own_ml)
        return bool(summit.ml[step] > max(PART_RATIO * own_ml, _ORGAN_ML))

    @cached_property
    def found(self) -> Found:
        summit, relief, (background, noise) = self.summit, self.relief, self.background
        level = self._extent_level(summit.reach)
        apart = summit.hotter | self._beyond_necks(level)
        reach = relief.reach(summit.tree, summit.hill, barred=apart)
        level = self._extent_level(reach)
        extent = piece_at(relief.mask(reach >= level), relief.top_of(summit.hill))
        heights = relief.height[relative(extent.window, relief.window)]
        core = extent.block & (heights >= 0.999 * heights[extent.block].mean(dtype=np.float64))
        touching = apart & (summit.tree.pass_height > background + 2 * noise + 0.02 * level)
        hotter, neighbours = (
            relief.mask(summit.tree.branches(hills)[relief.land_hill])
            if hills.any()
            else Mask.empty(relief.grid)
            for hills in (touching & summit.hotter, touching)
        )
        return Found(extent, Mask.from_array(core, relief.grid, extent.window), hotter, neighbours)

    def _extent_level(self, reach: Floats) -> float:
        background, noise = self.background
        level = max(self.level, background + 2 * noise)
        for _ in range(3):
            reach = reach[reach >= level]
            mean = float(reach.mean(dtype=np.float64))
            level = max(level, background + _EXTENT_SHARE * (mean - background))
        return level

    def _beyond_necks(self, level: float) -> Bools:
        """The hills that are structures of their own: beyond a dip, and joined by a narrow neck.

        A hotter structure's spill widens the neck, so a wider one counts as narrow beside it.
        """
        relief, tree, (background, noise) = self.relief, self.summit.tree, self.background
        tops, rise = relief.top_height, relief.top_height - background
        least_dip = rise * np.where(rise[tree.parent] < SPILL_RATIO * rise, 0.1, 0.01)
        dips = (tops - tree.pass_height > np.maximum(least_dip, 2 * noise)) & (tops >= level)
        dips[self.summit.hill] = False
        neck_levels = np.minimum(level, background + rise / 3)
        apart: Bools = dips & (tree.pass_height < neck_levels)
        for hill in np.flatnonzero(dips & ~apart & ~self.summit.hotter):
            branch = tree.branches(np.arange(len(tops)) == hill)
            sides = branch.take(relief.land_hill[self.summit.reach >= neck_levels[hill]])
            smaller = min(np.count_nonzero(sides), np.count_nonzero(~sides))
            section_mm2 = np.pi * _radius_mm(smaller * relief.grid.voxel_ml) ** 2
            narrow = _NECK_SHARE * np.sqrt(rise[tree.parent[hill]] / rise[hill]) * section_mm2
            apart[hill] = relief.neck_mm2(branch, neck_levels[hill]) < narrow
        return apart


def is_body(mask: Mask) -> bool:
    """Whether it is too large for a lesion, or crosses an image that is more than a thin slab."""
    shape = np.array(mask.block.shape)
    crosses, size_mm = shape == mask.grid.shape, shape * mask.grid.spacing_mm
    if mask.volume_ml > LARGEST_ML or size_mm.max() > _LONGEST_MM or crosses.all():
        return True
    return bool(crosses.any() and max(*size_mm[crosses], size_mm.max() / 2) > _ACROSS_MM)


def _radius_mm(volume_ml: ArrayLike) -> Doubles:
    """Of a sphere."""
    return np.asarray(np.cbrt(np.multiply(volume_ml, 750 / np.pi)))
