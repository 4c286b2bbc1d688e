"""The NEMA IEC body phantom, holding its six spheres or random tumours; and a plain cylinder."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from petvol.core import Doubles, Floats, PetvolError, Point
from petvol.core.grid import as_point
from petvol.simulation.phantoms.scene import Insert, Part, Phantom
from petvol.simulation.phantoms.shapes import Cylinder, Grown, Moved, Shape, Sphere
from petvol.simulation.phantoms.tumour import TUMOUR_KINDS, tumour

NEMA_DIAMETERS_MM = (37.0, 28.0, 22.0, 17.0, 13.0, 10.0)
RING_RADIUS_MM = 57.2

WALL_MM = 1.0
LUNG_RADIUS_MM = 25.0

_HALF_LENGTH_MM = 90.0
_FIELD_MM = (120.0, 248.0, 320.0)
_TUMOUR_RING_MM = 72.0
_MAX_CONTRAST = 1000


@dataclass(frozen=True)
class _Tank:
    """The torso's inside: a half circle in front, a flat back with rounded corners."""

    @property
    def bounds(self) -> Doubles:
        return np.outer([-1.0, 1.0], (147, 112, _HALF_LENGTH_MM))

    def depth(self, points: Floats) -> Floats:
        x, y, z = np.abs(points[0]), points[1] - 35, np.abs(points[2])
        section = np.where(y < 0, 147 - np.hypot(x, y), 77 - np.hypot(np.maximum(x - 70, 0), y))
        return np.asarray(np.minimum(section, _HALF_LENGTH_MM - z))


def nema(
    contrast: float = 8,
    *,
    diameters_mm: Sequence[float] = NEMA_DIAMETERS_MM,
    rotation_deg: float = 0,
    tilt_deg: float = 0,
    shift_mm: Point = (0, 0, 0),
    contrasts: Sequence[float] | None = None,
    stems: bool = False,
) -> Phantom:
    """The NEMA IEC phantom: a lung insert, and spheres in cold 1 mm walls, on a background of 1.

    Parameters
    ----------
    contrast
        The spheres' uptake over the background's.
    diameters_mm
        Up to six, of at most 50 mm. They stand 60 degrees apart, from +x towards +y, and 0 leaves
        one out.
    rotation_deg
        Turns the ring of spheres.
    tilt_deg
        Tips the phantom about x.
    shift_mm
        Moves the phantom along x, y and z.
    contrasts
        One for each sphere, in place of `contrast`.
    stems
        Whether to add filling tubes that are as hot as their spheres.

    Returns
    -------
    Phantom
        For `simulate`.

    Raises
    ------
    PetvolError
        If a diameter or a contrast is out of range, or they differ in number.

    Examples
    --------
    >>> from petvol import phantom
    >>> [target.name for target in phantom.nema(4, diameters_mm=[30, 0, 15]).targets]
    ['30 mm', '15 mm']
    """
    fills = [contrast] * len(diameters_mm) if contrasts is None else contrasts
    _require_contrasts(fills)
    if not len(fills) == len(diameters_mm) <= 6 or not all(0 <= d <= 50 for d in diameters_mm):
        raise PetvolError(
            f"The diameters are {list(diameters_mm)} mm, and the contrasts {list(fills)}. "
            "Give up to six spheres of at most 50 mm, with a contrast for each."
        )
    if not np.isfinite([rotation_deg, tilt_deg, *shift_mm]).all():
        raise PetvolError("The phantom's rotation, tilt or shift is not a number. Give numbers.")
    tilt = Rotation.from_euler("x", tilt_deg, degrees=True).as_matrix()

    def placed(shape: Shape) -> Shape:
        return Moved(shape, tilt, shift_mm)

    lung = Cylinder((0, 0, 0), (LUNG_RADIUS_MM, LUNG_RADIUS_MM, _HALF_LENGTH_MM))
    parts = [Part(placed(_Tank()), 1), Part(placed(lung), 0, density=0.3)]
    targets = []
    for place, (diameter, fill) in enumerate(zip(diameters_mm, fills, strict=True)):
        if not diameter:
            continue
        x, y, _ = on_ring = _on_ring(RING_RADIUS_MM, rotation_deg + 60 * place)
        sphere = Sphere(as_point(tilt @ on_ring + shift_mm), diameter)
        parts += [Part(Grown(sphere, WALL_MM), 0), Part(sphere, fill)]
        if stems:
            half = _HALF_LENGTH_MM / 2
            parts.append(Part(placed(Cylinder((x, y, half), (1.5, 1.5, half))), fill))
        targets.append(Insert(f"{diameter:g} mm", sphere, diameter))
    return Phantom(tuple(parts), tuple(targets), _FIELD_MM)


def tumours(seed: int, *, kinds: Sequence[str] = TUMOUR_KINDS, contrast: float = 8) -> Phantom:
    """The NEMA phantom's tank with random tumours, 16 to 38 mm across, that have no walls.

    Parameters
    ----------
    seed
        The same seed gives the same tumours.
    kinds
        One for each tumour: up to six of `TUMOUR_KINDS`.
    contrast
        Their uptake over the background's.

    Returns
    -------
    Phantom
        For `simulate`.

    Raises
    ------
    PetvolError
        If a kind is unknown, there are more than six, or the seed or the contrast is out of range.

    Examples
    --------
    >>> from petvol import phantom
    >>> [target.name for target in phantom.tumours(0, kinds=["necrotic"]).targets]
    ['necrotic']
    """
    _require_contrasts([contrast])
    if len(kinds) > 6 or seed < 0:
        raise PetvolError(
            f"The number of tumours is {len(kinds)}, and the seed is {seed}. "
            "Give at most six tumours, and a seed of 0 or more."
        )
    rng = np.random.default_rng(seed)
    parts, targets = [Part(_Tank(), 1)], []
    for place, kind in enumerate(kinds):
        x, y, _ = _on_ring(_TUMOUR_RING_MM, 60 * place)
        diameter = rng.uniform(26 if kind in ("two-level", "necrotic") else 16, 38)
        centre = (1.2 * x, y, rng.uniform(-5, 5))
        made = tumour(rng, kind, centre, diameter, contrast, away=np.array([0, 0, 1.0]))
        parts += made.parts
        targets.append(Insert(kind, made.shape))
    return Phantom(tuple(parts), tuple(targets), _FIELD_MM)


def cylinder(suv: float = 1) -> Phantom:
    """A uniform cylinder, 200 mm wide and long.

    Parameters
    ----------
    suv
        Its uptake. 1.12 stands for a scanner that reads 12% high.

    Returns
    -------
    Phantom
        For `simulate`.

    Raises
    ------
    PetvolError
        If `suv` is negative or out of range.

    Examples
    --------
    >>> from petvol import phantom
    >>> [target.name for target in phantom.cylinder(1.12).targets]
    ['cylinder']
    """
    _require_contrasts([suv])
    shape = Cylinder((0, 0, 0), (100, 100, 100))
    return Phantom((Part(shape, suv),), (Insert("cylinder", shape),), _FIELD_MM)


def _on_ring(radius_mm: float, degrees: float) -> Point:
    angle = np.radians(degrees)
    return as_point((radius_mm * np.cos(angle), radius_mm * np.sin(angle), 0))


def _require_contrasts(contrasts: Sequence[float]) -> None:
    if not all(0 <= contrast <= _MAX_CONTRAST for contrast in contrasts):
        raise PetvolError(f"A contrast is {max(contrasts, key=abs):g}. Give 0 to {_MAX_CONTRAST}.")
