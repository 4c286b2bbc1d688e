"""The paper's Tables I to IV, with this run's figures beside the published ones."""

from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter

from petvol.evaluation.outputs import Rows
from petvol.evaluation.statistics import MeanSd, grouped
from petvol.studies import calibration, published, robustness
from petvol.studies.calibration import Calibration
from petvol.studies.paper.pictures import ScanPictures
from petvol.studies.repeatability import Repeatability
from petvol.studies.robustness import Robustness

OURS, THEIRS = "This run", "Published"
_ON_BIOGRAPH = "CE on the Biograph, %"
_NONE = MeanSd(None, None)


def scanners(scans: Sequence[ScanPictures]) -> Rows:
    """Table I: each scanner's settings."""
    columns = ("Scanner", "Reconstruction", "Voxels, mm", "Contrasts", "Minutes")
    ours = [
        (
            name,
            _listed((scan.reconstruction for scan in own), "{}", "; "),
            ", ".join(dict.fromkeys(scan.voxel_size for scan in own)),
            _listed((scan.condition.contrast for scan in own), "{:g}:1"),
            _listed((scan.condition.minutes for scan in own), "{:g}"),
        )
        for name, own in grouped(scans, attrgetter("condition.scanner")).items()
    ]
    theirs = [
        (name, *settings, published.CONTRASTS, published.MINUTES)
        for name, settings in published.SCANNERS.items()
    ]
    return _beside(*([dict(zip(columns, r, strict=True)) for r in rows] for rows in (ours, theirs)))


def thresholds(study: Calibration) -> Rows:
    """Table II: TSBR's parameters, and their errors."""
    ours = [
        {key: cell for key, cell in row.items() if key not in ("Spheres", "File")}
        | {_ON_BIOGRAPH: study.crossed[row["Scanner"]].get("biograph", _NONE).text()}
        for row in study.table()
    ]
    return _beside(ours, calibration.published_table())


def errors(study: Robustness) -> Rows:
    """Table III: the classification error by sphere."""
    return _beside(study.table("region", "diameter_mm"), robustness.published_table())


def variability(study: Repeatability) -> Rows:
    """Table IV: the variability of each method and observer."""
    ours = greatest_variability(study)
    experts = [row for row in published.VARIABILITY if row not in published.ALGORITHMS.values()]
    rows = []
    for name in dict.fromkeys((*ours, *experts)):
        varied, figures = ours.get(name, ("-", _NONE))
        theirs = published.VARIABILITY.get(published.ALGORITHMS.get(name, name), (_NONE, _NONE))
        rows.append(
            {"Method": name, "Varied": varied, OURS: figures.text(2)}
            | {f"{THEIRS}, simulated": theirs[0].text(), f"{THEIRS}, clinical": theirs[1].text()}
        )
    return rows


def greatest_variability(study: Repeatability) -> dict[str, tuple[str, MeanSd]]:
    """By method: what its volume varies most with, and that variability in percent."""
    most = (
        max(rows, key=lambda row: row["variability_mean"] or 0)
        for rows in grouped(study.summary(), lambda row: row["method"]).values()
    )
    return {
        row["method"]: (row["varied"], MeanSd(row["variability_mean"], row["variability_sd"]))
        for row in most
    }


def _listed(
    values: Iterable[float | None] | Iterable[str | None], form: str, by: str = ", "
) -> str:
    return by.join(map(form.format, sorted({each for each in values if each}))) or "-"


def _beside(ours: Sequence[Mapping[str, str]], theirs: Sequence[Mapping[str, str]]) -> Rows:
    """Both tables in one, with each published row under our row of the same first cell."""
    key, *columns = dict.fromkeys(column for row in (*ours, *theirs) for column in row)
    labelled = [(OURS, row) for row in ours] + [(THEIRS, row) for row in theirs]
    return [
        {key: name, "Source": source} | {column: row.get(column, "-") for column in columns}
        for name, rows in grouped(labelled, lambda each: each[1][key]).items()
        for source, row in rows
    ]
