"""Grade the methods on the public sets, for docs/accuracy.md: `python benchmarks/accuracy.py`.

Each set is a folder whose cases.csv gives, a click to a row: image, truth, label, x, y, z, group,
headline and true_ml.
"""

import csv
import sys
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
from pages import publish
from scipy import ndimage
from timing import DATA

import petvol
from petvol.core.separable import FWHM_PER_SIGMA
from petvol.measurement import count_overlap
from petvol.parallel import Failure

METHODS = ("fraction", "flab", "fcm", "t50", "t42")
SETS = {
    "sarcoma-clicks": "Real sarcomas",
    "implants": "Implants in real bodies",
    "lesions": "Simulated tumours",
    "nema-real": "Real phantom",
    "nema-stir": "Simulated phantoms",
}
SMOOTHING_MM = 6.0
CORRECTIONS, TOLERATED_MM = 2, 6.0


@dataclass(frozen=True)
class Grade:
    lesion: tuple[str, str]
    group: str
    volume_ml: float
    dice: float
    ce: float
    bias: float
    offered: float
    ambiguous: bool
    covered: bool
    width: float | None


def read(path, unit, smoothed=False):
    image = petvol.read(path, **({"unit": unit} if unit else {}))
    sigmas = SMOOTHING_MM / FWHM_PER_SIGMA / image.grid.spacing_mm
    return replace(image, array=ndimage.gaussian_filter(image.array, sigmas)) if smoothed else image


def graded(name, method, smoothed=False, corrections=0):
    with (DATA / name / "cases.csv").open(newline="") as file:
        cases = [case for case in csv.DictReader(file) if case["headline"] == "1"]
    grades, cached = [], lru_cache(2)(read)
    for case in cases:
        image = cached(DATA / name / case["image"], case.get("unit"), smoothed)
        labels = cached(DATA / name / case["truth"], None)
        truth = petvol.Mask.from_array(labels.array == int(case["label"]), image.grid)
        click = partial(outlined, image, [float(case[axis]) for axis in "xyz"], method)
        lesion, points = click(), defaultdict(list)
        for _ in range(corrections):
            if correction := deepest_error(lesion.mask, truth):
                points[correction[0]].append(correction[1])
                lesion = click(**points)
        grades.append(grade(case, lesion, truth))
    return grades


def outlined(image, at, method, **points):
    """A refusal is an empty mask."""
    try:
        return petvol.delineate(image, at, method, **points)
    except petvol.PetvolError:
        return petvol.Lesion(petvol.Mask.empty(image.grid))


def deepest_error(mask, truth):
    """What a reader would click next, if any error is deep enough to mind."""
    found = []
    for kind, error in (("include", truth - mask), ("exclude", mask - truth)):
        depths = ndimage.distance_transform_edt(np.pad(error.block, 1), error.grid.spacing_mm)
        index = np.unravel_index(depths.argmax(), depths.shape)
        voxel = [i - 1 + span.start for i, span in zip(index, error.window, strict=True)]
        found.append((depths.max(), kind, error.grid.to_patient(voxel)))
    depth, kind, point = max(found, key=lambda each: each[0])
    return (kind, point) if depth > TOLERATED_MM else None


def grade(case, lesion, truth):
    own, *others = (count_overlap(each.mask, truth) for each in (lesion, *lesion.alternatives))
    true_ml, estimate = float(case["true_ml"]), lesion.estimate
    return Grade(
        (case["truth"], case["label"]),
        case["group"],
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
    """Over each lesion's clicks: the median and the mean of the mean deviation, in percent."""
    spreads = [100 * abs(v / v.mean() - 1).mean() for v in by_lesion(grades) if v.any()]
    return f"{np.median(spreads):.1f}, {np.mean(spreads):.1f}"


def moved(before, after):
    pairs = [(a.volume_ml, b.volume_ml) for a, b in zip(before, after, strict=True) if a.volume_ml]
    return f"{np.median([100 * abs(b / a - 1) for a, b in pairs]):.1f}"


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
        "Dice of the best outline offered": lambda m: mean(of(m), "offered"),
        "Flagged as ambiguous": lambda m: mean(of(m), "ambiguous", 100),
        "Dice after corrections": lambda m: mean(of(m, False, CORRECTIONS), "dice"),
        "Missed after corrections": lambda m: missed(of(m, False, CORRECTIONS)),
        "Variation over clicks: median, mean": lambda m: variation(of(m)),
        "Tumours whose clicks differ over twofold, of 30": lambda m: sum(
            v.max() > 2 * v.min() for v in by_lesion(of(m))
        ),
        "Median change on smoothing by 6 mm": lambda m: moved(of(m), of(m, True)),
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


if __name__ == "__main__":
    main()
