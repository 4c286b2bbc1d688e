"""Scans of a phantom, each with the truth on its own grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from threadpoolctl import threadpool_limits

from petvol.core import Floats, Image, Mask, PetvolError, Point, Source, Unit, Window
from petvol.core.grid import as_point
from petvol.simulation.phantoms.scene import Insert, Phantom
from petvol.simulation.phantoms.shapes import occupancy
from petvol.simulation.scanner.acquisition import Sinogram, acquire, count_rate
from petvol.simulation.scanner.models import Scanner, preset
from petvol.simulation.scanner.reconstruction import reconstruct

MAX_MINUTES = 600


@dataclass(frozen=True)
class Truth:
    """What is known of one sphere or tumour. Points are in LPS mm."""

    name: str
    mask: Mask
    """The voxels that are at least half inside."""
    volume_ml: float
    """The true volume within the image, not rounded to voxels."""
    centre: Point
    click: Point
    """A point on its uptake."""
    diameter_mm: float | None

    @classmethod
    def of(cls, insert: Insert, image: Image) -> Self:
        window, share = occupancy(insert.shape, image.grid)
        return cls.of_share(insert.name, image, window, share, insert.diameter_mm)

    @classmethod
    def of_share(
        cls, name: str, image: Image, window: Window, share: Floats, diameter_mm: float | None
    ) -> Self:
        """The truth of an object that fills the fraction `share` of each voxel of `window`."""
        if not share.any():
            raise PetvolError(f"'{name}' lies outside the scanner's field. Move it back.")
        grid, part = image.grid, image.grid.crop(window)
        centre = np.average(np.argwhere(share), axis=0, weights=share[share > 0])
        # The click is at the 75th percentile of uptake, to avoid both the maximum and a cold core.
        inside = share >= min(0.5, share.max())
        ranked = np.argwhere(inside)[np.argsort(image.array[window][inside])]
        return cls(
            name,
            Mask.from_array(share >= 0.5, grid, window),
            float(share.sum()) * grid.voxel_ml,
            as_point(part.to_patient(centre)),
            as_point(part.to_patient(ranked[len(ranked) * 3 // 4])),
            diameter_mm,
        )


@dataclass(frozen=True)
class Scan:
    """One reconstruction of a phantom, as `simulate` gives it.

    Attributes
    ----------
    image
        In SUVbw.
    truths
        One for each sphere or tumour.
    scanner, minutes, voxels
        The scanner's name, the duration, and the name of the voxel size.
    """

    image: Image
    truths: tuple[Truth, ...]
    scanner: str
    minutes: float
    voxels: str


def simulate(
    phantom: Phantom,
    scanner: Scanner | str,
    *,
    minutes: Sequence[float] = (5,),
    voxels: Sequence[str] = ("small",),
    seed: int = 0,
) -> list[Scan]:
    """Acquire a phantom once, and reconstruct it for each duration and voxel size.

    Parameters
    ----------
    phantom
        From `nema`, `tumours` or `cylinder`.
    scanner
        A key of `SCANNERS`, or a `Scanner`.
    minutes
        The durations, which are cut from the one acquisition.
    voxels
        "small" or "large": names among the scanner's `voxels_mm`.
    seed
        Seeds the noise.

    Returns
    -------
    list of Scan
        By voxel size, and then by duration. Images are in SUVbw, with the background at 1.

    Raises
    ------
    PetvolError
        If the scanner or a voxel size is unknown, or a duration or the seed is out of range.

    Examples
    --------
    >>> from petvol import phantom
    >>> scans = phantom.simulate(phantom.nema(), "discovery-ls", minutes=[1, 5], voxels=["large"])
    >>> [scan.minutes for scan in scans], round(scans[0].truths[0].volume_ml)
    ([1, 5], 27)
    """
    if isinstance(scanner, str):
        scanner = preset(scanner)
    if unknown := set(voxels) - set(scanner.voxels_mm):
        known = " or ".join(scanner.voxels_mm)
        raise PetvolError(f"There is no voxel size '{unknown.pop()}'. Choose {known}.")
    if not all(0 < duration <= MAX_MINUTES for duration in minutes):
        raise PetvolError(
            f"The durations are {list(minutes)} minutes. Give each above 0, up to {MAX_MINUTES}."
        )
    if seed < 0:
        raise PetvolError(f"The seed is {seed}. Give 0 or more.")

    with threadpool_limits(1):  # threads only slow down these many small matrix products
        sinograms = acquire(count_rate(phantom, scanner), minutes, np.random.default_rng(seed))
        return [
            _scan(phantom, scanner, sinograms[duration], duration, size)
            for size in dict.fromkeys(voxels)
            for duration in dict.fromkeys(minutes)
        ]


def _scan(phantom: Phantom, scanner: Scanner, counts: Sinogram, minutes: float, size: str) -> Scan:
    array, grid = reconstruct(counts, scanner, phantom, scanner.voxels_mm[size])
    source = Source(
        derivation=(("Origin", f"Simulated: {minutes:g} min, background at SUV 1"),),
        scanner=f"Simulated {scanner.name}",
        reconstruction=scanner.reconstruction,
    )
    image = Image(array, grid, Unit.SUV_BW, source)
    truths = tuple(Truth.of(insert, image) for insert in phantom.targets)
    return Scan(image, truths, scanner.name, minutes, size)
