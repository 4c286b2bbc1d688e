"""A prompt: the click, box and corrections that tell a method which lesion to outline."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from propcache import cached_property  # Python 3.11's own would make threads take turns

from petvol.core import Box, Doubles, Image, Mask, PetvolError, Point, RefusedError
from petvol.core.grid import as_point, format_point
from petvol.measurement.morphology import fill_holes, piece_at
from petvol.methods.constraints import main_piece, without_sliver
from petvol.methods.growing import hottest_voxel
from petvol.methods.localiser.lattice import outer_faces
from petvol.methods.localiser.localiser import LARGEST_ML, Candidate, Localiser
from petvol.methods.localiser.network import NetworkOutput, load_network
from petvol.methods.localiser.patch import ImagePatch
from petvol.methods.localiser.prediction import Prediction
from petvol.methods.region import GivenRegion, LocalisedRegion, WorkingRegion
from petvol.methods.structures import Voxel

_REFINED_TWICE_ML, _MIRRORED_ML = 15.0, 100.0  # larger lesions gain nothing from those passes
MAX_POINTS = 50
_MIN_BOX_SHARE, _MIN_SHARE_IN_BOX = 0.02, 0.8  # see `Prompt.candidates`


class Prompt:
    """A click on an image, a box or mask that confines the search, or both; and any corrections.

    From a click alone, all methods outline the same tissue. That is the most likely of the
    localiser's `candidates` or, with `about_ml`, the one that is nearest to that volume. In a box
    or mask only `fraction` uses the localiser, and `region` is found without it. Several prompts
    may be worked on in threads at once, on one image too.
    """

    def __init__(
        self,
        image: Image,
        at: ArrayLike | None = None,
        within: Box | Mask | None = None,
        *,
        include: ArrayLike = (),
        exclude: ArrayLike = (),
        about_ml: float | None = None,
        model: str | Path | None = None,
    ):
        self.image, self._model, self.about_ml = image, model, about_ml
        self.within = None if within is None else voxels_of(within, image)
        if at is None and self.within is None:
            raise PetvolError("The lesion's position is missing. Give a point on it, or a box.")
        if about_ml is not None and not 0 < about_ml < np.inf:
            raise PetvolError(f"The lesion cannot be about {about_ml} mL. Give a volume above 0.")
        self.click = None if at is None else as_point(at)
        self.voxel = None if self.click is None else image.grid.voxel_at(self.click)
        self.include, self.exclude = (
            [image.grid.voxel_at(point) for point in _points(each)] for each in (include, exclude)
        )
        self._require_consistent_points()

    def __getstate__(self) -> dict[str, object]:
        """A copy or a pickle holds the user's input, and none of the cached results."""
        return {name: value for name, value in vars(self).items() if not hasattr(Prompt, name)}

    @cached_property
    def at(self) -> Point:
        """The click or, if there is none, the lesion's hottest voxel."""
        return self.click or as_point(self.image.grid.to_patient(self.region.hottest))

    @property
    def where(self) -> str:
        """The prompt's place, in words for a message."""
        return f"at {format_point(self.click)}" if self.click else "in the box or mask"

    @cached_property
    def localiser(self) -> Localiser:
        grid, box = self.image.grid, None
        order = grid.patient_order
        if within := self.within:
            start = [span.start for span in within.window]
            box = outer_faces(within.block.shape, grid.spacing_mm, start)[:, order]
        return Localiser(
            load_network(self._model),
            self.image.array.transpose(order),
            grid.spacing_mm[order],
            None if self.voxel is None else self._positions([self.voxel])[0],
            box,
            self._positions(self.include),
            self._positions(self.exclude),
        )

    @cached_property
    def candidates(self) -> list[Candidate]:
        """The lesions that could be meant, most likely first. There are none on background.

        If a box's best candidate fills very little of it, its hottest voxel is tried as a click.
        """
        found = self.localiser.candidates()
        if self.click or not self.within:
            return found
        if found and found[0].outline.volume_ml >= _MIN_BOX_SHARE * self.within.volume_ml:
            return found
        (hottest,) = self._positions([hottest_voxel(self.image, self.within)])
        clicked = replace(self.localiser, click=hottest).candidates()
        return [each for each in clicked if each.outline.share_in_box > _MIN_SHARE_IN_BOX] or found

    @cached_property
    def chosen(self) -> Candidate | None:
        """The candidate to outline, or None in an empty box. A click on no lesion is refused."""
        if not self.candidates and not self.within:
            raise RefusedError(
                f"No lesion of up to {LARGEST_ML / 1000:g} litres stands out from its background "
                f"{self.where}. Click on the lesion's uptake, or confine the method with a box."
            )
        if not (about_ml := self.about_ml):
            return next(iter(self.candidates), None)
        return min(
            self.candidates, key=lambda c: abs(np.log(c.outline.volume_ml / about_ml)), default=None
        )

    def with_candidate(self, candidate: Candidate) -> Self:
        """The same prompt, with another of its candidates chosen."""
        if self is not self.uncorrected and any(
            candidate is c for c in self.uncorrected.candidates
        ):
            other = copy(self)
            other.uncorrected = self.uncorrected.with_candidate(candidate)
            return other
        if candidate is self.chosen:
            return self
        if candidate.outline not in self._alternatives:
            other = self._alternatives[candidate.outline] = copy(self)
            other.localiser, other.candidates = self.localiser, self.candidates
            other.about_ml, other.chosen = candidate.outline.volume_ml, candidate
        return self._alternatives[candidate.outline]

    @cached_property
    def _alternatives(self) -> dict[object, Self]:
        return {}

    @cached_property
    def uncorrected(self) -> Self:
        """The same prompt, without its points to include and to exclude."""
        return self.with_points() if self.include or self.exclude else self

    def with_points(self, include: Sequence[Voxel] = (), exclude: Sequence[Voxel] = ()) -> Self:
        """The same prompt, with these points in place of its own."""
        other = copy(self)
        other.include, other.exclude = list(include), list(exclude)
        return other

    def edge(self, *, careful: bool = False) -> tuple[Prediction, NetworkOutput]:
        """The chosen candidate, refined. If `careful`, a small one gets further forward passes."""
        assert self.chosen
        rough, (patch, output) = self.chosen.outline, self._refined
        volume_ml = rough.volume_ml if careful else np.inf
        if (
            volume_ml < _REFINED_TWICE_ML
            and (first := Prediction(patch, output.refined)).inside.any()
        ):
            patch, output = self.localiser.refined(first)
        if volume_ml < _MIRRORED_ML:
            output = output.averaged(self.localiser.network.run(patch, mirrored=True))
        if not (edge := Prediction(patch, output.refined)).inside.any():
            return rough, output
        return edge.constrained([rough.patch.lattice.centre, *self.localiser.include]), output

    @cached_property
    def _refined(self) -> tuple[ImagePatch, NetworkOutput]:
        assert self.chosen
        return self.localiser.refined(self.chosen.outline)

    def solid(self, mask: Mask) -> Mask:
        """The main piece of the network's mask, and any piece with a point to include."""
        mask = without_sliver(self.image, mask)
        pieces = [main_piece(self.image, mask), *(piece_at(mask, each) for each in self.include)]
        return fill_holes(Mask.union(pieces, mask.grid))

    @cached_property
    def tissue(self) -> Mask:
        """The chosen lesion as the localiser outlines it, to within about a voxel."""
        grid = self.image.grid
        if not self.chosen:
            return Mask.empty(grid)
        window, shares = self.edge()[0].shares(grid)
        whole = self.solid(Mask.from_array(shares >= min(0.5, shares.max()), grid, window))
        return whole & self.within if self.within else whole

    @cached_property
    def region(self) -> WorkingRegion:
        """Where the classical methods work: in the box or mask, or else round `tissue`."""
        if self.within:
            points = self.voxel, self.include, self.exclude
            return GivenRegion(self.image, self.within, *points, self.about_ml)
        return LocalisedRegion(self.image, self.tissue)

    def _positions(self, voxels: Sequence[tuple[int, ...]]) -> Doubles:
        grid = self.image.grid
        return np.asarray((np.reshape(voxels, (-1, 3)) * grid.spacing_mm)[:, grid.patient_order])

    def _require_consistent_points(self) -> None:
        place = self.image.grid.to_patient
        for voxel in self.exclude:
            if voxel in (self.voxel, *self.include):
                raise PetvolError(
                    f"The voxel at {format_point(place(voxel))} is both included and excluded. "
                    "Move one of the points, or leave it out."
                )
        for voxel in self.include:
            if self.within and voxel not in self.within:
                raise PetvolError(
                    f"The point to include at {format_point(place(voxel))} is not in the box or "
                    "mask. Enlarge the box or mask, or leave the point out."
                )


def voxels_of(region: Box | Mask, image: Image) -> Mask:
    """A user's box or mask as voxels of `image`."""
    if not isinstance(region, Box | Mask):
        raise PetvolError(f"A {type(region).__name__} is not a region. Give a petvol.Box or Mask.")
    mask = region.on(image.grid) if isinstance(region, Box) else region
    image.grid.require_same(mask.grid)
    if not mask:
        raise PetvolError(
            f"The {type(region).__name__.lower()} holds no voxel of the image, which has "
            f"{image.grid}. Give one that lies on the image, in LPS millimetres."
        )
    return Mask(image.grid, mask.window, mask.block)


def _points(points: ArrayLike) -> list[Point]:
    """One point or several, as a list."""
    try:
        array = np.asarray(() if points is None else points, dtype=np.float64)
    except (TypeError, ValueError):
        raise PetvolError(
            f"{points!r} are not points. Give each as x, y and z in LPS mm."
        ) from None
    if array.size > 3 * MAX_POINTS:
        raise PetvolError(
            f"{array.size // 3} points are too many to include or exclude. Give up to "
            f"{MAX_POINTS}, or confine the method with a mask."
        )
    return [as_point(point) for point in np.atleast_2d(array).tolist()] if array.size else []
