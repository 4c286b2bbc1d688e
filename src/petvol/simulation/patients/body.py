"""A whole body: a trunk from real organ maps, completed with a head, limbs and small organs."""

from dataclasses import dataclass

import numpy as np

from petvol.core import Doubles
from petvol.simulation.patients import atlas
from petvol.simulation.patients.atlas import VOXEL_MM, Labels
from petvol.simulation.patients.canvas import ORIGIN_MM, OUTSIDE, SOFT, Canvas
from petvol.simulation.patients.head import Head, draw_head
from petvol.simulation.patients.limbs import draw_arms, draw_legs
from petvol.simulation.patients.shapes import along, ellipsoid, log_uniform, lumpy, tube
from petvol.simulation.patients.tissues import Tissue, among
from petvol.simulation.patients.trunk import SIDES, Trunk, draw_trunk

_POINTS_PER_TISSUE = 2000
_GIVE_WAY = SOFT | among(Tissue.SMALL_BOWEL, Tissue.COLON)


@dataclass(frozen=True, eq=False)
class Body:
    """An anatomy without uptake. It is slow to build, and can serve many patients."""

    canvas: Canvas
    trunk: Trunk
    head: Head
    arms: list[Doubles]
    legs: list[Doubles]
    female: bool
    bladder_neck: Doubles
    nodal_chains: list[Doubles]
    """Paths along which lymph nodes lie."""
    points: dict[Tissue, Doubles]
    """A random sample of the positions of each tissue that the body has."""

    def point_in(self, rng: np.random.Generator, *tissues: Tissue) -> Doubles:
        """A random position in one of these tissues, or in muscle if the body has none of them."""
        present = [t for t in tissues if t in self.points] or [Tissue.MUSCLE]
        points = self.points[present[rng.integers(len(present))]]
        return np.asarray(points[rng.integers(len(points))] + rng.uniform(-1.5, 1.5, 3))


def build_body(seed: int) -> Body:
    """The body of this seed, which is always the same."""
    rng = np.random.default_rng([seed, 0])
    canvas, fat_mm, female = Canvas(), log_uniform(rng, 4, 45), bool(rng.random() < 0.45)
    trunk = draw_trunk(canvas, rng, fat_mm)
    head = draw_head(canvas, rng, trunk.frame, fat_mm)
    arms = draw_arms(canvas, rng, trunk.frame, fat_mm)
    legs = draw_legs(canvas, rng, trunk.frame, fat_mm)
    bladder_neck = trunk.pubis + np.array([10, 34, 0]) + rng.normal(0, (4, 3, 2))
    (_draw_female_organs if female else _draw_male_organs)(canvas, rng, trunk, bladder_neck)
    anus = bladder_neck + np.array([[-25, 42, 0], [-52, 52, 0]])
    canvas.paint(tube(anus, 10), Tissue.ANAL_CANAL, _GIVE_WAY)
    thymus = atlas.centre(trunk.frame, "sternum", z=325) + np.array([0, 22, 0])
    canvas.paint([lumpy(rng, thymus, (30, 10, 20), 0.1, np.eye(3))], Tissue.THYMUS, SOFT)
    _draw_skin(canvas.labels)
    chains = [*head.nodes, *_nodal_chains(trunk.frame, arms)]
    points = _sample_points(canvas.labels, rng)
    return Body(canvas, trunk, head, arms, legs, female, bladder_neck, chains, points)


def _draw_male_organs(
    canvas: Canvas, rng: np.random.Generator, trunk: Trunk, bladder_neck: Doubles
) -> None:
    radii = np.array([19, 17, 22]) * rng.uniform(0.8, 1.35)
    if rng.random() < 0.85:
        prostate = lumpy(rng, bladder_neck + np.array([3 - radii[0], 5, 0]), radii, 0.05, np.eye(3))
        canvas.paint([prostate], Tissue.PROSTATE, _GIVE_WAY | among(Tissue.BLADDER))
    scrotum = trunk.pubis + rng.uniform((-100, -45, -8), (-65, -5, 8))
    penis = tube([bladder_neck - (50, 0, 0), trunk.pubis - (25, 35, 0), scrotum - (0, 35, 0)], 12)
    canvas.paint([ellipsoid(scrotum, (36, 26, 34))], Tissue.FAT, OUTSIDE)
    canvas.paint(penis, Tissue.FAT, OUTSIDE, grow_mm=3)
    canvas.paint(penis, Tissue.VESSEL, SOFT, grow_mm=-3)
    for side in (-1, 1):
        testis = ellipsoid(scrotum + np.array([rng.normal(0, 5), 0, 15 * side]), (21, 14, 13))
        canvas.paint([testis], Tissue.TESTIS)


def _draw_female_organs(
    canvas: Canvas, rng: np.random.Generator, trunk: Trunk, bladder_neck: Doubles
) -> None:
    cervix = bladder_neck + np.array([22, 36, 0])
    fundus = cervix + rng.uniform((35, -35, -18), (60, 15, 18))
    uterus = tube([bladder_neck + np.array([-25, 16, 0]), cervix, fundus], [6, 14, 23])
    canvas.paint(uterus, Tissue.UTERUS, _GIVE_WAY)
    size_mm = rng.uniform(35, 70)
    sternum = atlas.centre(trunk.frame, "sternum", z=rng.uniform(245, 290))
    for side in (-1, 1):
        centre = sternum + np.array([0, 6 - size_mm / 4, (65 + size_mm / 2) * side])
        breast = [ellipsoid(centre, (size_mm * 1.1, size_mm * 0.85, size_mm))]
        canvas.paint(breast, Tissue.FAT, OUTSIDE)
        canvas.paint(breast, Tissue.BREAST, among(Tissue.FAT), grow_mm=-size_mm / 4)


def _draw_skin(labels: Labels) -> None:
    air = labels == Tissue.AIR
    beside_air = np.zeros_like(air)
    for axis in range(3):
        near, outside = np.moveaxis(beside_air, axis, 0), np.moveaxis(air, axis, 0)
        near[1:] |= outside[:-1]
        near[:-1] |= outside[1:]
    labels[beside_air & ~air] = Tissue.SKIN


def _nodal_chains(frame: str, arms: list[Doubles]) -> list[Doubles]:
    def beside(organ: str, heights: tuple[float, ...], offset: tuple[float, ...]) -> Doubles:
        return np.array([atlas.centre(frame, organ, z=z) + offset for z in heights])

    carina = atlas.centre(frame, "trachea", z=325)
    chains = [
        beside("aorta", (120, 90, 60), (0, -45, 10)),  # mesenteric
        carina + np.array([[30, -35, 10], [0, -15, 22], [-25, 5, 0]]),  # to the subcarinal nodes
    ]
    for (name, side), arm in zip(SIDES.items(), arms, strict=True):
        paratracheal = beside("trachea", (385, 345), (0, -5, 17 * side))
        hilar = carina + np.array([[-12, 0, 35 * side], [-38, 8, 52 * side]])
        axillary = arm[0] + np.array([[-25, -25, -55 * side], [-55, -8, -20 * side]])
        iliac = beside(f"iliac_artery_{name}", (0, -45, -90, -130), (0, 4, 5 * side))
        chains += [
            np.vstack([paratracheal, hilar]),
            np.vstack([axillary, along(axillary, 1) + np.array([-45, 0, 5 * side])]),
            beside("aorta", (150, 110, 75, 45), (0, 3, 18 * side)),
            np.vstack([iliac, iliac[-1] + np.array([-50, -15, 0])]),
            iliac[1:3] + np.array([[-10, 22, 0], [-15, 35, -3 * side]]),  # obturator
        ]
    return chains


def _sample_points(labels: Labels, rng: np.random.Generator) -> dict[Tissue, Doubles]:
    coarse = labels[::2, ::2, ::2]
    voxels = rng.permutation(np.flatnonzero(coarse))
    tissues, points = coarse.ravel()[voxels], {}
    for tissue in Tissue:
        if len(chosen := voxels[tissues == tissue][:_POINTS_PER_TISSUE]):
            index = np.column_stack(np.unravel_index(chosen, coarse.shape))
            points[tissue] = index * 2 * VOXEL_MM + ORIGIN_MM
    return points
