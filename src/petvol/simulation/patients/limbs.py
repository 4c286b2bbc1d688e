"""Arms and legs, which the organ maps lack."""

import numpy as np

from petvol.core import Doubles
from petvol.simulation.patients import atlas
from petvol.simulation.patients.canvas import OUTSIDE, SOFT, Canvas
from petvol.simulation.patients.shapes import along, direction, ellipsoid, tube, unit
from petvol.simulation.patients.tissues import Tissue, among
from petvol.simulation.patients.trunk import SIDES


def draw_arms(canvas: Canvas, rng: np.random.Generator, frame: str, fat_mm: float) -> list[Doubles]:
    """Draws both arms, up or down. Returns each one's shoulder, elbow, wrist and fingertips."""
    raised, folded = rng.random() < 0.65, rng.random() < 0.4
    forwards, outwards, build = (
        rng.uniform(0.05, 1.4),
        rng.uniform(-0.1, 0.4),
        rng.uniform(0.8, 1.2),
    )
    arms = []
    for name, side in SIDES.items():
        shoulder = atlas.centre(frame, f"humerus_{name}", z=395) + np.array([0, 0, 6 * side])
        up = raised != (rng.random() < 0.04)
        if up:
            upper, lower = (1, -forwards, outwards * side), (0.7, rng.uniform(0, 0.6), -0.8 * side)
        else:
            upper = (-1, rng.uniform(-0.1, 0.15), (0.2 + fat_mm / 250) * side)
            lower = (-0.8, -0.55, -0.45 * side) if folded else (-1, -0.15, 0)
        elbow = shoulder + 285 * unit(upper + rng.normal(0, 0.04, 3))
        forearm = unit(lower + rng.normal(0, 0.07, 3))
        joints = np.array([shoulder, elbow, elbow + 240 * forearm, elbow + 370 * forearm])
        _draw_limb(canvas, rng, joints, build * np.array([42, 30, 20, 17]), fat_mm * 0.5, 9)
        for offset in np.array([(-75, -55, -70 * side), (-95, 55, -35 * side)]):
            fold = tube([along(joints[:2], 0.15), shoulder + offset], [20, 22])
            canvas.paint(fold, Tissue.FAT, OUTSIDE, grow_mm=3 + fat_mm * 0.4)
            canvas.paint(fold, Tissue.MUSCLE, among(Tissue.FAT))
            if rng.random() < 0.6:
                canvas.paint(fold, Tissue.SHOULDER_MUSCLE, SOFT, grow_mm=-rng.uniform(7, 14))
        canvas.paint([ellipsoid(shoulder, 27)], Tissue.JOINT, SOFT)
        canvas.paint([ellipsoid(shoulder, 21)], Tissue.FLAT_BONE)
        inner = atlas.centre(frame, f"subclavian_artery_{name}")
        vein = [inner, shoulder - (30, 15, 25 * side), elbow - (0, 14, 12 * side)]
        canvas.paint(tube(vein, [6, 5, 3]), Tissue.VESSEL, SOFT)
        arms.append(joints)
    return arms


def draw_legs(canvas: Canvas, rng: np.random.Generator, frame: str, fat_mm: float) -> list[Doubles]:
    """Draws both legs. Returns the top of each one's thigh, and its knee, calf, ankle and toes."""
    bend, spread, build = rng.uniform(0, 0.4), rng.uniform(-25, 45), rng.uniform(0.85, 1.15)
    legs = []
    for name, side in SIDES.items():
        shaft = atlas.centre(frame, f"femur_{name}", z=-185)
        thigh = shaft + np.array([5, -8, -26 * side])
        knee = thigh + 350 * unit((-1, -bend, 0)) + (0, 0, (spread + rng.normal(0, 8)) * side)
        ankle = knee + 380 * unit((-1, 0.8 * bend, 0))
        joints = np.array([thigh, knee, 0.65 * knee + 0.35 * ankle, ankle, ankle - (70, 130, 0)])
        radii = build * np.array([76, 44, 50, 27, 22])
        _draw_limb(canvas, rng, joints, radii, fat_mm * 0.8, 12, first_bone=shaft)
        canvas.paint([ellipsoid(knee, (14, 30, 36))], Tissue.JOINT, SOFT)
        groin = atlas.centre(frame, f"iliac_artery_{name}", z=-130)
        vessel = [groin, thigh - (50, 32, 16 * side), knee + np.array([40, 18, -8 * side]), ankle]
        canvas.paint(tube(vessel, [8, 7, 5, 3]), Tissue.VESSEL, SOFT)
        legs.append(joints)
    return legs


def _draw_limb(
    canvas: Canvas,
    rng: np.random.Generator,
    joints: Doubles,
    radii: Doubles,
    fat_mm: float,
    bone_mm: float,
    first_bone: Doubles | None = None,
) -> None:
    fat = 3 + fat_mm * np.linspace(1, 0.1, len(joints))
    canvas.paint(tube(joints, radii + fat), Tissue.FAT, OUTSIDE)
    canvas.paint(tube(joints, radii), Tissue.MUSCLE, among(Tissue.FAT))
    for start in rng.uniform(0.05, 0.6, 2):
        belly = along(joints, start + np.array([0, 0.08, 0.18])) + direction(rng) * radii[1] * 0.7
        canvas.paint(tube(belly, [4, 12, 4]), Tissue.LIMB_MUSCLE, among(Tissue.MUSCLE))
    bones = [joints[0] if first_bone is None else first_bone, *joints[1:-1]]
    canvas.paint(tube(bones, bone_mm), Tissue.LONG_BONE, SOFT)
