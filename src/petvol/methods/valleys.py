"""Whether the valleys within an outline divide it into separate structures."""

from collections.abc import Sequence

import numpy as np

from petvol.core import Bools, Floats, Ints
from petvol.methods.basins import Basins, root

Node = tuple[int, ...]

_SHALLOW = 2 / 3  # a pass above this share of the lower summit's height
_DEEP = 0.2  # a pass below this share of the geometric mean of the two summits' heights
_BULK = 0.75  # of the outline's total uptake
_NECK = 0.8  # the area where two parts meet, over the smaller one's volume to the power of 2/3


class Valleys:
    """Joins the basins of an outline from the highest pass down. It answers one question only.

    `ml` is the volume of the outline at each node, and 0 outside it.
    """

    def __init__(self, uptake: Floats, ml: Floats) -> None:
        self._uptake, self._ml = uptake * (ml > 0), ml
        self._basins = Basins.of(self._uptake, self._uptake > 0)
        self._heights = self._uptake.take(self._basins.summits).tolist()
        self._parents = list(range(len(self._heights)))

    def hotter_than(self, seeds: Sequence[Node]) -> Bools:
        """The structures that are hotter than one that holds a seed, and apart from it."""
        meant = {int(self._basins.labels[seed]) for seed in seeds}
        foreign: set[int] = set()
        for high, low, saddle in self._basins.meetings(self._parents):
            if low in meant and high not in meant | foreign and self._are_apart(high, low, saddle):
                foreign.add(high)
            if low not in foreign and not (high in foreign and low in meant):
                self._parents[low] = high
                meant |= {high} if low in meant else set()
        return np.isin(self._groups(), list(foreign)) if foreign else np.zeros(self._ml.shape, bool)

    def structure_at(self, node: Node, other: Node | None) -> Bools:
        """The structure at `node`, if it is apart from the one at `other`, or else from any."""
        own, *others = (int(self._basins.labels[each]) for each in (node, other) if each)
        for high, low, saddle in self._basins.meetings(self._parents):
            if {own, *others} <= {high, low} and self._are_apart(high, low, saddle):
                return np.asarray((self._groups() == own) & (own not in others))
            self._parents[low] = high
            own, *others = (high if each == low else each for each in (own, *others))
        return np.zeros(self._ml.shape, bool)

    def _are_apart(self, high: int, low: int, saddle: float) -> bool:
        """Whether two groups of basins are two structures, and not nodules of one patchy mass.

        A deep valley always parts them, and a shallow one never does. Between the two, they are
        apart if their tops above the valley hold most of the uptake, or if they meet in a neck.
        """
        if saddle > _SHALLOW * self._heights[low]:
            return False
        if saddle < _DEEP * np.sqrt(self._heights[low] * self._heights[high]):
            return True
        groups, ml, area = self._groups(), self._ml, 0.0
        first, second = groups == high, groups == low
        uptake = self._uptake * ml
        if uptake[(first | second) & (self._uptake > saddle)].sum() > _BULK * uptake.sum():
            return True
        for axis in range(3):
            a, b, volumes = first.swapaxes(0, axis), second.swapaxes(0, axis), ml.swapaxes(0, axis)
            area += float((volumes[1:][(a[:-1] & b[1:]) | (b[:-1] & a[1:])] ** (2 / 3)).sum())
        return bool(area < _NECK * min(ml[first].sum(), ml[second].sum()) ** (2 / 3))

    def _groups(self) -> Ints:
        """For each node of the outline, the highest basin of its group so far; elsewhere -1."""
        roots = [root(self._parents, each) for each in range(len(self._parents))]
        return np.where(self._ml > 0, np.array([*roots, -1])[self._basins.labels], -1)
