"""Changes a contour by the user's points to include and to exclude.

Each point is worked out alone, against the contour without corrections. A point to include only
adds a part that is joined to it, and a point to exclude only takes one away. So the order of the
points does not matter, and a further point leaves the rest of the contour as it was.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from petvol.core import Estimate, Lesion, Mask, RefusedError
from petvol.core.grid import format_point
from petvol.measurement.agreement import count_overlap
from petvol.measurement.morphology import piece_at
from petvol.methods import parts
from petvol.methods.constraints import main_piece
from petvol.methods.prompt import Prompt
from petvol.methods.structures import Voxel

_PLAUSIBLE = 0.15  # likelihood
_SAME_DICE = 0.95
_Cut = tuple[Voxel, Mask]


def corrected(prompt: Prompt, draw: Callable[[Prompt], Lesion], *, networked: bool) -> Lesion:
    """The lesion that `draw` gives, with every point to include and no point to exclude."""
    corrector = _Corrector(prompt, draw, networked)
    own = corrector.cuts(corrector.mask, ())
    kept = [corrector.rest(corrector.mask, own, corrector.anchor)]
    for voxel in prompt.include:
        part = corrector.part_to_add(voxel)
        cuts = [*own, *corrector.cuts(part, [voxel])]
        kept.append(corrector.rest(corrector.mask | part, cuts, voxel))
    mask = Mask.union(kept, prompt.image.grid)
    return corrector.lesion_of(mask & prompt.within if prompt.within else mask)


class _Corrector:
    def __init__(self, prompt: Prompt, draw: Callable[[Prompt], Lesion], networked: bool) -> None:
        self._prompt, self._draw, self._networked = prompt, draw, networked
        self._plain = prompt.uncorrected
        if not networked and prompt.exclude:  # the points may say that another structure is meant
            other = prompt.with_points(exclude=prompt.exclude)
            if other.region.hottest != self._plain.region.hottest:
                self._plain = other
        self._drawn = [draw(self._plain)]  # and then what the method draws for single points
        self._notes: list[str] = []
        self.mask = self._drawn[0].mask
        """The contour without corrections."""

    @cached_property
    def anchor(self) -> Voxel | None:
        """The voxel of `mask` that is nearest to the click, if there is a click."""
        if not (self._prompt.click and self.mask):
            return None
        points = self.mask.points
        nearest = points[np.square(points - self._prompt.click).sum(axis=1).argmin()]
        return (
            None if (voxel := self.mask.grid.voxel_at(nearest)) in self._prompt.exclude else voxel
        )

    def part_to_add(self, voxel: Voxel) -> Mask:
        """What a point to include adds to `mask`."""
        if voxel in self.mask:
            return Mask.empty(self.mask.grid)
        for guided in self._guided([voxel], ()):
            if voxel not in (tissue := guided.tissue if self._networked else guided.region.tissue):
                continue
            if part := parts.part_at(voxel, self._drawn_for(guided), self.mask):
                return part
            self._note(voxel, "added")  # a threshold cannot take in a cold core
            return parts.part_at(voxel, tissue, self.mask)
        self._note(voxel, "added")
        return parts.ball_to_edge(voxel, self.mask)

    def cuts(self, mask: Mask, include: Sequence[Voxel]) -> list[_Cut]:
        """Each point to exclude that lies in `mask`, with the part that it takes away."""
        return [(v, self._part_to_cut(v, mask, include)) for v in self._prompt.exclude if v in mask]

    def rest(self, mask: Mask, cuts: Sequence[_Cut], kept: Voxel | None) -> Mask:
        """The piece of `mask` at `kept` that the cuts leave. A cut that holds it goes half way."""
        for voxel, cut in cuts:
            mask -= parts.nearer_half(cut, voxel, kept) if kept and kept in cut else cut
        return piece_at(mask, kept) if kept else main_piece(self._prompt.image, mask)

    def lesion_of(self, mask: Mask) -> Lesion:
        """A lesion with this mask, and the details of the most similar one that the method drew."""
        lesion = max(self._drawn, key=lambda each: count_overlap(each.mask, mask).dice)
        if not (mask - lesion.mask or lesion.mask - mask):
            return lesion
        notes, estimate = [*lesion.notes, *dict.fromkeys(self._notes)], lesion.estimate
        if estimate and count_overlap(lesion.mask, mask).dice >= _SAME_DICE and not self._notes:
            volumes = np.array([estimate.volume_ml, estimate.low_ml, estimate.high_ml])
            volume, low, high = (volumes * mask.voxels / lesion.mask.voxels).tolist()
            estimate = Estimate(volume, low, high, estimate.corrected_mean)
        elif estimate:
            estimate = None
            notes.append("No volume estimate: the corrections have changed the contour.")
        inner = tuple(part & mask for part in lesion.subvolumes)
        if inner:  # added tissue joins the coolest subvolume
            inner = (inner[0] | (mask - lesion.mask), *inner[1:])
        lesion = replace(lesion, mask=mask, subvolumes=inner, fraction=None, estimate=estimate)
        return replace(lesion, notes=tuple(notes))

    def _part_to_cut(self, voxel: Voxel, mask: Mask, include: Sequence[Voxel]) -> Mask:
        kept = include[0] if include else self.anchor
        structure = parts.structure_at(self._prompt.image, mask, voxel, kept)
        for guided in self._guided(include, [voxel]) if self._networked else ():
            part = parts.part_at(voxel, mask, guided.tissue)
            if part and (2 * part.voxels < mask.voxels or parts.lies_deep(voxel, part, mask)):
                self._drawn_for(guided)
                return structure | part
        self._note(voxel, "cut")
        return structure if voxel in structure else parts.ball_to_edge(voxel, mask)

    def _guided(self, include: Sequence[Voxel], exclude: Sequence[Voxel]) -> Iterator[Prompt]:
        """What these points could mean. The plausible come first, and of those the least change."""
        guided = self._plain.with_points(include, exclude)
        if not self._networked:
            yield guided
        elif guided.candidates:
            before_ml = self._plain.chosen.outline.volume_ml if self._plain.chosen else 1
            for candidate in sorted(
                guided.candidates,
                key=lambda each: (
                    -min(each.likelihood, _PLAUSIBLE),
                    abs(np.log(each.outline.volume_ml / before_ml)),
                ),
            ):
                yield guided.with_candidate(candidate)

    def _drawn_for(self, guided: Prompt) -> Mask:
        with suppress(RefusedError):
            self._drawn.append(self._draw(guided))
            return self._drawn[-1].mask
        return Mask.empty(self.mask.grid)

    def _note(self, voxel: Voxel, verb: str) -> None:
        place = format_point(self.mask.grid.to_patient(voxel))
        self._notes.append(f"Tissue at {place} was {verb} as asked.")
