"""An outline as the network gives it: log odds on the nodes of a frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from petvol.core import Bools, Doubles, Floats, Grid, Window
from petvol.core.lazy import cached_property
from petvol.core.separable import transform
from petvol.measurement.morphology import pieces_holding, spread
from petvol.methods.localiser.view import STEPS, Frame, View, extent

_OUTSIDE = -8.0  # log odds


@dataclass(frozen=True, eq=False)
class Prediction:
    view: View
    logits: Floats

    @cached_property
    def inside(self) -> Bools:
        return np.asarray((self.logits > 0) & (self.view.valid > 0.25))

    @cached_property
    def ml(self) -> Floats:
        """How much lesion each node stands for. Unlike `inside`, it changes smoothly."""
        return np.asarray(chance(self.logits) * self.view.ml)

    @cached_property
    def volume_ml(self) -> float:
        return float(self.ml.sum())

    @cached_property
    def extent(self) -> tuple[Doubles, Doubles]:
        """Its centroid, and its half extent with room for any far lobe."""
        centre, half = extent(self.ml, self.view.frame.nodes)
        return centre, np.maximum(half, 0.85 * np.abs(self._ends - centre).max(axis=0))

    @property
    def share_in_box(self) -> float:
        return float((self.ml * self.view.box).sum()) / self.volume_ml

    def dice(self, other: "Prediction") -> float:
        """Of two on the same frame."""
        return 2 * float(np.minimum(self.ml, other.ml).sum()) / (self.volume_ml + other.volume_ml)

    def nearest(self, position: Doubles) -> tuple[tuple[int, ...], float]:
        """The node inside it that is nearest to `position`, and how many mm away that is."""
        z, y, x = (self.view.frame.nodes - position[:, None]) ** 2
        i, j, k = int(z.argmin()), int(y.argmin()), int(x.argmin())
        if not self.inside[i, j, k]:
            squares = np.where(self.inside, z[:, None, None] + y[:, None] + x, np.inf)
            i, j, k = map(int, np.unravel_index(squares.argmin(), squares.shape))
        return (i, j, k), float(z[i] + y[j] + x[k]) ** 0.5

    def holding(self, seeds: Bools) -> Self:
        """With every piece put out that holds no seed."""
        kept = pieces_holding(self.inside, seeds)
        near = spread(kept, np.full(3, 3)) & (kept | ~self.inside)
        return replace(self, logits=np.where(near, self.logits, self.logits.clip(None, _OUTSIDE)))

    def logits_on(self, frame: Frame) -> Floats:
        """At the nodes of another frame."""
        return self._logits_at(list(frame.nodes))

    def shares(self, grid: Grid, samples_per_node: float = 2.5) -> tuple[Window, Floats]:
        """Its chance, averaged over each voxel of the image near it."""
        order, frame = grid.patient_order, self.view.frame
        voxel_mm, back = grid.spacing_mm[order], np.argsort(order)
        margin_mm = 2.5 * frame.spacing
        low, high = ((self._ends + np.outer([-1, 1], margin_mm)) / voxel_mm)[:, back]
        window = grid.clip(np.floor(low), np.ceil(high) + 1)

        spans = [window[axis] for axis in order]
        parts = np.ceil(samples_per_node * voxel_mm / frame.spacing - 0.01).astype(int).clip(1)
        samples = [
            ((np.arange(span.start * n, span.stop * n) + 0.5) / n - 0.5) * mm
            for span, n, mm in zip(spans, parts, voxel_mm, strict=True)
        ]
        shares = chance(self._logits_at(samples))
        if parts.max() > 1:
            shares = transform(shares, list(map(_averaging, spans, parts))).clip(0, 1)
        return window, np.ascontiguousarray(shares.transpose(back))

    @cached_property
    def _ends(self) -> Doubles:
        """The positions of its first and its last node along each axis (2 x 3)."""
        used = (self.inside.any(axis=others) for others in ((1, 2), (0, 2), (0, 1)))
        nodes = self.view.frame.nodes
        return np.transpose([at[i][[0, -1]] for at, i in zip(nodes, used, strict=True)])

    def _logits_at(self, positions: Sequence[Doubles]) -> Floats:
        """They are interpolated along each axis, and fall off beyond the frame."""
        matrices = []
        for at, nodes, gaps in zip(
            positions, self.view.frame.nodes, self.view.frame.gaps, strict=True
        ):
            beyond = [nodes[0] - gaps[0], *nodes, nodes[-1] + gaps[-1]]
            steps = np.interp(at, beyond, [STEPS[0] - 1, *STEPS, STEPS[-1] + 1])
            matrices.append(np.maximum(0, 1 - abs(steps[:, None] - STEPS)).astype(np.float32))
        return transform(self.logits - _OUTSIDE, matrices) + np.float32(_OUTSIDE)


def chance(logits: Floats) -> Floats:
    """Twice as steep as the odds, so that a wide and faint doubt adds no volume."""
    chances: Floats = np.tanh(logits)
    chances += 1
    chances /= 2
    return chances


def _averaging(span: slice, parts: int) -> Floats:
    """The matrix that takes `parts` points in each voxel of `span` to their mean."""
    return np.asarray(np.repeat(np.eye(span.stop - span.start), parts, axis=1) / parts, np.float32)
