"""Reads the data sets that have a true contour, for the tests and the benchmarks."""

import csv
from functools import lru_cache
from typing import NamedTuple

import numpy as np

import petvol


class GradedClick(NamedTuple):
    image: petvol.Image
    at: list[float]
    truth: petvol.Mask
    true_ml: float
    lesion: tuple[str, str]
    group: str


def graded_clicks(cases):
    """Yield the clicks that a set's cases.csv lists, without those on spheres under 13 mm."""
    read = lru_cache(2)(lambda name, **options: petvol.read(cases.parent / name, **options))
    for row in csv.DictReader(cases.read_text("utf-8").splitlines()):
        if row["headline"] == "1":
            image = read(row["image"], **({"unit": row["unit"]} if row.get("unit") else {}))
            truth = read(row["truth"]).array == int(row["label"])
            yield GradedClick(
                image,
                [float(row[axis]) for axis in "xyz"],
                petvol.Mask.from_array(truth, image.grid),
                float(row["true_ml"]),
                (row["truth"], row["label"]),
                row["group"],
            )


def sarcoma(folder):
    """A scan, its anatomical contour, the uptake in that, and a click on the median uptake.

    The uptake is the voxels of the contour that are above a third of its maximum.
    """
    image = petvol.read(folder / "PET_image.nii.gz")
    (contour,) = petvol.read_masks(folder / "PET_mask.nii.gz", image).values()
    hot = contour.array & (image.array > image.array[contour.array].max() / 3)
    uptake = petvol.Mask.from_array(hot, image.grid)
    return image, contour, uptake, uptake.points[np.argsort(image.array[hot])[uptake.voxels // 2]]
