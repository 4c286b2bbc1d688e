"""A study's scans and their lesions, and running a function on every scan in parallel."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol, Self, TypeVar

import numpy as np

from petvol.core import Image, PetvolError, Point
from petvol.core.location import Location
from petvol.core.profile import UNNAMED
from petvol.io.inputs import redacted
from petvol.io.tables import in_column_terms
from petvol.parallel import Failure, Runner
from petvol.simulation.scan import Truth

Result = TypeVar("Result")


@dataclass(frozen=True)
class Condition:
    """A scan's name, and the circumstances that results are grouped by."""

    scan: str
    """The scan's ID."""
    scanner: str
    """The scanner, from your table or else from the image."""
    contrast: float | None
    """The phantom's ratio of sphere to background uptake, if it is known."""
    minutes: float | None
    """The scan's duration, if it is known."""
    voxels: str
    """The voxel size."""

    @classmethod
    def of(cls, image: Image, scan: str) -> Self:
        """The scanner and voxel size of an image, which does not state contrast or duration."""
        voxels = "x".join(f"{mm:.1f}" for mm in image.grid.spacing_mm[::-1])
        return cls(scan, image.source.scanner or UNNAMED, None, None, f"{voxels} mm")


@dataclass(frozen=True)
class StudyLesion:
    """A sphere or lesion to be outlined. Every study but repeatability needs its truth."""

    name: str
    click: Point
    truth: Truth | None = None
    sphere: bool = False
    """Whether it is a phantom's sphere of a nominal diameter."""

    @classmethod
    def of(cls, truth: Truth) -> Self:
        return cls(truth.name, truth.click, truth, truth.diameter_mm is not None)


@dataclass(frozen=True)
class StudyScan:
    condition: Condition
    image: Image
    subjects: tuple[StudyLesion, ...]
    left_out: tuple[str, ...] = ()
    """A sentence for each part of the truth that is no lesion, such as an ROI of points."""
    failures: tuple[str, ...] = ()
    """Why any contour of the truth could not be used."""


class ScanSource(Protocol):
    """A description of scans that a worker process can load. It holds no voxels itself."""

    @property
    def ids(self) -> tuple[str, ...]:
        """The names of the scans that `load` gives."""

    @property
    def paths(self) -> tuple[Location, ...]:
        """The user's files that it reads, the scan first; none for a simulation."""

    def load(self, need_truth: bool) -> list[StudyScan]: ...


@dataclass(frozen=True)
class FailedScan:
    """A scan, or one of its true contours, that could not be studied."""

    scan: str
    """The scan's ID."""
    reason: str
    """Why the scan, or one of its contours, could not be studied."""


def map_scans(
    work: Callable[[StudyScan], Sequence[Result]],
    sources: Sequence[ScanSource],
    runner: Runner | None,
    label: str,
    *,
    need_truth: bool = True,
) -> tuple[tuple[Result, ...], tuple[FailedScan, ...], tuple[str, ...]]:
    """Run `work` on every scan. Returns its results, the failed scans, and the ROIs left out."""
    ids = [scan for source in sources for scan in source.ids]
    if not ids or len(set(ids)) < len(ids):
        raise PetvolError(f"The study's scans are {ids}. Give at least one, and each only once.")
    outcomes = (runner or Runner()).map(partial(_work_on, work, need_truth), sources, label)
    results: list[Result] = []
    lost: list[FailedScan] = []
    left_out: list[str] = []
    first: str | None = None
    for source, outcome in zip(sources, outcomes, strict=True):
        found, notes, reasons = (
            ([], [], [outcome.reason]) if isinstance(outcome, Failure) else outcome
        )
        results += found
        left_out += notes
        first = first or next(iter(reasons), None)
        scan, *masks = source.paths or [None]
        for reason in reasons:
            shown = in_column_terms(redacted(reason, scan, list(filter(None, masks))))
            lost += [FailedScan(name, shown) for name in source.ids]
    if not results:
        raise PetvolError("No scan could be studied.", first or "No scan holds a hot lesion.")
    return tuple(results), tuple(lost), tuple(left_out)


def _work_on(
    work: Callable[[StudyScan], Sequence[Result]], need_truth: bool, source: ScanSource
) -> tuple[list[Result], list[str], list[str]]:
    scans = source.load(need_truth)
    left_out = [f"{scan.condition.scan}: {text}" for scan in scans for text in scan.left_out]
    failures = [reason for scan in scans for reason in scan.failures]
    return [result for scan in scans for result in work(scan)], left_out, failures


def random_for(seed: int, *names: object) -> np.random.Generator:
    """A random generator seeded by `seed` and `names`, so that the order of work has no effect."""
    if seed < 0:
        raise PetvolError(f"The seed is {seed}. Give 0 or more.")
    return np.random.default_rng([seed, *(zlib.crc32(str(name).encode()) for name in names)])
