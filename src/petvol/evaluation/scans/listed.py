"""The user's own scans, and the table that lists them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from petvol import io
from petvol.core import Image, Point
from petvol.core.location import Location, parse_location
from petvol.core.read_options import ReadOptions
from petvol.evaluation.scans.ground_truth import GroundTruth, find_truths, truth_at
from petvol.evaluation.scans.study_scan import Condition, StudyLesion, StudyScan
from petvol.io.tables import Row, common_value, listed_scan, read_scan_table
from petvol.io.tables.scans import first_spelling, positive_number, profile_path, rows_by_scan
from petvol.measurement.uptake import background_around, values_in
from petvol.simulation.scan import Truth
from petvol.storage.files import StrPath
from petvol.suv.overrides import check_options

_COLUMNS = (
    *("id", "scanner", "contrast", "minutes", "voxels"),
    *("truth", "ct", "ct_aligned", "resample", "lesion", "x", "y", "z"),
)
ALIASES = {
    **dict.fromkeys(("image", "pet", "path", "file"), "scan"),
    **dict.fromkeys(("ratio", "sbr"), "contrast"),
    **dict.fromkeys(("duration", "duration min"), "minutes"),
    **dict.fromkeys(("voxel", "voxel size"), "voxels"),
    **dict.fromkeys(("mask", "truth mask", "ground truth"), "truth"),
}


@dataclass(frozen=True)
class ScanFile:
    """A scan on disk or in an archive. With no `truth` or `clicks`, it is the NEMA phantom.

    Examples
    --------
    >>> from pathlib import Path
    >>> from petvol import studies
    >>> studies.ScanFile("007", Path("scan"), clicks={"node": (57.2, 0, 0)}).ids
    ('007',)
    """

    id: str
    scan: Location
    scanner: str | None = None
    contrast: float | None = None
    minutes: float | None = None
    voxels: str | None = None
    truth: Location | None = None
    ct: Location | None = None
    resample: bool = False
    """Whether a truth on another grid may be resampled."""
    clicks: Mapping[str, Point] = field(default_factory=dict)
    """By lesion name. Without any, every object of the truth is studied."""
    reading: ReadOptions = field(default_factory=ReadOptions)
    ct_aligned: bool = False
    """Whether the user states that the CT is aligned, though its frame of reference differs."""

    @property
    def ids(self) -> tuple[str, ...]:
        return (self.id,)

    @property
    def paths(self) -> tuple[Location, ...]:
        return tuple(parse_location(path) for path in (self.scan, self.truth, self.ct) if path)

    def load(self, need_truth: bool) -> list[StudyScan]:
        image = io.read(self.scan, **self.reading)
        found = GroundTruth((), "none", nema=False)
        if need_truth or self.truth or not self.clicks:
            found = find_truths(
                image,
                mask=self.truth,
                ct=self.ct,
                ct_aligned=self.ct_aligned,
                resample=self.resample,
            )
        left_out = list(found.notes) if self.truth else []
        lesions = [
            StudyLesion(name, at, truth_at(at, found.truths, image), found.nema)
            for name, at in self.clicks.items()
        ]
        for truth in () if self.clicks else found.truths:
            if _is_hot(truth, image):
                lesions.append(StudyLesion(truth.name, truth.click, truth, found.nema))
            else:
                left_out.append(f"{truth.name} is colder than its background, and is left out.")
        own = Condition.of(image, self.id)
        profiled = image.source.profile.scanner if image.source.profile else None
        scanner, voxels = self.scanner or profiled or own.scanner, self.voxels or own.voxels
        condition = Condition(self.id, scanner, self.contrast, self.minutes, voxels)
        return [StudyScan(condition, image, tuple(lesions), tuple(left_out))]


def _is_hot(truth: Truth, image: Image) -> bool:
    """Whether an object is at least as hot as its background. Cold spheres are not studied."""
    background = background_around(image, truth.mask)
    return not background or values_in(image, truth.mask).mean() >= background.level


def read_scans(table: StrPath, reading: ReadOptions | None = None) -> list[ScanFile]:
    """Read a study's table of scans. The scans themselves are read when they are studied.

    Parameters
    ----------
    table
        A CSV or xlsx file with a row for each scan or for each lesion. Only `scan` is required. The
        other columns are the fields of `ScanFile`, with `lesion`, `x`, `y` and `z` for its clicks
        in LPS mm, and the reading options. `scanner` is a label, unless it is the path of a scanner
        profile.
    reading
        Defaults for the reading options.

    Returns
    -------
    list of ScanFile
        For `robustness`, `repeatability` or `calibrate`.

    Raises
    ------
    PetvolError
        If the table cannot be read, a column is missing or misspelt, or a value is bad.

    Examples
    --------
    >>> from petvol import studies
    >>> with open("scans.csv", "w") as table:
    ...     print("scan,lesion,x,y,z", file=table)
    ...     print("scan,node,57.2,0,0", file=table)
    >>> studies.read_scans("scans.csv")[0].clicks
    {'node': (57.2, 0.0, 0.0)}
    """
    check_options(defaults := io.with_profile_read(reading or {}))
    # To ignore a column of truths or of scanners would change the results unnoticed.
    essential = [name for name in _COLUMNS if len(name) > 2]
    found = read_scan_table(table, ["scan"], _COLUMNS, ALIASES, essential=essential)
    scans = rows_by_scan(found.rows, None if "id" in found.columns else file_key)
    label = first_spelling()
    listed = (_scan_of(rows, str(n), label) for n, rows in enumerate(scans, 1))
    return [replace(scan, reading=defaults | scan.reading) for scan in listed]


def file_key(row: Row) -> object:
    return row.need(row.path, "scan"), row.text("series"), row.text("frame")


def _scan_of(rows: Sequence[Row], number: str, label: Callable[[Row, str], str | None]) -> ScanFile:
    first, (path, reading) = rows[0], listed_scan(rows)
    name = first.text("id") or number
    scan = ScanFile(
        name,
        path,
        None if any(map(profile_path, rows)) else common_value(rows, label, "scanner"),
        common_value(rows, _contrast, "contrast"),
        common_value(rows, positive_number, "minutes"),
        common_value(rows, label, "voxels"),
        common_value(rows, Row.path, "truth"),
        common_value(rows, Row.path, "ct"),
        bool(common_value(rows, Row.flag, "resample")),
        _clicks(rows, name),
        reading,
        bool(common_value(rows, Row.flag, "ct_aligned")),
    )
    if missing := [path for path in scan.paths if isinstance(path, Path) and not path.exists()]:
        raise first.error(f"{missing[0]} does not exist. Paths are relative to the table's folder.")
    if scan.truth and scan.ct:
        raise first.error("it has both a truth and a ct. Give only one as the truth.")
    return scan


def _contrast(row: Row, column: str) -> float | None:
    """A contrast may be typed as 4:1."""
    if isinstance(cell := row.cells.get(column), str):
        row = replace(row, cells={column: cell.replace(" ", "").removesuffix(":1")})
    return positive_number(row, column)


def _clicks(rows: Sequence[Row], scan: str) -> dict[str, Point]:
    points = [row.point() for row in rows]
    if len(rows) > 1 and not all(points):
        raise rows[max(1, points.index(None))].error(
            f"scan {scan} is listed twice. Give each scan one row and an id of its own, "
            "or each of its lesions a row with x, y and z."
        )
    clicks: dict[str, Point] = {}
    for row, point in zip(rows, points, strict=True):
        name = row.text("lesion") or str(len(clicks) + 1)
        if name in clicks:
            raise row.error(f"scan {scan} has two lesions named {name}. Rename one.")
        if point:
            clicks[name] = point
    return clicks
