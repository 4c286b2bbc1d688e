"""Grade the methods on the public sets, for docs/accuracy.md: `python benchmarks/accuracy.py`.

It needs the data sets that were made for petvol: see CONTRIBUTING.md.
"""

import sys
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from pages import publish
from scipy import ndimage
from timing import DATA

import petvol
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
    """The result of one click. The figures of agreement and `width` are in percent."""

    lesion: tuple[str, str]
    group: str
    volume_ml: float
    dice: float
    ce: float
    bias: float
    best_offered_dice: float
    ambiguous: bool
    covered: bool
    width: float | None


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
    own, *others = (count_overlap(each.mask, case.truth) for each in (lesion, *lesion.alternatives))
    true_ml, estimate = case.true_ml, lesion.estimate
    return Grade(
        case.lesion,
        case.group,
        lesion.mask.volume_ml,
        100 * own.dice,
        own.ce_percent,
        own.volume_error_percent,
        100 * max(each.dice for each in (own, *others)),
        lesion.ambiguous,
        bool(estimate and estimate.low_ml <= true_ml <= estimate.high_ml),
        estimate and 100 * (estimate.high_ml - estimate.low_ml) / true_ml,
    )


def mean(grades, figure, scale=1):
    return f"{scale * np.mean([getattr(g, figure) for g in grades]):.1f}"


def missed(grades):
    return f"{100 * np.mean([g.dice < 50 for g in grades]):.1f}"


def by_lesion(grades):
    volumes = defaultdict(list)
    for g in grades:
        volumes[g.lesion].append(g.volume_ml)
    return [np.array(each) for each in volumes.values()]


def variation(grades):
    """The median and the mean, over lesions, of the volume's mean deviation between clicks."""
    spreads = [100 * abs(v / v.mean() - 1).mean() for v in by_lesion(grades) if v.any()]
    return f"{np.median(spreads):.1f}, {np.mean(spreads):.1f}"


def median_volume_change(before, after):
    pairs = [(a.volume_ml, b.volume_ml) for a, b in zip(before, after, strict=True) if a.volume_ml]
    return f"{np.median([100 * abs(b / a - 1) for a, b in pairs]):.1f}"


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
        "Dice": lambda m: mean(of(m), "dice"),
        "Missed": lambda m: missed(of(m)),
        "Dice of the best outline offered": lambda m: mean(of(m), "best_offered_dice"),
        "Flagged as ambiguous": lambda m: mean(of(m), "ambiguous", 100),
        "Dice after corrections": lambda m: mean(of(m, False, CORRECTIONS), "dice"),
        "Missed after corrections": lambda m: missed(of(m, False, CORRECTIONS)),
        "Variation over clicks: median, mean": lambda m: variation(of(m)),
        "Tumours whose clicks differ over twofold, of 30": lambda m: sum(
            v.max() > 2 * v.min() for v in by_lesion(of(m))
        ),
        "Median change on smoothing by 6 mm": lambda m: median_volume_change(of(m), of(m, True)),
    }
    known = {
        "Implants: Dice": lambda m: mean(grades["implants", m], "dice"),
        "Implants: missed": lambda m: missed(grades["implants", m]),
    } | {f"{SETS[n]}: CE": lambda m, n=n: mean(grades[n, m], "ce") for n in list(SETS)[1:]}
    for name, table in (("sarcomas", sarcomas), ("known", known)):
        rows = [{"": k} | {f"`{m}`": cell(m) for m in METHODS} for k, cell in table.items()]
        publish("accuracy.md", name, rows)

    groups = {title: grades[name, "fraction"] for name, title in SETS.items()}
    for g in grades["implants", "fraction"]:
        groups.setdefault(f"Implants, {g.group}", []).append(g)
    rows = [
        {
            "Lesions": title,
            "Clicks": len(group),
            "Mean bias": mean(group, "bias"),
            "Interval covers": mean(group, "covered", 100),
            "Its median width": f"{np.median([g.width for g in group if g.width]):.0f}",
        }
        for title, group in groups.items()
    ]
    publish("accuracy.md", "intervals", rows)
    print_flab_on_whole_sarcomas()


if __name__ == "__main__":
    main()
