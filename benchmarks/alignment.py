"""The errors and CPU times of `petvol.anatomy.align`, on changed copies of the public scans."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage
from timing import DATA, timed
from total_body import GRID

import petvol
from petvol.anatomy import align
from petvol.io import resample_image

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from anatomy_builders import pose, posed, rescanned, whole_body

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

    large = resample_image(whole_body(), GRID)
    print(f"440x440x645: align {timed(align, large, large)[1].cpu_s:.1f} s")


if __name__ == "__main__":
    main()
