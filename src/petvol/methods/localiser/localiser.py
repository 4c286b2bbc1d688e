"""Finds and ranks the candidate lesions at a click or in a box, and refines their edges."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from petvol.core import Doubles, Floats, Grid, Image, Mask
from petvol.methods.filters import SMOOTHING_MM, local_maximum, smoothed
from petvol.methods.growing import hottest_voxel
from petvol.methods.localiser.lattice import SIZE, Lattice, flush_to_zero, outer_faces
from petvol.methods.localiser.network import LocaliserNetwork, NetworkOutput
from petvol.methods.localiser.patch import ImagePatch, outer, resample
from petvol.methods.localiser.prediction import Prediction, sigmoid

LARGEST_ML = 3500.0  # a lesion of 2 litres, with room to spare
_SAME_DICE = 0.7
_DOUBT = 0.1  # no forward pass is taken to be surer than this allows
_EVEN, _PATCHY = 0.1, 0.16  # coefficients of variation, as in an organ and as in a mass
_MIN_LIMB_ML = 100.0
_MAX_MOVES, _APART_MM = 3, 5.0
_CONFIDENT_LIKELIHOOD, _MIN_LIKELIHOOD = 0.9, 0.002


class Candidate(NamedTuple):
    """One lesion that the click could mean."""

    outline: Prediction
    likelihood: float


@dataclass(frozen=True, eq=False)
class Localiser:
    """Runs the network for one prompt. The image's first axis must be the axial one."""

    network: LocaliserNetwork
    array: Floats
    voxel_mm: Doubles
    click: Doubles | None
    box: Doubles | None
    """The positions of the box's faces (2 x 3)."""
    include: Doubles
    exclude: Doubles
    _passes: dict[object, list[Candidate]] = field(default_factory=dict, init=False)

    def candidates(self) -> list[Candidate]:
        """The candidates, most likely first. There are none on background or air.

        All clicks on a lesion must agree. So the lesion is proposed again from its own maximum.
        Where that maximum is a nodule, a click on the mass round it gives a second opinion.
        """
        found = self._proposed_at(self.click)
        if not found or self.click is None or len(self.include) + len(self.exclude):
            return found
        for _ in range(_MAX_MOVES):
            maximum = self._hottest_maximum(_widest(found))
            if maximum is None or _key(maximum, self.voxel_mm) in self._passes:
                break
            joined, apart = _divided(found, maximum)
            there = self._agreeing(maximum, apart)
            found = _weighed(there or joined, _total(joined), apart, _agreement(there, apart))
        part, whole = found[0].outline, _widest(found)
        if whole.volume_ml > 2 * part.volume_ml:
            elsewhere = whole.hottest_beyond(part)
            joined, apart = _divided(found, elsewhere)
            there = self._agreeing(elsewhere, apart)
            found = _weighed(joined, _total(joined), apart, _agreement(there, apart))
        return found

    def _agreeing(self, position: Doubles, apart: Sequence[Candidate]) -> list[Candidate]:
        """The candidates at another position that take in the clicked lesion too.

        They must cover the likeliest candidate that is `apart` from that position, since a
        neighbour's outline can reach the click without taking in its lesion.
        """
        assert self.click is not None
        holding = [each for each in self._proposed_at(position) if each.outline.holds(self.click)]
        return [each for each in holding if not apart or each.outline.covers(apart[0].outline)]

    def _proposed_at(self, click: Doubles | None) -> list[Candidate]:
        """The candidates at a click, or else for the box. They are cached by voxel.

        Where the network is unsure, its proposals for the mirrored patch are averaged in.
        """
        key = None if click is None else _key(click, self.voxel_mm)
        if key not in self._passes:
            if click is not None:
                lattice = Lattice.at_click(click)
            else:
                assert self.box is not None
                lattice = Lattice.around(self.box.mean(axis=0), np.ptp(self.box, axis=0) / 2)
            patch = replace(self, click=click).patch(lattice)
            proposals = self._proposals(patch, self.network.run(patch))
            if proposals and _merge_and_rank(proposals)[0].likelihood < _CONFIDENT_LIKELIHOOD:
                proposals += self._proposals(patch, self.network.run(patch, mirrored=True))
            seeds = [lattice.centre, *self.include]
            self._passes[key] = _merge_and_rank(
                [
                    Candidate(outline.constrained(seeds).pieces_at(seeds), likelihood)
                    for outline, likelihood in _merge_and_rank(proposals)
                    if likelihood >= _MIN_LIKELIHOOD
                ]
            )
        return self._passes[key]

    def _hottest_maximum(self, outline: Prediction) -> Doubles | None:
        """The position of the highest local maximum of smoothed uptake in an outline, if any."""
        image = Image(self.array, Grid.axial(self.array.shape, self.voxel_mm))
        window, shares = outline.shares(image.grid, samples_per_node=0)
        uptake = smoothed(image, window, SMOOTHING_MM)
        block = image.grid.crop(window)
        inside = shares > 0.5
        # The hottest voxel is tried first: it is a local maximum unless a neighbour spills in.
        for tried in (inside & (uptake == uptake.max(where=inside, initial=-np.inf)), inside):
            if mask := Mask.from_array(tried, block):
                near = block.pad(mask.window, 2 * SMOOTHING_MM)
                highest = local_maximum(uptake[near], self.voxel_mm, SMOOTHING_MM)
                if maxima := mask & Mask.from_array(uptake[near] >= highest, block, near):
                    voxel = hottest_voxel(Image(uptake, block), maxima)
                    return np.asarray(block.to_patient(voxel)[::-1])
        return None

    def refined(self, rough: Prediction) -> tuple[ImagePatch, NetworkOutput]:
        """A forward pass that refines a rough outline, on a patch that is fitted to it."""
        lattice = Lattice.around(*rough.extent)
        patch = self.patch(lattice, sigmoid(rough.logits_at(lattice.nodes)))
        return patch, self.network.run(patch)

    def _proposals(self, patch: ImagePatch, output: NetworkOutput) -> list[Candidate]:
        if output.present <= 0:
            return []
        outlines = (self._clicked_pieces(Prediction(patch, logits)) for logits in output.proposals)
        pairs = zip(outlines, output.likelihoods.tolist(), strict=True)
        return [Candidate(each, p) for each, p in pairs if each and not self._is_background(each)]

    def _clicked_pieces(self, proposal: Prediction) -> Prediction | None:
        """A proposal's pieces at the click and the points to include; None if the click misses."""
        if not proposal.inside.any() or proposal.volume_ml > LARGEST_ML:
            return None
        centre = proposal.patch.lattice.centre
        if self.click is not None and not proposal.holds(centre):
            return None
        return proposal.pieces_at([centre, *self.include])

    def _is_background(self, outline: Prediction) -> bool:
        """Whether an outline is air, or a limb in air. The network sees too little to tell."""
        uptake, (mean, usual, body_ml) = outline.patch.uptake[outline.inside], self._levels
        if uptake.max() < mean:
            return True
        is_limb_sized = _MIN_LIMB_ML < outline.volume_ml < body_ml / 4
        return bool(is_limb_sized and np.mean(uptake > 2 * usual) < 0.05)

    @cached_property
    def _levels(self) -> tuple[float, float, float]:
        """The image's mean, the median of what is not air, and the volume of that in mL."""
        sample = self.array[tuple(slice(n // 64, None, n // 32 + 1) for n in self.array.shape)]
        sample = np.nan_to_num(sample, posinf=0).clip(0)
        mean = float(sample.mean(dtype=np.float64))
        body = sample[sample >= mean / 4]
        image_ml = self.array.size * float(self.voxel_mm.prod()) / 1000
        return mean, float(np.median(body)), image_ml * body.size / sample.size

    def patch(self, lattice: Lattice, rough: Floats | None = None) -> ImagePatch:
        """The network's input on a lattice. A `rough` outline replaces the click and the box."""
        click, box, absent = self.click, self.box, np.full((2, 3), np.nan)
        marks = np.zeros((3, SIZE, SIZE, SIZE), np.float32)
        if rough is not None:
            click, box, marks[0] = None, None, flush_to_zero(rough)
        for mark, points in zip(marks[1:], (self.include, self.exclude), strict=True):
            if len(points):
                spots = flush_to_zero(lattice.spots(points))
                mark[:] = flush_to_zero(outer(spots).sum(axis=0))
        faces = outer_faces(self.array.shape, self.voxel_mm)
        click, box = absent[0] if click is None else click, absent if box is None else box
        encoding = lattice.position_encoding(self.voxel_mm, faces, click, box)
        uptake = resample(self.array, self.voxel_mm, lattice.nodes, lattice.gaps)
        return ImagePatch(lattice, uptake, marks, encoding, lattice.size_encoding(self.voxel_mm))


def _total(candidates: Sequence[Candidate]) -> float:
    return sum(each.likelihood for each in candidates)


def _widest(candidates: Sequence[Candidate]) -> Prediction:
    """The largest outline that is fairly likely."""
    likely = [candidates[0], *(each for each in candidates if each.likelihood >= _DOUBT)]
    return max((each.outline for each in likely), key=lambda outline: outline.volume_ml)


def _divided(
    candidates: Sequence[Candidate], position: Doubles
) -> tuple[list[Candidate], list[Candidate]]:
    """The candidates that hold a position, and the others."""
    joined = [each for each in candidates if each.outline.nearest(position)[1] <= _APART_MM]
    return joined, [each for each in candidates if each not in joined]


def _agreement(agreeing: Sequence[Candidate], apart: Sequence[Candidate]) -> float:
    """How strongly a second click says that it lies in one lesion with the first.

    A click on an organ takes in a metastasis, as one on a mass takes in a nodule. So agreement is
    evidence only if the rest is patchy like a mass, and not even like an organ.
    """
    if not (agreeing and apart):
        return 0.5 if agreeing else _DOUBT
    variation = agreeing[0].outline.variation_beyond(apart[0].outline)
    most = float(np.interp(variation, (_EVEN, _PATCHY), (0.5, 1 - _DOUBT)))
    return min(max(_total(agreeing), _DOUBT), most)


def _weighed(
    joined: Sequence[Candidate], share: float, apart: Sequence[Candidate], agreement: float
) -> list[Candidate]:
    """Combines two clicks' opinions on whether they lie in one lesion, by Bayes' rule.

    The first click gives a `share` of its likelihood to the candidates that are `joined` to the
    second, and the rest to those `apart` from it. For the second click that share is `agreement`.
    """
    weighed = [
        Candidate(c.outline, c.likelihood / _total(joined) * share * agreement) for c in joined
    ]
    weighed += [Candidate(each.outline, each.likelihood * (1 - agreement)) for each in apart]
    total = _total(weighed)
    weighed.sort(key=lambda each: -each.likelihood)
    return [Candidate(outline, likelihood / total) for outline, likelihood in weighed]


def _key(position: Doubles, voxel_mm: Doubles) -> tuple[float, ...]:
    return tuple(np.rint(position / voxel_mm))


def _merge_and_rank(proposals: Sequence[Candidate]) -> list[Candidate]:
    """Sorts by likelihood. Proposals that differ only in their edge add up to one candidate."""
    total = sum(proposal.likelihood for proposal in proposals)
    merged: dict[Prediction, float] = {}
    for outline, likelihood in sorted(proposals, key=lambda c: -c.likelihood):
        same = max(merged, key=outline.dice, default=outline)
        same = same if outline.dice(same) >= _SAME_DICE else outline
        merged[same] = merged.get(same, 0) + likelihood / total
    return sorted((Candidate(*pair) for pair in merged.items()), key=lambda c: -c.likelihood)
