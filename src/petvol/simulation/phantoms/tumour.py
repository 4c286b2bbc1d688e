"""Random tumours: irregular, uneven, necrotic, or beside a hot organ."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from petvol.core import Doubles, Floats, PetvolError, Point
from petvol.core.grid import as_point
from petvol.simulation.phantoms.scene import Part
from petvol.simulation.phantoms.shapes import Blob, Grown, Shape, Union, Waves

TUMOUR_KINDS = ("smooth", "irregular", "uneven", "two-level", "necrotic", "beside-organ")

# The lowest uptake of viable tumour, relative to the background and to its typical uptake.
_MIN_CONTRAST, _MIN_SHARE = 1.8, 0.3


@dataclass(frozen=True)
class Tumour:
    shape: Shape
    parts: tuple[Part, ...]
    """What to paint: the tumour, and any organ beside it."""


def tumour(
    rng: np.random.Generator,
    kind: str,
    centre: Point,
    diameter_mm: float,
    uptake: float,
    background: float = 1.0,
    away: Doubles | None = None,
    largest_core: float = 1.0,
) -> Tumour:
    """A tumour of about the volume of a sphere of `diameter_mm`.

    An organ beside it lies in the direction `away`, or in a random one. A necrotic core is at
    most `largest_core` of the diameter, and always enclosed.
    """
    if kind not in TUMOUR_KINDS:
        raise PetvolError(f"There is no tumour '{kind}'. Choose from {', '.join(TUMOUR_KINDS)}.")
    shape = _outline(rng, kind, centre, diameter_mm)
    radius = diameter_mm / 2
    floor = np.clip(_MIN_CONTRAST * background, _MIN_SHARE * uptake, uptake)
    texture = Waves.random(rng, min(diameter_mm, 40) * rng.uniform(0.5, 3))
    unevenness = rng.uniform(0.12, 0.45) if kind == "uneven" else max(0, rng.normal(0, 0.09))
    if kind != "smooth":  # large tumours are patchier
        unevenness += np.interp(diameter_mm, [40, 90], [0, 0.3]) * rng.random()

    inner: Shape | None = None
    inner_ratio, rim_mm = 1.0, -np.inf
    if kind in ("two-level", "necrotic"):
        hot = kind == "two-level"
        offset = random_direction(rng) * radius * rng.uniform(0, 0.7 if hot else 0.25)
        size = diameter_mm * (rng.uniform(0.35, 0.75) if hot else rng.uniform(0.35, largest_core))
        inner = blob(rng, as_point(centre + offset), size, 0.15, rng.uniform(0, 0.12))
        if hot:
            inner_ratio = rng.uniform(1.4, 3.2)
            uptake /= inner_ratio ** rng.uniform(0, 0.7)
        else:
            inner_ratio, rim_mm = rng.uniform(0, 0.55), max(3, radius * rng.uniform(0.08, 0.35))

    def level(points: Floats) -> Floats:
        values = np.maximum(uptake * np.exp(np.float32(unevenness) * texture(points)), floor)
        if inner is not None:
            depth = np.minimum(inner.depth(points), shape.depth(points) - rim_mm)
            values *= 1 + (inner_ratio - 1) * np.clip(0.5 + depth / 2, 0, 1)
        return np.asarray(values, np.float32)

    parts = [Part(shape, level)]
    if kind == "beside-organ":
        heading = random_direction(rng) if away is None else away
        size = rng.uniform(1, 2) * max(diameter_mm, 30) if diameter_mm < 50 else rng.uniform(40, 90)
        organ = blob_beside(rng, shape, centre, heading, size, gap_mm=rng.uniform(3, 12))
        parts.insert(0, Part(organ, max(floor, uptake * np.exp(rng.uniform(-0.7, 1.8)))))
    return Tumour(shape, tuple(parts))


def blob(
    rng: np.random.Generator, centre: Point, diameter_mm: float, stretch: float, roughness: float
) -> Blob:
    """A randomly turned blob whose semi-axes differ by about `stretch` of their length."""
    logs = rng.normal(0, stretch, 3).clip(-2 * stretch, 2 * stretch)
    axes = Rotation.random(rng=rng).as_matrix() * np.exp(logs - logs.mean()) * diameter_mm / 2
    return Blob(centre, axes, roughness, Waves.random(rng, rng.uniform(1.2, 3.5)))


def blob_beside(
    rng: np.random.Generator,
    shape: Shape,
    centre: Point,
    heading: Doubles,
    diameter_mm: float,
    gap_mm: float,
) -> Blob:
    """A blob that lies `gap_mm` from `shape` at their closest, along `heading` from `centre`."""
    other = blob(rng, (0, 0, 0), diameter_mm, 0.15, rng.uniform(0, 0.06))
    rays = np.array([random_direction(rng) for _ in range(200)])
    surface = rays * (other.depth(rays.T.astype(np.float32)) + 1)[:, None]
    keep_out = Grown(shape, gap_mm)
    near, far = 0.0, float(np.ptp(keep_out.bounds, axis=0).max() + 2 * diameter_mm)
    for _ in range(10):
        middle = (near + far) / 2
        points = np.vstack([surface, surface / 2]) + centre + heading * middle
        hit = middle < diameter_mm / 2 or keep_out.depth(points.T.astype(np.float32)).max() > 0
        near, far = (middle, far) if hit else (near, middle)
    return Blob(as_point(centre + heading * far), other.axes, other.roughness, other.bumps)


def random_direction(rng: np.random.Generator) -> Doubles:
    vector = rng.normal(size=3)
    return vector / np.linalg.norm(vector)


def _outline(rng: np.random.Generator, kind: str, centre: Point, diameter_mm: float) -> Shape:
    if kind != "irregular":
        roughness = max(0, rng.normal(0, 0.03) if kind == "smooth" else rng.normal(0.04, 0.06))
        roughness += np.interp(diameter_mm, [40, 90], [0, 0.1]) * rng.random()
        return blob(rng, centre, diameter_mm, rng.uniform(0.05, 0.28), roughness)
    if rng.random() < 0.6:
        return blob(rng, centre, diameter_mm, rng.uniform(0.05, 0.35), rng.uniform(0.07, 0.22))
    lobes = [blob(rng, centre, 0.85 * diameter_mm, 0.2, rng.uniform(0, 0.1))]
    for _ in range(rng.integers(1, 5)):
        at = as_point(centre + random_direction(rng) * diameter_mm * rng.uniform(0.2, 0.42))
        lobes.append(blob(rng, at, diameter_mm * rng.uniform(0.4, 0.7), 0.2, rng.uniform(0, 0.1)))
    return Union(tuple(lobes))
