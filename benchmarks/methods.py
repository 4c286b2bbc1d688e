"""Delineation beside scikit-fuzzy and SimpleITK: `python benchmarks/methods.py`."""

from functools import partial

import numpy as np
import SimpleITK as sitk
from scipy.ndimage import gaussian_filter
from skfuzzy import cmeans
from timing import DATA, race

import petvol
from petvol import phantom

TUMOUR = (44.5, 44.5, -789.7)


def noisy_lesion(shape, radius_mm, cooler_half=1.0):
    """A sphere at 6:1 in the middle of an image of 2 mm voxels, and its centre."""
    grid = petvol.Grid.axial(shape, (2, 2, 2))
    middle = np.array(shape) // 2
    block = grid.pad(tuple(slice(i, i + 1) for i in middle), radius_mm + 60)
    z, y, x = (2 * (i - m) for i, m in zip(np.ogrid[block], middle, strict=True))
    sphere = (z**2 + y**2 + x**2 <= radius_mm**2) * np.where(x < 0, cooler_half, 1)
    noise = gaussian_filter(np.random.default_rng(0).normal(size=sphere.shape), 0.8)
    array = np.ones(shape, np.float32)
    array[block] = gaussian_filter(1 + 5.0 * sphere, 1.4) + 0.8 * noise
    return petvol.Image(array, grid), grid.to_patient(middle)


def our_mask(array, grid, at, method, within=None):
    return petvol.delineate(petvol.Image(array, grid), at, method, within=within).mask.array


def fuzzy_mask(array):
    centres, memberships, *_ = cmeans(array.reshape(1, -1), 2, 2, error=1e-5, maxiter=300, seed=0)
    return memberships[centres.argmax()].reshape(array.shape) > 0.5


def itk_mask(array, seed, threshold):
    """It is handed the hottest voxel and the threshold, which petvol finds from the click."""
    grown = sitk.ConnectedThreshold(
        sitk.GetImageFromArray(array), [seed[::-1]], threshold, 1e30, connectivity=1
    )
    return sitk.GetArrayFromImage(grown)


def race_in_boxes():
    for side in (24, 64):
        for kind, cooler_half in (("even", 1.0), ("two-level", 0.5)):
            image, at = noisy_lesion((side,) * 3, 0.6 * side, cooler_half)
            box = petvol.Box(*map(tuple, image.grid.corners[[0, -1]]))
            for method in ("fcm", "flab"):
                ours = partial(our_mask, image.array, image.grid, at, method, box)
                work = f"`{method}`, {kind} lesion in a {side}³ box"
                race(work, ours, "scikit-fuzzy", partial(fuzzy_mask, image.array))


def race_from_click(name, image, at):
    array, grid = image.array, image.grid
    lesion = petvol.delineate(image, at, "t42")
    seed = np.argwhere(lesion.mask.array & (array == lesion.details["maximum"]))[0].tolist()
    peer = partial(itk_mask, array, seed, lesion.details["threshold"])
    ours = partial(our_mask, array, grid, at, "t42")
    assert np.array_equal(ours(), peer())
    race(f"`t42` from a click, {name}", ours, "SimpleITK", peer, repeats=15)


def race_fraction():
    """It has no peer, so it meets fuzzy C-means in the larger box."""
    (scan,) = phantom.simulate(phantom.nema(), "gemini-tf")
    ours = partial(our_mask, scan.image.array, scan.image.grid, scan.truths[0].click, "fraction")
    peer = partial(fuzzy_mask, noisy_lesion((64,) * 3, 0.6 * 64)[0].array)
    race("`fraction` from a click, 37 mm sphere", ours, "scikit-fuzzy, 64³", peer)


if __name__ == "__main__":
    race_in_boxes()
    race_fraction()
    body = petvol.read(DATA / "whole-body" / "image")
    race_from_click("whole-body scan", body, TUMOUR)
    cool = petvol.delineate(body, TUMOUR, "t42").mask.points[0]
    race_from_click("whole-body scan, on a cool part of the rim", body, cool)
    race_from_click("37 mm lesion in 440x440x645", *noisy_lesion((645, 440, 440), 18.5))
