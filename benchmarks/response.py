"""Categories with no reader, on follow-ups of the four real bodies whose categories are known.

`python benchmarks/response.py [BASELINES [SEED]]` makes that many baselines of each body, 3 by
default, and nine follow-ups of each baseline. It takes about 30 CPU-seconds for each baseline.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
from timing import DATA, timed

from petvol.response import (
    CRITERIA,
    Comparison,
    ScanPair,
    default_criteria,
    response_row,
    with_new_foci,
)

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from follow_up_builders import BODIES, SITES, Body, Motion, analysed, scan

COURSES = {
    "all gone": ("CMR", "CR"),
    "all gone, one new": ("PMD", "SD"),
    "one faint remnant": ("PMR", "PR"),
    "only the small lesion stays": ("PMR", "PR"),
    "smaller and fainter": ("PMR", "PR"),
    "unchanged": ("SMD", "SD"),
    "brighter image, small lesion grows": ("SMD", "SD"),
    "hotter": ("PMD", "SD"),
    "larger, one new": ("PMD", "PD"),
}
"""Each course of the disease, with its category by PERCIST and by RECIP."""


def place(body, taken, rng, site=None):
    """A point 7 cm clear of the lesions that are `taken`, at this site if it has room."""
    for name in filter(None, (site, *rng.permutation(SITES))):
        points = body.places(str(name))
        for other, *_ in taken:
            points = points[np.linalg.norm(points - other, axis=1) > 70]
        if len(points):
            return rng.choice(points)
    raise ValueError("The body has no room for another lesion.")


def disease(body, rng):
    """Spheres: a hot one, one at the lung's base, two more, and last one of under 3 mL."""
    lesions = []
    for site, radii, suvs in (
        (None, (12, 18), (14, 20)),
        ("lung base", (8.5, 12), (8, 13)),
        *[(None, (9, 14), (7, 13))] * 2,
        (None, (6.5, 7.5), (8, 10)),
    ):
        lesions.append((place(body, lesions, rng, site), rng.uniform(*radii), rng.uniform(*suvs)))
    return lesions


def course_of(course, body, lesions, rng):
    """A follow-up's spheres, and the options of its `scan`."""

    def changed(radius, suv):
        return [(at, radius * r, suv * value) for at, r, value in lesions]

    new = (place(body, lesions, rng), rng.uniform(5, 8), rng.uniform(8, 12))
    match course:
        case "all gone":
            return [], {"tumour": 0}
        case "all gone, one new":
            return [new], {"tumour": 0}
        case "one faint remnant":
            at, radius_mm, _ = lesions[rng.integers(4)]
            return [(at, radius_mm, 1.75 * body.liver)], {"tumour": 0}
        case "only the small lesion stays":
            return lesions[-1:], {"tumour": 0}
        case "smaller and fainter":
            return changed(0.8, share := rng.uniform(0.35, 0.55)), {"tumour": share}
        case "unchanged":
            return changed(1, share := rng.uniform(0.92, 1.08)), {"tumour": share}
        case "brighter image, small lesion grows":
            at, radius_mm, suv = lesions[-1]
            return [*lesions[:-1], (at, radius_mm + 1, suv)], {"scale": 1.14}
        case "hotter":
            return changed(1, share := rng.uniform(1.5, 2)), {"tumour": share}
    return [*changed(1.35, 1), new], {}


def follow_ups(baselines, seed):
    """Yield each body's name, the course, both images, and the true places of the lesions."""
    for number, name in enumerate(BODIES):
        body = Body.read(DATA, name)
        for index in range(baselines):
            rng = np.random.default_rng([seed, number, index])
            lesions = disease(body, rng)
            baseline = scan(body, lesions, seed=rng)
            for course in COURSES:
                later, options = course_of(course, body, lesions, rng)
                motion, centres = Motion.random(body, rng), [at for at, *_ in lesions]
                factors = np.exp(rng.uniform(-1, 1, 4) * (1.5, 1, 0.4, 0.7))
                image = scan(
                    body,
                    later,
                    motion=motion,
                    spacing_mm=rng.uniform(3.3, 5, 2)[[0, 1, 1]],
                    normal=dict(zip(body.organs, factors, strict=True)),
                    seed=rng,
                    **options,
                )
                yield name, course, baseline, image, centres, motion.moved(body, centres)


def main(baselines=3, seed=5):
    right, total, errors_mm, seconds, false_complete = Counter(), Counter(), [], [], 0
    first = None
    for name, course, baseline, image, centres, moved in follow_ups(baselines, seed):
        first = first if first and first.image is baseline else analysed(baseline)
        later = analysed(image)
        pair, taken = timed(ScanPair, baseline, image)
        row = response_row(Comparison(pair, first, with_new_foci(pair, first, later)))
        criteria = CRITERIA[column := default_criteria(first)]
        expected = COURSES[course][column == "recip"]
        if row[column] != expected:
            print(f"{name}, {course}: {row[column]}. {row[criteria.reason_column]}")
        total.update((name, course, "all"))
        right.update((name, course, "all") * (row[column] == expected))
        false_complete += row[column] == criteria.categories[0] != expected
        errors_mm += list(np.linalg.norm(pair.deformation.to_follow_up(centres) - moved, axis=1))
        seconds.append(taken.cpu_s)
    for group in (*BODIES, *COURSES, "all"):
        print(f"| {group} | {right[group]} of {total[group]} |")
    print(f"Complete responses where disease remains: {false_complete}")
    print(
        "Lesions carried to within (median, 95%, all):",
        np.percentile(errors_mm, (50, 95, 100)).round(1),
        "mm",
    )
    print(f"Alignment: {np.median(seconds):.1f} CPU s, at most {max(seconds):.1f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
