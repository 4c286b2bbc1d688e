"""Scans of one real body at several visits, with known lesions, motion and normal uptake.

The motion is made of analytic parts: organs that slide along the chest wall with the breath, arms
and a head that turn about their joints, and a bent spine. The registration knows none of these.
"""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np
from anatomy_builders import pose, posed, with_lesions
from scipy import ndimage
from scipy.special import expit

import petvol
from petvol import Grid, Image
from petvol.anatomy.organs import body_map_of
from petvol.core.separable import gaussian, transform
from petvol.measurement.morphology import ball

BODIES = {
    "whole-body": ("whole-body/image", {}, [((55, 35, -792), 85)]),
    "thorax": (
        "thorax/pet",
        {},
        [((-40, -18, -120), 58), ((18, 10, -115), 25), ((-13, -40, 12), 42)],
    ),
    "cervix": ("cervix/pet", {}, [((-3, 60, 88), 30), ((-3, 44, 82), 18)]),
    "psma": ("psma/pet.nii.gz", {"unit": "SUVbw", "tracer": "PSMA"}, []),
}
"""Each body's path, its reading options, and balls that enclose its own disease."""
SITES = ("lung base", "lung", "liver", "bone", "node", "arm", "soft tissue")


def smoothed(array, grid, fwhm_mm):
    filters = [gaussian(n, mm, fwhm_mm) for n, mm in zip(grid.shape, grid.spacing_mm, strict=True)]
    return transform(np.ascontiguousarray(array, np.float32), filters)


@dataclass(frozen=True, eq=False)
class Body:
    """A real scan, and the landmarks by which it is moved. Its organs come from the network."""

    image: Image
    disease: list

    @classmethod
    def read(cls, data, name):
        path, options, disease = BODIES[name]
        return cls(petvol.read(data / path, **options), disease)

    @cached_property
    def map(self):
        return body_map_of(self.image)

    def points(self, *classes):
        inside = np.any([self.map.is_class(name) for name in classes], axis=0)
        return self.map.lattice.grid.to_patient(np.argwhere(inside))

    def share(self, *classes, margin=1):
        """Each voxel's share of these organs, with a margin for their blur."""
        inside = np.any([self.map.is_class(name) for name in classes], axis=0)
        inside = ndimage.maximum_filter(inside, 2 * margin + 1)
        soft = smoothed(inside, self.map.lattice.grid, 8)
        return self.map.lattice.linear(soft, self.image.grid.whole)

    @cached_property
    def chest(self):
        """The lungs' middle, half width and half depth; and the heights of the dome and apex."""
        lungs = self.points("right lung", "left lung")
        low, high = np.percentile(lungs, (0.5, 99.5), axis=0)
        dome = np.percentile(self.points("liver")[:, 2], 99)
        return (low + high) / 2, (high - low)[:2] / 2, dome, high[2]

    @cached_property
    def smooth(self):
        """The scan with part of its own noise removed, so that each visit can have its own."""
        return smoothed(self.image.array, self.image.grid, 5)

    @cached_property
    def soft_tissue(self):
        return float(
            np.median(self.image.array[self.share("other", margin=0) * self.smooth > 0.25])
        )

    @cached_property
    def liver(self):
        return float(np.median(self.smooth[self.share("liver", margin=0) > 0.9]))

    @cached_property
    def tumour(self):
        """The uptake of the body's own disease, above that of the tissue round it."""
        excess, grid = np.zeros_like(self.smooth), self.image.grid
        for at, radius_mm in self.disease:
            inside = ball(grid, at, radius_mm).array
            rim = ball(grid, at, radius_mm + 8).array & ~inside
            level = np.median(self.smooth[rim & (self.smooth > 0.2)])
            excess = np.maximum(excess, smoothed(inside, grid, 6) * (self.smooth - level).clip(0))
        return excess

    @cached_property
    def organs(self):
        """The organs whose normal uptake varies: of the heart the ventricles, and no liver."""
        shares = {name: self.share(name) for name in ("heart", "bladder", "kidney", "bowel")}
        grid = self.image.grid
        z = grid.to_patient(np.outer(range(grid.shape[0]), (1, 0, 0)))[:, 2, None, None]
        shares["heart"] *= expit((self.chest[2] + 50 - z) / 5)
        outside_liver = 1 - self.share("liver", margin=0)
        return {name: share * outside_liver for name, share in shares.items()}

    @cache  # noqa: B019, since there are only four bodies
    def places(self, site):
        """Points where a lesion of this site can lie, clear of hot organs and the scan's ends."""
        grid, uptake = self.map.lattice.grid, self.map.uptake
        middle, (half_width, _), dome, apex = self.chest
        classes = {
            "lung base": ("right lung",),
            "lung": ("right lung", "left lung"),
            "node": ("nodes above the diaphragm", "nodes below the diaphragm"),
            "arm": ("other", "muscle"),
            "soft tissue": ("other", "muscle"),
        }.get(site, (site,))
        inside = np.any([self.map.is_class(name) for name in classes], axis=0)
        inside = ndimage.minimum_filter(inside, 5 if site == "liver" else 1)
        hot = self.map.lattice.resample(self.smooth) > max(4, 1.6 * self.liver * (site == "liver"))
        hot |= self.map.is_class("heart") | (self.map.lattice.resample(self.tumour) > 0.3)
        inside &= ~ndimage.maximum_filter(hot, 11) & (ndimage.minimum_filter(uptake, 5) > 0.2)
        points = grid.to_patient(np.argwhere(inside))
        x, _, z = points.T
        low, high = np.sort(self.image.grid.corners[:, 2])[[0, -1]]
        kept = (z > low + 45) & (z < high - 45)
        if site == "lung base":
            kept &= (z > dome) & (z < dome + 35)
        if site == "arm":
            kept &= (np.abs(x - middle[0]) > half_width + 30) & (z > apex)
        return points[kept]


@dataclass(frozen=True)
class Motion:
    breath_mm: float = 0
    """How far the diaphragm moves towards the head."""
    arms_deg: tuple = ((0, 0, 0), (0, 0, 0))
    head_deg: tuple = (0, 0, 0)
    bend_mm: tuple = (0, 0, 0)
    rigid: np.ndarray = field(default_factory=lambda: np.eye(4))

    @classmethod
    def random(cls, body, rng):
        centre = body.image.grid.corners.mean(axis=0)
        shift, degrees = rng.uniform(-1, 1, (2, 3)) * [(60, 60, 600), (2, 2, 5)]
        return cls(
            rng.uniform(-30, 30),
            rng.uniform(-1, 1, (2, 3)) * (10, 10, 0),
            rng.uniform(-1, 1, 3) * (5, 3, 8),
            rng.uniform(-1, 1, 3) * (8, 5, 0),
            pose(shift, degrees, centre),
        )

    def shift(self, body, points):
        """How far the tissue that now lies at each point has come, before the rigid motion."""
        middle, (half_width, half_depth), dome, apex = body.chest
        x, y, z = (points - (*middle[:2], 0)).T
        height = np.interp(
            z - self.breath_mm, (dome - 330, dome - 60, dome + 15, apex), (0, 1, 1, 0)
        )
        inside = expit((1.15 - np.hypot(x / half_width, y / half_depth)) / 0.08)
        spine = np.exp(-0.5 * (x / 25) ** 2 - 0.5 * ((y - 0.65 * half_depth) / 30) ** 2)
        breath = self.breath_mm * height
        shift = np.outer(breath * inside * (1 - spine), (0, 0, 1))
        shift[:, 1] += 0.2 * breath * expit(-y / 40)
        for side, degrees in zip((-1, 1), self.arms_deg, strict=True):
            shoulder = (middle[0] + side * (half_width + 30), middle[1], apex - 10)
            arm = expit((side * x - half_width + 10) / 12) * expit((z - apex + 20) / 20)
            shift += arm[:, None] * (posed(points, pose(0, degrees, shoulder)) - points)
        head = expit((z - apex - 60) / 20) * expit((half_width - 30 - np.abs(x)) / 10)
        turned = posed(points, pose(0, self.head_deg, (*middle[:2], apex + 40)))
        shift += head[:, None] * (turned - points)
        return shift + np.outer(np.cos((z - dome) / 200), self.bend_mm)

    def moved(self, body, points):
        """Where points of the body lie after the motion."""
        points = found = np.array(points, float).reshape(-1, 3)
        for _ in range(80):
            found = (found + points + self.shift(body, found)) / 2
        return posed(found, self.rigid)


STILL = Motion()


def scan(
    body, lesions=(), *, tumour=1.0, motion=STILL, spacing_mm=None, scale=1.0, normal=None, seed=0
):
    """A visit's scan, with fresh noise.

    `lesions` are spheres, `(centre, radius_mm, suv)`, placed on the body before the `motion`.
    `tumour` multiplies the body's own disease, and `normal` the uptake of some of `body.organs`.
    """
    array, source = body.smooth - (1 - tumour) * body.tumour, body.image.grid
    excess = (body.smooth - body.tumour - 0.7 * body.liver).clip(0)
    for name, factor in (normal or {}).items():
        array = array + (factor - 1) * body.organs[name] * excess
    spacing_mm = source.spacing_mm if spacing_mm is None else np.array(spacing_mm, float)
    low, high = source.corners.min(axis=0), source.corners.max(axis=0)
    shape = (np.minimum(high - low, (560, 420, np.inf))[::-1] // spacing_mm).astype(int) + 1
    centre = posed((*body.chest[0][:2], (low[2] + high[2]) / 2), motion.rigid)
    grid = Grid.axial(shape, spacing_mm, centre - ((shape - 1) * spacing_mm / 2)[::-1])

    # The motion is worked out at every second voxel, and interpolated.
    sparse = np.indices(shape // 2 + 1).reshape(3, -1).T * 2
    points = posed(grid.to_patient(sparse), np.linalg.inv(motion.rigid))
    index = source.to_index(points - motion.shift(body, points)).T.reshape(3, *(shape // 2 + 1))
    filling = [
        (1 - np.abs(np.arange(n)[:, None] / 2 - np.arange(n // 2 + 1))).clip(0) for n in shape
    ]
    index = [transform(each, filling) for each in index]
    array = ndimage.map_coordinates(array, index, order=1, mode="nearest")
    image = Image(array, grid, body.image.unit, replace(body.image.source, dicom=None))
    moved = [(motion.moved(body, at)[0], *rest) for at, *rest in lesions]
    array = with_lesions(image, moved).array

    grain = smoothed(np.random.default_rng(seed).standard_normal(shape, np.float32), grid, 6)
    noise = 0.1 * np.sqrt(body.liver * array.clip(0)) * grain / grain.std()
    return replace(image, array=scale * (array + noise).clip(0))


def analysed(image):
    """A scan's lesions by the whole-body protocol, with no reader."""
    request = petvol.pipeline.Request("", petvol.pipeline.WholeBody())
    return petvol.pipeline.analyse(request, image).layers[0].lesions
