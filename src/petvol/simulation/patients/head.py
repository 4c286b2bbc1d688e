"""The head and neck, which the organ maps lack."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from petvol.core import Bools, Doubles
from petvol.simulation.patients import atlas
from petvol.simulation.patients.canvas import OUTSIDE, SOFT, Canvas
from petvol.simulation.patients.shapes import Solid, ellipsoid, lumpy, rotation, tube
from petvol.simulation.patients.tissues import ORGANS, Tissue, among

Triple = tuple[float, float, float]

# Centres and radii in mm from the first cervical vertebra. A part off the midline has a twin.
_FLESH: list[tuple[Triple, Triple]] = [
    ((80, -3, 0), (74, 97, 77)),  # cranium
    ((8, -45, 0), (66, 56, 62)),  # face
    ((-36, -56, 0), (30, 40, 40)),  # chin
    ((28, -102, 0), (22, 16, 12)),  # nose
    ((10, 18, 0), (55, 58, 62)),  # base of the skull
]
_BRAIN: list[tuple[Tissue, Triple, Triple]] = [
    (Tissue.GREY_MATTER, (94, -3, 0), (47, 84, 65)),
    (Tissue.GREY_MATTER, (56, -14, 42), (22, 42, 20)),
    (Tissue.GREY_MATTER, (72, 42, 22), (26, 36, 32)),
    (Tissue.CEREBELLUM, (38, 38, 20), (21, 29, 31)),
    (Tissue.WHITE_MATTER, (96, -3, 27), (28, 64, 20)),
    (Tissue.WHITE_MATTER, (42, 2, 0), (30, 12, 13)),
    (Tissue.GREY_MATTER, (80, -14, 20), (12, 24, 12)),
    (Tissue.VENTRICLE, (96, -2, 9), (8, 36, 7)),
]
_ORGANS: list[tuple[Tissue, Triple, Triple]] = [
    (Tissue.JAW_MUSCLE, (-6, -42, 50), (26, 17, 7)),
    (Tissue.JAW_MUSCLE, (14, -32, 33), (10, 14, 10)),
    (Tissue.AIRWAY, (24, -64, 25), (15, 15, 11)),  # maxillary sinus
    (Tissue.NASAL_MUCOSA, (28, -72, 0), (16, 28, 9)),
    (Tissue.EYE_MUSCLE, (50, -57, 24), (7, 17, 7)),
    (Tissue.EYE, (50, -77, 32), (12, 12, 12)),
    (Tissue.LACRIMAL, (58, -76, 45), (7, 8, 5)),
    (Tissue.TONGUE, (-19, -57, 0), (19, 27, 20)),
    (Tissue.PALATE, (2, -42, 0), (6, 14, 14)),
    (Tissue.PAROTID, (-1, -8, 55), (27, 15, 12)),
    (Tissue.PAROTID, (4, -27, 57), (11, 14, 5)),
    (Tissue.PAROTID, (-3, -12, 41), (13, 7, 10)),
    (Tissue.SUBMANDIBULAR, (-50, -31, 32), (16, 13, 10)),
    (Tissue.SUBLINGUAL, (-40, -68, 10), (7, 13, 5)),
    (Tissue.TONSIL, (-18, -27, 15), (14, 7, 7)),
    (Tissue.TONSIL, (-42, -33, 0), (8, 5, 14)),
    (Tissue.ADENOID, (14, -21, 0), (7, 5, 12)),
]
_MANDIBLE = [(22, -22, 49), (-33, -24, 44), (-48, -62, 24), (-50, -82, 0)]
_GUMS = [(-10, -52, 27), (-13, -78, 20), (-15, -91, 0)]
_NECK_NODES = [(-8, -8, 36), (-35, -10, 38), (-62, -4, 35)]
_THROAT = [(14, -22, 0), (-18, -27, 0), (-42, -33, 0), (-62, -24, 0)]


@dataclass(frozen=True, eq=False)
class Head:
    """Paths through a drawn head and neck."""

    throat: Doubles
    """From the nasopharynx to the larynx."""
    nodes: list[Doubles]
    """Each side's jugular chain, from the skull to behind the clavicle."""


def draw_head(canvas: Canvas, rng: np.random.Generator, frame: str, fat_mm: float) -> Head:
    """Draws a neck on the trunk's first thoracic vertebra, and a head in a random pose on that."""
    base = atlas.centre(frame, "vertebrae_T1") - (0, 10, 0)
    top = base + rng.uniform((88, -40, -8), (122, -5, 8))
    axes = rotation(rng.normal(0, (7, 4, 13)))
    size = rng.uniform(0.92, 1.08, 3)

    def place(points: ArrayLike, side: int = 1) -> Doubles:
        return np.asarray(top + (np.asarray(points) * size * (1, 1, side)) @ axes.T)

    def part(centre: Triple, radii: Triple, vary: float = 0) -> list[Solid]:
        scale = size * radii * np.exp(rng.normal(0, vary) + rng.normal(0, vary / 2, 3))
        moved = centre + rng.normal(0, 12 * vary, 3) * (1, 1, centre[2] != 0)
        sides = (-1, 1) if centre[2] else (1,)
        return [lumpy(rng, place(moved, s), scale, 0.02 + vary / 2, axes) for s in sides]

    neck_mm = rng.uniform(42, 56)
    flesh = tube([base - (10, 0, 0), top - (15, -2, 0)], [neck_mm + 6, neck_mm])
    for side in (-1, 1):
        flesh += tube([base + np.array([22, 22, 0]), base + np.array([-18, 12, 125 * side])], 32)
    flesh += [solid for centre, radii in _FLESH for solid in part(centre, radii)]
    canvas.paint(flesh, Tissue.FAT, OUTSIDE, grow_mm=2 + fat_mm / 5)
    canvas.paint(flesh, Tissue.MUSCLE, among(Tissue.FAT), grow_mm=-2)

    brain = [(tissue, part(centre, radii)) for tissue, centre, radii in _BRAIN]
    for _, solids in brain[:4]:
        canvas.paint(solids, Tissue.LONG_BONE, SOFT, grow_mm=7)
    for tissue, solids in brain:
        canvas.paint(solids, tissue)
    not_brain: Bools = ~among(Tissue.AIR, *ORGANS["brain"])

    larynx = base + 0.3 * (top - base) + np.array([rng.uniform(-8, 8), -33, 0])
    nodes = []
    for side in (-1, 1):
        beside = np.array([0, 0, side])
        collar = atlas.centre(frame, "sternum", z=1000) + 18 * beside
        muscles = tube([place((8, 10, 54), side), collar], 9)
        if rng.random() < 0.5:
            muscles += tube([top + 18 * beside - (25, 2, 0), base + 42 * beside - (12, 8, 0)], 7)
        if rng.random() < 0.5:
            muscles += tube([top + 12 * beside - (0, 12, 0), base + 13 * beside - (0, 12, 0)], 5)
        canvas.paint(muscles, Tissue.NECK_MUSCLE, SOFT)
        root = [base + 34 * beside + (8, -26, 0), base + 62 * beside + (-8, -22, 0)]
        nodes.append(np.vstack([place(_NECK_NODES, side), *root]))
        canvas.paint(tube(nodes[-1][:-1] - 7 * beside, 6), Tissue.VESSEL, SOFT)
        canvas.paint(tube(place(_MANDIBLE, side), 6), Tissue.LONG_BONE, not_brain)
        canvas.paint(tube(place(_GUMS, side), 5), Tissue.GUMS, not_brain)
        lobe = larynx + 16 * beside + (-30, 0, 0)
        canvas.paint(
            [ellipsoid(lobe, rng.uniform(0.8, 1.3) * np.array([21, 9, 8]))], Tissue.THYROID
        )
    for share in np.linspace(0.15, 1, 7):
        canvas.paint([ellipsoid(base + share * (top - base), (6, 10, 13))], Tissue.MARROW, SOFT)
    cord = [base + np.array([0, 18, 0]), place((0, 12, 0)), place((20, 6, 0))]
    canvas.paint(tube(cord, 5), Tissue.SPINAL_CORD, not_brain)

    for tissue, centre, radii in _ORGANS:
        canvas.paint(part(centre, radii, vary=0.13), tissue, not_brain)
    throat = np.vstack([place(_THROAT), larynx])
    trachea = atlas.centre(frame, "trachea", z=base[0] - 30)
    canvas.paint(tube([*throat - (0, 3, 0), trachea], rng.uniform(4, 8)), Tissue.AIRWAY, SOFT)
    cords = [larynx + offset for offset in np.array([(0, 7, -8), (0, -10, 0), (0, 7, 8)])]
    canvas.paint(tube(cords if rng.random() < 0.5 else cords[::2], 5), Tissue.LARYNX, not_brain)
    return Head(throat, nodes)
