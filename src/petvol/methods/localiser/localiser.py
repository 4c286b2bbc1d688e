"""From a click or a box to ranked candidates, and from a candidate to its edge."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from petvol.core import Doubles, Floats, Grid, Image, Mask
from petvol.core.lazy import cached_property
from petvol.methods.filters import SMOOTHING_MM, local_maximum, smoothed
from petvol.methods.growing import hottest_voxel
from petvol.methods.localiser.network import Answer, Network
from petvol.methods.localiser.prediction import Prediction, chance
from petvol.methods.localiser.view import (
    SIZE,
    Frame,
    View,
    field_of,
    flushed,
    outer,
    resample,
    rulers,
    sizes,
    spots,
)

LARGEST_ML = 3500.0  # a lesion of 2 litres, with room to spare
_SAME_DICE = 0.7
_EDGE_MM = 12.0  # how far from a lesion's nodes a click on its blurred edge can be
_SURE, _UNHEARD_OF = 0.9, 0.002  # likelihoods


class Candidate(NamedTuple):
    """One thing that the click could mean."""

    outline: Prediction
    likelihood: float


@dataclass(frozen=True, eq=False)
class Localiser:
    """A network, an image whose first axis is the axial one, and what the user has pointed at."""

    network: Network
    array: Floats
    voxel_mm: Doubles
    click: Doubles | None
    box: Doubles | None
    """Its faces (2 x 3)."""
    include: Doubles
    exclude: Doubles

    def candidates(self) -> list[Candidate]:
        """Most likely first. There are none on background or air.

        Where the network is in doubt, the view's mirror image gets an equal say.
        """
        view, proposals = self._look(self.click)
        if proposals and _ranked(proposals)[0].likelihood < _SURE:
            proposals = proposals + self._proposed(view, self.network.answer(view, mirrored=True))
        return [c for c in _ranked(proposals) if c.likelihood >= _UNHEARD_OF]

    def from_summit(self, outline: Prediction) -> Prediction:
        """The same thing, as a click on its summit proposes it. So all clicks on it end alike."""
        if self.click is None or (summit := self._summit(outline)) is None:
            return outline
        view, proposals = self._look(summit)
        again = _ranked(proposals)
        before = Prediction(view, outline.logits_on(view.frame))
        same = max((candidate.outline for candidate in again), key=before.dice, default=outline)
        return same if again and before.dice(same) >= _SAME_DICE else outline

    def _look(self, click: Doubles | None) -> tuple[View, list[Candidate]]:
        """At a click, or else at the box. Candidates often share their summit, or the click's."""
        key = None if click is None else tuple(np.rint(click / self.voxel_mm))
        if key not in self._looks:
            if click is not None:
                frame = Frame.at_click(click)
            else:
                assert self.box is not None
                frame = Frame.around(self.box.mean(axis=0), np.ptp(self.box, axis=0) / 2)
            view = replace(self, click=click).view(frame)
            self._looks[key] = view, self._proposed(view, self.network.answer(view))
        return self._looks[key]

    @cached_property
    def _looks(self) -> dict[object, tuple[View, list[Candidate]]]:
        return {}

    def _summit(self, outline: Prediction) -> Doubles | None:
        """The highest local maximum of the smoothed uptake in it, if it holds one."""
        image = Image(self.array, Grid.axial(self.array.shape, self.voxel_mm))
        window, shares = outline.shares(image.grid, samples_per_node=0)
        height = smoothed(image, window, SMOOTHING_MM)
        block = image.grid.crop(window)
        inside = shares > 0.5
        # Unless it lies on a neighbour's slope, its highest voxel is one, and the rest can wait.
        for tried in (inside & (height == height.max(where=inside, initial=-np.inf)), inside):
            if mask := Mask.from_array(tried, block):
                near = block.pad(mask.window, 2 * SMOOTHING_MM)
                tops = height[near] >= local_maximum(height[near], self.voxel_mm, SMOOTHING_MM)
                if summits := mask & Mask.from_array(tops, block, near):
                    voxel = hottest_voxel(Image(height, block), summits)
                    return np.asarray(block.to_patient(voxel)[::-1])
        return None

    def refined(self, rough: Prediction) -> tuple[View, Answer]:
        """The edge of what is roughly outlined, from a frame that fits it and without the click."""
        frame = Frame.around(*rough.extent)
        view = self.view(frame, chance(rough.logits_on(frame)))
        return view, self.network.answer(view)

    def _proposed(self, view: View, answer: Answer) -> list[Candidate]:
        if answer.present <= 0:
            return []
        outlines = (self._meant(Prediction(view, logits)) for logits in answer.proposals)
        proposals = zip(outlines, answer.likelihoods.tolist(), strict=True)
        return [
            Candidate(o, likelihood) for o, likelihood in proposals if o and not self._is_air(o)
        ]

    def _meant(self, proposal: Prediction) -> Prediction | None:
        """Its pieces at the click and at the points to include; None if the click is off it."""
        if not proposal.inside.any() or proposal.volume_ml > LARGEST_ML:
            return None
        node, away_mm = proposal.nearest(proposal.view.frame.centre)
        if self.click is not None and away_mm > _EDGE_MM:
            return None
        seeds = np.zeros_like(proposal.inside)
        for each in (node, *(proposal.nearest(point)[0] for point in self.include)):
            seeds[each] = True
        return proposal.holding(seeds)

    def _is_air(self, outline: Prediction) -> bool:
        """Whether it is all below the image's mean. The network sees only ratios near the click."""
        return self.box is None and outline.view.uptake[outline.inside].max() < self._mean

    @cached_property
    def _mean(self) -> float:
        sample = self.array[tuple(slice(n // 64, None, n // 32 + 1) for n in self.array.shape)]
        return float(np.nan_to_num(sample, posinf=0).clip(0).mean(dtype=np.float64))

    def view(self, frame: Frame, rough: Floats | None = None) -> View:
        """With a `rough` outline, that stands in for the click and the box."""
        click, box, nothing = self.click, self.box, np.full((2, 3), np.nan)
        if rough is not None:
            click = box = None
        marks = np.zeros((3, SIZE, SIZE, SIZE), np.float32)
        if rough is not None:
            marks[0] = flushed(rough)
        for mark, points in zip(marks[1:], (self.include, self.exclude), strict=True):
            if len(points):
                mark[:] = flushed(outer(flushed(spots(frame, points))).sum(axis=0))
        told = nothing[0] if click is None else click, nothing if box is None else box
        return View(
            frame,
            resample(self.array, self.voxel_mm, frame.nodes, frame.gaps),
            marks,
            rulers(frame, self.voxel_mm, field_of(self.array.shape, self.voxel_mm), *told),
            sizes(frame, self.voxel_mm),
        )


def _ranked(proposals: Sequence[Candidate]) -> list[Candidate]:
    """Proposals that differ only in their edge count as one, with the sum of their likelihoods."""
    total = sum(proposal.likelihood for proposal in proposals)
    merged: dict[Prediction, float] = {}
    for outline, likelihood in sorted(proposals, key=lambda c: -c.likelihood):
        same = max(merged, key=outline.dice, default=outline)
        same = same if outline.dice(same) >= _SAME_DICE else outline
        merged[same] = merged.get(same, 0) + likelihood / total
    return sorted((Candidate(*pair) for pair in merged.items()), key=lambda c: -c.likelihood)
