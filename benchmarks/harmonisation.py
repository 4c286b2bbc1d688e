"""Harmonise three simulated scanners, and put what that does to SUVmax in docs/guides/scanners.md.

python benchmarks/harmonisation.py
"""

from collections.abc import Sequence

import numpy as np
from pages import publish
from timing import DATA, median_times
from total_body import GRID

import petvol
from petvol import io, phantom, studies
from petvol.core.profile import ScannerProfile

SCANNERS = ("biograph", "digital-psf", "total-body")
TUMOUR_SEEDS = (1, 2, 3)


def scan_of(subject: phantom.Phantom, scanner: str, seed: int) -> phantom.Scan:
    return phantom.simulate(subject, scanner, seed=seed)[0]


def maxima(scans: Sequence[phantom.Scan], profile: ScannerProfile) -> list[list[float]]:
    """SUVmax in each truth, as reconstructed and harmonised."""
    rows = []
    for scan in scans:
        images = scan.image, io.apply_profile(scan.image, profile)
        rows += [[petvol.measure(image, t.mask).max for image in images] for t in scan.truths]
    return rows


def agreement() -> None:
    """Choose each scanner's filter on one scan, and test it on scans with independent noise."""
    subjects = {
        "spheres": [phantom.nema(10, rotation_deg=25)],
        "tumours": [phantom.tumours(seed) for seed in TUMOUR_SEEDS],
    }
    filters, found = [], {kind: [] for kind in subjects}
    for n, scanner in enumerate(SCANNERS):
        choice = studies.harmonise(scan_of(phantom.nema(10), scanner, n).image, "earl1", ratio=10)
        assert choice.profile, choice.failure
        passing = "{:g} to {:g}".format(*choice.search.passing_mm)
        filters.append(
            {
                "Scanner": f"`{scanner}`",
                "Filter, mm": choice.profile.fwhm_mm,
                "Passing, mm": passing,
            }
        )
        for kind, own in subjects.items():
            scans = [scan_of(each, scanner, 100 + 10 * n + i) for i, each in enumerate(own)]
            found[kind].append(maxima(scans, choice.profile))
    rows = []
    for kind, values in found.items():
        spread = 100 * np.ptp(values, axis=0) / np.mean(values, axis=0)
        before, after = (f"{each.mean():.1f} ({each.max():.1f})" for each in spread.T)
        left = spread[:, 1].mean() / spread[:, 0].mean()
        rows.append(
            {"Objects": f"{len(spread)} {kind}", "As reconstructed, %": before}
            | {"Harmonised, %": after, "Share left": f"{left:.2f}"}
        )
    publish("guides/scanners.md", "filters", filters)
    publish("guides/scanners.md", "spread", rows)


def speed() -> None:
    nema, body = (petvol.read(DATA / name) for name in ("nema-real/pet_recon_2", "whole-body"))
    large = petvol.Image(np.random.default_rng(0).random(GRID.shape, np.float32), GRID)
    profile = ScannerProfile(standard="earl1", fwhm_mm=7)
    jobs = {
        "Finding the filter and TSBR's a and b, real NEMA scan of 192x192x89 voxels": lambda: (
            studies.harmonise(nema, "earl1", ratio=10)
        ),
        "Applying 7 mm, whole body of 128x128x267": lambda: io.apply_profile(body, profile),
        "Applying 7 mm, 440x440x645": lambda: io.apply_profile(large, profile),
    }
    times = zip(jobs, median_times(*jobs.values(), repeats=3), strict=True)
    rows = [{"Work": work, "CPU, s": f"{taken.cpu_s:.2f}"} for work, taken in times]
    publish("guides/scanners.md", "times", rows)


if __name__ == "__main__":
    agreement()
    speed()
