"""A simulated reader, who clicks and places the background region differently each time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from petvol.core import Doubles, Mask, Point, RefusedError
from petvol.core.grid import as_point
from petvol.measurement.morphology import ball, dilate, fill_holes
from petvol.measurement.uptake import values_in
from petvol.methods import Prompt
from petvol.simulation.scan import Truth

_BACKGROUND_RADIUS_MM = 7.5
_BACKGROUND_GAP_MM = (15.0, 30.0)
"""The range of distances from the lesion to a background region's centre."""
_AIR_FRACTION = 0.1
_OUTLIER_FACTOR = 2.0
"""A region this many times hotter or colder than most is an organ or air, which readers avoid."""


@dataclass(frozen=True)
class SimulatedReader:
    prompt: Prompt
    truth: Truth | None
    rng: np.random.Generator

    def clicks(self, count: int) -> list[Point]:
        """Random voxels of the hotter half of the lesion."""
        lesion = self._lesion
        values = self.prompt.image.array[lesion.window][lesion.block]
        return self._choose(lesion.points[values >= np.median(values)], count)

    def backgrounds(self, count: int) -> list[Mask]:
        """Balls of 15 mm in the tissue round the lesion; none if the image holds no such tissue."""
        image, filled = self.prompt.image, fill_holes(self._lesion)
        near, far = (dilate(filled, gap) for gap in _BACKGROUND_GAP_MM)
        if not (shell := far - near):
            return []
        centres = self._choose(shell.points, 5 * count)
        regions = [ball(image.grid, centre, _BACKGROUND_RADIUS_MM) for centre in centres]
        means = np.array([values_in(image, region).mean() for region in regions]).clip(0)
        usual = np.median(means[means >= _AIR_FRACTION * np.percentile(means, 75)])
        outliers = (means > usual * _OUTLIER_FACTOR) | (means < usual / _OUTLIER_FACTOR)
        return [regions[index] for index in np.argsort(outliers, kind="stable")[:count]]

    @cached_property
    def _lesion(self) -> Mask:
        """The truth, or else the uptake that the click is on, or else the click's surroundings."""
        if self.truth and self.truth.mask:
            return self.truth.mask
        try:
            return self.prompt.region.extent
        except RefusedError:
            return ball(self.prompt.image.grid, self.prompt.at, _BACKGROUND_RADIUS_MM)

    def _choose(self, points: Doubles, count: int) -> list[Point]:
        return list(map(as_point, self.rng.choice(points, count, replace=len(points) < count)))
