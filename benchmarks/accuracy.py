"""Grade the methods on the public sets, and put the tables in docs/explanation/accuracy.md.

It needs the data sets that were made for petvol: see CONTRIBUTING.md.
"""

import sys
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from pathlib import Path

import numpy as np
from pages import publish
from scipy import ndimage
from timing import DATA

import petvol
from petvol.evaluation.grading import Trial, trial_of
from petvol.evaluation.scans.ground_truth import truth_of
from petvol.evaluation.scans.study_scan import Condition, StudyLesion
from petvol.evaluation.scores import Scores
from petvol.evaluation.statistics import grouped
from petvol.lesions.record import LesionRecord
from petvol.measurement import count_overlap
from petvol.parallel import Failure

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from graded_sets import graded_clicks, sarcoma

METHODS = ("fraction", "flab", "fcm", "t50", "t42")
SETS = {
    "sarcoma-clicks": "Real sarcomas",
    "implants": "Implants in real bodies",
    "lesions": "Simulated tumours",
    "nema-real": "Real phantom",
    "nema-stir": "Simulated phantoms",
}
SMOOTHING_SIGMA_MM = 6 / np.sqrt(8 * np.log(2))  # a FWHM of 6 mm
CORRECTIONS, TOLERATED_MM = 2, 6.0


@dataclass(frozen=True)
class Grade:
    """The result of one click: its trial, as `petvol validate` grades it, and a little more."""

    trial: Trial
    group: str
    best_offered_dice: float


def smooth(image):
    sigmas = SMOOTHING_SIGMA_MM / image.grid.spacing_mm
    return replace(image, array=ndimage.gaussian_filter(image.array, sigmas))


def graded(name, method, smoothed=False, corrections=0):
    grades = []
    for case in graded_clicks(DATA / name / "cases.csv"):
        click = partial(outlined, smooth(case.image) if smoothed else case.image, case.at, method)
        lesion, points = click(), defaultdict(list)
        for _ in range(corrections):
            if correction := deepest_error(lesion.mask, case.truth):
                points[correction[0]].append(correction[1])
                lesion = click(**points)
        grades.append(grade(case, lesion))
    return grades


def outlined(image, at, method, **points):
    """The lesion at a click. A refusal gives an empty mask."""
    try:
        return petvol.delineate(image, at, method, **points)
    except petvol.PetvolError:
        return petvol.Lesion(petvol.Mask.empty(image.grid))


def deepest_error(mask, truth):
    """The correction that a reader would click next, or None if no error is deep enough."""
    found = []
    for kind, error in (("include", truth - mask), ("exclude", mask - truth)):
        depths = ndimage.distance_transform_edt(np.pad(error.block, 1), error.grid.spacing_mm)
        index = np.unravel_index(depths.argmax(), depths.shape)
        voxel = [i - 1 + span.start for i, span in zip(index, error.window, strict=True)]
        found.append((depths.max(), kind, error.grid.to_patient(voxel)))
    depth, kind, point = max(found, key=lambda each: each[0])
    return (kind, point) if depth > TOLERATED_MM else None


def grade(case, lesion):
    scan, name = case.lesion
    truth = replace(truth_of(name, case.image, case.truth), volume_ml=case.true_ml)
    subject, record = StudyLesion(name, case.at, truth), LesionRecord(0, name, "", lesion)
    trial = trial_of(Condition.of(case.image, scan), subject, "click", record)
    others = (count_overlap(each.mask, case.truth).dice for each in lesion.alternatives)
    return Grade(trial, case.group, max((trial.dice, *others)))


def score(grades, figure, scale=1, decimals=1):
    """One of the `Scores` of some grades, as text."""
    return f"{scale * getattr(Scores.of([g.trial for g in grades]), figure):.{decimals}f}"


def percent(grades, figure):
    return f"{100 * np.mean(list(map(attrgetter(figure), grades))):.1f}"


def by_lesion(grades):
    lesions = grouped((g.trial for g in grades), attrgetter("scan", "lesion"))
    return [np.array([trial.volume_ml for trial in trials]) for trials in lesions.values()]


def variation(grades):
    """The median and the mean, over lesions, of the volume's mean deviation between clicks."""
    spreads = [100 * abs(v / v.mean() - 1).mean() for v in by_lesion(grades) if v.any()]
    return f"{np.median(spreads):.1f}, {np.mean(spreads):.1f}"


def median_volume_change(before, after):
    pairs = [(a.trial.volume_ml, b.trial.volume_ml) for a, b in zip(before, after, strict=True)]
    return f"{np.median([100 * abs(b / a - 1) for a, b in pairs if a]):.1f}"


def print_flab_on_whole_sarcomas():
    print("| Sarcoma | Uptake that `flab` includes | Its outline inside the contour |")
    for folder in sorted((DATA / "sarcoma" / "nifti").iterdir()):
        image, contour, uptake, click = sarcoma(folder)
        mask = outlined(image, click, "flab").mask
        included, inside = count_overlap(mask, uptake).sensitivity, count_overlap(mask, contour).ppv
        print(f"| {folder.name} | {included:.0%} | {inside or 0:.0%} |")


def main():
    jobs = [(name, method) for name in SETS for method in METHODS]
    jobs += [
        ("sarcoma-clicks", m, *how) for m in METHODS for how in ((True,), (False, CORRECTIONS))
    ]
    outcomes = petvol.Runner().map(lambda job: graded(*job), jobs, "Grading")
    if failed := [outcome for outcome in outcomes if isinstance(outcome, Failure)]:
        sys.exit(failed[0].trace or failed[0].reason)
    grades = dict(zip(jobs, outcomes, strict=True))

    def of(method, *how):
        return grades["sarcoma-clicks", method, *how]

    sarcomas = {
        "Dice": lambda m: score(of(m), "dice", 100),
        "Missed": lambda m: score(of(m), "missed_percent"),
        "Dice of the best outline offered": lambda m: percent(of(m), "best_offered_dice"),
        "Flagged as ambiguous": lambda m: percent(of(m), "trial.ambiguous"),
        "Dice after corrections": lambda m: score(of(m, False, CORRECTIONS), "dice", 100),
        "Missed after corrections": lambda m: score(of(m, False, CORRECTIONS), "missed_percent"),
        "Variation over clicks: median, mean": lambda m: variation(of(m)),
        "Tumours whose clicks differ over twofold, of 30": lambda m: sum(
            v.max() > 2 * v.min() for v in by_lesion(of(m))
        ),
        "Median change on smoothing by 6 mm": lambda m: median_volume_change(of(m), of(m, True)),
    }
    known = {
        "Implants: Dice": lambda m: score(grades["implants", m], "dice", 100),
        "Implants: missed": lambda m: score(grades["implants", m], "missed_percent"),
    } | {f"{SETS[n]}: CE": lambda m, n=n: score(grades[n, m], "ce_percent") for n in list(SETS)[1:]}
    for name, table in (("sarcomas", sarcomas), ("known", known)):
        rows = [{"": k} | {f"`{m}`": cell(m) for m in METHODS} for k, cell in table.items()]
        publish("explanation/accuracy.md", name, rows)

    groups = {title: grades[name, "fraction"] for name, title in SETS.items()}
    for g in grades["implants", "fraction"]:
        groups.setdefault(f"Implants, {g.group}", []).append(g)
    rows = [
        {
            "Lesions": title,
            "Clicks": len(group),
            "Mean bias": score(group, "bias_percent"),
            "Interval covers": score(group, "covered_percent"),
            "Its median width": score(group, "width_percent", decimals=0),
        }
        for title, group in groups.items()
    ]
    publish("explanation/accuracy.md", "intervals", rows)
    print_flab_on_whole_sarcomas()


if __name__ == "__main__":
    main()
