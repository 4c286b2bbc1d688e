"""The user's own scans, and the table that lists them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

import numpy as np

from petvol import io
from petvol.core import Image, PetvolError, Point
from petvol.core.grid import format_point
from petvol.core.read_options import ReadOptions
from petvol.io.files import StrPath
from petvol.io.tables import READING_ALIASES, READING_COLUMNS, Row, read_options, read_table
from petvol.measurement.morphology import dilate, fill_holes
from petvol.measurement.uptake import background_around, values_in
from petvol.phantom import Truth
from petvol.studies.cases import Case, Condition, Subject
from petvol.studies.truths import find_truths

_COLUMNS = ("id", "scanner", "contrast", "minutes", "voxels", "truth", "ct", "resample", "lesion")
_ALIASES = {
    **dict.fromkeys(("image", "pet", "path", "file"), "scan"),
    **dict.fromkeys(("ratio", "sbr"), "contrast"),
    **dict.fromkeys(("duration", "duration min"), "minutes"),
    **dict.fromkeys(("voxel", "voxel size"), "voxels"),
    "mask": "truth",
}
_NEAR_MM = 8.0


@dataclass(frozen=True)
class ScanFile:
    """A scan on disk. With no `truth` mask and no `clicks`, it must show the NEMA phantom."""

    id: str
    scan: Path
    scanner: str | None = None
    contrast: float | None = None
    minutes: float | None = None
    voxels: str | None = None
    truth: Path | None = None
    ct: Path | None = None
    resample: bool = False
    """Whether a truth on another grid may be resampled."""
    clicks: Mapping[str, Point] = field(default_factory=dict)
    """By lesion name. Without any, every object of the truth is studied."""
    reading: ReadOptions = field(default_factory=ReadOptions)

    @property
    def ids(self) -> tuple[str, ...]:
        return (self.id,)

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(path for path in (self.scan, self.truth, self.ct) if path)

    def load(self, need_truth: bool) -> list[Case]:
        image = io.read(self.scan, **self.reading)
        truths: tuple[Truth, ...] = ()
        if need_truth or self.truth or not self.clicks:
            truths = find_truths(image, mask=self.truth, ct=self.ct, resample=self.resample).truths
        subjects = [
            Subject(name, click, _truth_at(click, truths, image))
            for name, click in self.clicks.items()
        ]
        subjects = subjects or [Subject(t.name, t.click, t) for t in truths if is_hot(t, image)]
        return [Case(self.condition_of(image), image, tuple(subjects))]

    def condition_of(self, image: Image) -> Condition:
        scanner = self.scanner or image.source.scanner or "unnamed"
        voxels = self.voxels or "x".join(f"{mm:.1f}" for mm in image.grid.spacing_mm[::-1]) + " mm"
        return Condition(self.id, scanner, self.contrast, self.minutes, voxels)


def is_hot(truth: Truth, image: Image) -> bool:
    """A cold sphere is no test of a method that outlines uptake."""
    background = background_around(image, truth.mask)
    return not background or values_in(image, truth.mask).mean() >= background.level


def _truth_at(click: Point, truths: tuple[Truth, ...], image: Image) -> Truth | None:
    voxel = image.grid.voxel_at(click)
    near = [t for t in truths if voxel in dilate(fill_holes(t.mask), _NEAR_MM)]
    if truths and not near:
        raise PetvolError(
            f"The point {format_point(click)} is on no object of the truth. Correct x, y and z, "
            "or leave them empty to study every object."
        )
    return min(near, key=lambda t: np.square(t.mask.points - click).sum(1).min(), default=None)


def read_scans(table: StrPath, reading: ReadOptions | None = None) -> list[ScanFile]:
    """The scans of a CSV or xlsx table, with a row for each scan or for each lesion.

    Only `scan` is required. The other columns are the fields of `ScanFile`, with `lesion`, `x`,
    `y` and `z` for its clicks, and the reading options, for which `reading` gives defaults.
    """
    optional = (*_COLUMNS, *"xyz", *READING_COLUMNS)
    rows = read_table(table, ["scan"], optional, {**READING_ALIASES, **_ALIASES}).rows
    scans: dict[object, ScanFile] = {}
    spellings: dict[str, str] = {}
    for row in rows:
        scan = _scan_of(row, reading or {}, spellings)
        key = scan.id.casefold() or (scan.scan, *scan.reading.items())
        known = scans.get(key)
        scan = replace(scan, id=known.id if known else scan.id or str(len(scans) + 1))
        scans[key] = _with_click(row, _merged(row, known, scan) if known else scan)
    return list(scans.values())


def _scan_of(row: Row, reading: ReadOptions, spellings: dict[str, str]) -> ScanFile:
    def label(column: str) -> str | None:
        """As first spelt, so that a slip of letter case does not split a group."""
        text = row.text(column)
        return text and spellings.setdefault(" ".join(text.casefold().split()), text)

    if isinstance(ratio := row.cells.get("contrast"), str):
        row = replace(
            row, cells={**row.cells, "contrast": ratio.replace(" ", "").removesuffix(":1")}
        )
    scan = ScanFile(
        row.text("id") or "",
        row.need(row.path, "scan"),
        label("scanner"),
        row.number("contrast"),
        row.number("minutes"),
        label("voxels"),
        row.path("truth"),
        row.path("ct"),
        bool(row.flag("resample")),
        reading=reading | read_options(row),
    )
    if missing := [path for path in scan.paths if not path.exists()]:
        raise row.error(f"{missing[0]} does not exist. Paths start at the table's folder.")
    for column, number in (("contrast", scan.contrast), ("minutes", scan.minutes)):
        if number is not None and number <= 0:
            raise row.error(f"{column} is {number:g}. Give a number above 0.")
    return scan


def _merged(row: Row, known: ScanFile, scan: ScanFile) -> ScanFile:
    """A further row of a known scan adds a lesion, and may repeat but not change the rest."""
    if not (known.clicks and row.point()):
        raise row.error(
            f"scan {known.id} is listed twice. Give each scan one row and an id of its own, "
            "or each of its lesions a row with x, y and z."
        )
    for name in (each.name for each in fields(ScanFile)):
        if (value := getattr(scan, name)) and value != getattr(known, name):
            raise row.error(
                f"its {name} differs from that in the first row of scan {known.id}. "
                "Make them agree, or give this scan an id of its own."
            )
    return known


def _with_click(row: Row, scan: ScanFile) -> ScanFile:
    if (click := row.point()) is None:
        return scan
    name = row.text("lesion") or str(len(scan.clicks) + 1)
    if name in scan.clicks:
        raise row.error(f"scan {scan.id} has two lesions named {name}. Rename one.")
    return replace(scan, clicks={**scan.clicks, name: click})
