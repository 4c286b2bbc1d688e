"""The errors and CPU times of `petvol.anatomy`, on changed copies of the public scans."""

import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage
from timing import DATA, timed
from total_body import GRID

import petvol
from petvol.anatomy import align, find_liver, label_organs, reference_region
from petvol.io import resample_image
from petvol.measurement import preselect
from petvol.measurement.morphology import ball

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from anatomy_builders import pose, posed, rescanned, whole_body, with_lesions

BODIES = {"fdg": "whole-body/image", "thorax": "thorax/pet", "psma": "psma/pet.nii.gz"}


def read(path: str | Path) -> petvol.Image:
    return petvol.read(DATA / path, **({} if (DATA / path).is_dir() else {"unit": "SUVbw"}))


def follow_up(image, rng):
    """Up to a metre away, turned by up to 5 degrees (10 round the long axis), on another grid."""
    shift, degrees = rng.uniform(-1, 1, (2, 3)) * [(300, 300, 1000), (5, 5, 10)]
    motion = pose(shift, degrees, image.grid.corners.mean(axis=0))
    spacing_mm = rng.uniform(3, 5.5, 2)[[0, 1, 1]]
    return rescanned(image, motion, spacing_mm, scale=0.66, noise=0.3, seed=rng), motion


def bent(image, rng):
    """Each point moved smoothly, by knots 12 cm apart with an SD of 8 mm along each axis."""
    shape, index = np.array(image.grid.shape), np.indices(image.grid.shape, np.float32)
    knots = np.ceil(shape * image.grid.spacing_mm / 120).astype(int) + 1
    for axis, spacing_mm in enumerate(image.grid.spacing_mm):
        index[axis] += ndimage.zoom(rng.normal(0, 8 / spacing_mm, knots), shape / knots, order=1)
    array = ndimage.map_coordinates(image.array, index, order=1, mode="nearest")
    return replace(image, array=array)


def alignment_row(name, pairs, rng):
    rows = []
    for baseline, later in pairs:
        later, motion = follow_up(later, rng)
        found, taken = timed(align, baseline, later)
        points = baseline.grid.to_patient(np.argwhere(baseline.array > baseline.array.mean())[::20])
        error = np.linalg.norm(posed(points, found.matrix) - posed(points, motion), axis=1).max()
        rows.append((error, found.similarity, found.trusted, taken.cpu_s))
    errors, similarities, trusted, seconds = np.transpose(rows)
    print(
        f"| {name} | {trusted.sum():.0f} of {len(rows)} | {np.median(errors):.1f} | "
        f"{errors.max():.1f} | {similarities.min():.2f} | {seconds.max():.1f} |"
    )


def liver_on_follow_ups(bodies, rng):
    moves, changes = [], []
    for image in bodies * 5:
        later, motion = follow_up(image, rng)
        here, there = (find_liver(scan, preselect(scan)) for scan in (image, later))
        moves.append(np.linalg.norm(posed(here, motion) - there))
        spheres = (
            reference_region(s.grid, at, "liver") for s, at in ((image, here), (later, there))
        )
        a, b = (
            s.array[m.window][m.block].mean() for s, m in zip((image, later), spheres, strict=True)
        )
        changes.append(abs(b / 0.66 / a - 1))
    print(f"The sphere moves {np.median(moves):.0f} mm, at most {max(moves):.0f};", end=" ")
    print(f"its mean {np.median(changes):.1%}, at most {max(changes):.1%}")


def lesions_beside_organs(bodies, rng):
    """Spheres of 2 to 14 mL and SUV 5 to 16, 1 to 9 mm from a labelled region."""
    tried, named = Counter(), Counter()
    for image in bodies:
        regions = preselect(image)
        organs = [p for p in zip(regions, label_organs(image, regions), strict=True) if p[1]]
        for organ, _ in organs * 12:
            radius_mm, way = rng.uniform(7.5, 15), rng.normal(size=3)
            at = organ.points[(organ.points @ way).argmax()]
            at = at + way / np.linalg.norm(way) * (radius_mm + rng.uniform(1, 9))
            if at[2] > image.grid.corners[:, 2].max() or at[2] < image.grid.corners[:, 2].min():
                continue
            scan = with_lesions(image, [(at, radius_mm, rng.uniform(5, 16))])
            found = preselect(scan)
            for region, label in zip(found, label_organs(scan, found), strict=True):
                if scan.grid.voxel_at(at) in region:
                    kind = next((f"joined to {n}" for o, n in organs if region & o), "apart")
                    tried[kind] += 1
                    named[kind] += label is not None
    print("Lesions labelled:", *(f"{kind}, {named[kind]} of {n};" for kind, n in tried.items()))


def times(name, image, regions):
    """Each on an image of its own, so that each pays for the coarse copy."""
    liver, organs = (timed(f, replace(image), regions) for f in (find_liver, label_organs))
    assert liver[0] is not None
    print(f"{name}: find_liver {liver[1].cpu_s:.2f} s, label_organs {organs[1].cpu_s:.2f} s")


def main() -> None:
    rng = np.random.default_rng(0)
    bodies = [read(path) for path in BODIES.values()]
    implants = [[read(p) for p in sorted(DATA.glob(f"implants/{b}-?.nii.gz"))] for b in BODIES]
    crops = [read(path) for path in sorted(DATA.glob("sarcoma-clicks/*[0-9].nii.gz"))]
    fainter = [replace(c, array=np.minimum(c.array, 1.4 + 0.3 * c.array)) for c in crops]
    print("| Pairs | Trusted | Median mm | Worst mm | Least similarity | Most CPU s |")
    alignment_row("Other lesions", [(s[n - 1], s[n]) for s in implants for n in range(len(s))], rng)
    alignment_row("Bent", [(body, bent(body, rng)) for body in bodies * 2], rng)
    alignment_row("Crops", zip(crops, fainter, strict=True), rng)
    liver_on_follow_ups(bodies, rng)
    lesions_beside_organs([*bodies, whole_body()], rng)

    times("Whole body", bodies[0], preselect(bodies[0]))
    large = resample_image(whole_body(), GRID)
    inside = large.grid.to_patient(8 * np.argwhere(large.array[::8, ::8, ::8] > 0.5))
    places = [at for at in rng.permutation(inside) if np.linalg.norm(at - (-75, -5, -470)) > 50]
    regions = preselect(large) + [ball(GRID, at, 9) for at in places[:1595]]
    times("440x440x645, 1,600 regions", large, regions)
    print(f"440x440x645: align {timed(align, large, large)[1].cpu_s:.1f} s")


if __name__ == "__main__":
    main()
