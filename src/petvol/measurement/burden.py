"""Whole-body tumour burden: candidate regions, their totals, and PERCIST's liver reference."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from petvol.core import Doubles, Floats, Image, Mask, NoSuvError, PetvolError, Point, Unit
from petvol.core.grid import format_point
from petvol.measurement.extent import centroid, greatest_distance_mm
from petvol.measurement.morphology import ball
from petvol.measurement.pieces import pieces
from petvol.measurement.uptake import REFERENCE_RADIUS_MM, require_suv_bw


@dataclass(frozen=True)
class Burden:
    """Totals over lesions, in which no voxel counts twice."""

    lesions: int
    volume_ml: float
    tlg: float
    dmax_mm: float | None
    """The greatest distance between two lesions' centroids; `None` for fewer than two."""


@dataclass(frozen=True)
class ReferenceUptake:
    """SUL in one of PERCIST's reference regions."""

    mean: float
    sd: float
    threshold: float
    """The least SULpeak that is measurable: 1.5 x mean + 2 SD, or in the aorta 2 x mean + 2 SD."""


def preselect(image: Image, suv: float = 4.0, min_ml: float = 3.0) -> list[Mask]:
    """Find the hot regions of a whole-body scan, normal uptake among them.

    Parameters
    ----------
    image
        In SUVbw.
    suv
        The least SUVbw of a region's voxels.
    min_ml
        The least volume of a region, in mL.

    Returns
    -------
    list of Mask
        The 26-connected regions, from head to feet.

    Raises
    ------
    NoSuvError
        If the image is in another unit.
    PetvolError
        If the series lacks slices other than the head's, `suv` is not positive, or `min_ml` is
        negative.

    References
    ----------
    Boellaard et al. 2024, the benchmark protocol for total metabolic tumour volume.

    Examples
    --------
    >>> import petvol
    >>> from petvol import measurement
    >>> image = petvol.Image([[[5, 5, 5, 1, 9]]], petvol.Grid.axial((1, 1, 5), 11), "SUVbw")
    >>> [region.voxels for region in measurement.preselect(image)]  # 1.3 mL each
    [3]
    """
    require_suv_bw(image, f"Preselecting at SUV {suv:g}")
    require_whole_series(image)
    if not (suv > 0 and min_ml >= 0):
        raise PetvolError(f"Cannot preselect at SUV {suv} and {min_ml} mL. Give positive numbers.")
    regions = []
    # No region crosses a slice without uptake, so each run of slices is labelled alone.
    has_uptake = np.fmax.reduce(image.array, axis=(1, 2)) >= suv
    for start, stop in np.flatnonzero(np.diff(has_uptake, prepend=0, append=0)).reshape(-1, 2):
        slab = (slice(int(start), int(stop)), *image.grid.whole[1:])
        hot = Mask.from_array(image.array[slab] >= suv, image.grid, slab)
        regions += pieces(hot, min_ml)
    return sorted(regions, key=lambda region: np.round(centroid(region)[::-1], 3).tolist())[::-1]


def require_whole_series(image: Image) -> None:
    """Refuse a series that lacks slices other than the head's."""
    if (partial := image.source.partial) and not image.source.head_removed:
        raise PetvolError(
            f"Only {partial[0]} of the series' {partial[1]} slices are present, and the headers "
            "do not show that only the head was removed, so a whole-body total would lack lesions. "
            "Copy or export the whole series again, or outline single lesions."
        )


def total_burden(image: Image, masks: Sequence[Mask]) -> Burden:
    """Add up lesions, counting no voxel twice.

    Parameters
    ----------
    image
        The scan. TLG is in its unit times mL.
    masks
        On the image's grid. Empty ones are left out.

    Returns
    -------
    Burden
        The number of lesions, their volume and TLG, and Dmax.

    Raises
    ------
    PetvolError
        If a mask is on another grid, or holds a voxel that is not finite.

    Examples
    --------
    >>> import petvol
    >>> from petvol import measurement
    >>> image = petvol.Image([[[5, 5, 1, 1, 9]]], petvol.Grid.axial((1, 1, 5), 10), "SUVbw")
    >>> burden = measurement.total_burden(image, measurement.preselect(image, min_ml=0))
    >>> burden.lesions, round(burden.volume_ml), round(burden.tlg), burden.dmax_mm
    (2, 3, 19, 35.0)
    """
    lesions = [mask for mask in masks if mask]
    voxels, uptake = 0, 0.0
    counted = np.zeros(image.grid.shape, dtype=bool)  # only the pages in use take memory
    for lesion in lesions:
        image.grid.require_same(lesion.grid)
        new = image.array[lesion.window][lesion.block & ~counted[lesion.window]]
        counted[lesion.window] |= lesion.block
        voxels += new.size
        uptake += float(new.sum(dtype=np.float64))
    if not np.isfinite(uptake):
        raise PetvolError(
            "Some voxels of the lesions hold no finite number. "
            "Remove those lesions, or export the image again."
        )
    centroids = np.array([centroid(mask) for mask in lesions])
    return Burden(
        lesions=len(lesions),
        volume_ml=voxels * image.grid.voxel_ml,
        tlg=uptake * image.grid.voxel_ml,
        dmax_mm=greatest_distance_mm(centroids) if len(lesions) > 1 else None,
    )


def liver_reference(sul: Image, at: Point) -> ReferenceUptake:
    """Measure PERCIST's sphere of 3 cm at a point. `anatomy.find_liver` finds one.

    Parameters
    ----------
    sul
        A scan in SUL, as `petvol.read(path, suv="lbm")` gives it.
    at
        A point in the liver's right lobe, in LPS mm. Whether it is in the liver is not checked.

    Returns
    -------
    ReferenceUptake
        The mean and sample SD of SUL, and the least SULpeak that is measurable.

    Raises
    ------
    NoSuvError
        If the image is in another unit.
    PetvolError
        If the sphere leaves the image, or holds no uptake.

    Examples
    --------
    >>> import numpy as np
    >>> from petvol import Grid, Image, measurement
    >>> sul = Image(np.full((20, 20, 20), 2), Grid.axial((20, 20, 20), 4, (0, 0, 0)), "SUVlbm")
    >>> measurement.liver_reference(sul, (40, 40, 40))
    ReferenceUptake(mean=2.0, sd=0.0, threshold=3.0)
    """
    if sul.unit != Unit.SUV_LBM:
        raise NoSuvError(
            f"PERCIST needs SUL, but the image's unit is {sul.unit}. Convert it to SUVlbm first."
        )
    sphere = ball(sul.grid, at, REFERENCE_RADIUS_MM)
    values = sul.array[sphere.window][sphere.block].astype(np.float64)
    index, reach = sul.grid.to_index(at), REFERENCE_RADIUS_MM / sul.grid.spacing_mm
    fits = ((index - reach >= -0.5) & (index + reach + 0.5 <= sul.grid.shape)).all()
    if not (fits and values.size > 1 and np.isfinite(values).all() and values.mean() > 0):
        raise PetvolError(
            f"A sphere of 3 cm at {format_point(at)} extends outside the image or holds no "
            "uptake. Give a point in the middle of the liver's right lobe."
        )
    return reference_uptake(values, "liver")


def reference_uptake(sul: Floats | Doubles, organ: str) -> ReferenceUptake:
    """The mean, SD and PERCIST threshold of the SUL values in a region of the liver or aorta."""
    mean = float(sul.mean(dtype=np.float64))
    sd = float(sul.std(ddof=sul.size > 1, dtype=np.float64))
    return ReferenceUptake(mean, sd, {"liver": 1.5, "aorta": 2}[organ] * mean + 2 * sd)
