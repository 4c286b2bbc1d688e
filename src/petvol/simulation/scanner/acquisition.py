"""From a phantom to the counts that a scanner records."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from petvol.core import Floats
from petvol.core.separable import gaussian
from petvol.simulation.phantoms.scene import Phantom, centred_grid
from petvol.simulation.scanner.models import Scanner
from petvol.simulation.scanner.projector import ForwardProjector, as_columns, blur

WATER_PER_MM = 0.0096
_SCATTER_FWHM_MM = 150.0
_END_PLANE_EFFICIENCY = 0.3


@dataclass(frozen=True, eq=False)
class Sinogram:
    """Counts, whose expectation is `efficiency` x line integral + `additive`.

    Each field holds an array for each subset: (view, time bin, radial bin, plane).
    """

    counts: list[Floats]
    efficiency: list[Floats]
    additive: list[Floats]
    radius_mm: float


def count_rate(
    phantom: Phantom, scanner: Scanner, *, paint_mm: float = 2.0, unseen_mm: Floats | None = None
) -> Sinogram:
    """The expected counts in one minute, with attenuation, scatter and randoms.

    The phantom is sampled on voxels of `paint_mm`. For a block cut from a body, `unseen_mm` gives
    each view's path through the rest of it: tissue of uptake 1, which causes all the attenuation.
    """
    layers = int(np.ceil(scanner.plane_mm / paint_mm - 0.1))
    planes, rows, columns = phantom.grid((scanner.plane_mm, paint_mm, paint_mm)).shape
    spacing_mm = (scanner.plane_mm / layers, paint_mm, paint_mm)
    grid = centred_grid((planes * layers, rows, columns), spacing_mm)
    uptake, density = phantom.paint(grid, samples=1)
    axial_mm, transaxial_mm = scanner.resolution_mm
    uptake = blur(uptake, grid, float(np.hypot(axial_mm, phantom.motion_mm)), transaxial_mm)
    uptake, density = (
        as_columns(volume.reshape(planes, layers, rows, columns).mean(axis=1))
        for volume in (uptake, density)
    )

    largest_mm = max(paint_mm, *(x for _, _, x in scanner.voxels_mm.values()))
    radius_mm = float(np.hypot(*phantom.field_mm[1:]) / 2 + 2 * largest_mm + scanner.bin_mm)
    projector = ForwardProjector(grid, scanner, radius_mm)
    # One bed position: sensitivity falls from the middle plane to the ends.
    profile = np.interp(np.linspace(-1, 1, planes) ** 2, [0, 1], [1, _END_PLANE_EFFICIENCY])
    per_mm = scanner.sensitivity / scanner.views * scanner.bin_mm * scanner.plane_mm / 1000
    spread = gaussian(projector.bins[1], scanner.bin_mm, _SCATTER_FWHM_MM)
    rate = Sinogram([], [], [], radius_mm)
    for subset in range(scanner.subsets):
        efficiency = (per_mm * profile).astype(np.float32).reshape(1, 1, 1, -1)
        if unseen_mm is None:
            water_mm = projector.forward(density, subset).sum(axis=1, keepdims=True)
        else:
            water_mm = unseen_mm[subset :: scanner.subsets].reshape(-1, 1, 1, 1)
        efficiency = efficiency * np.exp(-WATER_PER_MM * water_mm)
        trues = efficiency * projector.forward(uptake, subset)
        additive = scanner.scatter * (spread @ trues) + scanner.randoms * trues.mean()
        if unseen_mm is not None:
            additive += efficiency * water_mm / projector.bins[0]
        rate.counts.append(trues + additive)
        rate.efficiency.append(efficiency)
        rate.additive.append(additive)
    return rate


def acquire(
    rate: Sinogram, minutes: Sequence[float], rng: np.random.Generator
) -> dict[float, Sinogram]:
    """Poisson counts for each duration. A longer scan includes the counts of the shorter."""
    sinograms = {}
    counts, elapsed = [np.zeros_like(expected) for expected in rate.counts], 0.0
    for duration in sorted(set(minutes)):
        counts = [
            so_far + rng.poisson(expected * (duration - elapsed)).astype(np.float32)
            for so_far, expected in zip(counts, rate.counts, strict=True)
        ]
        sinograms[duration] = replace(
            rate,
            counts=counts,
            efficiency=[part * np.float32(duration) for part in rate.efficiency],
            additive=[part * np.float32(duration) for part in rate.additive],
        )
        elapsed = duration
    return sinograms
