"""From a click to a settled outline: look widely, close in, then forget the click."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from petvol.core import Bools, Doubles, Floats
from petvol.measurement.morphology import label, spread
from petvol.methods.fraction.network import Answer, Network
from petvol.methods.fraction.view import FINEST_MM, WIDE_MM, Frame, View, extent

_MOST_LOOKS = 5
_EDGE_MM = 6.0
_HOPELESS = -3.0  # log odds below which the wide look is not worth following
_NEAR_NODES, _SETTLED_NODES = 3.0, 0.35


@dataclass(frozen=True, eq=False)
class Look:
    view: View
    marker: Doubles
    answer: Answer

    @cached_property
    def piece(self) -> Bools:
        """The nodes of the lesion: of the pieces that the network outlined, the nearest."""
        labels = label((self.answer.logits > 0) & (self.view.valid > 0.5))
        if not labels.any():
            return labels > 0
        return np.asarray(labels == labels[self._nearest(labels > 0, self.marker)])

    @cached_property
    def logits(self) -> Floats:
        """The network's logits, with every other piece put out."""
        others = (self.answer.logits > 0) & ~self.piece & (self.view.valid > 0.5)
        near = spread(self.piece, np.full(3, 3)) & ~others
        return np.where(near, self.answer.logits, np.minimum(self.answer.logits, -8))

    @cached_property
    def weights(self) -> Floats:
        """How far each node counts as lesion. Unlike `piece`, it changes smoothly."""
        return np.asarray((1 + np.tanh(self.logits)) / 2 * self.view.valid)

    @property
    def volume_ml(self) -> float:
        return float(self.weights.sum() * self.view.frame.spacing.prod()) / 1000

    def reaches(self, click: Doubles) -> bool:
        """Whether the click is on the lesion or on its blurred edge."""
        if not self.piece.any():
            return False
        frame = self.view.frame
        nearest = frame.nodes[range(3), self._nearest(self.piece, click)]
        return bool(np.linalg.norm(nearest - click) <= _EDGE_MM + frame.spacing.max())

    def holds(self, position: Doubles) -> bool:
        return bool(self.piece[self._nearest(np.ones_like(self.piece), position)])

    def finds(self, click: Doubles) -> bool:
        return self.answer.present > 0 and self.reaches(click)

    @cached_property
    def next_frame(self) -> Frame:
        """The frame that fits the lesion as it was seen here, with room for any far lobe."""
        frame = self.view.frame
        centre, half = extent(self.weights, frame.nodes)
        spans = [nodes[i] for nodes, i in zip(frame.nodes, np.nonzero(self.piece), strict=True)]
        reach = np.abs(np.array(spans) - centre[:, None]).max(axis=1)
        return Frame.around(centre, np.maximum(half, 0.85 * reach))

    @property
    def heart(self) -> Doubles:
        """The centroid or, if that is outside the lesion, the lesion's nearest node to it."""
        frame, centre = self.view.frame, self.next_frame.centre
        nearest = frame.nodes[range(3), self._nearest(self.piece, centre)]
        return centre if (np.abs(nearest - centre) <= frame.spacing).all() else nearest

    @property
    def drift(self) -> float:
        """How many nodes the frame's faces must still move."""
        return float(
            (
                np.abs(self.next_frame.nodes - self.view.frame.nodes).T / self.view.frame.spacing
            ).max()
        )

    def _nearest(self, among: Bools, position: Doubles) -> tuple[int, ...]:
        z, y, x = (self.view.frame.nodes - position[:, None]) ** 2
        distance = np.where(among, z[:, None, None] + y[:, None] + x, np.inf)
        return tuple(int(i) for i in np.unravel_index(distance.argmin(), among.shape))


@dataclass(frozen=True, eq=False)
class Observer:
    """A network and the image that it looks at, whose first axis is the axial one."""

    network: Network
    array: Floats
    voxel_mm: Doubles

    def find(self, click: Doubles, *, insist: bool = False) -> Look | None:
        """The last look at the lesion, or None on background.

        With `insist`, the most likely lesion, however unlikely it is.
        """
        starts = [Frame.cubic(click, FINEST_MM)]
        wide = self._look(Frame.cubic(click, WIDE_MM), click)
        if wide.answer.present > _HOPELESS and wide.reaches(click):
            starts.insert(0 if wide.finds(click) else 1, wide.next_frame)
        for start in starts:
            if (look := self._close_in(start, click)).finds(click):
                break
        if not (look.finds(click) or (insist and look.reaches(click))):
            return None
        return self._settle(look, click)

    def refine(self, rough: Doubles) -> Look | None:
        """The last look at the lesion that is roughly these positions (n x 3), if there is one."""
        centre, half = rough.mean(axis=0), np.sqrt(5 * rough.var(axis=0))
        middle = rough[np.linalg.norm(rough - centre, axis=1).argmin()]
        look = self._look(Frame.around(centre, half), middle)
        return self._settle(look, look.heart) if look.finds(middle) else None

    def _settle(self, look: Look, click: Doubles) -> Look:
        """From here the lesion itself places frame and marker, so that all clicks end alike."""
        for _ in range(_MOST_LOOKS):
            again = self._look(look.next_frame, look.heart)
            if not again.reaches(click):
                return look
            look = again
            if look.drift < _SETTLED_NODES:
                break
        last = self._look(look.next_frame, look.heart, both_ways=True)
        return last if last.reaches(click) else look

    def _close_in(self, frame: Frame, click: Doubles) -> Look:
        for _ in range(_MOST_LOOKS):
            look = self._look(frame, click)
            if not look.reaches(click) or look.drift < _NEAR_NODES:
                break
            frame = look.next_frame
        return look

    def _look(self, frame: Frame, marker: Doubles, *, both_ways: bool = False) -> Look:
        view = View.of(self.array, self.voxel_mm, frame, marker)
        return Look(view, marker, self.network.answer(view, both_ways=both_ways))
