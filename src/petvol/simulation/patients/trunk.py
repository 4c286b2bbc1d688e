"""A trunk from real organ maps: one patient's frame, with organs from the others."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from petvol.core import Bools, Doubles, Floats
from petvol.simulation.patients import atlas
from petvol.simulation.patients.atlas import VOXEL_MM, Labels
from petvol.simulation.patients.canvas import OUTSIDE, Canvas, coordinates, window_of
from petvol.simulation.patients.shapes import axes_along, ellipsoid, lumpy, rotation, unit
from petvol.simulation.patients.tissues import ORGANS, Tissue, among

SIDES = {"right": -1, "left": 1}

_FRAME = {
    Tissue.MARROW: ("vertebrae_*", "sacrum", "hip_*", "sternum"),
    Tissue.FLAT_BONE: ("rib_*", "scapula_*", "clavicula_*", "femur_*"),
    Tissue.MUSCLE: ("costal_cartilages",),
    Tissue.BACK_MUSCLE: ("autochthon_*",),
    Tissue.HIP_MUSCLE: ("gluteus_*", "iliopsoas_*"),
    Tissue.SPINAL_CORD: ("spinal_cord",),
    Tissue.RIGHT_LUNG: ("lung_*_right",),
    Tissue.LEFT_LUNG: ("lung_*_left",),
    Tissue.AIRWAY: ("trachea",),
    Tissue.OESOPHAGUS: ("esophagus",),
    Tissue.AORTA: ("aorta",),
    Tissue.VESSEL: ("*_artery_*", "*_vena_*", "*pulmonary_vein", "brachio*", "atrial_*"),
    Tissue.ADRENAL: ("adrenal_*",),
}
_DONATED = {
    Tissue.HEART_BLOOD: ("heart",),
    Tissue.LIVER: ("liver",),
    Tissue.GALLBLADDER: ("gallbladder",),
    Tissue.SPLEEN: ("spleen",),
    Tissue.STOMACH: ("stomach",),
    Tissue.PANCREAS: ("pancreas",),
    Tissue.DUODENUM: ("duodenum",),
    Tissue.SMALL_BOWEL: ("small_bowel",),
    Tissue.COLON: ("colon",),
    Tissue.KIDNEY: ("kidney_*",),
    Tissue.BLADDER: ("urinary_bladder",),
}
_LUNGS = (Tissue.RIGHT_LUNG, Tissue.LEFT_LUNG)
_VISCERA = among(*_DONATED, *_LUNGS, Tissue.AORTA, Tissue.AIRWAY)


@dataclass(frozen=True, eq=False)
class Trunk:
    """Where the parts of a drawn trunk lie. `frame` names the map that gave its skeleton."""

    frame: str
    pubis: Doubles
    kidneys: dict[int, Doubles]
    """The points of each kidney, by side: -1 is the right and 1 the left."""
    diaphragm_z: float


def draw_trunk(canvas: Canvas, rng: np.random.Generator, fat_mm: float) -> Trunk:
    """Draws the skeleton, the organs and the body wall, from the perineum to the shoulders."""
    frame = str(rng.choice(atlas.TRUNKS))
    tissues = _tissues(frame)
    canvas.trunk[:] = np.where(among(*_FRAME)[tissues], tissues, 0)
    _draw_heart(canvas, rng, frame)

    liver = str(rng.choice(atlas.WHOLE_LIVERS))
    dome_z = atlas.points(frame, "liver")[:, 0].max() + rng.uniform(-12, 15)
    lift = np.array([dome_z - atlas.points(liver, "liver")[:, 0].max(), 0, 0])
    yielding = among(Tissue.AIR, *_LUNGS)
    donor = str(rng.choice(atlas.ABDOMENS))
    kidneys = {}
    for name, side in SIDES.items():
        if rng.random() < 0.97:
            shift = rng.normal(0, (14, 4, 4)) + lift * 0.3
            scale = rng.uniform(0.92, 1.2, 3)
            kidneys[side] = _transplant(canvas, donor, f"kidney_{name}", shift, scale, yielding)
    scale = rng.uniform((0.85, 0.85, 0.95), (1.25, 1.1, 1.1))
    _transplant(canvas, liver, "liver", lift - (70 * (scale[0] - 1), 0, 0), scale, yielding)
    _transplant(canvas, liver, "gallbladder", lift, rng.uniform(0.7, 1.2, 3), None)
    _draw_spleen(canvas, rng, frame)
    _transplant(canvas, liver, "stomach", lift * 0.7, rng.uniform(0.9, 1.25, 3), OUTSIDE)
    stomach = canvas.trunk == Tissue.STOMACH
    canvas.trunk[_eroded(stomach, 2)] = Tissue.STOMACH_CONTENTS

    pubis = _pubis(frame)
    bladder = str(rng.choice(atlas.ABDOMENS))
    shift = pubis - _pubis(bladder) + rng.normal(0, 3, 3)
    _transplant(canvas, bladder, "urinary_bladder", shift, rng.uniform(0.8, 1.1, 3), OUTSIDE)
    for organ in ("duodenum", "pancreas", "colon", "small_bowel"):
        source = str(rng.choice(atlas.ABDOMENS)) if organ == "small_bowel" else donor
        scale = rng.uniform((0.95, 0.8, 0.9), (1.05, 1, 1.05))
        _transplant(canvas, source, organ, rng.normal(0, 3, 3), scale, OUTSIDE)

    diaphragm_z = float(dome_z - 25)
    _draw_wall(canvas, rng, frame, fat_mm, diaphragm_z)
    return Trunk(frame, pubis, kidneys, diaphragm_z)


@cache
def _tissues(name: str) -> Labels:
    """A map of the atlas, as tissues."""
    organs = atlas.load(name)
    table = np.zeros(len(organs.names), dtype=np.uint8)
    for tissue, patterns in (_FRAME | _DONATED).items():
        table[organs.matching(*patterns)] = tissue
    return np.asarray(table[organs.labels])


def _pubis(name: str) -> Doubles:
    hips = atlas.points(name, "hip_*")
    near_midline = np.abs(hips[:, 2] - hips[:, 2].mean()) < 15
    return np.asarray(hips[near_midline & (hips[:, 0] < -70)].mean(axis=0))


def _eroded(inside: Bools, voxels: int) -> Bools:
    result = np.zeros_like(inside)
    for window in ndimage.find_objects(inside.view(np.uint8)):
        result[window] = ndimage.binary_erosion(inside[window], iterations=voxels)
    return result


def _transplant(
    canvas: Canvas, donor: str, organ: str, shift: ArrayLike, scale: Doubles, over: Bools | None
) -> Doubles:
    """Draws a donor's organ, scaled about its centre and then moved. Returns its points."""
    source = atlas.points(donor, organ)
    if not len(source):
        return source
    organs, centre = atlas.load(donor), source.mean(axis=0)
    target = centre + shift
    moved = (source - centre) * scale + target
    window = window_of(moved.min(axis=0), moved.max(axis=0))
    index = [
        np.clip(np.rint(((at - t) / s + c - o) / VOXEL_MM).astype(np.intp), 0, n - 1)
        for at, t, s, c, o, n in zip(
            coordinates(window), target, scale, centre, atlas.ORIGIN_MM, atlas.SHAPE, strict=True
        )
    ]
    inside = organs.matching(organ)[organs.labels[tuple(index)]]
    block = canvas.labels[window]
    if over is not None:
        inside &= over[block]
    block[inside] = _tissues(donor)[tuple(index)][inside]
    return np.asarray(moved)


def _draw_spleen(canvas: Canvas, rng: np.random.Generator, frame: str) -> None:
    """A donor's spleen, mostly at a normal size, under the frame's left diaphragm."""
    donor = str(rng.choice(atlas.WHOLE_LIVERS))
    own, given = atlas.points(frame, "spleen"), atlas.points(donor, "spleen")
    volume_ml = rng.uniform(90, 330) if rng.random() < 0.85 else rng.uniform(330, 1100)
    scale = (volume_ml * 1000 / VOXEL_MM**3 / len(given)) ** (1 / 3) * rng.uniform(0.9, 1.1, 3)
    corner = given.mean(axis=0) + (given.max(axis=0) - given.mean(axis=0)) * scale
    shift = own.max(axis=0) - corner + rng.normal(0, (7, 2, 2))
    _transplant(canvas, donor, "spleen", shift, scale, among(Tissue.AIR, *_LUNGS))


def _draw_heart(canvas: Canvas, rng: np.random.Generator, frame: str) -> None:
    """The maps give the heart's outline alone, so its ventricles are drawn inside that."""
    scale = rng.uniform(0.92, 1.1, 3)
    points = _transplant(canvas, frame, "heart", 0, scale, among(Tissue.AIR, *_LUNGS))
    axis = unit(np.array([-0.42, -0.58, 0.7]) + rng.normal(0, 0.13, 3))
    apex = points[np.argsort(points @ axis)[-150:]].mean(axis=0)
    radii = np.array([52.0, 35, 35]) * rng.uniform(0.8, 1.2) * rng.uniform(0.92, 1.08, 3)
    centre = apex - axis * (radii[0] - 4) + (0, 4, 4)
    axes, wall_mm = axes_along(axis), rng.uniform(8, 16)
    free = among(Tissue.AIR, *ORGANS["heart"], *_LUNGS)
    right = [ellipsoid(centre + np.array([-2, -18, -22]), radii, axes)]
    canvas.paint(right, Tissue.RIGHT_VENTRICLE, among(Tissue.HEART_BLOOD))
    canvas.paint(right, Tissue.HEART_BLOOD, among(Tissue.RIGHT_VENTRICLE), grow_mm=-5)
    ventricle = [lumpy(rng, centre, radii, 0.04, axes)]
    canvas.paint(ventricle, Tissue.MYOCARDIUM, free)
    base = [ellipsoid(centre - axis * (80 - rng.uniform(-15, 10)), 80)]
    canvas.paint(base, Tissue.BASAL_MYOCARDIUM, among(Tissue.MYOCARDIUM))
    valves = [ellipsoid(centre - axis * (80 + radii[0] * rng.uniform(0.45, 0.75)), 80)]
    canvas.paint(valves, Tissue.HEART_BLOOD, among(*ORGANS["heart"]))
    canvas.paint(ventricle, Tissue.HEART_BLOOD, among(*ORGANS["heart"]), grow_mm=-wall_mm)
    for turn in (0, 100):
        offset = axes @ rotation((turn + rng.uniform(0, 360), 0, 0))[:, 1] * (radii[1] - wall_mm)
        papillary = ellipsoid(centre + offset * 0.9, (14, 6, 6), axes)
        canvas.paint([papillary], Tissue.BASAL_MYOCARDIUM, among(Tissue.HEART_BLOOD))


def _draw_wall(
    canvas: Canvas, rng: np.random.Generator, frame: str, fat_mm: float, diaphragm_z: float
) -> None:
    """Fills the space round the organs, and wraps them in muscle and fat."""
    perineum_z = _pubis(frame)[0] - 35
    shoulder_z = atlas.centre(frame, "vertebrae_T1")[0] - 15
    window = window_of(np.array([-237, -290, -260]), np.array([shoulder_z + 50, 170, 260]))
    block = canvas.labels[window]
    z, y, x = coordinates(window)
    empty = block == Tissue.AIR
    cavity = _hull_distance(_VISCERA[block], y, x) + np.maximum(perineum_z + 25 - z, 0)
    cavity += 3 * np.maximum(z - shoulder_z, 0)
    outer = _hull_distance(~empty, y, x) + np.maximum(perineum_z - z, 0) ** 2 / 25
    outer += np.maximum(z - shoulder_z, 0) ** 2 / 20
    heights = np.linspace(perineum_z, shoulder_z, 6)
    fat = fat_mm * np.interp(z, heights, rng.uniform(0.7, 1.4, 6) * (1.2, 1.3, 1.1, 0.8, 0.8, 0.6))
    muscle = rng.uniform(3, 12) + np.interp(z, heights, (4, 0, 0, 0, 8, 10))
    block[empty & (outer < muscle + fat)] = Tissue.FAT
    block[empty & (outer < muscle)] = Tissue.MUSCLE
    inside = empty & (cavity < 0) & (outer < 0)
    block[inside] = Tissue.VISCERAL_FAT
    block[inside & (z > diaphragm_z) & (np.abs(x) < 60)] = Tissue.MEDIASTINUM


def _hull_distance(inside: Bools, y: Floats, x: Floats) -> Floats:
    """Roughly the signed distance from each slice's convex hull, smoothed along the body."""
    angles = np.linspace(0, 2 * np.pi, 28, endpoint=False, dtype=np.float32)
    used = np.asarray(inside.any(axis=2))
    ends = x.ravel()[inside.argmax(axis=2)], x.ravel()[::-1][inside[..., ::-1].argmax(axis=2)]
    slices = np.flatnonzero(used.any(axis=1))
    distance = np.full(inside.shape, -np.inf, dtype=np.float32)
    for cos, sin in zip(np.cos(angles), np.sin(angles), strict=True):
        reach = np.where(used, cos * y[..., 0] + sin * ends[int(sin > 0)], -np.inf).max(axis=1)
        reach = np.interp(np.arange(len(inside)), slices, reach[slices]).astype(np.float32)
        reach = ndimage.gaussian_filter1d(ndimage.maximum_filter1d(reach, 9), 7)
        np.maximum(distance, (cos * y + sin * x) - reach[:, None, None], out=distance)
    return distance
