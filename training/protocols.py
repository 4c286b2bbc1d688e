"""Random scanners and reconstructions: the range of imaging that the network must cope with."""

from dataclasses import dataclass, replace

import numpy as np

from petvol.core import Floats, Grid
from petvol.phantom.acquisition import acquire, count_rate
from petvol.phantom.projector import blur
from petvol.phantom.reconstruction import reconstruct
from petvol.phantom.scanners import Scanner
from petvol.phantom.scene import Phantom

_MOST_PIXELS = 72
_BODY_MM = 300


@dataclass(frozen=True)
class Protocol:
    scanner: Scanner
    field_mm: float
    """The width of the block that is imaged. The rest of the body only adds counts."""
    unseen_mm: float
    noise: float
    """Roughly the background's coefficient of variation."""
    reconstructed: bool
    """Otherwise blur and white noise, as in digital test objects."""


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def log_normal(
    rng: np.random.Generator, median: float, spread: float, low: float, high: float
) -> float:
    while not low <= (value := median * np.exp(rng.normal(0, spread))) <= high:
        pass
    return float(value)


def draw_protocol(rng: np.random.Generator, field_mm: float, sharp: bool) -> Protocol:
    """A `sharp` one models the resolution in full and hardly filters, so that edges overshoot."""
    finest = field_mm / _MOST_PIXELS
    if field_mm < 90 and rng.random() < 0.05:
        pixel = rng.uniform(1, 1.6)
        field_mm = min(field_mm, _MOST_PIXELS * pixel)
    else:
        pixel = log_uniform(rng, np.clip(finest, 1.6, 5), 5.6)
    slice_mm = pixel if rng.random() < 0.35 else rng.uniform(np.clip(finest, 1.5, 4.5), 5)

    resolution = rng.triangular(2.8, 4.6, 7.2)
    if sharp:
        smoothing = 0 if rng.random() < 0.4 else rng.uniform(1.5, 5)
    else:
        smoothing = 0 if rng.random() < 0.22 else rng.triangular(1.5, 5, 9.5)
    axial_smoothing = rng.choice([smoothing, 0, rng.uniform(2, 7)], p=[0.68, 0.16, 0.16])
    # OSEM converges by updates over the activity along a line, so a short line stands in for
    # many updates, and for time of flight.
    updates = log_normal(rng, 85 if sharp else 58, 0.6, 14, 260)
    iterations = int(np.clip(np.ceil(updates * field_mm / _BODY_MM / 8), 3, 7))
    line_mm = max(field_mm, 8 * iterations * _BODY_MM / updates)

    noise = log_normal(rng, 0.125, 0.55, 0.03, 0.45)
    width, depth = np.hypot(pixel, 0.9 * smoothing), np.hypot(slice_mm, 1.5 * axial_smoothing)
    if sharp:  # the model smooths the noise
        width, depth = np.hypot(width, 0.7 * resolution), np.hypot(depth, resolution)
    scanner = Scanner(
        "random",
        "",
        {"only": (slice_mm, pixel, pixel)},
        resolution_mm=(resolution * log_uniform(rng, 0.8, 1.25), resolution),
        sensitivity=400 * iterations * updates**0.35 / (noise**2 * width**1.7 * depth),
        iterations=iterations,
        subsets=8,
        filter_mm=(axial_smoothing, smoothing),
        modelled=_modelled(rng, sharp),
        views=8 * int(np.clip(np.ceil(field_mm / pixel / 11), 4, 6)),
        bin_mm=pixel * rng.uniform(0.55 if 3 < pixel < 2 * finest + 3 else 0.9, 1.05),
        scatter=0,
        randoms=0,
    )
    return Protocol(scanner, field_mm, line_mm - field_mm + 5, noise, rng.random() > 0.05)


def _modelled(rng: np.random.Generator, sharp: bool) -> float:
    if sharp:
        return rng.uniform(0.85, 1.15)
    return rng.uniform(0.5, 1.05) if rng.random() < 0.33 else 0


def image(rng: np.random.Generator, phantom: Phantom, protocol: Protocol) -> tuple[Floats, Grid]:
    scanner = protocol.scanner
    voxel_mm = scanner.voxels_mm["only"]
    if not protocol.reconstructed:
        grid = phantom.grid(voxel_mm)
        array = blur(phantom.paint(grid)[0], grid, *[rng.uniform(0, 9)] * 2)
        noise = rng.choice([0, protocol.noise]) * rng.standard_normal(grid.shape, np.float32)
        return (array + noise * array ** rng.choice([0, 0.5])).astype(np.float32), grid
    scanner = replace(scanner, sensitivity=scanner.sensitivity * log_uniform(rng, 0.7, 1.4))
    paint_mm = max(1.8, protocol.field_mm / 60)
    rate = count_rate(phantom, scanner, paint_mm=paint_mm, unseen_mm=protocol.unseen_mm)
    return reconstruct(acquire(rate, [1], rng)[1], scanner, phantom, voxel_mm)
