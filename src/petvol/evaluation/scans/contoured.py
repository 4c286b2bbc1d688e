"""A scan with the user's own contours, each of whose lesions is clicked as a reader would."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache

import numpy as np
from scipy import ndimage

from petvol import io
from petvol.core import Image, Mask, PetvolError, Point
from petvol.core.grid import as_point
from petvol.core.location import Location
from petvol.core.read_options import ReadOptions
from petvol.evaluation.scans.ground_truth import pieces_of, truth_at, truth_of
from petvol.evaluation.scans.study_scan import Condition, StudyLesion, StudyScan
from petvol.io.masks import Masks
from petvol.simulation.scan import Truth

_TUMOUR_NAME = re.compile(
    r"^(?!.*[cip]tv).*"  # a clinical or planning target volume is larger than its tumour
    r"([gmb]tv|tumou?r|lesion|primary|node|nodul|metasta|(?<![a-z])(ln|mets?|mass)(?![a-z]))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ContourRow:
    """One row of the table: a file of contours, and what to take from it."""

    line: int
    truth: Location
    structures: tuple[str, ...] = ()
    """Names or patterns. Without any, those named as tumours are taken, or else all of them."""
    name: str | None = None
    click: Point | None = None
    resample: bool = False


@dataclass(frozen=True)
class ContouredScan:
    """A scan and the rows that give its true contours. It holds no voxels."""

    id: str
    patient: str
    scan: Location
    rows: tuple[ContourRow, ...]
    reading: ReadOptions = field(default_factory=ReadOptions)

    @property
    def ids(self) -> tuple[str, ...]:
        return (self.id,)

    @property
    def paths(self) -> tuple[Location, ...]:
        return self.scan, *dict.fromkeys(row.truth for row in self.rows)

    def load(self, need_truth: bool = True) -> list[StudyScan]:
        return [self.read()]

    def read(self) -> StudyScan:
        """The image, and a subject for each click on each lesion.

        Each connected piece of a structure is a lesion. A row or a structure that cannot be used
        is named in the result's `failures`, and a structure that was not chosen in its `left_out`.
        """
        image = io.read(self.scan, **self.reading)
        collected = _Lesions(image)
        for row in self.rows:
            try:
                collected.add(row)
            except PetvolError as error:
                collected.fail(row, error)
        condition = Condition.of(image, self.id)
        subjects, left_out = tuple(collected.subjects()), tuple(collected.left_out())
        return StudyScan(condition, image, subjects, left_out, tuple(collected.failures))


def reader_click(image: Image, mask: Mask) -> Point:
    """The point well inside a contour's visible uptake that is nearest to that uptake's centre.

    The visible uptake is the contour's hotter half, less whatever is under half of its 95th
    percentile. So the click avoids a cold core, and the edge that a hot neighbour spills into.
    """
    values = image.array[mask.window]
    median, high = np.percentile(values[mask.block], [50, 95], method="lower")
    visible = mask.block & (values >= max(median, high / 2))
    depths = ndimage.distance_transform_edt(np.pad(visible, 1), mask.grid.spacing_mm)
    inner = np.argwhere(depths[1:-1, 1:-1, 1:-1] > 0.6 * depths.max())
    offsets_mm = (inner - np.argwhere(visible).mean(axis=0)) * mask.grid.spacing_mm
    distances_mm = np.linalg.norm(offsets_mm, axis=1)
    nearest = inner[distances_mm < distances_mm.min() + 1e-3]
    hottest = nearest[values[tuple(nearest.T)].argmax()]
    return as_point(mask.grid.crop(mask.window).to_patient(hottest))


class _Lesions:
    """Collects one scan's lesions row by row. A structure that several rows name counts once."""

    def __init__(self, image: Image) -> None:
        self.image = image
        self.failures: list[str] = []
        self._read = cache(lambda path, resample: io.read_masks(path, image, resample=resample))
        self._files: dict[Location, Masks] = {}
        self._truths: dict[tuple[Location, str], list[Truth]] = {}
        self._clicks: dict[str, list[Point]] = {}
        self._labels: dict[str, str] = {}

    def add(self, row: ContourRow) -> None:
        masks: Masks = self._read(row.truth, row.resample)
        truths = []
        for structure in _chosen(masks, row):
            if (key := (row.truth, structure)) not in self._truths:
                self._truths[key] = []
                try:
                    self._truths[key] = self._split(row, structure, masks[structure])
                except PetvolError as error:
                    self.fail(row, error)
            truths += self._truths[key]
        self._files[row.truth] = masks
        if row.click and (clicked := truth_at(row.click, truths, self.image)):
            self._clicks[clicked.name].append(row.click)
            truths = [clicked]
        for number, truth in enumerate(truths if row.name else (), start=1):
            self._labels[truth.name] = f"{row.name}" + f".{number}" * (len(truths) > 1)

    def fail(self, row: ContourRow, error: PetvolError) -> None:
        self.failures.append(PetvolError(f"Row {row.line}:", error.message).message)

    def subjects(self) -> Iterator[StudyLesion]:
        names: list[str] = []
        for truth in (truth for each in self._truths.values() for truth in each):
            names.append(_unique(self._labels.get(truth.name, truth.name), names))
            for click in self._clicks[truth.name] or [reader_click(self.image, truth.mask)]:
                yield StudyLesion(names[-1], click, replace(truth, name=names[-1], click=click))

    def left_out(self) -> Iterator[str]:
        for path, masks in self._files.items():
            yield from masks.left_out
            if others := [name for name in masks if (path, name) not in self._truths]:
                yield (
                    f"These structures were not graded: {', '.join(others)}. "
                    "To grade one, give its name in the column structure."
                )

    def _split(self, row: ContourRow, structure: str, mask: Mask) -> list[Truth]:
        if not mask:
            raise PetvolError(f"The contour {structure!r} holds no voxel of the scan.")
        if not row.resample:
            io.refuse_cut(row.truth, {structure: mask})
        truths = []
        for name, piece in pieces_of(structure, mask, row.truth).items():
            truths.append(truth_of(_unique(name, list(self._clicks)), self.image, piece))
            self._clicks[truths[-1].name] = []
        return truths


def _chosen(masks: Mapping[str, Mask], row: ContourRow) -> list[str]:
    """The names of the structures that a row asks for."""
    if not masks:
        raise PetvolError(f"{row.truth} holds no closed contour. Give a file with at least one.")
    if not row.structures:
        return [name for name in masks if _TUMOUR_NAME.search(name)] or list(masks)
    chosen = []
    for wanted in row.structures:
        matches = [name for name in masks if fnmatchcase(name.casefold(), wanted.casefold())]
        chosen += [wanted] if wanted in masks else matches
    if not chosen:
        raise PetvolError(
            f"{row.truth} has no structure {' or '.join(map(repr, row.structures))}. "
            f"Choose from: {', '.join(masks)}."
        )
    return list(dict.fromkeys(chosen))


def _unique(name: str, taken: Sequence[str]) -> str:
    candidates = (f"{name} ({n})" if n > 1 else name for n in range(1, len(taken) + 2))
    return next(each for each in candidates if each not in taken)
