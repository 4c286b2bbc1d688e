"""Examples from synthetic patients, whose lesions lie beside organs of real shape."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from petvol.core import Bools, Floats, Grid, Mask
from petvol.measurement.morphology import dilate, dilate_array, fill_holes, masks_overlap
from petvol.measurement.morphology import label as number_pieces
from petvol.simulation.patients import ORGANS, Patient, Rendering, Tissue, build_body, draw_patient
from petvol.simulation.patients.deposits import Deposit
from petvol.simulation.patients.tissues import among
from petvol.simulation.phantoms.shapes import Shape, Union, centres
from petvol.simulation.scanner.projector import blur
from petvol.training.examples.example import Example, background_clicks
from petvol.training.examples.labels import Intent, label
from petvol.training.examples.masses import fading
from petvol.training.examples.protocols import MAX_VOXELS, draw_voxel_mm
from petvol.training.examples.solids import Sampled

SCANS_PER_SHARD = 14
_SITE_ODDS = {"head and neck": 7, "uterus": 5, "prostate": 2, "right lung": 1.5, "left lung": 1.5}
_BESIDE_ORGAN_ODDS = 2.5
_MAX_LESIONS, _MAX_ORGANS = 6, 4
_ORGAN_ODDS, _ORGAN_SUV, _ORGAN_ML = 0.25, 2.5, (1.5, 1800)
_MIN_CONTRAST = {"lesion": 1.7, "organ": 2.2}  # a fainter focus would teach that noise is a lesion
_ODDS_BY_ML = (0.5, 3, 30, 200), (0.15, 1, 1.5, 4)
_NEIGHBOUR_MM = 25
_BROAD_ORGANS = ("liver", "muscle", "bone", "aorta", "right lung", "left lung", "breast")
"""A click on these means no lesion. A click on any other hot organ means that organ."""
_CLICKABLE = [
    among(*tissues)
    for name, whole in ORGANS.items()
    if name not in _BROAD_ORGANS
    for tissues in (
        [[t] for t in whole] if name in ("salivary gland", "mouth and nose") else [whole]
    )
]

_body = lru_cache(1)(build_body)


def shard(seed: int, count: int = SCANS_PER_SHARD) -> list[Example]:
    """Blocks from the scans of several patients, who all have the same anatomy."""
    rng = np.random.default_rng(seed)
    examples: list[Example] = []
    while len(examples) < count:
        psma = rng.random() < 0.25
        patterns = int(rng.integers(4, 16))
        patient = draw_patient(_body(seed), "PSMA" if psma else "FDG", rng, patterns)
        example = _example(rng, patient, _block(rng, patient))
        examples += [example] if example.labels else []
    return examples


def _block(rng: np.random.Generator, patient: Patient) -> Grid:
    """A grid round one lesion, or now and then round the throat."""

    def odds(lesion: Deposit) -> float:
        site = _SITE_ODDS.get(lesion.site, 1 if lesion.apart_from is None else _BESIDE_ORGAN_ODDS)
        return site * float(np.interp(np.ptp(lesion.bounds, axis=0).mean(), (15, 120), (0.5, 3)))

    lesions = [deposit for deposit in patient.deposits if deposit.tissue is None]
    weights = np.array(list(map(odds, lesions)), float)
    bounds = lesions[rng.choice(len(lesions), p=weights / weights.sum())].bounds
    centre = bounds.mean(axis=0)
    if rng.random() < (0.3 if patient.tracer == "PSMA" else 0.05):
        centre = patient.body.head.throat[0]
    voxel_mm = draw_voxel_mm(rng).clip(None, 5).clip(np.ptp(bounds, axis=0).max() / 55, 5.6)
    shape = np.minimum(MAX_VOXELS, 300 // voxel_mm).astype(int)
    origin = patient.locate(centre + rng.normal(0, 15, 3)) - (shape * voxel_mm / 2)[::-1]
    return Grid.axial(tuple(shape), voxel_mm, origin)


def _example(rng: np.random.Generator, patient: Patient, grid: Grid) -> Example:
    rendering, scanner = patient.render(grid), patient.scanner
    activity = rendering.activity
    lesions = [_lesion(rng, rendering, mask) for mask in _joined(rendering)[:_MAX_LESIONS]]
    blurred = scanner.blur(activity, grid)
    array = scanner.add_noise(blurred, grid, rng)
    organs = list(_organs(rng, rendering, grid))

    structures = [*lesions, *organs]
    labels = []
    for number, (mask, shape) in enumerate(structures):
        reach = dilate(mask, _NEIGHBOUR_MM)
        near = [s for other, s in structures if other is not mask and masks_overlap(reach, other)]
        rivals = tuple(Union((shape, other)) for other in near[:2])
        shell = dilate(mask, 12) - dilate(mask, 4)
        background = float(np.percentile(blurred[shell.window][shell.block], 60)) if shell else 1.0
        kind = "lesion" if number < len(lesions) else "organ"
        if blurred[mask.window][mask.block].mean() < _MIN_CONTRAST[kind] * background:
            continue
        odds = float(np.interp(mask.volume_ml, *_ODDS_BY_ML)) if kind == "lesion" else _ORGAN_ODDS
        odds *= 1.5 if rivals else 1
        intent = Intent(kind, shape, background, None, odds, rivals, site=next(iter(rivals), None))
        labels.append(label(rng, intent, array, grid, scanner.noise, paint_mm=0))

    hot = (blurred > 1.5 * np.maximum(blur(blurred, grid, 45, 45), 1)) | (blurred > 4.5)
    hot |= rendering.lesion_fraction > 0
    plain = ~dilate_array(hot, np.ceil(10 / grid.spacing_mm).astype(np.intp))
    clicks = background_clicks(rng, array, grid, [shape for _, shape in organs], plain)
    seen, fwhm_mm = tuple(filter(None, labels)), np.hypot(scanner.fwhm_mm, grid.spacing_mm[1] / 2)
    return Example("patient", array.astype(np.float16), grid.spacing_mm, seen, clicks, fwhm_mm)


def _joined(rendering: Rendering) -> list[Mask]:
    """The lesions, with those that overlap joined, nearest to the block's middle first."""
    masks: list[Mask] = []
    for lesion in rendering.lesions:
        joined = [mask for mask in masks if masks_overlap(mask, lesion.mask)]
        masks = [mask for mask in masks if not any(mask is each for each in joined)]
        masks.append(Mask.union([lesion.mask, *joined], lesion.mask.grid))

    def off_centre(mask: Mask) -> float:
        middle = mask.grid.to_patient(np.divide(mask.grid.shape, 2))
        return float(np.linalg.norm(mask.points.mean(axis=0) - middle))

    return sorted((mask for mask in masks if mask.volume_ml > 0.25), key=off_centre)


def _lesion(rng: np.random.Generator, rendering: Rendering, mask: Mask) -> tuple[Mask, Shape]:
    """A lesion's mask and shape. Some lesions are faded towards their edge, in `rendering`."""
    near = dilate(mask, 0)
    share = rendering.lesion_fraction[near.window] * near.block
    grid = mask.grid.crop(near.window)
    shape = Sampled.from_shares(share, grid)
    activity = rendering.activity[near.window]
    background = np.float32(np.percentile(activity, 25))
    kept = fading(rng, shape)(centres(grid)).reshape(grid.shape)
    activity -= (share > 0) * (1 - kept) * np.maximum(activity - background, 0)
    return mask, shape


def _organs(
    rng: np.random.Generator, rendering: Rendering, grid: Grid
) -> Iterator[tuple[Mask, Shape]]:
    """A few connected pieces of normal uptake. Hotter ones are taken more often."""
    activity, pieces = rendering.activity, []
    hot = (activity > _ORGAN_SUV) & (rendering.lesion_fraction < 0.5)
    present = np.bincount(rendering.tissues[hot], minlength=len(Tissue)) > 0
    for tissues in _CLICKABLE:
        if (tissues & present).any():
            organ = Mask.from_array(hot & tissues[rendering.tissues], grid)
            pieces += _hot_pieces(organ, activity[organ.window])
    pieces.sort(key=lambda piece: -piece[0] * rng.random())
    for _, mask in pieces[:_MAX_ORGANS]:
        yield mask, Sampled.from_shares(mask.block.astype(np.float32), grid.crop(mask.window))


def _hot_pieces(organ: Mask, activity: Floats) -> list[tuple[float, Mask]]:
    """The largest connected pieces of an organ's hotter part, each with its mean uptake."""
    inside: Bools = organ.block & (activity > 0.25 * np.percentile(activity[organ.block], 90))
    numbers, pieces = number_pieces(inside), []
    for number in 1 + np.argsort(-np.bincount(numbers.ravel())[1:])[:3]:
        mask = fill_holes(Mask.from_array(numbers == number, organ.grid, organ.window))
        if _ORGAN_ML[0] < mask.volume_ml < _ORGAN_ML[1]:
            pieces.append((float(activity[numbers == number].mean()), mask))
    return pieces
