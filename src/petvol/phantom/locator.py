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
    filling_and_wall,
    lengths,
)
from petvol.simulation.phantoms.iec import LUNG_RADIUS_MM, NEMA_DIAMETERS_MM

_OFF_PLANE_MM = 33.0
_OFF_RING_MM = 12.0
_LUNG_CLEARANCE_MM = LUNG_RADIUS_MM + 7
_START_SIGMA_MM = 3.0
_SIZE_TOLERANCE_MM = 8.0
_MIN_SEAT_SD_MM = 0.25
"""The smallest SD, along any axis, of a real sphere's offset from its seat (nominal position)."""
_CLEAR_Z = 5.0
"""Standard errors by which a sphere must stand out to be placed by its own uptake."""
_DISTINCT_Z = 8.0
_FAINT_Z = 2.0
"""Standard errors by which a faint sphere must stand out when it is fitted exactly at its seat."""
_REORDER_CHI2 = 25.0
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
            "spacing, or reconstruct it with smaller voxels."
        )
    blobs, scores = find_blobs(image)
    for ring in islice(candidate_rings(blobs, scores), 3):
        if spheres := _RingSearch(image, ring).spheres(blobs):
            return tuple(sorted(spheres, key=lambda sphere: -sphere.diameter_mm))
    raise PetvolError(
        f"No NEMA spheres were found in {image.source.path or 'the image'}: it does not show "
        "three spheres of 10 to 37 mm on a ring 114 mm across. Check that this is the phantom's "
        "attenuation-corrected PET; for another phantom, give a mask of its objects as the truth."
    )


@dataclass(frozen=True)
class _RingSearch:
    """The sphere fits for one ring. Their parameters are x, y, z, diameter and the blur's sigma."""

    image: Image
    ring: Ring

    def spheres(self, blobs: Doubles) -> list[FoundSphere]:
        """Look for a sphere at each seat, assign the diameters, and refit with those fixed."""
        seen = {
            seat: fit for seat, at in enumerate(self.ring.seats) if (fit := self.detect(at, blobs))
        }
        if len(seen) < 3:
            return []
        clearest = max(seen.values(), key=lambda fit: (fit.amplitude > 0, fit.significance))
        sphere = _sphere(self.ring.axis)
        sigma = self.fit(sphere, clearest.parameters, (3, 3, 3, 5, 2.5), quick=True).parameters[4]
        seen = {seat: fit for seat, fit in seen.items() if _is_filled(fit, clearest)}
        sizes = self.assign_diameters(seen, sigma)
        if not (_is_convincing(seen) and _sizes_match(seen, sizes)):
            return []
        fits = {
            seat: self.fit(sphere, [*fit.centre, sizes[seat], sigma], (5, 5, 5, 0, 0))
            for seat, fit in seen.items()
        }
        ring, centres = _shrink_to_ring(fits)
        spheres = [
            FoundSphere(as_point(centre), sizes[seat], cold=fits[seat].amplitude < 0)
            for seat, centre in zip(fits, centres, strict=True)
        ]
        for seat, at in enumerate(ring.seats):
            if seat not in seen and self.image.grid.covers(at):
                fit = self.fit(_ball, [*at, sizes[seat], sigma], _FIXED)
                if fit.significance > _FAINT_Z and _is_filled(fit, clearest):
                    spheres.append(FoundSphere(as_point(at), sizes[seat], fit.amplitude < 0, True))
        return spheres

    def detect(self, seat: Doubles, blobs: Doubles) -> SphereFit | None:
        """Fit a sphere of any size at a seat or axially offset from it; `None` if none is seen."""
        along, across = along_and_across(blobs - seat, self.ring.axis)
        nearby = blobs[(np.abs(along) < _OFF_PLANE_MM) & (across < _OFF_RING_MM)]
        for start in filter(self.image.grid.covers, [*nearby[:1], seat]):
            patch = self.patch(start, max(NEMA_DIAMETERS_MM))
            guess = min(
                (patch.fit(_ball, [*start, d, _START_SIGMA_MM], _FIXED) for d in (13, 22, 34)),
                key=lambda fit: fit.misfit,
            )
            fit = self.fit(
                _ball, guess.parameters, (7, 7, 7, guess.parameters[3] / 3, 0), quick=True
            )
            if fit.significance > _CLEAR_Z and self.image.grid.covers(fit.centre):
                return fit
        return None

    def assign_diameters(self, seen: dict[int, SphereFit], sigma_mm: float) -> list[float]:
        """Each seat's diameter: in order of size, unless another order fits clearly better."""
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
        in_order = _sizes_match(seen, expected) and _ranked(seen, expected) == expected
        return expected if in_order or gain < _REORDER_CHI2 else _ranked(seen, best_fitting)

    def fit(
        self, model: Model, start: ArrayLike, leeway: Sequence[float], quick: bool = False
    ) -> SphereFit:
        start = np.asarray(start)
        return self.patch(start[:3], start[3] + leeway[3]).fit(model, start, leeway, quick)

    def patch(self, centre: Doubles, diameter_mm: float) -> Patch:
        """The voxels in and around a sphere, without the lung insert or the next sphere."""
        middle, axis = self.ring.centre, self.ring.axis
        return Patch.around(
            self.image,
            centre,
            min(diameter_mm / 2 + 12, 28),
            lambda points: along_and_across(points - middle, axis)[1] > _LUNG_CLEARANCE_MM,
        )


def _sizes_match(seen: dict[int, SphereFit], sizes: list[float]) -> bool:
    return all(abs(fit.parameters[3] - sizes[i]) <= _SIZE_TOLERANCE_MM for i, fit in seen.items())


def _ranked(seen: dict[int, SphereFit], sizes: list[float]) -> list[float]:
    """`sizes`, with those of the hot spheres reassigned in order of their total activity.

    Blur hides a small sphere's width, but preserves its total activity.
    """
    totals = {i: f.amplitude * f.parameters[3] ** 3 for i, f in seen.items() if f.amplitude > 0}
    hot = sorted(totals, key=totals.__getitem__)
    reassigned = dict(zip(hot, sorted(sizes[seat] for seat in hot), strict=True))
    return [reassigned.get(seat, size) for seat, size in enumerate(sizes)]


def _is_convincing(seen: dict[int, SphereFit]) -> bool:
    """Three blobs may lie on a ring by chance, so with only three, each must be distinct."""
    return len(seen) > 3 or sum(fit.significance > _DISTINCT_Z for fit in seen.values()) == 3


def _is_filled(fit: SphereFit, clearest: SphereFit) -> bool:
    """Whether the contrast exceeds that of the artefacts that a long scan makes significant."""
    if fit.amplitude < 0:
        return -fit.amplitude > 0.4 * fit.level > 0.002 * abs(clearest.amplitude)
    return fit.amplitude > max(0.25 * fit.level, 0.03 * abs(clearest.amplitude))


def _shrink_to_ring(fits: dict[int, SphereFit]) -> tuple[Ring, Doubles]:
    """The ring through the fitted centres, and the centres drawn towards their seats.

    This is empirical Bayes shrinkage: the noisier a fit is, relative to the spheres' scatter about
    their seats, the further it moves. A sphere far off its seat barely affects the ring.
    """
    seats, centres = list(fits), np.array([fit.centre for fit in fits.values()])
    noise = np.array([np.mean(fit.errors[:3] ** 2) for fit in fits.values()])
    gaps = np.zeros(len(fits))
    for _ in range(20):
        ring = Ring.through(seats, centres, 1 / (noise + _MIN_SEAT_SD_MM**2 + gaps))
        gaps = lengths(centres - ring.seats[seats]) ** 2 / 3
    scatter = max(float(np.median(gaps)), _MIN_SEAT_SD_MM**2)
    pull = np.where(gaps < 6 * (noise + scatter), noise / (noise + scatter), 0)
    return ring, centres + pull[:, None] * (ring.seats[seats] - centres)


def _ball(parameters: Doubles, points: Doubles) -> list[Doubles]:
    """A ball without a wall, for detection: a model with a wall presumes a sphere is there."""
    ball = blurred_ball(lengths(points - parameters[:3]), parameters[3], parameters[4])
    return [np.ones_like(ball), ball]


def _sphere(axis: Doubles) -> Model:
    """A ball in a cold wall, with a thin stem that may leave it towards either end of `axis`.

    Without the wall, a hot sphere would fit too small and a cold one too large.
    """

    def model(parameters: Doubles, points: Doubles) -> list[Doubles]:
        diameter, sigma = parameters[3:]
        along, across = along_and_across(points - parameters[:3], axis)
        filling, wall = filling_and_wall(lengths(points - parameters[:3]), diameter, sigma)
        line = np.exp(-(across**2) / (2 * sigma**2 + 2))
        stems = [line * ndtr((way * along - diameter / 2) / sigma) for way in (1, -1)]
        return [1 - wall, filling, *stems]

    return model
