"""Adapts the localiser to a user's contours, and grades it on patients that it has not seen."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy import stats

from petvol.core import Image, Mask, PetvolError, Unit
from petvol.core.errors import advice
from petvol.core.read_options import ReadOptions
from petvol.evaluation.grading import Trial, grade_clicks
from petvol.evaluation.scans.contour_table import read_contour_table
from petvol.evaluation.scans.contoured import ContouredScan
from petvol.evaluation.scans.study_scan import FailedScan, StudyScan, map_scans
from petvol.evaluation.scores import Scores
from petvol.methods.localiser.network import load_network
from petvol.models.runtime import read_model, shipped_model
from petvol.parallel.runner import Runner, progress_bar
from petvol.storage.files import StrPath, new_file, require_new
from petvol.storage.hashes import image_hash
from petvol.training.batches.shards import Source
from petvol.training.examples import contours, implants, patients, reconstructions
from petvol.training.examples.backgrounds import BackgroundScan, background_scan
from petvol.training.recipe import ADAPTATION_STEPS, FOLDS, Recipe, checkpoint_name

_RECIPE = Recipe(rate=2e-4, first_shards=8, pool_shards=48)
_BACKGROUNDS, _BACKGROUND_VOXELS = 12, 60


@dataclass(frozen=True)
class Adaptation:
    """What `train` did, and how the patients that it held out fared before and after."""

    model: Path
    trained_on: tuple[str, ...]
    held_out: tuple[str, ...]
    before: tuple[Trial, ...]
    after: tuple[Trial, ...]
    gains: tuple[float, ...]
    """For each patient that was held out, the change in mean Dice, from -1 to 1."""
    failed: tuple[FailedScan, ...]
    """The rows, scans and contours that could not be used."""
    notes: tuple[str, ...]

    def table(self) -> list[dict[str, object]]:
        """A row of scores for the old model, and one for the new."""
        return [
            {"model": name, "patients": len(self.gains), **vars(Scores.of(trials))}
            for name, trials in (("before", self.before), ("after", self.after))
            if trials
        ]

    @property
    def verdict(self) -> str:
        """Whether the new model is better, in a sentence or two."""
        if not (count := len(self.gains)):
            return "No patient was held out, so nothing shows whether the new model is better."
        gain = 100 * fmean(self.gains)
        change = f"Dice changed by {gain:+.1f} points in the {count} patients that were held out"
        if gain <= 0:
            return f"There is no gain: {change}. Keep your previous model."
        reach = 100 * stats.t.ppf(0.975, count - 1) * stats.sem(self.gains) if count > 1 else gain
        if count > 1:
            change += f" (95% interval {gain - reach:+.1f} to {gain + reach:+.1f})"
        return f"{change}. " + ("That is a gain." if gain > reach else "That may be chance.")


class _Scan(NamedTuple):
    id: str
    image_sha256: str
    contours_sha256: str
    lesions: list[contours.ContouredLesion]
    unit: Unit = Unit.UNKNOWN


def train(
    table: StrPath,
    out: StrPath,
    *,
    model: StrPath | None = None,
    steps: int = ADAPTATION_STEPS,
    fold: int = 1,
    seed: int = 0,
    structures: Sequence[str] = (),
    resample: bool = False,
    reading: ReadOptions | None = None,
    overwrite: bool = False,
    runner: Runner | None = None,
) -> Adaptation:
    """Fine-tune the localiser on your own contours. It needs the extra `train`.

    Most of what the network sees is simulated, so that it keeps what it knows of other lesions.
    A run that is stopped resumes when it is started again with the same arguments.

    Parameters
    ----------
    table, structures, resample, reading
        The scans and their contours, as for `petvol.studies.validate`.
    out
        The model to write, for the setting `model`.
    model
        The model to start from; by default the shipped one.
    steps
        How long to train. The default takes 4 to 10 minutes on two cores.
    fold
        Which third of the patients to hold out: 1, 2 or 3. With 0, all are trained on.
    seed
        Divides the patients into thirds, and seeds the training.
    overwrite
        Replace `out` if it exists.
    runner
        Reads and grades the scans.

    Returns
    -------
    Adaptation
        The scores before and after, and a `verdict`. The model is written whatever that is.

    Raises
    ------
    PetvolError
        If `out` exists, or if too few patients have contours that can be read.

    Examples
    --------
    >>> from petvol.training import train
    >>> print(train("contours.csv", "own.onnx").verdict)  # doctest: +SKIP
    """
    from petvol.training import optimise  # PyTorch: if it is missing, fail before any work
    from petvol.training.network.export import export

    out, runner, start = Path(out), runner or Runner(), Path(model) if model else None
    recipe = replace(_RECIPE, steps=steps, seed=seed)
    if fold not in range(FOLDS + 1):
        raise PetvolError(advice(f"$fold is {fold}. Give 1, 2 or 3, or 0 to hold out nobody."))
    require_new(out, overwrite=overwrite)
    about = load_network(start).metadata
    parent = read_model(start) if start else shipped_model("localiser")

    listed = read_contour_table(table, reading, structures=structures, resample=resample)
    scans, failed, notes = map_scans(_read, listed.scans, runner, "Reading")
    patient_of = {scan.id: scan.patient for scan in listed.scans}
    training, testing = _split(scans, patient_of, fold, seed)
    files = {scan.id: scan for scan in listed.scans}
    tested = [files[scan.id] for scan in testing]
    before = _graded(tested, start, runner)

    data = {scan.image_sha256: scan.contours_sha256 for scan in training}
    record = recipe.record(parent, data, about.get("recipe"))
    if seen := [scan.id for scan in testing if scan.image_sha256 in about.get("recipe", "")]:
        notes += (
            f"The old model was trained on {', '.join(seen)}, so both scores are too optimistic.",
        )
    sources = _sources(training, files, runner)
    checkpoint = out.with_name(f"{out.stem}-{checkpoint_name(record)}")
    with progress_bar("Training", steps, runner.progress) as update:
        network = optimise.train(
            recipe, sources, parent, checkpoint, lambda step, _: update(completed=step)
        )
    adapted = export(network, float(about["interval"]), float(about.get("offset", 0)), record)
    with new_file(out, overwrite=overwrite) as draft:
        draft.write_bytes(adapted)
    checkpoint.unlink()

    after = _graded(tested, out, runner)
    old, new = (_dice_by_patient(trials, patient_of) for trials in (before, after))
    gains = tuple(new[patient] - old[patient] for patient in sorted(old.keys() & new.keys()))
    trained_on, held_out = (tuple(scan.id for scan in part) for part in (training, testing))
    failed = (*listed.failed, *failed)
    return Adaptation(out, trained_on, held_out, before, after, gains, failed, notes)


def _read(scan: StudyScan) -> list[_Scan]:
    masks = {each.name: each.truth.mask for each in scan.subjects if each.truth and each.truth.mask}
    hashes = {hashlib.sha256(m.points.round(3).tobytes()).hexdigest(): m for m in masks.values()}
    lesions = [contours.ContouredLesion.of(scan.image, hashes[key]) for key in sorted(hashes)]
    digest = hashlib.sha256(json.dumps(sorted(hashes)).encode()).hexdigest()
    found = _Scan(scan.condition.scan, image_hash(scan.image), digest, lesions, scan.image.unit)
    return [found] if lesions else []


def _sources(
    scans: Sequence[_Scan], files: dict[str, ContouredScan], runner: Runner
) -> list[Source]:
    """The user's lesions, and simulated ones.

    Some of those are added to the user's own scans. Otherwise the network would learn to tell real
    scans from simulated ones by their noise, and to expect only the user's kind of lesion in them.
    """
    lesions = [lesion for scan in scans for lesion in scan.lesions]
    sources: list[Source] = [
        partial(contours.shard, lesions),
        reconstructions.shard,
        patients.shard,
    ]
    in_suv = [files[scan.id] for scan in scans if scan.unit.is_suv][:_BACKGROUNDS]
    found = map_scans(_background, in_suv, runner, "Preparing")[0] if in_suv else ()
    backgrounds = [each for each in found if len(each.tissue)]
    return sources + [partial(implants.shard, backgrounds)] * bool(backgrounds)


def _background(scan: StudyScan) -> list[BackgroundScan]:
    """The part of a scan round its largest lesion, with every lesion filled in."""
    image, masks = scan.image, [each.truth.mask for each in scan.subjects if each.truth]
    largest = max(masks, key=lambda mask: mask.voxels)
    window = image.grid.pad(largest.window, _BACKGROUND_VOXELS * image.grid.spacing_mm.min())
    grid = image.grid.crop(window)
    part = Image(np.nan_to_num(image.array[window], posinf=0), grid)
    return [background_scan(part, [Mask.from_array(mask.over(window), grid) for mask in masks])]


def _split(
    scans: Sequence[_Scan], patient_of: dict[str, str], fold: int, seed: int
) -> tuple[list[_Scan], list[_Scan]]:
    """The scans to train on, and those to hold out. The order of the table's rows has no effect."""
    names = sorted({patient_of[scan.id] for scan in scans})
    if fold and len(names) < FOLDS:
        raise PetvolError(
            f"Only {len(names)} patients have contours that can be read, too few to hold a third",
            advice("out. Add patients, or set $fold to 0 to train on all without a test."),
        )
    held = set(np.random.default_rng(seed).permutation(names)[fold - 1 :: FOLDS]) if fold else ()
    scans = sorted(scans, key=lambda scan: (scan.image_sha256, scan.contours_sha256))
    testing = [scan for scan in scans if patient_of[scan.id] in held]
    copies = {scan.image_sha256: scan.id for scan in testing}
    training = [scan for scan in scans if patient_of[scan.id] not in held]
    for scan in training:
        if twin := copies.get(scan.image_sha256):
            raise PetvolError(
                f"{scan.id} and {twin} are the same scan, so the model would be tested on what it "
                "was trained on. Give them the same name in the column patient."
            )
    return training, testing


def _graded(
    scans: Sequence[ContouredScan], model: Path | None, runner: Runner
) -> tuple[Trial, ...]:
    return (
        map_scans(partial(grade_clicks, model=model), scans, runner, "Grading")[0] if scans else ()
    )


def _dice_by_patient(trials: Sequence[Trial], patient_of: dict[str, str]) -> dict[str, float]:
    dices: dict[str, list[float]] = {}
    for trial in trials:
        dices.setdefault(patient_of[trial.scan], []).append(trial.dice)
    return {patient: fmean(each) for patient, each in dices.items()}
