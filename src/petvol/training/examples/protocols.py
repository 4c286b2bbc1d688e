"""Random scanners and reconstructions: the range of imaging that the network must cope with."""

import math
from dataclasses import dataclass

import numpy as np

from petvol.core import Doubles, Floats, Grid, Point
from petvol.methods.localiser.patch import resample
from petvol.simulation.phantoms.scene import Phantom
from petvol.simulation.scanner.acquisition import WATER_PER_MM, acquire, count_rate
from petvol.simulation.scanner.models import Scanner
from petvol.simulation.scanner.projector import blur
from petvol.simulation.scanner.reconstruction import reconstruct

MAX_VOXELS = 72
"""The largest size of a simulated image along any axis."""
_BODY_MM = 300


@dataclass(frozen=True)
class Sampling:
    """The parameters of a projector. Building one is slow, so several scans share it."""

    field_mm: float
    """The width of the block that is imaged. The rest of the body only adds counts."""
    voxel_mm: Point
    views: int
    subsets: int
    bin_mm: float

    @property
    def paint_mm(self) -> float:
        return max(1.8, self.field_mm / 60)


@dataclass(frozen=True, eq=False)
class ScanProtocol:
    sampling: Sampling
    scanner: Scanner
    unseen_mm: Floats
    """For each view, the body's length beyond the block."""
    noise: float
    """Roughly the background's coefficient of variation."""

    @property
    def fwhm_mm(self) -> float:
        """Roughly the image's transaxial resolution."""
        scanner = self.scanner
        unmodelled = scanner.resolution_mm[1] * (1 - 0.4 * min(scanner.modelled, 1))
        return math.hypot(unmodelled, scanner.filter_mm[1], self.sampling.voxel_mm[1] / 2)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def log_normal(
    rng: np.random.Generator, median: float, spread: float, low: float, high: float
) -> float:
    while not low <= (value := median * np.exp(rng.normal(0, spread))) <= high:
        pass
    return float(value)


def draw_voxel_mm(rng: np.random.Generator) -> Doubles:
    """The distances between the slices, rows and columns of a clinical scan."""
    pixel = rng.uniform(2, 5.6) if rng.random() < 0.6 else rng.uniform(3.8, 5.6)
    return np.array([rng.choice([min(pixel, 5), rng.uniform(2, 5)]), pixel, pixel])


def correlated_noise(rng: np.random.Generator, grid: Grid) -> Floats:
    """Noise of unit variance, with the spatial correlation of a random reconstruction."""
    across_mm = rng.uniform(1, 8)
    along_mm = rng.choice([across_mm, rng.uniform(0, 7)])
    grain = blur(rng.standard_normal(grid.shape, np.float32), grid, along_mm, across_mm)
    return np.asarray(grain / grain.std())


def draw_sampling(rng: np.random.Generator, field_mm: float) -> Sampling:
    if field_mm < 90 and rng.random() < 0.035:
        pixel = rng.uniform(1, 1.6)
        field_mm = min(field_mm, MAX_VOXELS * pixel)
    else:
        pixel = log_uniform(rng, max(1.6, field_mm / MAX_VOXELS), 5.6)
    finest = field_mm / MAX_VOXELS
    slice_mm = pixel if rng.random() < 0.35 else rng.uniform(max(1.5, finest), 5)
    subsets = int(rng.choice([5, 6, 7, 8, 10]))
    views = subsets * round(np.clip(field_mm / pixel, 32, 48) * rng.uniform(0.95, 1.2) / subsets)
    bin_mm = pixel * rng.uniform(0.55 if 3 < pixel < 2 * finest + 3 else 0.9, 1.05)
    if pixel < 2.6 and rng.random() < 0.4:  # pixels finer than the detectors
        bin_mm = rng.uniform(pixel, 3.4)
    return Sampling(field_mm, (slice_mm, pixel, pixel), views, subsets, bin_mm)


def draw_protocol(rng: np.random.Generator, sampling: Sampling) -> ScanProtocol:
    slice_mm, pixel, _ = sampling.voxel_mm
    resolution = rng.triangular(2.8, 4.5, 7.2)
    modelled = rng.triangular(0.5, 1, 1.2) if rng.random() < 0.5 else 0
    # Sites that use resolution modelling (PSF) apply less post-filtering.
    if rng.random() < (0.3 if modelled else 0.15):
        smoothing = 0.0
    else:
        smoothing = rng.triangular(1.5, 2.5, 8) if modelled else rng.triangular(1.5, 5, 9.5)
    axial_smoothing = rng.choice([smoothing, 0, rng.uniform(2, 7)], p=[0.72, 0.12, 0.16])
    # Oblique lines and rebinning share counts between neighbouring slices.
    axial_smoothing = np.hypot(axial_smoothing, slice_mm * max(0, rng.uniform(-0.8, 1.1)))

    # OSEM converges faster where a line of response crosses less activity. A smaller body thus
    # imitates more updates, or time of flight, and is quicker to simulate.
    updates = log_normal(rng, 80 if modelled else 58, 0.6, 14, 260)
    steps = np.clip(updates * sampling.field_mm / _BODY_MM * 1.2, 20, 36)
    iterations = int(np.ceil(steps / sampling.subsets))
    line_mm = max(sampling.field_mm, sampling.subsets * iterations * _BODY_MM / updates)
    angles = np.linspace(0, 2 * np.pi, sampling.views, endpoint=False) + rng.uniform(0, 2 * np.pi)
    lines_mm = line_mm * np.exp(rng.uniform(0, 0.3) * np.cos(angles))  # bodies are not round
    unseen_mm = np.maximum(lines_mm - sampling.field_mm, 0) + 5

    width = np.linalg.norm([pixel, 0.9 * smoothing, 0.7 * modelled * resolution])
    depth = np.linalg.norm([slice_mm, 1.5 * axial_smoothing, modelled * resolution])
    noise = log_normal(rng, 0.125 * np.sqrt(5.5 / width), 0.55, 0.03, 0.6)
    sensitivity = 400 * iterations * updates**0.35 / (noise**2 * width**1.7 * depth)
    scanner = Scanner(
        "random",
        "",
        {"only": sampling.voxel_mm},
        resolution_mm=(resolution * log_uniform(rng, 0.8, 1.25), resolution),
        sensitivity=sensitivity * np.exp(WATER_PER_MM * unseen_mm.mean()),  # undoes attenuation
        iterations=iterations,
        subsets=sampling.subsets,
        filter_mm=(axial_smoothing, smoothing),
        modelled=modelled,
        modelled_in_image=rng.random() < 0.6,
        views=sampling.views,
        bin_mm=sampling.bin_mm,
        scatter=0,
        randoms=0,
    )
    return ScanProtocol(sampling, scanner, unseen_mm.astype(np.float32), noise)


def image(
    rng: np.random.Generator, phantom: Phantom, protocol: ScanProtocol
) -> tuple[Floats, Grid, float]:
    """A scan of the phantom, its grid, and its resolution in mm."""
    sampling, scanner = protocol.sampling, protocol.scanner
    if rng.random() < 0.04:  # blur and white noise, as in digital test objects
        grid, fwhm_mm = phantom.grid(sampling.voxel_mm), rng.uniform(0, 9)
        array = blur(phantom.paint(grid)[0], grid, fwhm_mm, fwhm_mm)
        noise = rng.choice([0, protocol.noise]) * rng.standard_normal(grid.shape, np.float32)
        return (array + noise * array ** rng.choice([0, 0.5])).astype(np.float32), grid, fwhm_mm
    rate = count_rate(phantom, scanner, paint_mm=sampling.paint_mm, unseen_mm=protocol.unseen_mm)
    array, grid = reconstruct(acquire(rate, [1], rng)[1], scanner, phantom, sampling.voxel_mm)
    if scanner.filter_mm[1] < 4 and rng.random() < 0.12:
        array = _denoised(rng, array, grid, protocol.noise)
    if rng.random() < 0.04:
        array, grid = _resampled(rng, array, grid, phantom)
    return array, grid, protocol.fwhm_mm


def _denoised(rng: np.random.Generator, array: Floats, grid: Grid, noise: float) -> Floats:
    """Smoothed except at edges, to imitate a penalised reconstruction or a learned filter."""
    widths = [rng.uniform(4, 9)] * 2
    mean = blur(array, grid, *widths)
    variance = np.maximum(blur(array * array, grid, *widths) - mean * mean, 0)
    kept = variance / (variance + float(noise * rng.uniform(1, 3)) ** 2 * mean + 1e-9)
    return np.asarray(mean + kept * (array - mean))


def _resampled(
    rng: np.random.Generator, array: Floats, grid: Grid, phantom: Phantom
) -> tuple[Floats, Grid]:
    """The image resampled to cubic voxels, as research pipelines often do."""
    finest = max(1, max(phantom.field_mm) / MAX_VOXELS)
    other = phantom.grid((log_uniform(rng, finest, max(finest, 4)),) * 3)
    starts = (other.affine - grid.affine)[2::-1, 3]
    axes = zip(starts, other.spacing_mm, other.shape, strict=True)
    nodes = [start + step * np.arange(count) for start, step, count in axes]
    return resample(array, grid.spacing_mm, nodes, other.spacing_mm).clip(0), other
