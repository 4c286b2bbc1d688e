"""Normal uptake that differs from one scan to the next, and that readers mistake for disease."""

from collections.abc import Iterator

import numpy as np

from petvol.core import Doubles
from petvol.simulation.patients import atlas
from petvol.simulation.patients.body import Body
from petvol.simulation.patients.canvas import SOFT
from petvol.simulation.patients.deposits import Deposit
from petvol.simulation.patients.shapes import (
    Solid,
    along,
    direction,
    ellipsoid,
    log_uniform,
    lumpy,
    rotation,
    tube,
    unit,
)
from petvol.simulation.patients.tissues import ORGANS, Tissue, among
from petvol.simulation.patients.trunk import SIDES
from petvol.simulation.patients.uptake import BOWEL_LOOP, TISSUES, Tracer

_ABDOMEN = SOFT | among(*ORGANS["bowel"], Tissue.BLADDER)


def draw_bladder(rng: np.random.Generator, body: Body, suv: float) -> Deposit:
    """A bladder of 12 to 700 mL that rises from its neck, dented by the organs round it."""
    radius = (log_uniform(rng, 12, 700) * 1000 / 4.19) ** (1 / 3)
    radii = radius * np.exp(rng.normal((-0.45 + radius / 110, 0.08, 0.08), 0.16))
    centre = body.bladder_neck + radii * (0.85, -0.35, 0) + rng.normal(0, (2, 4, 4))
    axes = rotation(rng.normal((0, 0, 10), (12, 10, 20)))
    solids: list[Solid] = [lumpy(rng, centre, radii, rng.uniform(0.03, 0.17), axes)]
    if rng.random() < 0.4:
        solids += tube([centre, body.bladder_neck - (rng.uniform(0, 15), 0, 0)], [radii.min(), 5])
    return Deposit(solids, suv, _ABDOMEN, Tissue.BLADDER, unevenness=rng.uniform(0, 0.12))


def draw_physiology(rng: np.random.Generator, body: Body, tracer: Tracer) -> Iterator[Deposit]:
    """Everything but the bladder."""
    yield from _bowel_loops(rng, body, tracer)
    yield from _urinary_tract(rng, body, tracer)
    if tracer == "FDG" and rng.random() < 0.1:
        yield from _brown_fat(rng, body)
    if tracer == "PSMA":
        yield from _ganglia(rng, body)
    if rng.random() < 0.45:
        yield _injection_site(rng, body, tracer)


def _urinary_tract(rng: np.random.Generator, body: Body, tracer: Tracer) -> Iterator[Deposit]:
    pelvis_suv = TISSUES[Tissue.RENAL_PELVIS].of(tracer).draw(rng)
    around_kidney = _ABDOMEN | among(*ORGANS["kidney"])
    for name, side in SIDES.items():
        if (kidney := body.trunk.kidneys.get(side)) is None:
            continue
        suv = pelvis_suv * log_uniform(rng, 0.5, 2)
        sinus = kidney.mean(axis=0) + np.array([0, -4, -4 * side])
        hilum = sinus + np.array([-8, -9, -13 * side]) + rng.normal(0, 2, 3)
        for point in kidney[rng.integers(len(kidney), size=rng.integers(2, 8))]:
            calyx = [ellipsoid(sinus + 0.68 * (point - sinus), rng.uniform(3.5, 7))]
            calyx_suv = suv * rng.uniform(0.5, 1.3)
            if tracer == "FDG":
                yield Deposit(calyx, calyx_suv, around_kidney, Tissue.RENAL_PELVIS)
        if rng.random() < 0.7:
            radius = log_uniform(rng, 4, 16 if rng.random() < 0.2 else 9)
            pelvis = tube([sinus, hilum, hilum - (16, 0, 3 * side)], [radius, radius, 3])
            yield Deposit(pelvis, suv, around_kidney, Tissue.RENAL_PELVIS)

        crossing = atlas.centre(body.trunk.frame, f"iliac_artery_{name}", z=-30) - (0, 10, 0)
        lumbar = atlas.centre(body.trunk.frame, f"iliopsoas_{name}", z=45) - (0, 22, 2 * side)
        pelvic = body.bladder_neck + np.array([[58, 28, 46 * side], [22, 16, 24 * side]])
        path = np.vstack([hilum - (14, 0, 3 * side), lumbar, crossing, pelvic])
        path[1:] += rng.normal(0, 4, (4, 3))
        allowed = (_ABDOMEN | among(Tissue.HIP_MUSCLE, Tissue.VESSEL)) & ~among(Tissue.BLADDER)
        ureter_suv = TISSUES[Tissue.URETER].of(tracer).draw(rng)
        for start in rng.uniform(-0.15, 0.95, rng.choice([0, 0, 1, 1, 2, 3, 4])):
            shares = np.clip(start + np.linspace(0, log_uniform(rng, 0.08, 0.7), 5), 0, 1)
            segment = tube(along(path, shares) + rng.normal(0, 1.2, (5, 3)), rng.uniform(2, 5, 5))
            segment_suv = ureter_suv * rng.uniform(0.6, 1.5)
            yield Deposit(segment, segment_suv, allowed, Tissue.URETER, unevenness=0.3)
    if rng.random() < 0.15:
        urethra = tube([body.bladder_neck, body.bladder_neck - (rng.uniform(15, 50), 0, 0)], 3.5)
        allowed = SOFT | among(Tissue.PROSTATE, Tissue.UTERUS)
        yield Deposit(urethra, pelvis_suv, allowed, Tissue.BLADDER, unevenness=0.3)


def _bowel_loops(rng: np.random.Generator, body: Body, tracer: Tracer) -> Iterator[Deposit]:
    """Winding stretches of raised uptake, which follow the bowel's label."""
    allowed = among(Tissue.VISCERAL_FAT, *ORGANS["bowel"])
    suv = BOWEL_LOOP.of(tracer).draw(rng)
    for _ in range(rng.integers(0, 6) if tracer == "FDG" else rng.integers(2, 9)):
        colon = rng.random() < (0.45 if tracer == "FDG" else 0.05)
        tissue = Tissue.COLON if colon else Tissue.SMALL_BOWEL
        starts = np.array([body.point_in(rng, tissue) for _ in range(3 if tracer == "PSMA" else 1)])
        start = starts[(starts @ (1, 0, 1)).argmax()]  # the jejunum takes up most PSMA
        path = _walk(rng, body, start, tissue, int(rng.integers(3, 12)))
        radii = rng.uniform(4.5, 11 if colon else 9) * rng.uniform(0.7, 1.25, len(path))
        loop_suv = suv * rng.uniform(0.5, 1.2)
        yield Deposit(tube(path, radii), loop_suv, allowed, tissue, unevenness=0.3)


def _walk(
    rng: np.random.Generator, body: Body, start: Doubles, tissue: Tissue, steps: int
) -> list[Doubles]:
    path, heading = [start], direction(rng)
    for _ in range(steps):
        turns = heading + rng.normal(0, 0.6, (10, 3))
        ahead = path[-1] + 15 * turns / np.linalg.norm(turns, axis=1, keepdims=True)
        path.append(ahead[(body.canvas.tissue_at(ahead) == tissue).argmax()])
        heading = unit(path[-1] - path[-2])
    return path


def _brown_fat(rng: np.random.Generator, body: Body) -> Iterator[Deposit]:
    """Nearly symmetrical patches in the neck, above the clavicles and beside the spine."""
    suv = TISSUES[Tissue.BROWN_FAT].fdg.draw(rng)
    paths = [
        np.vstack([nodes[1:] - (0, -16, -6 * side), nodes[-1] - (22, -10, -45 * side)])
        for nodes, side in zip(body.head.nodes, (-1, 1), strict=True)
    ]
    patches = [
        (along(path, share), radii)
        for share in rng.uniform(0.1, 1, rng.integers(5, 12)) ** 0.6
        for radii in [rng.uniform((8, 4, 4), (18, 9, 7))]
        for path in paths
    ]
    for level in range(1, int(rng.integers(1, 11))):
        vertebra = atlas.centre(body.trunk.frame, f"vertebrae_T{level}")
        patches += [(vertebra + np.array([10, 10, 25 * side]), np.full(3, 6.0)) for side in (-1, 1)]
    allowed = SOFT | among(Tissue.BACK_MUSCLE, Tissue.NECK_MUSCLE)
    for centre, radii in patches:
        patch = [lumpy(rng, centre + rng.normal(0, 2.5, 3), radii, 0.2)]
        yield Deposit(
            patch, suv * rng.uniform(0.6, 1.2), allowed, Tissue.BROWN_FAT, unevenness=0.25
        )


def _ganglia(rng: np.random.Generator, body: Body) -> Iterator[Deposit]:
    suv = TISSUES[Tissue.GANGLION].psma.draw(rng)
    for vertebra, offset in (("vertebrae_T1", (0, -8, 22)), ("vertebrae_L1", (10, -40, 18))):
        for side in (-1, 1):
            centre = atlas.centre(body.trunk.frame, vertebra) + np.array(offset) * (1, 1, side)
            yield Deposit([ellipsoid(centre, (8, 3.5, 4))], suv, SOFT, Tissue.GANGLION)


def _injection_site(rng: np.random.Generator, body: Body, tracer: Tracer) -> Deposit:
    """Tracer under the skin at an elbow or a hand, and sometimes along the vein above it."""
    arm = body.arms[rng.integers(2)]
    share = rng.uniform(0.3, 0.42) if rng.random() < 0.65 else rng.uniform(0.55, 0.8)
    outwards = direction(rng) * rng.uniform(18, 34)
    radii = log_uniform(rng, 3.5, 14) * rng.uniform((1, 0.6, 0.6), (2, 1, 1))
    solids: list[Solid] = [lumpy(rng, along(arm, share) + outwards, radii, 0.2)]
    if rng.random() < 0.3:
        solids += tube(along(arm, np.linspace(share, rng.uniform(0.1, share), 4)) + outwards, 2.5)
    suv = TISSUES[Tissue.INJECTION_SITE].of(tracer).draw(rng)
    allowed = SOFT | among(Tissue.AIR, Tissue.SKIN, Tissue.VESSEL, Tissue.LIMB_MUSCLE)
    return Deposit(solids, suv, allowed, Tissue.INJECTION_SITE, unevenness=0.4)
