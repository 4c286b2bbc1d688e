"""Find and name the spheres in a scan of the NEMA IEC body phantom."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from scipy.special import ndtr

from petvol.core import Doubles, Image, PetvolError, Point
from petvol.core.grid import as_point
from petvol.phantom.ring import Ring, candidate_rings, find_blobs
from petvol.phantom.sphere_fit import (
    Model,
    Patch,
    SphereFit,
    along_and_across,
    blurred_ball,
    lengths,
)
from petvol.simulation.phantoms.iec import LUNG_RADIUS_MM, NEMA_DIAMETERS_MM, WALL_MM

_OFF_PLANE_MM = 33.0
_OFF_RING_MM = 12.0
_LUNG_CLEARANCE_MM = LUNG_RADIUS_MM + 7
_START_SIGMA_MM = 3.0
_SIZE_TOLERANCE_MM = 8.0
_LEAST_PLAY_MM = 0.25
"""No phantom holds its spheres on their seats more exactly than this, along any axis."""
_CLEAR = 5.0
"""Standard errors by which a sphere must stand out to be placed by its own uptake."""
_PLAIN = 8.0
_FAINT = 2.0
"""Enough just where the ring says that a sphere belongs."""
_IRREGULAR_ORDER = 25.0
"""The gain in chi-squared needed to believe that the spheres are not in order of size."""
_FIXED = (0, 0, 0, 0, 0)


@dataclass(frozen=True)
class FoundSphere:
    """A sphere's centre in LPS mm, its diameter, and whether it is colder than its background."""

    centre: Point
    diameter_mm: float
    cold: bool = False
    faint: bool = False
    """Too weak to be placed by its own uptake: its centre comes from the other spheres."""


def locate_spheres(image: Image) -> tuple[FoundSphere, ...]:
    """Find the spheres in a scan of the NEMA IEC phantom.

    The phantom may lie any way, with its spheres in any order, hot or cold, and up to 30 mm off
    their plane.

    Parameters
    ----------
    image
        An attenuation-corrected PET, in any unit.

    Returns
    -------
    tuple of FoundSphere
        Largest first. One that is not there is left out.

    Raises
    ------
    PetvolError
        If fewer than three spheres are visible, or the voxels are larger than the smallest.

    Examples
    --------
    >>> import petvol
    >>> from petvol import phantom
    >>> [round(sphere.diameter_mm) for sphere in phantom.locate_spheres(petvol.read("scan"))]
    [37, 28, 22, 17, 13, 10]
    """
    if (voxel_mm := image.grid.spacing_mm.max()) > min(NEMA_DIAMETERS_MM):
        raise PetvolError(
            f"Voxels of {voxel_mm:.3g} mm are larger than the smallest sphere. Check the image's "
            "spacing, or reconstruct it finer."
        )
    blobs, scores = find_blobs(image)
    for ring in islice(candidate_rings(blobs, scores), 3):
        if spheres := _Search(image, ring).spheres(blobs):
            return tuple(sorted(spheres, key=lambda sphere: -sphere.diameter_mm))
    raise PetvolError(
        f"No NEMA spheres were found in {image.source.path or 'the image'}: it has no three "
        "spheres of 10 to 37 mm on a ring 114 mm across. Check that this is the phantom's "
        "attenuation-corrected PET; for another phantom, give a mask of its objects as the truth."
    )


@dataclass(frozen=True)
class _Search:
    """Fits round one ring. Their parameters are x, y, z, the diameter and the blur's sigma."""

    image: Image
    ring: Ring

    def spheres(self, blobs: Doubles) -> list[FoundSphere]:
        """Explore each seat, name what is there, and fit again with the sizes known."""
        seen = {
            seat: fit for seat, at in enumerate(self.ring.seats) if (fit := self.explore(at, blobs))
        }
        if len(seen) < 3:
            return []
        clearest = max(seen.values(), key=lambda fit: (fit.amplitude > 0, fit.significance))
        sphere = _sphere(self.ring.axis)
        sigma = self.fit(sphere, clearest.parameters, (3, 3, 3, 5, 2.5), quick=True).parameters[4]
        seen = {seat: fit for seat, fit in seen.items() if _is_filled(fit, clearest)}
        sizes = self.name(seen, sigma)
        if not (_is_convincing(seen) and _suits(seen, sizes)):
            return []
        fits = {
            seat: self.fit(sphere, [*fit.centre, sizes[seat], sigma], (5, 5, 5, 0, 0))
            for seat, fit in seen.items()
        }
        ring, centres = _settle(fits)
        spheres = [
            FoundSphere(as_point(centre), sizes[seat], cold=fits[seat].amplitude < 0)
            for seat, centre in zip(fits, centres, strict=True)
        ]
        for seat, at in enumerate(ring.seats):
            if seat not in seen and self.holds(at):
                fit = self.fit(_ball, [*at, sizes[seat], sigma], _FIXED)
                if fit.significance > _FAINT and _is_filled(fit, clearest):
                    spheres.append(FoundSphere(as_point(at), sizes[seat], fit.amplitude < 0, True))
        return spheres

    def explore(self, seat: Doubles, blobs: Doubles) -> SphereFit | None:
        """A sphere of any size on a seat or straight off it, if one stands out."""
        along, across = along_and_across(blobs - seat, self.ring.axis)
        nearby = blobs[(np.abs(along) < _OFF_PLANE_MM) & (across < _OFF_RING_MM)]
        for start in filter(self.holds, [*nearby[:1], seat]):
            patch = self.patch(start, max(NEMA_DIAMETERS_MM))
            guess = min(
                (patch.fit(_ball, [*start, d, _START_SIGMA_MM], _FIXED) for d in (13, 22, 34)),
                key=lambda fit: fit.misfit,
            )
            fit = self.fit(
                _ball, guess.parameters, (7, 7, 7, guess.parameters[3] / 3, 0), quick=True
            )
            if fit.significance > _CLEAR and self.holds(fit.centre):
                return fit
        return None

    def name(self, seen: dict[int, SphereFit], sigma_mm: float) -> list[float]:
        """Each seat's diameter: in order of size either way round, unless the fits object."""
        costs = np.zeros((6, 6))
        for seat, fit in seen.items():
            patch = self.patch(fit.centre, fit.parameters[3] + _SIZE_TOLERANCE_MM)
            trials = [
                patch.fit(_sphere(self.ring.axis), [*fit.centre, diameter, sigma_mm], _FIXED)
                for diameter in NEMA_DIAMETERS_MM
            ]
            best = min(trials, key=lambda trial: trial.misfit)
            costs[seat] = [(trial.misfit - best.misfit) / best.variance for trial in trials]
        seats = np.arange(6)
        regular = min(
            ((first + way * seats) % 6 for first in seats for way in (1, -1)),
            key=lambda order: costs[seats, order].sum(),
        )
        free = linear_sum_assignment(costs)[1]
        gain = costs[seats, regular].sum() - costs[seats, free].sum()
        expected, best_fitting = ([NEMA_DIAMETERS_MM[i] for i in way] for way in (regular, free))
        in_order = _suits(seen, expected) and _ranked(seen, expected) == expected
        return expected if in_order or gain < _IRREGULAR_ORDER else _ranked(seen, best_fitting)

    def fit(
        self, model: Model, start: ArrayLike, leeway: Sequence[float], quick: bool = False
    ) -> SphereFit:
        start = np.asarray(start)
        return self.patch(start[:3], start[3] + leeway[3]).fit(model, start, leeway, quick)

    def patch(self, centre: Doubles, diameter_mm: float) -> Patch:
        """A sphere and its surroundings, short of the lung insert and the next sphere."""
        middle, axis = self.ring.centre, self.ring.axis
        return Patch.around(
            self.image,
            centre,
            min(diameter_mm / 2 + 12, 28),
            lambda points: along_and_across(points - middle, axis)[1] > _LUNG_CLEARANCE_MM,
        )

    def holds(self, point: Doubles) -> bool:
        index = np.rint(self.image.grid.to_index(point))
        return bool(((index >= 0) & (index < self.image.grid.shape)).all())


def _suits(seen: dict[int, SphereFit], sizes: list[float]) -> bool:
    return all(abs(fit.parameters[3] - sizes[i]) <= _SIZE_TOLERANCE_MM for i, fit in seen.items())


def _ranked(seen: dict[int, SphereFit], sizes: list[float]) -> list[float]:
    """`sizes`, with those of the hot spheres dealt out again by the activity that each holds.

    Blur hides a small sphere's width, but keeps its total.
    """
    totals = {i: f.amplitude * f.parameters[3] ** 3 for i, f in seen.items() if f.amplitude > 0}
    hot = sorted(totals, key=totals.__getitem__)
    dealt = dict(zip(hot, sorted(sizes[seat] for seat in hot), strict=True))
    return [dealt.get(seat, size) for seat, size in enumerate(sizes)]


def _is_convincing(seen: dict[int, SphereFit]) -> bool:
    """Three blobs may lie on a ring by chance, so if there are no more, each must be plain."""
    return len(seen) > 3 or sum(fit.significance > _PLAIN for fit in seen.values()) == 3


def _is_filled(fit: SphereFit, clearest: SphereFit) -> bool:
    """Whether this is more than a ripple of the reconstruction, which a long scan would show."""
    if fit.amplitude < 0:
        return -fit.amplitude > 0.4 * fit.level > 0.002 * abs(clearest.amplitude)
    return fit.amplitude > max(0.25 * fit.level, 0.03 * abs(clearest.amplitude))


def _settle(fits: dict[int, SphereFit]) -> tuple[Ring, Doubles]:
    """The ring through the fitted centres, and the centres drawn towards their seats.

    Each is drawn as far as its own noise outweighs the play seen in this phantom's mounting
    (empirical Bayes). A sphere that is plainly off its seat neither moves nor tilts the ring.
    """
    seats, centres = list(fits), np.array([fit.centre for fit in fits.values()])
    noise = np.array([np.mean(fit.errors[:3] ** 2) for fit in fits.values()])
    gaps = np.zeros(len(fits))
    for _ in range(20):
        ring = Ring.through(seats, centres, 1 / (noise + _LEAST_PLAY_MM**2 + gaps))
        gaps = lengths(centres - ring.seats[seats]) ** 2 / 3
    play = max(float(np.median(gaps)), _LEAST_PLAY_MM**2)
    pull = np.where(gaps < 6 * (noise + play), noise / (noise + play), 0)
    return ring, centres + pull[:, None] * (ring.seats[seats] - centres)


def _ball(parameters: Doubles, points: Doubles) -> list[Doubles]:
    """Tells whether anything is there, which a model that assumes a wall cannot."""
    ball = blurred_ball(lengths(points - parameters[:3]), parameters[3], parameters[4])
    return [np.ones_like(ball), ball]


def _sphere(axis: Doubles) -> Model:
    """A ball in a cold wall, with a thin stem that may leave it towards either end of `axis`.

    Without the wall, a hot sphere would fit too small and a cold one too large.
    """

    def model(parameters: Doubles, points: Doubles) -> list[Doubles]:
        diameter, sigma = parameters[3:]
        along, across = along_and_across(points - parameters[:3], axis)
        distance = lengths(points - parameters[:3])
        filling = blurred_ball(distance, diameter, sigma)
        wall = blurred_ball(distance, diameter + 2 * WALL_MM, sigma) - filling
        line = np.exp(-(across**2) / (2 * sigma**2 + 2))
        stems = [line * ndtr((way * along - diameter / 2) / sigma) for way in (1, -1)]
        return [1 - wall, filling, *stems]

    return model
