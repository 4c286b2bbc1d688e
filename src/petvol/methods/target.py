"""What a method is asked to outline."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from petvol.core import Bools, Box, Floats, Image, Mask, PetvolError, Point, RefusedError
from petvol.core.grid import format_point, overlap
from petvol.measurement.morphology import dilate, fill_holes, pieces_holding, voxel_window
from petvol.measurement.uptake import Background, background_of
from petvol.methods.filters import uptake_in
from petvol.methods.growing import grow_within, hottest_voxel
from petvol.methods.island import Island, find_island
from petvol.methods.search import find_lesion
from petvol.methods.summit import LARGEST_ML, Found

_MARGIN_MM = 6.0
_CONFINED_SHARE = 0.25  # of the way from a box's lower quartile to its maximum: the extent's level


@dataclass(frozen=True)
class Region:
    """The working region: where the lesion is, roughly, and where a method may look for it."""

    bounds: Mask
    """The lesion and some background round it, without its neighbours."""
    extent: Mask
    """A generous outline of the lesion."""
    core: Mask
    """Voxels that tell the lesion's pieces from other uptake in `bounds`."""
    hotter: Mask
    """The ground of hotter neighbours, which no contour may enter."""
    hottest: tuple[int, ...]
    """The lesion's hottest voxel."""

    def background_in(self, values: Floats) -> Background:
        """Of `values`, which cover the window of `bounds`: those round the extent, or the least."""
        around = self.bounds.block & ~fill_holes(self.extent).over(self.bounds.window)
        least = float(values[self.bounds.block].min())
        return background_of(values[around]) or Background(least, 0)

    def pieces(self, taken: Bools) -> Mask:
        """The lesion's pieces among the voxels `taken`, which cover the window of `bounds`."""
        window = self.bounds.window
        kept = pieces_holding(taken & self.bounds.block, self.core.over(window))
        return Mask.from_array(kept, self.bounds.grid, window)


class Target:
    """A click on an image, a box or mask that confines the search, or both.

    Methods that are given the same target share its working region.
    """

    def __init__(self, image: Image, at: ArrayLike | None = None, within: Box | Mask | None = None):
        self.image = image
        self.within = None if within is None else voxels_of(within, image)
        self.at: Point
        if at is not None:
            self.at = _point(at)
        elif self.within:
            self.at = _point(image.grid.to_patient(hottest_voxel(image, self.within)))
        else:
            raise PetvolError("Nothing says where the lesion is. Give a point on it, or a box.")
        self.voxel = image.grid.voxel_at(self.at)

    @cached_property
    def region(self) -> Region:
        """Found on first use. Without `within`, a click that is on no lesion is refused."""
        if self.within is not None:
            return self._confined(self.within)
        found = self.require_lesion()
        bounds = dilate(fill_holes(found.extent), _MARGIN_MM) - found.neighbours
        hottest = hottest_voxel(self.image, found.extent)
        return Region(bounds, found.extent, found.core, found.hotter, hottest)

    def require_lesion(self) -> Found:
        """What the search finds from the click, which it refuses on plain background."""
        if not self._found:
            raise self.on_background()
        return self._found

    def on_background(self) -> RefusedError:
        return RefusedError(
            f"No lesion of up to {LARGEST_ML / 1000:g} litres stands out from its background at "
            f"{format_point(self.at)}. Click on the lesion's uptake, or confine the method "
            "with a box."
        )

    @cached_property
    def island(self) -> Island | None:
        """A short cut to the hottest voxel, where the lesion is clear-cut."""
        return None if self.within else find_island(self.image, self.voxel)

    def island_at(self, threshold: float) -> Island | None:
        """`island`, if it proves that a contour at `threshold` floods nothing."""
        return self.island if self.island and threshold >= self.island.level else None

    @cached_property
    def _found(self) -> Found | None:
        return find_lesion(self.image, self.voxel)

    def _confined(self, within: Mask) -> Region:
        """The hottest uptake in `within`, unless the click is on another lesion there."""
        image, grid, cell = self.image, self.image.grid, voxel_window(self.voxel)
        hottest = hottest_voxel(image, within)
        values = np.sort(uptake_in(image, within.window)[within.block])
        low, high = float(values[values.size // 4]), float(values[-1])
        extent = grow_within(image, hottest, low + _CONFINED_SHARE * (high - low), within)
        found = None if self.voxel in extent else self._found
        own = found.extent & within if found else None
        if found and own and hottest not in own:
            hottest = hottest_voxel(image, own)
            return Region(within - found.hotter, own, found.core, found.hotter, hottest)
        if not own and overlap(grid.pad(within.window, 0.01), cell) != cell:
            raise PetvolError(
                f"The point {format_point(self.at)} is not in the box or mask, nor on a lesion "
                "that reaches into it. Move one of them, or leave the point out."
            )
        seed = Mask.from_array([[[True]]], grid, voxel_window(hottest))
        return Region(within, extent or seed, seed, Mask.empty(grid), hottest)


def voxels_of(region: Box | Mask, image: Image) -> Mask:
    """A user's box or mask as voxels of `image`."""
    if not isinstance(region, Box | Mask):
        raise PetvolError(f"A {type(region).__name__} is no region. Give a petvol.Box or Mask.")
    mask = region.on(image.grid) if isinstance(region, Box) else region
    image.grid.require_same(mask.grid)
    if not mask:
        raise PetvolError(
            f"The {type(region).__name__.lower()} holds no voxel of the image, which has "
            f"{image.grid}. Give one that lies on the image, in LPS millimetres."
        )
    return Mask(image.grid, mask.window, mask.block)


def _point(at: ArrayLike) -> Point:
    try:
        x, y, z = np.asarray(at, dtype=np.float64).tolist()
    except (TypeError, ValueError):
        raise PetvolError(f"{at!r} is no point. Give x, y and z in LPS millimetres.") from None
    return x, y, z
