"""Time delineation against scikit-fuzzy and SimpleITK: `python benchmarks/delineation.py`."""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.ndimage import gaussian_filter
from skfuzzy import cmeans
from threadpoolctl import threadpool_limits
from timing import DATA, WHOLE_BODY, median_times, print_row, race, summarise, timed

import petvol
from petvol import phantom

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from graded_sets import graded_clicks

TUMOUR = (44.5, 44.5, -789.7)


def noisy_lesion(shape, radius_mm, cooler_half=1.0, voxel_mm=2):
    """A sphere at 6:1 in the middle of an image, and its centre."""
    grid = petvol.Grid.axial(shape, (voxel_mm,) * 3)
    middle = np.array(shape) // 2
    block = grid.pad(tuple(slice(i, i + 1) for i in middle), radius_mm + 60)
    z, y, x = (voxel_mm * (i - m) for i, m in zip(np.ogrid[block], middle, strict=True))
    sphere = (z**2 + y**2 + x**2 <= radius_mm**2) * np.where(x < 0, cooler_half, 1)
    noise = gaussian_filter(np.random.default_rng(0).normal(size=sphere.shape), 0.8)
    array = np.ones(shape, np.float32)
    array[block] = gaussian_filter(1 + 5.0 * sphere, 2.8 / voxel_mm) + 0.8 * noise
    return petvol.Image(array, grid), grid.to_patient(middle)


def our_mask(array, grid, at, method, within=None):
    return petvol.delineate(petvol.Image(array, grid), at, method, within=within).mask.array


def fuzzy_mask(array):
    centres, memberships, *_ = cmeans(array.reshape(1, -1), 2, 2, error=1e-5, maxiter=300, seed=0)
    return memberships[centres.argmax()].reshape(array.shape) > 0.5


def itk_mask(array, seed, threshold):
    """SimpleITK's region growing. It is given the seed and threshold that petvol must find."""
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


def itk_peer(image, lesion):
    hottest = lesion.mask.array & (image.array == lesion.details["maximum"])
    seed = np.argwhere(hottest)[0].tolist()
    peer = partial(itk_mask, image.array, seed, lesion.details["threshold"])
    assert np.array_equal(lesion.mask.array, peer())
    return peer


def race_from_click(name, image, at):
    peer = itk_peer(image, petvol.delineate(image, at, "t42"))
    ours = partial(our_mask, image.array, image.grid, at, "t42")
    race(f"`t42` from a click, {name}", ours, "SimpleITK", peer, repeats=15)


def box_around(mask, margin_mm):
    corners = mask.grid.crop(mask.grid.pad(mask.window, margin_mm)).corners
    return petvol.Box(tuple(corners.min(axis=0)), tuple(corners.max(axis=0)))


def race_in_box(name, image, at, repeats):
    """petvol is given a box 8 mm round the lesion. Both return a mask of the whole image."""
    box = box_around(petvol.delineate(image, at, "t42").mask, 8)
    peer = itk_peer(image, petvol.delineate(image, at, "t42", within=box))
    ours = partial(our_mask, image.array, image.grid, at, "t42", box)
    race(f"`t42` in a box, {name}", ours, "SimpleITK", peer, repeats)


def clicks_of(name):
    """A job for each click of a graded set."""
    for click in graded_clicks(DATA / name / "cases.csv"):
        yield partial(petvol.delineate, click.image, click.at)


def race_fraction():
    """No other program has this method, so it is timed against fuzzy C-means in a 64³ box."""
    (scan,) = phantom.simulate(phantom.nema(), "gemini-tf")
    ours = partial(our_mask, scan.image.array, scan.image.grid, scan.truths[0].click, "fraction")
    peer = partial(fuzzy_mask, noisy_lesion((64,) * 3, 0.6 * 64)[0].array)
    race("`fraction` from a click, 37 mm sphere", ours, "scikit-fuzzy, 64³", peer)
    for name in ("sarcoma-clicks", "implants"):
        clicks = list(clicks_of(name))
        *times, peer_time = median_times(*clicks, peer, repeats=3)
        for kind, statistic in (("median", np.median), ("mean", np.mean)):
            work = f"`fraction`, {kind} click of {name}"
            print_row(work, summarise(times, statistic), "scikit-fuzzy, 64³", peer_time)


def race_two_litres():
    """petvol's time includes measuring the lesion. scikit-fuzzy is given the lesion's box."""
    image, at = noisy_lesion((240,) * 3, 78.2, cooler_half=0.5, voxel_mm=1)

    def measured(method, within=None):
        return petvol.measure(image, petvol.delineate(image, at, method, within=within).mask)

    race_in_box("2 litres at 1 mm", image, at, repeats=5)
    lesion = petvol.delineate(image, at, "t42")
    ours = {
        "`t42` from a click": partial(measured, "t42"),
        "`fraction` from a click": partial(measured, "fraction"),
        "`flab` from a click": partial(measured, "flab"),
        "`flab` in a box": partial(measured, "flab", box_around(lesion.mask, 8)),
    }
    *times, itk_time = median_times(*ours.values(), itk_peer(image, lesion), repeats=1)
    _, fuzzy_time = timed(fuzzy_mask, image.array[lesion.mask.window])
    for work, taken in zip(ours, times, strict=True):
        peer = ("SimpleITK", itk_time) if "t42" in work else ("scikit-fuzzy", fuzzy_time)
        print_row(f"{work}, with figures, 2 litres at 1 mm", taken, *peer)


def race_threads():
    clicks = list(clicks_of("implants"))

    def run(threads):
        with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
            return list(pool.map(lambda click: click(), clicks))

    race(f"{len(clicks)} clicks in two threads", partial(run, 2), "one thread", partial(run, 1), 3)


if __name__ == "__main__":
    race_in_boxes()
    race_fraction()
    race_two_litres()
    race_threads()
    body = petvol.read(WHOLE_BODY)
    race_in_box("whole-body scan", body, TUMOUR, repeats=15)
    race_from_click("whole-body scan", body, TUMOUR)
    cool = petvol.delineate(body, TUMOUR, "t42").mask.points[0]
    race_from_click("whole-body scan, on a cool part of the rim", body, cool)
    race_from_click("37 mm lesion in 440x440x645", *noisy_lesion((645, 440, 440), 18.5))
