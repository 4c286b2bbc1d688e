"""The region in which the classical methods work: the lesion and its background."""

from collections.abc import Sequence

import numpy as np
from propcache import cached_property

from petvol.core import Bools, Floats, Image, Mask, PetvolError
from petvol.core.grid import format_point, overlap
from petvol.measurement.morphology import (
    dilate,
    fill_holes,
    pieces_holding,
    voxel_mask,
    voxel_window,
)
from petvol.measurement.uptake import SHELL_MM, Background, background_of, shell_around
from petvol.methods.basins import basin_maxima
from petvol.methods.filters import SMOOTHING_MM, smoothed, uptake_in
from petvol.methods.growing import grow_within, hottest_voxel
from petvol.methods.structures import VISIBLE, HotStructures, Voxel

BLUR_MM = 4.0
"""How far a lesion's visible uptake may reach past its edge."""
_MARGIN_MM = 6.0
_NOISE_SIGMAS = 5


class WorkingRegion:
    bounds: Mask
    """The lesion and some background round it, without its neighbours."""
    extent: Mask
    """A generous outline of the lesion's visible uptake."""
    tissue: Mask
    """A rough outline of the lesion, with any cold core."""
    core: Mask
    """Voxels that are surely lesion. A piece of a contour is kept only if it holds one."""
    neighbours: Mask
    """The voxels of adjacent structures, which no contour may enter."""
    hottest: Voxel
    """The lesion's hottest voxel."""
    about_ml: float | None = None
    """In a box or mask, the rough volume of the structure meant; None if nothing stands out."""

    def pieces(self, taken: Mask, seeds: Mask | None = None) -> Mask:
        """The pieces of `taken` within the bounds that hold a seed, by default of the core."""
        taken, seeds = taken & self.bounds, seeds or self.core
        kept = pieces_holding(taken.block, seeds.over(taken.window)) if taken else taken.block
        return Mask.from_array(kept, taken.grid, taken.window)


class LocalisedRegion(WorkingRegion):
    """The region round the tissue that the localiser finds at a click.

    A neighbour is uptake that rises to a maximum outside that tissue.
    """

    def __init__(self, image: Image, tissue: Mask):
        grid, self.tissue = image.grid, tissue
        window = grid.pad(tissue.window, SHELL_MM[1] + BLUR_MM)
        height = np.maximum(smoothed(image, window, SMOOTHING_MM), 0)
        inside, near = tissue.over(window), dilate(tissue, BLUR_MM).over(window)
        shell = height[shell_around(tissue).over(window)]
        background, noise = background_of(shell) or Background(float(height.min()), 0)
        uptake = height[inside].mean(dtype=np.float64)
        level = background + VISIBLE * (uptake - background)

        maxima = basin_maxima(height)
        structure = np.clip(background + _NOISE_SIGMAS * noise, level, uptake)
        rises_inside = inside.take(maxima)
        foreign = (~inside & (height > structure)).take(maxima)
        self.neighbours = Mask.from_array(foreign & ~inside, grid, window)
        allowed = near & ~self.neighbours.over(window)
        self.extent = Mask.from_array(allowed & (height >= level), grid, window) or tissue
        self.bounds = dilate(fill_holes(self.extent | tissue), _MARGIN_MM) - self.neighbours
        self.core = (self.extent & tissue) or tissue
        own = Mask.from_array(self.core.over(window) & rises_inside, grid, window)
        self.hottest = hottest_voxel(image, own or self.core)


class GivenRegion(WorkingRegion):
    """A user's box or mask, without any hot structure but the one meant. It needs no network."""

    def __init__(
        self,
        image: Image,
        within: Mask,
        click: Voxel | None,
        include: Sequence[Voxel],
        exclude: Sequence[Voxel],
        about_ml: float | None,
    ):
        grid, self._image = image.grid, image
        self._structures = structures = HotStructures(image, within, click, exclude)
        if click and not _is_beside(click, within) and structures.at(click) is None:
            raise PetvolError(
                f"The point {format_point(grid.to_patient(click))} is not in the box or mask, nor "
                "on a lesion that reaches into it. Move one of them, or leave the point out."
            )
        meant = structures.meant(about_ml)
        self.about_ml = None if meant is None else float(structures.volumes_ml[meant])
        self._wanted = [n for n in (meant, *map(structures.at, include)) if n is not None]
        self.neighbours = structures.apart_from(self._wanted)
        self.bounds = own = within
        if meant is not None and (others := structures.apart_from([meant])):
            self.bounds = (within - self.neighbours) or within
            own = (within - others) or within
        self.hottest = hottest_voxel(image, own)
        self.core = Mask.union((voxel_mask(grid, each) for each in (self.hottest, *include)), grid)

    @cached_property
    def extent(self) -> Mask:  # type: ignore[override]
        if self._wanted and (visible := self._structures.visible(self._wanted) & self.bounds):
            return visible
        values = uptake_in(self._image, self.bounds.window)[self.bounds.block]
        low, high = np.percentile(values, [25, 100])
        level = float(low + VISIBLE * (high - low))
        return grow_within(self._image, self.hottest, level, self.bounds) or self.core

    @cached_property
    def tissue(self) -> Mask:  # type: ignore[override]
        return fill_holes(self.extent)


def background_beside(values: Floats, inside: Bools, lesion: Bools) -> Background:
    """The background among the values `inside` that are not `lesion`, or else their minimum."""
    return background_of(values[inside & ~lesion]) or Background(float(values[inside].min()), 0)


def _is_beside(voxel: Voxel, mask: Mask) -> bool:
    """Whether a voxel is in the mask's bounding box, or touches it."""
    cell = voxel_window(voxel)
    return overlap(mask.grid.pad(mask.window, 0.01), cell) == cell
