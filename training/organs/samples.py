"""Training samples: each is a part of a new synthetic patient, and follows from its number."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from petvol.anatomy.organ_network import (
    BLOCK,
    CLASSES,
    TRACER_CODES,
    VOXEL_MM,
    encode,
    tissue_level,
)
from petvol.core import Floats, Grid
from petvol.core.separable import gaussian, transform
from petvol.simulation.patients import (
    ORGANS,
    Body,
    Patient,
    Rendering,
    Tissue,
    build_body,
    draw_patient,
)
from petvol.simulation.patients.uptake import TissueUptake
from training.organs.harder import build_harder_body, draw_harder_patient

BODIES_AT_ONCE = 12
SAMPLES_PER_BODY = 70

_SHAPES = {
    (64, 48, 64): 0.3,
    (48, 48, 48): 0.17,
    (96, 48, 64): 0.15,
    (48, 64, 80): 0.15,
    (80, 64, 64): 0.1,
    (32, 32, 32): 0.07,
    (144, 64, 80): 0.06,
}
"""Voxels along z, y and x, and how often each shape is taken."""
_CENTRES = {(450, 600): 0.26, (250, 420): 0.17, (70, 250): 0.22, (-170, 50): 0.27}
"""Ranges of height in the body, and how often a sample is centred there. The rest are on limbs."""
_CLASS_OF_TISSUE = np.zeros(len(Tissue), dtype=np.intp)
for _organ, _tissues in ORGANS.items():
    _CLASS_OF_TISSUE[list(_tissues)] = CLASSES.index(_organ)


@lru_cache(BODIES_AT_ONCE)
def _body(seed: int, harder: bool) -> Body:
    return build_harder_body(seed) if harder else build_body(seed)


@dataclass(frozen=True)
class Sample:
    """An encoded image, its targets, and how much each voxel counts.

    `anatomy` holds the summed weight of each class in each block of 2x2x2 voxels, classes last.
    """

    image: Floats
    tracer_code: float
    psma: bool
    anatomy: Floats
    lesion: Floats
    weight: Floats


def draw_batch(seed: int, step: int, size: int, harder: bool) -> list[Sample]:
    """The samples of a step, which have one shape."""
    shape = np.random.default_rng([seed, 3, step]).choice(list(_SHAPES), p=list(_SHAPES.values()))
    return [draw_sample(seed, step * size + index, shape, harder) for index in range(size)]


def draw_sample(seed: int, number: int, shape: np.ndarray, harder: bool) -> Sample:
    """The sample of this number. A few bodies serve in turn, and then the next few."""
    rng = np.random.default_rng([seed, 2, number])
    group = number // (BODIES_AT_ONCE * SAMPLES_PER_BODY)
    body = _body(1_000_000 * (seed + 1) + group * BODIES_AT_ONCE + number % BODIES_AT_ONCE, harder)
    tracer = "PSMA" if rng.random() < 0.33 else "FDG"
    draw = draw_harder_patient if harder else draw_patient
    patient = draw(body, tracer, rng, int(rng.integers(0, 14)))
    featureless = rng.random() < 0.02
    if featureless:
        patient = _without_organs(patient, rng)
    grid, padding = _field_of_view(
        patient, rng, shape, ends_in_kidney=harder and rng.random() < 0.12
    )
    rendering = patient.render(grid)

    blurred = patient.scanner.blur(rendering.activity, grid)
    from_lesions = patient.scanner.blur(rendering.activity * rendering.lesion_fraction, grid)
    lesion = np.clip((from_lesions / blurred - 0.3) / 0.3, 0, 1)
    lesion = np.maximum(lesion, rendering.lesion_fraction >= 0.5)
    image = patient.scanner.add_noise(blurred, grid, rng)
    relative = image / (tissue_level(image) * float(np.exp(rng.normal(0, 0.15))))
    weight = _weights(blurred, rendering, grid)
    classes = _classes(rendering) * (not featureless)

    encoded = np.pad(encode(relative), [(0, 0), *padding])
    lesion, weight, classes = (np.pad(array, padding) for array in (lesion, weight, classes))
    code = TRACER_CODES[tracer if rng.random() < 0.6 else None]
    return Sample(encoded, code, tracer == "PSMA", _pool(classes, weight), lesion, weight)


def _without_organs(patient: Patient, rng: np.random.Generator) -> Patient:
    """An evenly filled body with lesions, which teaches that an outline alone implies no organ."""
    suv = np.full(len(Tissue), rng.uniform(0.5, 1.5), dtype=np.float32)
    suv[Tissue.AIR] = patient.uptake.suv[Tissue.AIR]
    if rng.random() < 0.5:
        suv[[Tissue.MARROW, Tissue.SPINAL_CORD, Tissue.AORTA]] *= 0.1
    lesions = [deposit for deposit in patient.deposits if deposit.tissue is None]
    return replace(patient, uptake=TissueUptake(suv, suv * 0, suv * 0.02), deposits=lesions)


def _field_of_view(
    patient: Patient, rng: np.random.Generator, shape: np.ndarray, ends_in_kidney: bool
) -> tuple[Grid, np.ndarray]:
    """A grid on the patient, and the padding that makes it up to whole blocks."""
    heights = rng.choice([*_CENTRES, (0, 0)], p=[*_CENTRES.values(), 1 - sum(_CENTRES.values())])
    centre = rng.normal((rng.uniform(*heights), -35, 0), (0, 18, 25))
    lesions = [deposit for deposit in patient.deposits if deposit.tissue is None]
    if ends_in_kidney:  # as a scan of the chest does
        kidney = patient.body.point_in(rng, Tissue.KIDNEY)
        centre[0] = kidney[0] - rng.uniform(0, 30) + shape[0] * VOXEL_MM / 2
    elif not heights.any():
        limb = [*patient.body.arms, *patient.body.legs][rng.integers(4)]
        centre = limb[rng.integers(3)] * (1, 1, rng.random())
    elif centre[0] > 450 and rng.random() < 0.5:  # most scans end within the head
        centre[0] = patient.body.head.throat[0, 0] + rng.uniform(-60, 60) - shape[0] * VOXEL_MM / 2
    elif lesions and shape.max() <= 48:
        largest = max(lesions[:4], key=lambda lesion: np.ptp(lesion.bounds, axis=0).sum())
        centre = largest.bounds.mean(axis=0) + rng.normal(0, 20, 3)
    chance = np.array([[0.35], [0.1], [0.1]]) if shape.max() > 32 else 0.6
    padding = rng.integers(0, BLOCK // 2 + 1, (3, 2)) * (rng.random((3, 2)) < chance)
    shape = shape - padding.sum(axis=1)
    origin = np.linalg.solve(patient.to_body, centre) - shape * VOXEL_MM / 2
    return Grid.axial(tuple(shape), (VOXEL_MM,) * 3, origin[::-1]), padding


def _weights(blurred: Floats, rendering: Rendering, grid: Grid) -> Floats:
    """High uptake counts more than low, and a small focus most, whether it is a lesion or not."""

    def smooth(array: Floats, fwhm_mm: float) -> Floats:
        return transform(array, [gaussian(count, VOXEL_MM, fwhm_mm, 2.5) for count in grid.shape])

    prominence = blurred / (smooth(blurred, 24) + 0.4)
    weight = np.clip(blurred / 2.5 - 0.3, 0, 1) + 20 * np.clip(prominence - 1.1, 0, 1)
    weight = np.maximum(weight, rendering.lesion_fraction)
    return 0.08 + weight / (0.3 + 1.5 * smooth(weight, 55))


def _classes(rendering: Rendering) -> np.ndarray:
    classes = _CLASS_OF_TISSUE[rendering.tissues]
    for lesion in rendering.lesions:
        site = {"head and neck": "tonsil", "soft tissue": "muscle"}.get(lesion.site, lesion.site)
        classes[lesion.mask.window][lesion.mask.block] = CLASSES.index(site)
    return classes


def _pool(classes: np.ndarray, weight: Floats) -> Floats:
    z, y, x = (np.arange(count) // 2 for count in classes.shape)
    shape = (z[-1] + 1, y[-1] + 1, x[-1] + 1, len(CLASSES))
    index = ((z[:, None, None] * shape[1] + y[:, None]) * shape[2] + x) * shape[3] + classes
    summed = np.bincount(index.ravel(), weight.ravel(), np.prod(shape))
    return summed.astype(np.float32).reshape(shape)
