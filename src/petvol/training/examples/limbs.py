"""Larger tumours in bodies as patchy as real ones: limbs, fat, muscle, bowel and air."""

import numpy as np
from scipy.spatial.transform import Rotation

from petvol.core import Floats
from petvol.core.grid import as_point
from petvol.simulation.phantoms.scene import Part, Phantom
from petvol.simulation.phantoms.shapes import Blob, Shape, Union, Waves
from petvol.simulation.phantoms.tumour import blob_beside, random_direction, tumour
from petvol.training.examples.masses import mass
from petvol.training.examples.protocols import log_normal, log_uniform
from petvol.training.examples.scenes import WIDE_FIELD_MM, Scene, intent_of

_KINDS = {"smooth": 0.12, "irregular": 0.23, "uneven": 0.25, "two-level": 0.15, "necrotic": 0.25}


def draw_size(rng: np.random.Generator) -> tuple[float, float]:
    """A tumour's diameter, and the width of the field to image it in."""
    diameter = log_uniform(rng, 20, 165)
    field = min(1.9 * diameter + 45, 330)
    return diameter, max(field, WIDE_FIELD_MM + 10) if field > 200 or rng.random() < 0.3 else field


def draw_scene(rng: np.random.Generator, diameter: float, field: float) -> Scene:
    radius = max(0.6 * diameter, log_uniform(rng, 38, 150))
    heading = random_direction(rng) * (1, 1, 0)
    heading /= np.linalg.norm(heading)
    axis = heading * (radius - 0.5 * diameter) * rng.uniform(0.3, 1.1)  # often just under the skin
    limbs = [_column(rng, axis, radius, rng.uniform(160, 600), tilt=0.2)]
    for _ in range(rng.integers(3)):  # the other leg, or the trunk that the limb joins
        other = log_uniform(rng, 40, 150)
        at = axis + random_direction(rng) * (radius + other) * (1, 1, 1.5) * rng.uniform(0.7, 1.3)
        limbs.append(_column(rng, at, other, other * rng.uniform(1, 4), tilt=0.3))
    body = Union(tuple(limbs))
    fat_mm, skin_mm = rng.uniform(3, 25), rng.uniform(3, 6) * (rng.random() < 0.5)
    texture, strength = Waves.random(rng, log_uniform(rng, 16, 70)), rng.uniform(0.08, 0.35)
    skin, fat = rng.uniform(0.7, 1.6), rng.uniform(0.3, 0.9)

    def tissue(points: Floats) -> Floats:
        depth = body.depth(points)
        layer = np.select([depth < skin_mm, depth < fat_mm], [skin, fat], 1)
        return np.asarray(layer * np.exp(strength * texture(points)))

    parts = [Part(body, tissue)]
    places = rng.uniform(-0.5, 0.5, (24, 3)) * field
    for at, depth in zip(places, body.depth(places.T.astype(np.float32)), strict=True):
        if depth - fat_mm > 0.6 * (size := log_uniform(rng, 5, 45)):
            organ = _column(rng, at, size, size * rng.uniform(1, 4), tilt=0.7)
            parts.append(Part(organ, log_uniform(rng, 0.3, 2.3)))

    kind = str(rng.choice(list(_KINDS), p=list(_KINDS.values())))
    centre = as_point(rng.uniform(-3, 3, 3))
    uptake = log_normal(rng, 7, 0.55, 3.5, 40)
    if rng.random() < np.interp(diameter, [35, 100], [0, 0.75]):
        painted, intents = mass(rng, np.array(centre), diameter, uptake, background=1.0)
    else:
        made = tumour(rng, kind, centre, diameter, uptake, background=1.6)
        painted, intents = list(made.parts), [intent_of(kind, made, 1.0)]

    hot = [intents[0].shape]
    if rng.random() < 0.35:  # inflamed tissue or a muscle, right against the tumour
        at = centre + random_direction(rng) * diameter * rng.uniform(0.2, 0.6)
        size = diameter * rng.uniform(0.25, 0.5)
        hot.append(_column(rng, at, size, size * rng.uniform(1, 3), tilt=0.7))
        parts.append(Part(hot[-1], rng.uniform(1.2, min(2.5, 0.35 * uptake))))
    if rng.random() < 0.3:  # the bladder, a kidney or another tumour
        size, gap_mm = log_uniform(rng, 15, 90), log_uniform(rng, 5, 70)
        hot.append(blob_beside(rng, hot[0], centre, random_direction(rng), size, gap_mm))
        parts.append(Part(hot[-1], log_uniform(rng, 4, 80)))
    phantom = Phantom((*parts, *painted), (), (field,) * 3)
    return Scene(phantom, tuple(intents), tuple(hot), haze=rng.uniform(0, 0.25))


def _column(
    rng: np.random.Generator, at: np.ndarray, radius: float, half_length: float, tilt: float
) -> Shape:
    """A rough ellipsoid that runs more or less from head to foot."""
    turn = Rotation.from_euler("zxy", rng.normal(0, (2, tilt, tilt))).as_matrix()
    radii = (radius * rng.uniform(1, 1.25), radius * rng.uniform(0.8, 1), half_length)
    return Blob(as_point(at), turn * radii, rng.uniform(0.02, 0.1), Waves.random(rng, 2, 5))
