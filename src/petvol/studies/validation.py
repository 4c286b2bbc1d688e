"""Validation: every method, from one click, against the user's own contours."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from operator import attrgetter
from typing import Unpack

from petvol import report
from petvol.core import PetvolError, Unit
from petvol.core.read_options import ReadOptions
from petvol.core.settings import Settings
from petvol.evaluation import plots
from petvol.evaluation.grading import SIZES, Trial, grade
from petvol.evaluation.methods import Method, Methods, resolve_methods
from petvol.evaluation.outputs import (
    COMMON_FILES,
    Files,
    Rows,
    StudyRecord,
    failure_table,
    failures_csv,
    record_of,
    write_results,
)
from petvol.evaluation.scans.contour_table import read_contour_table
from petvol.evaluation.scans.study_scan import FailedScan, StudyScan, map_scans
from petvol.evaluation.scores import Scores
from petvol.evaluation.statistics import grouped
from petvol.evaluation.worst import GradedClick, with_pictures, worst_clicks
from petvol.methods.names import METHOD_NAMES
from petvol.parallel import Runner
from petvol.storage.files import StrPath

ALL = "All"
_NEED_SUV = ("suv2.5", "suv4", "mv2", "mv3")
_COLUMNS = (
    *("lesion", "method", "size", "true_ml", "volume_ml", "dice", "volume_error_percent"),
    *("missed", "ce_percent", "sensitivity", "ppv", "estimate_ml", "low_ml", "high_ml", "covered"),
    *("ambiguous", "failure", "weights"),
)
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Validation:
    """What `validate` finds: every click with its trials, and all that could not be graded."""

    FILES = (*COMMON_FILES, "lesions.csv")

    clicks: tuple[GradedClick, ...]
    colours: dict[str, str]
    """The colour of each method that was asked for, in their order."""
    patients: dict[str, str]
    """By the scan's id."""
    lost: tuple[FailedScan, ...]
    """The rows, scans and contours that could not be used, each with the reason."""
    record: StudyRecord

    @property
    def trials(self) -> list[Trial]:
        return [trial for click in self.clicks for trial in click.trials]

    @property
    def methods(self) -> list[str]:
        graded = {trial.method for trial in self.trials}
        return [name for name in self.colours if name in graded]

    def scores(self) -> dict[str, dict[str, Scores]]:
        """By method, and then by size. The first entry, "All", holds the lesions of every size."""
        by_method, scores = grouped(self.trials, attrgetter("method")), {}
        for method in self.methods:
            groups = {ALL: by_method[method]} | grouped(by_method[method], attrgetter("size"))
            scores[method] = {s: Scores.of(groups[s]) for s in (ALL, *SIZES) if s in groups}
        return scores

    def summary(self) -> Rows:
        """The rows of summary.csv: one for each method and size, with its `Scores`.

        - `method`, `size`: The method, and the class of size or `All`.
        """
        return [
            {"method": method, "size": size} | asdict(scores)
            for method, sizes in self.scores().items()
            for size, scores in sizes.items()
        ]

    def rows(self) -> Rows:
        """The rows of lesions.csv: one for each click and method, with the figures of its `Trial`.

        - `id`, `patient`: The scan's ID and its patient.
        - `size`: The class of size, by the diameter of a sphere of the true volume.
        - `missed`: Whether Dice is under 0.5, which means that the method outlined something else
          or nothing.
        - `covered`: Whether the 90% interval holds the true volume.
        - `x`, `y`, `z`: The click, in LPS mm.
        """
        return [
            {"id": trial.scan, "patient": self.patients[trial.scan]}
            | {name: getattr(trial, name) for name in _COLUMNS}
            | dict(zip("xyz", click.at, strict=True))
            for click in self.clicks
            for trial in click.trials
        ]

    def overall_table(self) -> Rows:
        """Each method's scores over all lesions, as the report shows them."""
        return [{"Method": name} | _cells(sizes[ALL]) for name, sizes in self.scores().items()]

    def size_table(self, heading: str) -> Rows:
        """One column of `overall_table` by size, for the methods that have that figure."""
        found = {trial.size for trial in self.trials}
        blank = dict.fromkeys(("Method", ALL, *(size for size in SIZES if size in found)), "-")
        return [
            blank | {"Method": method} | {size: _cells(s)[heading] for size, s in sizes.items()}
            for method, sizes in self.scores().items()
            if _cells(sizes[ALL])[heading] != "-"
        ]

    def write(self, out: StrPath, *, overwrite: bool = False) -> None:
        """Write lesions.csv, summary.csv, failures.csv, result.json and report.html."""
        files: Files = {"lesions.csv": self.rows(), "summary.csv": self.summary()}
        trials, first = self.trials, self.methods[0]
        page = report.render(
            "studies/templates/validation.html",
            study=self,
            overall=self.scores()[first][ALL],
            plot=plots.against_true_volume([t for t in trials if t.method == first]),
            colours=self.colours,
            truth_colour=plots.TRUTH,
            worst=worst_clicks(self.clicks),
            failures=failure_table(trials, "size"),
        )
        record = asdict(self.record) | {"methods": self.methods}
        files |= failures_csv(self.lost)
        write_results(out, "validation", self.FILES, record, files, page, overwrite)


def validate(
    table: StrPath,
    methods: Methods | None = None,
    *,
    structures: Sequence[str] = (),
    resample: bool = False,
    reading: ReadOptions | None = None,
    runner: Runner | None = None,
    **settings: Unpack[Settings],
) -> Validation:
    """Click each of your own contoured lesions as a reader would, and grade the methods on them.

    Parameters
    ----------
    table
        A CSV or xlsx file with the columns `id`, `scan` and `truth`: an RTSTRUCT, a SEG or a label
        map. It may also have `patient`, `structure`, `lesion`, `resample`, a click as `x`, `y` and
        `z` in LPS mm, and the reading options. Each connected piece of a structure is a lesion.
    methods
        As for `robustness`. By default, all of petvol's; those that need SUV are then graded only
        on the scans that have it. The report's pictures are of the first method's worst lesions.
    structures
        The names of the structures to grade, in which `*` stands for any text. By default, those
        named as tumours, such as "GTV" or "Node 2"; or all of them, if none is.
    resample
        Whether a truth may be on another grid than its scan, or reach beyond it.
    reading
        Options for reading the scans. A row's own take precedence, as they do for the two above.
    runner
        By default, a process for each core.
    **settings
        As for `petvol.delineate`, such as `model`.

    Returns
    -------
    Validation
        A refusal is graded as an empty mask. Check its `lost`: no error is raised for a bad row.

    Raises
    ------
    PetvolError
        If the table, a method or the model cannot be used, or no lesion could be graded.

    Examples
    --------
    >>> import petvol
    >>> from petvol import io, studies
    >>> image = petvol.read("scan")
    >>> io.write_labels([petvol.delineate(image, (57.2, 0, 0), "t50").mask], image.grid, "a.nii")
    >>> with open("table.csv", "w") as table:
    ...     print("id,scan,truth", file=table)
    ...     print("a,scan,a.nii", file=table)
    >>> study = studies.validate("table.csv", ["t50"], runner=petvol.Runner(jobs=0))
    >>> study.scores()["t50"]["All"].dice
    1.0
    """
    chosen = resolve_methods(METHOD_NAMES if methods is None else methods)
    structures = [structures] if isinstance(structures, str) else structures
    listed = read_contour_table(table, reading, structures=structures, resample=resample)
    if listed.ignored:
        _log.warning("These columns are not used: %s.", ", ".join(listed.ignored))
    if not listed.scans:
        raise PetvolError("No row of the table can be used.", listed.failed[0].reason)
    record = record_of("validation", settings.get("seed") or 0, listed.scans, settings)
    work = partial(_grade_scan, chosen, methods is None, settings)
    clicks, lost, left_out = map_scans(work, listed.scans, runner, "Validation")
    trials = [trial for click in clicks for trial in click.trials]
    return Validation(
        clicks,
        plots.colours([method.name for method in chosen]),
        {scan.id: scan.patient for scan in listed.scans},
        (*listed.failed, *lost),
        record.completed(left_out, trials),
    )


def _grade_scan(
    methods: Sequence[Method], by_default: bool, settings: Settings, scan: StudyScan
) -> list[GradedClick]:
    skipped = _NEED_SUV if by_default and scan.image.unit != Unit.SUV_BW else ()
    usable = [method for method in methods if method.name not in skipped]
    graded = grade(scan, usable, ["click"], settings)
    return with_pictures(scan, graded, plots.colours([method.name for method in methods]))


def _cells(scores: Scores) -> dict[str, str]:
    covered, width = scores.covered_percent, scores.width_percent
    return {
        "Lesions": str(scores.lesions),
        "Dice": f"{scores.dice:.2f}",
        "Median Dice": f"{scores.dice_median:.2f}",
        "Volume bias, %": f"{scores.bias_percent:+.1f}",
        "Median bias, %": f"{scores.bias_median_percent:+.1f}",
        "Missed": f"{scores.missed} of {scores.clicks}",
        "Refused": str(scores.refused),
        "Interval covers, %": "-" if covered is None else f"{covered:.0f}",
        "Interval width, %": "-" if width is None else f"{width:.0f}",
    }
