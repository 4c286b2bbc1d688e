"""An outline as the network predicts it: log odds on the nodes of a patch's lattice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from petvol.core import Bools, Doubles, Floats, Grid, Window
from petvol.core.separable import transform
from petvol.measurement.morphology import dilate_array, pieces_holding
from petvol.methods.constraints import own_tissue
from petvol.methods.localiser.lattice import STEPS, extent
from petvol.methods.localiser.patch import ImagePatch

_OUTSIDE = -8.0  # log odds
_EDGE_MM = 10.0


@dataclass(frozen=True, eq=False)
class Prediction:
    patch: ImagePatch
    logits: Floats

    @cached_property
    def inside(self) -> Bools:
        return np.asarray((self.logits > 0) & (self.patch.valid > 0.25))

    @cached_property
    def ml(self) -> Floats:
        """The volume of lesion at each node. Unlike `inside`, it is continuous in the logits."""
        return np.asarray(sigmoid(self.logits) * self.patch.ml)

    @cached_property
    def volume_ml(self) -> float:
        return float(self.ml.sum())

    @cached_property
    def extent(self) -> tuple[Doubles, Doubles]:
        """The centroid and the half extent, which is widened to hold any outlying lobe."""
        centre, half = extent(self.ml, self.patch.lattice.nodes)
        return centre, np.maximum(half, 0.85 * np.abs(self._ends - centre).max(axis=0))

    @property
    def share_in_box(self) -> float:
        return float((self.ml * self.patch.box).sum()) / self.volume_ml

    def dice(self, other: "Prediction") -> float:
        """The soft Dice coefficient with another prediction on the same lattice."""
        return 2 * float(np.minimum(self.ml, other.ml).sum()) / (self.volume_ml + other.volume_ml)

    def nearest(self, position: Doubles) -> tuple[tuple[int, ...], float]:
        """The node inside the outline that is nearest to `position`.

        Also gives how many mm farther away it is than the nearest node of all.
        """
        z, y, x = (self.patch.lattice.nodes - position[:, None]) ** 2
        i, j, k = int(z.argmin()), int(y.argmin()), int(x.argmin())
        if not self.inside[i, j, k]:
            squares = np.where(self.inside, z[:, None, None] + y[:, None] + x, np.inf)
            i, j, k = map(int, np.unravel_index(squares.argmin(), squares.shape))
        return (i, j, k), float((z[i] + y[j] + x[k]) ** 0.5 - (z.min() + y.min() + x.min()) ** 0.5)

    def holds(self, position: Doubles) -> bool:
        """Whether a position is in the outline, or on its blurred edge."""
        return self.nearest(position)[1] <= _EDGE_MM

    def covers(self, part: "Prediction") -> bool:
        """Whether most of another prediction, on any lattice, lies in this one."""
        inside = self.logits_at(part.patch.lattice.nodes) > 0
        return 2 * float(part.ml[inside].sum()) > part.volume_ml

    def hottest_beyond(self, part: "Prediction") -> Doubles:
        """The position of the hottest node inside, with those near `part` or the edge put last."""
        nodes, (deep, beyond) = self.patch.lattice.nodes, self._deep_and_beyond(part)
        rank = self.patch.uptake / self.patch.uptake.max() + deep + 2 * beyond + 4 * self.inside
        return np.asarray(nodes[range(3), np.unravel_index(rank.argmax(), rank.shape)])

    def variation_beyond(self, part: "Prediction") -> float:
        """The coefficient of variation of the uptake inside, away from `part` and the edge."""
        uptake = self.patch.uptake[np.logical_and(*self._deep_and_beyond(part))]
        return float(uptake.std() / uptake.mean()) if uptake.sum() > 0 else 0.0

    def _deep_and_beyond(self, part: "Prediction") -> tuple[Bools, Bools]:
        """The nodes that are inside and off the edge, and those that are well clear of `part`."""
        near = dilate_array(part.logits_at(self.patch.lattice.nodes) > 0, np.full(3, 2))
        return ~dilate_array(~self.inside, np.full(3, 1)), ~near

    def pieces_at(self, positions: Sequence[Doubles]) -> Self:
        """The outline's connected pieces that are nearest to these positions."""
        seeds = np.zeros_like(self.inside)
        for position in positions:
            seeds[self.nearest(position)[0]] = True
        return self._cut_to(pieces_holding(self.inside, seeds))

    def constrained(self, positions: Sequence[Doubles]) -> Self:
        """The tissue that the `constraints` allow to the lesion at these positions."""
        seeds = [self.nearest(position)[0] for position in positions]
        allowed = own_tissue(self.patch.uptake, self.patch.ml, self.inside, seeds)
        return self._cut_to(allowed) if allowed.any() else self

    def _cut_to(self, kept: Bools) -> Self:
        near = dilate_array(kept, np.full(3, 3)) & (kept | ~self.inside)
        return replace(self, logits=np.where(near, self.logits, self.logits.clip(None, _OUTSIDE)))

    def shares(self, grid: Grid, samples_per_node: float = 2.5) -> tuple[Window, Floats]:
        """The window of `grid` round the outline, and the share of each voxel that is lesion."""
        order, lattice = grid.patient_order, self.patch.lattice
        voxel_mm, back = grid.spacing_mm[order], np.argsort(order)
        margin_mm = 2.5 * lattice.spacing
        low, high = ((self._ends + np.outer([-1, 1], margin_mm)) / voxel_mm)[:, back]
        window = grid.clip(np.floor(low), np.ceil(high) + 1)

        spans = [window[axis] for axis in order]
        parts = np.ceil(samples_per_node * voxel_mm / lattice.spacing - 0.01).astype(int).clip(1)
        samples = [
            ((np.arange(span.start * n, span.stop * n) + 0.5) / n - 0.5) * mm
            for span, n, mm in zip(spans, parts, voxel_mm, strict=True)
        ]
        shares = sigmoid(self.logits_at(samples))
        if parts.max() > 1:
            eyes = (np.eye(span.stop - span.start) for span in spans)
            means = [eye.repeat(n, axis=1) / n for eye, n in zip(eyes, parts, strict=True)]
            shares = transform(shares, [np.asarray(m, np.float32) for m in means]).clip(0, 1)
        return window, np.ascontiguousarray(shares.transpose(back))

    @cached_property
    def _ends(self) -> Doubles:
        """The positions of the first and the last node inside, along each axis (2 x 3)."""
        used = (self.inside.any(axis=others) for others in ((1, 2), (0, 2), (0, 1)))
        nodes = self.patch.lattice.nodes
        return np.transpose([at[i][[0, -1]] for at, i in zip(nodes, used, strict=True)])

    def logits_at(self, positions: Sequence[Doubles] | Doubles) -> Floats:
        """Linearly interpolated logits, which fall to `_OUTSIDE` beyond the lattice."""
        matrices, lattice = [], self.patch.lattice
        for at, nodes, gaps in zip(positions, lattice.nodes, lattice.gaps, strict=True):
            beyond = [nodes[0] - gaps[0], *nodes, nodes[-1] + gaps[-1]]
            steps = np.interp(at, beyond, [STEPS[0] - 1, *STEPS, STEPS[-1] + 1])
            matrices.append(np.maximum(0, 1 - abs(steps[:, None] - STEPS)).astype(np.float32))
        return transform(self.logits - _OUTSIDE, matrices) + np.float32(_OUTSIDE)


def sigmoid(logits: Floats) -> Floats:
    """The sigmoid of twice the logits: so steep that a wide area of low odds adds no volume."""
    probability: Floats = np.tanh(logits)
    probability += 1
    probability /= 2
    return probability
