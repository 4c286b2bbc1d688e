"""Larger tumours in bodies as patchy as real ones: limbs, fat, muscle, bowel and air."""

import numpy as np
from scipy.spatial.transform import Rotation

from petvol.core import Floats
from petvol.phantom.scene import Part, Phantom, Target
from petvol.phantom.shapes import Blob, Grown, Shape, Union, Waves, as_point
from petvol.phantom.tumour import direction, tumour
from training.protocols import log_normal, log_uniform
from training.scenes import WIDE_FIELD_MM, Scene

_KINDS = {"smooth": 0.1, "irregular": 0.2, "uneven": 0.25, "two-level": 0.15, "necrotic": 0.3}


def draw_size(rng: np.random.Generator) -> tuple[float, float]:
    """A tumour's diameter, and the width of the field to image it in."""
    diameter = log_uniform(rng, 22, 135)
    field = 1.9 * diameter + 45
    return diameter, max(field, WIDE_FIELD_MM + 10) if field > 200 or rng.random() < 0.3 else field


def draw_scene(rng: np.random.Generator, diameter: float, field: float) -> Scene:
    radius = max(0.6 * diameter, log_uniform(rng, 38, 150))
    heading = direction(rng) * (1, 1, 0)
    heading /= np.linalg.norm(heading)
    axis = heading * (radius - 0.5 * diameter) * rng.uniform(0.3, 1.1)  # often just under the skin
    limbs = [_column(rng, axis, radius, rng.uniform(160, 600), tilt=0.2)]
    for _ in range(rng.integers(3)):  # the other leg, or the trunk that the limb joins
        other = log_uniform(rng, 40, 150)
        at = axis + direction(rng) * (radius + other) * (1, 1, 1.5) * rng.uniform(0.7, 1.3)
        limbs.append(_column(rng, at, other, other * rng.uniform(1, 4), tilt=0.3))
    body = Union(tuple(limbs))
    lean = Grown(body, -rng.uniform(3, 25))
    texture, strength = Waves.random(rng, log_uniform(rng, 16, 70)), rng.uniform(0.08, 0.35)
    fat = np.float32(rng.uniform(0.3, 0.9))

    def tissue(points: Floats) -> Floats:
        return np.where(lean.depth(points) > 0, 1, fat) * np.exp(strength * texture(points))

    parts = [Part(body, tissue)]
    for at in rng.uniform(-0.5, 0.5, (24, 3)) * field:
        size = log_uniform(rng, 5, 45)
        if lean.depth(at.astype(np.float32)[:, None])[0] > 0.6 * size:
            organ = _column(rng, at, size, size * rng.uniform(1, 4), tilt=0.7)
            parts.append(Part(organ, log_uniform(rng, 0.3, 2.3)))

    kind = str(rng.choice(list(_KINDS), p=list(_KINDS.values())))
    centre = as_point(rng.uniform(-3, 3, 3))
    made = tumour(rng, kind, centre, diameter, log_normal(rng, 7, 0.55, 3.5, 40), background=1.6)
    phantom = Phantom((*parts, *made.parts), (Target(kind, made.shape),), (field,) * 3)
    return Scene(phantom, (kind,), (1.0,), body, (made.shape,), haze=rng.uniform(0, 0.25))


def _column(
    rng: np.random.Generator, at: np.ndarray, radius: float, half_length: float, tilt: float
) -> Shape:
    """A rough ellipsoid that runs more or less from head to foot."""
    turn = Rotation.from_euler("zxy", rng.normal(0, (2, tilt, tilt))).as_matrix()
    radii = (radius * rng.uniform(1, 1.25), radius * rng.uniform(0.8, 1), half_length)
    return Blob(as_point(at), turn * radii, rng.uniform(0.02, 0.1), Waves.random(rng, 2, 5))
