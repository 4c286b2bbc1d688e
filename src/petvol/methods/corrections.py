"""Changes a contour by the user's points to include and to exclude.

Each point is worked out alone, against the contour without corrections. A point to include only
adds a part that is joined to it, and a point to exclude only takes one away. So their order does
not matter, and no further point undoes what is right.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from petvol.core import Estimate, Image, Lesion, Mask, RefusedError
from petvol.core.grid import format_point
from petvol.measurement.agreement import count_overlap
from petvol.measurement.morphology import ball, dilate, piece_at, surface_points
from petvol.methods.coarse import CoarseBlock
from petvol.methods.constraints import main_piece
from petvol.methods.prompt import Prompt
from petvol.methods.region import BLUR_MM
from petvol.methods.structures import Voxel
from petvol.methods.valleys import Valleys

_BALL_RADII_MM = (6.0, 20.0)
_NEAR_MM = 30.0
_NODES, _NODE_SPACING_MM, _SMOOTHING_MM = 2**15, (2.5, 8.0), 4.0
_MIN_DEPTH_SHARE = 0.35  # see `_Corrector._is_meant`
_SAME_DICE = 0.95


def corrected(prompt: Prompt, draw: Callable[[Prompt], Lesion], *, networked: bool) -> Lesion:
    """The lesion that `draw` gives, with every point to include and no point to exclude."""
    corrector = _Corrector(prompt, draw, networked)
    plain, grid = corrector.drawn[0], prompt.image.grid
    own = corrector.cuts(plain.mask, ())
    kept = [corrector.rest(plain.mask, own, corrector.anchor)]
    for voxel in prompt.include:
        part = corrector.part_to_add(voxel)
        cuts = [*own, *corrector.cuts(part, [voxel])]
        kept.append(corrector.rest(plain.mask | part, cuts, voxel))
    mask = Mask.union(kept, grid)
    return _redrawn_as(mask & prompt.within if prompt.within else mask, corrector)


class _Corrector:
    def __init__(self, prompt: Prompt, draw: Callable[[Prompt], Lesion], networked: bool) -> None:
        self.prompt, self._draw, self._networked = prompt, draw, networked
        self._plain = prompt.uncorrected
        if not networked and prompt.exclude:  # it may say that another structure is meant
            other = prompt.with_points(exclude=prompt.exclude)
            self._plain = (
                self._plain if other.region.hottest == self._plain.region.hottest else other
            )
        self.drawn = [draw(self._plain)]
        """What the method drew: first without corrections, and then for single points."""
        self.notes: list[str] = []

    @cached_property
    def anchor(self) -> Voxel | None:
        """The voxel of the uncorrected contour that is nearest to the click, if there is one."""
        if not (self.prompt.click and (mask := self.drawn[0].mask)):
            return None
        points = mask.points
        voxel = mask.grid.voxel_at(points[np.square(points - self.prompt.click).sum(1).argmin()])
        return None if voxel in self.prompt.exclude else voxel

    def part_to_add(self, voxel: Voxel) -> Mask:
        """What a point to include adds to the uncorrected contour."""
        mask, grid = self.drawn[0].mask, self.prompt.image.grid
        if voxel in mask:
            return Mask.empty(grid)
        guided = self._plain.with_points(include=[voxel])
        with suppress(RefusedError):
            self.drawn.append(self._draw(guided))
            if part := _part_at(voxel, self.drawn[-1].mask, mask):
                return part
        self._note(voxel, "added")
        with suppress(RefusedError):  # a threshold cannot take in a cold core
            if part := _part_at(voxel, self._tissue(guided), mask):
                return part
        return self._ball(voxel, mask)

    def cuts(self, mask: Mask, include: Sequence[Voxel]) -> list[tuple[Voxel, Mask]]:
        """Each point to exclude that lies in `mask`, with the part that it takes away."""
        return [(v, self._part_to_cut(v, mask, include)) for v in self.prompt.exclude if v in mask]

    def rest(self, mask: Mask, cuts: Sequence[tuple[Voxel, Mask]], kept: Voxel | None) -> Mask:
        """The piece of `mask` at `kept` that the cuts leave. A cut that holds it goes half way."""
        for voxel, cut in cuts:
            mask -= _nearer(cut, voxel, kept) if kept and kept in cut else cut
        return piece_at(mask, kept) if kept else main_piece(self.prompt.image, mask)

    def _part_to_cut(self, voxel: Voxel, mask: Mask, include: Sequence[Voxel]) -> Mask:
        kept = include[0] if include else self.anchor
        cut = _structure_at(self.prompt.image, mask, voxel, kept)
        guided = self._plain.with_points(include, [voxel])
        with suppress(RefusedError):
            for each in map(guided.with_candidate, guided.candidates) if self._networked else ():
                part = _part_at(voxel, mask, each.tissue)
                if part and self._is_meant(voxel, part, mask):
                    self.drawn.append(self._draw(each))
                    return cut | part
        self._note(voxel, "cut")
        return cut if voxel in cut else self._ball(voxel, mask)

    def _is_meant(self, voxel: Voxel, part: Mask, mask: Mask) -> bool:
        """Whether a point can mean `part`. To take most of a contour, it must lie deep in it."""
        if 2 * part.voxels < mask.voxels:
            return True
        radius_mm = np.cbrt(750 / np.pi * part.volume_ml)
        return bool(_distance_to_edge(voxel, mask) > _MIN_DEPTH_SHARE * radius_mm)

    def _tissue(self, prompt: Prompt) -> Mask:
        return prompt.tissue if self._networked else prompt.region.tissue

    def _ball(self, voxel: Voxel, mask: Mask) -> Mask:
        """A ball that reaches the contour's edge, if that is near."""
        least, most = _BALL_RADII_MM
        reach_mm = _distance_to_edge(voxel, mask) if mask else least
        radius_mm = max(reach_mm, least) if reach_mm <= most else least
        return ball(mask.grid, tuple(mask.grid.to_patient(voxel)), radius_mm + 0.01)

    def _note(self, voxel: Voxel, verb: str) -> None:
        place = format_point(self.prompt.image.grid.to_patient(voxel))
        self.notes.append(f"Tissue at {place} was {verb} as asked.")


def _redrawn_as(mask: Mask, corrector: _Corrector) -> Lesion:
    """A lesion with this mask, and the details of the most similar one that the method drew."""
    plain = corrector.drawn[0]
    lesion = max(corrector.drawn, key=lambda each: count_overlap(each.mask, mask).dice)
    if not (mask - lesion.mask or lesion.mask - mask):
        return lesion
    notes, estimate = [*lesion.notes, *dict.fromkeys(corrector.notes)], lesion.estimate
    if estimate and count_overlap(lesion.mask, mask).dice >= _SAME_DICE and not corrector.notes:
        volumes = np.array([estimate.volume_ml, estimate.low_ml, estimate.high_ml])
        volume, low, high = (volumes * mask.voxels / lesion.mask.voxels).tolist()
        estimate = Estimate(volume, low, high, estimate.corrected_mean)
    elif estimate or plain.estimate:
        estimate = None
        notes.append("No estimate: the corrections changed the contour that it was made for.")
    parts = tuple(part & mask for part in lesion.subvolumes)
    if parts:  # added tissue joins the coolest subvolume
        parts = (parts[0] | (mask - lesion.mask), *parts[1:])
    return replace(
        lesion, mask=mask, notes=tuple(notes), subvolumes=parts, fraction=None, estimate=estimate
    )


def _structure_at(image: Image, mask: Mask, voxel: Voxel, other: Voxel | None) -> Mask:
    """The structure of `mask` at `voxel`, if a valley parts it from the one at `other`."""
    block = CoarseBlock(image.grid, mask.window, _NODES, _NODE_SPACING_MM)
    uptake, inside = block.smoothed(image, _SMOOTHING_MM).clip(0), block.cells_of(mask)
    cells = block.cell_at(voxel), block.cell_at(other) if other and other in mask else None
    return block.voxels_of(Valleys(uptake, inside.astype(np.float32)).structure_at(*cells)) & mask


def _part_at(voxel: Voxel, whole: Mask, rest: Mask) -> Mask:
    """The part of `whole` outside `rest` at `voxel`. Far from it, a mere shift of edge is left."""
    if not (piece := piece_at(whole - rest, voxel)):
        return piece
    near = piece & ball(piece.grid, tuple(piece.grid.to_patient(voxel)), _NEAR_MM)
    lobes = piece - dilate(rest, BLUR_MM) if rest else piece
    return piece_at(near | (dilate(lobes, BLUR_MM) & piece) if lobes else near, voxel)


def _distance_to_edge(voxel: Voxel, mask: Mask) -> float:
    offsets = surface_points(mask) - mask.grid.to_patient(voxel)
    return float(np.sqrt(np.square(offsets).sum(axis=1).min()))


def _nearer(mask: Mask, voxel: Voxel, other: Voxel) -> Mask:
    """The voxels of `mask` that are nearer to `voxel` than to `other`."""
    squares = (np.square(mask.points - mask.grid.to_patient(v)).sum(axis=1) for v in (voxel, other))
    nearer = np.zeros_like(mask.block)
    nearer[mask.block] = next(squares) < next(squares) - 1e-6
    return Mask.from_array(nearer, mask.grid, mask.window)
