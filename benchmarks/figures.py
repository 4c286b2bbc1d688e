"""Figures of a 500 mL lesion, beside Z-Rad.

    python benchmarks/figures.py PYTHON_WITH_ZRAD

Z-Rad pins its own dependencies, so it lives in another environment and times itself. It is asked
only for the peaks and the intensity statistics; petvol also finds the diameter and the background.
"""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from timing import Timing, median_times, print_row, run_python

import petvol

RADIUS_MM = 49.2
ZRAD = """
import numpy as np
from timing import median_times
from zrad.radiomics.intensity import IntensityStatisticsFeatures, LocalIntensityFeatures
case = dict(np.load(sys.argv[1]))
def figures():
    array = case["array"].astype(float)
    masked = np.where(case["inside"], array, np.nan)
    IntensityStatisticsFeatures().calculate_features(masked)
    return LocalIntensityFeatures(case["spacing"]).calculate_features(array, masked)
print(figures()["loc_peak_glob"], *median_times(figures, repeats=3)[0])
"""


def figures(array, inside, grid):
    return petvol.measure(petvol.Image(array, grid), petvol.Mask.from_array(inside, grid))


def compare(name, shape, spacing_mm, python):
    grid = petvol.Grid.axial(shape, spacing_mm)
    axes = zip(np.ogrid[grid.whole], shape, spacing_mm, strict=True)
    inside = sum(((i - n / 2) * mm) ** 2 for i, n, mm in axes) <= RADIUS_MM**2
    array = np.random.default_rng(0).random(shape, np.float32) + np.float32(5) * inside
    ours = partial(figures, array, inside, grid)
    with TemporaryDirectory() as folder:
        case = Path(folder) / "case.npz"
        np.savez(case, array=array, inside=inside, spacing=spacing_mm)
        peak, *peer_time = run_python(python, ZRAD, case)
    assert np.isclose(ours().ibsi_peak, peak)
    print_row(name, *median_times(ours), "Z-Rad", Timing(*peer_time))


if __name__ == "__main__":
    compare("Figures, whole body at 4.7 mm", (267, 128, 128), (3.27, 4.69, 4.69), sys.argv[1])
    compare("Figures, one bed at 2 mm", (100, 200, 200), (2, 2, 2), sys.argv[1])
    compare("Figures, cropped 3 cm round the lesion, at 2 mm", (80, 80, 80), (2, 2, 2), sys.argv[1])
