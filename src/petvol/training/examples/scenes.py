"""Random scenes to reconstruct: a lesion, its neighbours, and the anatomy round them."""

from dataclasses import dataclass

import numpy as np

from petvol.core import Floats
from petvol.core.grid import as_point
from petvol.simulation.phantoms.scene import Part, Phantom
from petvol.simulation.phantoms.shapes import Blob, Cylinder, Grown, Shape, Union, Waves
from petvol.simulation.phantoms.tumour import (
    TUMOUR_KINDS,
    Tumour,
    blob,
    blob_beside,
    random_direction,
    tumour,
)
from petvol.training.examples.labels import Intent
from petvol.training.examples.protocols import log_normal, log_uniform
from petvol.training.examples.solids import EvenPart, depth_at

WIDE_FIELD_MM = 250


@dataclass(frozen=True)
class Scene:
    phantom: Phantom
    intents: tuple[Intent, ...]
    hot: tuple[Shape, ...]
    """Everything that is not plain background."""
    haze: float
    """The share of uptake that spreads into a faint halo, as leftover scatter does."""


def draw_size(rng: np.random.Generator) -> tuple[float, float]:
    """A lesion's diameter, and the width of the field to image it in."""
    large = rng.random() < 0.045
    diameter = log_uniform(rng, 42, 160) if large else _small_diameter(rng)
    field = max(78, 1.75 * diameter + 30)
    wide = rng.random() < (0.15 if large else 0.02) or field > 210
    return diameter, max(field, WIDE_FIELD_MM + 20) if wide else field


def _small_diameter(rng: np.random.Generator) -> float:
    """A small lesion's diameter. Blur hides such sizes, so the network learns their distribution.

    Tiny lesions are made rare, or every small one would be read as smaller and hotter than it is.
    """
    while True:
        diameter = log_normal(rng, 22, 0.48, 8, 46)
        if rng.random() < np.interp(diameter, [8, 14], [0.25, 1]):
            return diameter


def draw_scene(rng: np.random.Generator, diameter: float, field: float) -> Scene:
    wide = field >= WIDE_FIELD_MM
    length = field * (rng.uniform(0.22, 1) if wide and rng.random() < 0.5 else 1)
    length = max(length, min(field, 1.2 * diameter))
    centre = rng.uniform(-3, 3, 3)
    if rng.random() < 0.07:  # cut by the image's edge
        axis, side = (2, length) if rng.random() < 0.8 else (0, field)
        centre[axis] = side / 2 - diameter * rng.uniform(0, 0.6)
    plain = rng.random() < 0.5
    body, organs = _anatomy(rng, centre, diameter, field, plain)

    places = [(centre, diameter)]
    for _ in range(12 if wide else 2 * (rng.random() < 0.3)):
        size = log_uniform(rng, 10, 70 if wide else 40)
        at = rng.uniform(-0.5, 0.5, 3) * (field, field, length) * (0.7 if wide else 1.2)
        apart = all(np.linalg.norm(at - c) > 0.7 * (size + d) + 8 for c, d in places)
        if apart and depth_at(body.shape, at) > size / 3:
            places.append((at, size))

    kinds, backgrounds, made = [], [], []
    for at, size in places:
        touched = [p.uptake for p in organs if depth_at(p.shape, at) > -0.7 * size - 3]
        covered = any(depth_at(p.shape, at) > 0.7 * size for p in organs)
        backgrounds.append(max([*touched, 0 if covered else 1]))
        kinds.append(_kind(rng, size, plain))
        uptake = _contrast(rng, kinds[-1]) * max(backgrounds[-1], 0.3)
        made.append(_lesion(rng, kinds[-1], at, size, uptake, backgrounds[-1]))

    # The first lesion is painted last, so that nothing covers it.
    parts = [part for lesion in made[::-1] for part in lesion.parts]
    phantom = Phantom(
        (body, *organs, *parts),
        (),
        (length, field, field),
        motion_mm=rng.uniform(3, 15) if not plain and rng.random() < 0.15 else 0,
    )
    warm = [part for part in organs if part.uptake > 1.25]
    hot = tuple(part.shape for part in (*warm, *parts))
    haze = rng.uniform(0, 0.2) * (rng.random() < (0.15 if plain else 0.5))
    intents = tuple(map(intent_of, kinds, made, backgrounds))
    return Scene(phantom, intents if wide else intents[:1], hot, haze)


def intent_of(kind: str, lesion: Tumour, background: float) -> Intent:
    *others, own = lesion.parts
    rivals = tuple(Union((lesion.shape, part.shape)) for part in others if part.uptake)
    return Intent(kind, lesion.shape, background, own.uptake, rivals=rivals)


def _contrast(rng: np.random.Generator, kind: str) -> float:
    if kind == "insert":
        return log_normal(rng, 5, 0.48, 2, 25)
    return log_uniform(rng, 12, 100) if rng.random() < 0.11 else log_normal(rng, 5.3, 0.55, 2, 25)


def _kind(rng: np.random.Generator, diameter: float, plain: bool) -> str:
    structured = np.interp(diameter, [12, 26, 80], [0.05, 1, 1.6])
    odds = {
        "smooth": 1,
        "irregular": np.interp(diameter, [8, 20], [0.4, 1]),
        "uneven": 0.3 + 0.7 * structured,
        "two-level": structured,
        "necrotic": structured,
        "beside-organ": 0.6,
        "touching": 0.3,
        "insert": 4.5 * plain * (diameter < 60),
    }
    return str(rng.choice(list(odds), p=np.array(list(odds.values())) / sum(odds.values())))


def _lesion(
    rng: np.random.Generator,
    kind: str,
    at: np.ndarray,
    diameter: float,
    uptake: float,
    background: float,
) -> Tumour:
    centre = as_point(at)
    if kind in TUMOUR_KINDS:
        core = rng.choice([0.65, 1])
        return tumour(rng, kind, centre, diameter, uptake, background, largest_core=core)
    if kind == "insert":  # a fillable ellipsoid, most often in a cold wall
        shape = blob(rng, centre, diameter, max(0, rng.normal(-0.05, 0.12)), 0)
        wall = Part(Grown(shape, rng.uniform(0.6, 1.4)), 0)
        return Tumour(shape, (wall,) * (rng.random() < 0.88) + (Part(shape, uptake),))
    first = tumour(rng, "smooth", centre, diameter, uptake, background)
    size = diameter * log_uniform(rng, 0.6, 1.8)
    other = blob_beside(rng, first.shape, centre, random_direction(rng), size, rng.uniform(1, 6))
    level = max(2 * background, uptake * log_uniform(rng, 0.5, 2.5))
    return Tumour(first.shape, (Part(other, level), *first.parts))


def _anatomy(
    rng: np.random.Generator, centre: np.ndarray, diameter: float, field: float, plain: bool
) -> tuple[Part, list[EvenPart]]:
    """The body, and the organs in it."""
    half = np.array([2000.0, 2000, 2000])
    offset = np.zeros(3)
    if field > 150 or rng.random() < 0.25:
        half[0] = max(rng.uniform(50, 200), 0.65 * diameter)
        half[1] = max(half[0] * rng.uniform(0.55, 1), 0.6 * diameter)
        if half[1] > 90 and rng.random() < 0.3:
            half[2] = rng.uniform(90, 130)
        offset = (
            random_direction(rng) * np.maximum(half - 0.55 * diameter, 0) * rng.uniform(0.3, 1.1)
        )
        offset[2] = np.clip(offset[2], -40, 40)
    outline: Shape = Cylinder(as_point(centre + offset), as_point(half))
    if half[0] < 2000 and rng.random() < 0.15:  # a head, a stump or a flask
        size = max(log_uniform(rng, 70, 220), 2.5 * diameter)
        at = centre + random_direction(rng) * (size - diameter) * rng.uniform(0, 0.4)
        outline = blob(rng, as_point(at), size, rng.uniform(0, 0.12), 0)

    strength = 0 if plain else rng.uniform(0, 0.4)
    texture = Waves.random(rng, log_uniform(rng, 25, 160), 8)

    def level(points: Floats) -> Floats:
        return np.exp(strength * texture(points))

    body, organs = Part(outline, level if strength else 1.0), []
    if rng.random() < (0.5 if plain else 0.15):  # an airway, a bone or a phantom's insert
        radius, heading = rng.uniform(8, 30), random_direction(rng) * (1, 1, 0)
        gap = radius + 0.55 * diameter + rng.uniform(2, 30)
        at = centre + heading / np.linalg.norm(heading) * gap
        cylinder = Cylinder(as_point(at), (radius, radius, 500))
        organs.append(EvenPart(cylinder, rng.uniform(0, 0.2)))
    if plain:
        return body, organs
    if diameter < 70 and rng.random() < 0.1:  # the lesion lies in a lung
        size = rng.uniform(150, 260)
        at = centre + random_direction(rng) * (size / 2 - diameter) * rng.uniform(0.4, 1.1)
        lung = blob(rng, as_point(at), size, 0.1, 0.05)
        organs.append(EvenPart(lung, log_uniform(rng, 0.02, 0.4)))
    for _ in range(rng.poisson(2 if field > 150 else 0.7)):  # lung, fat, liver, blood pool
        size = max(log_uniform(rng, 50, 220), min(3.5 * diameter, 220))
        cold = rng.random() < 0.55
        reach = rng.uniform(0 if cold or size > 3.4 * diameter else 0.5, 0.6) * size
        at = centre + random_direction(rng) * (reach + rng.uniform(0, 0.4) * field)
        uptake = log_uniform(rng, 0.02, 0.7) if cold else rng.uniform(1.2, 3)
        organs.append(EvenPart(blob(rng, as_point(at), size, 0.2, 0.08), uptake))
    for _ in range(rng.poisson(0.6)):  # vessels and bowel
        at = centre + random_direction(rng) * (diameter / 2 + rng.uniform(5, field / 2))
        axes = np.linalg.qr(rng.normal(size=(3, 3)) + 3 * np.eye(3))[0]
        radii = (*rng.uniform(3, 11, 2), rng.uniform(30, 150))
        vessel = Blob(as_point(at), axes * radii, 0.05, Waves.random(rng, 2))
        organs.append(EvenPart(vessel, rng.uniform(1.3, 2.5)))
    return body, organs
