"""Which preselected regions are probably normal uptake."""

from collections.abc import Sequence

import numpy as np

from petvol.anatomy.body import Body, ellipsoid
from petvol.anatomy.brain import is_brain
from petvol.anatomy.hot_region import HotRegion
from petvol.anatomy.kidneys import is_kidney, locate_kidneys
from petvol.anatomy.liver import Liver, locate_liver
from petvol.core import Bools, Doubles, Image, Mask

# Where the middles of brain, heart and bladder may lie:
# mm above an adult's liver dome, then backwards and leftwards as `Body.bearing` gives them.
_HEAD = (265, 600), (-1, 1), (-1, 1)
_CHEST = (-40, 80), (-0.65, -0.05), (0.05, 0.55)
_PELVIS = (-470, -270), (-0.65, 0.05), (-0.18, 0.18)
_KIDNEY_MM = 70  # from its centre
_URINE = 15  # times soft tissue's uptake, at least


def label_organs(image: Image, regions: Sequence[Mask]) -> list[str | None]:
    """Name the regions that are probably normal uptake, from PET alone.

    A region is named only if its place, shape and uptake all fit, and no lesion is seen to be
    joined to it. Places are measured from the liver, so a scan without one gets no names.

    Parameters
    ----------
    image
        A PET scan in any unit that is proportional to uptake.
    regions
        Connected regions above a threshold, as `petvol.measurement.preselect` gives them.

    Returns
    -------
    list of str or None
        For each region "brain", "heart", "kidney" or "bladder", or `None` where in doubt.

    Raises
    ------
    PetvolError
        If a region is on another grid.

    Examples
    --------
    >>> import numpy as np
    >>> from petvol import Grid, Image, Mask, anatomy
    >>> grid = Grid.axial((40, 40, 40), (8, 8, 8))
    >>> hot = np.pad(np.ones((8, 8, 8)), 16)
    >>> anatomy.label_organs(Image(1 + 9 * hot, grid), [Mask.from_array(hot, grid)])
    [None]
    """
    for region in regions:
        image.grid.require_same(region.grid)
    names: list[str | None] = [None] * len(regions)
    body = Body.of(image)
    if not (regions and (liver := locate_liver(body))):
        return names
    middles = [[(s.start + s.stop - 1) / 2 for s in region.window] for region in regions]
    places = body.place(image.grid.to_patient(middles))
    position = np.column_stack([(places[:, 0] - liver.dome_mm) / liver.size, *body.bearing(places)])

    def candidates(chosen: Bools) -> dict[int, HotRegion]:
        numbers = np.flatnonzero(chosen).tolist()
        return {n: HotRegion(regions[n], image, body) for n in numbers if regions[n]}

    head, chest, pelvis = (candidates(_within(position, z)) for z in (_HEAD, _CHEST, _PELVIS))
    kidneys = locate_kidneys(liver)
    near = [np.linalg.norm(places - kidney, axis=1) < _KIDNEY_MM for kidney in kidneys]
    flanks = candidates(np.any(near, axis=0))
    found = {
        "brain": [n for n, region in head.items() if is_brain(region, liver)],
        "heart": [n for n, region in chest.items() if _is_heart(region, liver)],
        "kidney": [n for n, region in flanks.items() if is_kidney(region, liver, kidneys)],
        "bladder": _bladder(pelvis, liver),
    }
    for organ, numbers in found.items():
        for number in numbers:
            names[number] = organ
    return names


def _within(position: Doubles, zone: tuple[tuple[float, float], ...]) -> Bools:
    low, high = np.transpose(zone)
    return np.asarray(((position > low) & (position < high)).all(axis=1))


def _is_heart(region: HotRegion, liver: Liver) -> bool:
    """Whether it is a left ventricle: a smooth wall round a pool of blood."""
    if not 50 < region.mask.volume_ml / liver.size**3 < 500:
        return False
    shortest, _, longest = region.radii_mm / liver.size
    cavity = region.body.at(region.centre + ellipsoid((12, 12, 12))).min()
    return bool(
        shortest > 26
        and longest < 70
        and 0.3 < region.solidity < 0.8
        and 1.5 < cavity < 0.7 * np.median(region.values)
        and region.protruding_ml(1.2) < 0.4
        and not region.has_hot_focus()
    )


def _bladder(pelvis: dict[int, HotRegion], liver: Liver) -> list[int]:
    """The hottest large region, if it is one smooth pool that reaches the front of the pelvis."""
    large = {n: c.values.max() for n, c in pelvis.items() if c.mask.volume_ml > 20 * liver.size**3}
    if not large:
        return []
    number = max(large, key=large.__getitem__)
    region, peak = pelvis[number], large.pop(number)
    is_bladder = (
        peak > max(_URINE, 1.5 * max(large.values(), default=0))
        and region.body.bearing(region.places)[0].min() < -0.35
        and region.solidity > 0.85
        and region.protruding_ml(1.3) < 1.2
        and not region.has_second_peak()
    )
    return [number] if is_bladder else []
