"""Analysing one phantom scan: its spheres, its image quality, and each method's errors."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Unpack, cast

import numpy as np

from petvol import io, report
from petvol.core import Image, Mask
from petvol.core.grid import as_point
from petvol.core.profile import STANDARD_NAMES, Standard
from petvol.core.settings import Settings
from petvol.evaluation import plots
from petvol.evaluation.grading import STARTS, Start, Trial, counts_overall, grade
from petvol.evaluation.methods import STUDY_METHODS, Methods, resolve_methods
from petvol.evaluation.outputs import (
    Files,
    Rows,
    failure_table,
    scan_record,
    settings_json,
    weights_of,
    write_results,
)
from petvol.evaluation.scans.ground_truth import GroundTruth, find_truths
from petvol.evaluation.scans.study_scan import Condition, StudyLesion, StudyScan
from petvol.evaluation.statistics import grouped, mean_sd
from petvol.methods import check_settings
from petvol.methods.settings import require_model
from petvol.phantom import Quality, assess
from petvol.report.pictures import round_up
from petvol.scanner_qc import earl_plots
from petvol.scanner_qc.earl import BandCheck, check_sphere, filling_faults, meets, verdict
from petvol.scanner_qc.filling import TrueFilling, fill_spheres
from petvol.scanner_qc.filling_options import Filling
from petvol.storage.files import StrPath

_FIELD_MM = 330.0


class AnalysisOptions(Filling, Settings, total=False):
    """The phantom's filling, and the methods' settings."""


@dataclass(frozen=True)
class Analysis:
    """What `analyse` finds: the spheres, the image's quality, and each method's trials."""

    FILES = ("report.html", "result.json", "spheres.csv", "trials.csv", "truth.nii.gz")

    image: Image
    reference: GroundTruth
    quality: Quality
    graded: tuple[tuple[Trial, Mask], ...]
    filled: TrueFilling
    notes: tuple[str, ...]
    settings: Settings

    @property
    def trials(self) -> list[Trial]:
        return [trial for trial, _ in self.graded]

    @property
    def ratio(self) -> float | None:
        return self.filled.ratio

    @property
    def uptake(self) -> float | None:
        """The true concentration in the hot spheres, in the image's unit, where it was given."""
        return self.filled.uptake

    @property
    def checks(self) -> dict[Standard, list[BandCheck]]:
        """A50 and maximum recovery of each hot sphere of a NEMA size, against each standard."""
        spheres = list(zip(self.reference.truths, self.quality.spheres, strict=True))
        return {
            standard: [
                check
                for truth, measured in spheres
                for check in check_sphere(
                    standard, truth.diameter_mm, measured.rc_a50, measured.rc_max
                )
            ]
            for standard in STANDARD_NAMES
        }

    def verdicts(self) -> dict[str, bool | None]:
        """Whether each EARL standard is met; `None` if not every sphere could be checked."""
        return {f"meets_{standard}": meets(checks) for standard, checks in self.checks.items()}

    def spheres(self) -> Rows:
        """The rows of spheres.csv, each with the fields of its `Recovery`.

        - `name`, `diameter_mm`, `true_ml`: The sphere's name, diameter and true volume.
        - `x`, `y`, `z`: Its centre, in LPS mm.
        - `earl1`, `earl2`: `pass` if both `rc_a50` and `rc_max`, before rounding, are within the
          limits of that EARL standard, and otherwise `fail`.
        """
        return [
            {"diameter_mm": truth.diameter_mm, **dict(zip("xyz", truth.centre, strict=True))}
            | {"name": truth.name, "true_ml": truth.volume_ml, **asdict(measured)}
            | {
                standard: verdict(
                    check_sphere(standard, truth.diameter_mm, measured.rc_a50, measured.rc_max)
                )
                for standard in STANDARD_NAMES
            }
            for truth, measured in zip(self.reference.truths, self.quality.spheres, strict=True)
        ]

    def facts(self) -> dict[str, float | None]:
        """Background, noise and resolution."""
        return {key: value for key, value in vars(self.quality).items() if key != "spheres"}

    def table(self, start: Start, metric: str = "ce_percent") -> Rows:
        """One metric, by method and sphere, and over the spheres from 13 mm up."""
        value = attrgetter(metric)
        trials = (trial for trial in self.trials if trial.start == start)
        return [
            {"Method": method}
            | {t.lesion: "failed" if t.failure else f"{value(t):.1f}" for t in measured}
            | {"All": mean_sd(value(t) for t in measured if counts_overall(t.diameter_mm)).text()}
            for method, measured in grouped(trials, attrgetter("method")).items()
        ]

    def write(self, out: StrPath, *, overwrite: bool = False) -> None:
        """Write spheres.csv, trials.csv, truth.nii.gz, result.json and report.html."""
        masks = [truth.mask for truth in self.reference.truths]
        record = {
            **scan_record(self.image, self.filled.account),
            "truth": self.reference.origin,
            "ratio": self.ratio,
            "true_uptake": self.uptake,
            "settings": settings_json(self.settings),
            "weights": weights_of(self.trials),
            "notes": self.notes,
            **self.facts(),
            **self.verdicts(),
        }
        files: Files = {
            "spheres.csv": self.spheres(),
            "trials.csv": [asdict(trial) for trial in self.trials],
            "truth.nii.gz": partial(io.write_labels, masks, self.image.grid),
        }
        page = report.render(
            "scanner_qc/templates/analysis.html",
            study=self,
            weights=weights_of(self.trials),
            faults=filling_faults(self.filled, self.quality.background),
            failures=failure_table(self.trials, "start"),
            plot=plots.phantom_curves(self.spheres(), self.trials),
            bands=earl_plots.bands(self.checks) if any(self.checks.values()) else None,
            **self._pictures(),
        )
        write_results(out, "phantom-analysis", self.FILES, record, files, page, overwrite)

    def _pictures(self) -> dict[str, object]:
        """The whole phantom with its truth, and each sphere with the contours from a click."""
        image, truths = self.image, self.reference.truths
        centres = np.array([truth.centre for truth in truths])
        plane = plots.plane_through(centres)
        top = round_up(max(sphere.peak or 0 for sphere in self.quality.spheres) or 1)
        colours = plots.colours([trial.method for trial in self.trials])
        true = [
            report.Outline(truth.mask, plots.TRUTH, f"{truth.diameter_mm:g}") for truth in truths
        ]
        close_ups = {}
        for truth, outline in zip(truths, true, strict=True):
            drawn = [
                report.Outline(
                    mask, colours[trial.method], layer=1 + [*colours].index(trial.method)
                )
                for trial, mask in self.graded
                if (trial.lesion, trial.start) == (truth.name, "click")
            ]
            span_mm = 1.4 * (truth.diameter_mm or 0) + 12
            close_ups[truth.name] = report.slice_svg(
                image, [outline, *drawn], plane, truth.centre, span_mm, top
            )
        middle = as_point(np.median(centres, axis=0))
        return {
            "overview": [
                report.slice_svg(image, true, plane, middle, _FIELD_MM, top),
                report.mip_svg(image, true, top=top),
                report.colour_bar_svg(top, image.unit),
            ],
            "close_ups": close_ups,
            "legend": {"truth": plots.TRUTH} | colours,
        }


def analyse(
    image: Image,
    methods: Methods = STUDY_METHODS,
    *,
    ct: StrPath | None = None,
    ct_aligned: bool = False,
    truth: StrPath | None = None,
    resample: bool = False,
    **options: Unpack[AnalysisOptions],
) -> Analysis:
    """Find the spheres of a NEMA scan, assess the image, and grade the methods on it.

    Parameters
    ----------
    image
        A scan of the NEMA IEC phantom, or of any phantom whose `truth` is given.
    methods
        Those to grade; it may be empty.
    ct, truth, resample
        A CT or a mask to take the truth from, and whether that mask may be on another grid.
    ct_aligned
        States that the PET and the CT are aligned, though their frames of reference differ.
    **options
        The filling, as `Filling` lists it, which recovery and EARL's verdicts need; and the
        methods' `Settings`.

    Returns
    -------
    Analysis

    Raises
    ------
    PetvolError
        If no spheres are found, or the filling is incomplete or contradicts itself.

    Examples
    --------
    >>> from petvol import phantom, studies
    >>> [scan] = phantom.simulate(phantom.nema(10), "biograph", voxels=["large"])
    >>> studies.analyse(scan.image, (), ratio=10).verdicts()["meets_earl2"]
    False
    """
    filling = {key: value for key, value in options.items() if key in Filling.__annotations__}
    settings = cast(Settings, {key: value for key, value in options.items() if key not in filling})
    check_settings(settings)
    require_model(settings)
    graded_methods = resolve_methods(methods) if methods else ()
    filled = fill_spheres(image, cast(Filling, filling))
    mask_path, ct_path = (Path(path) if path else None for path in (truth, ct))
    reference = find_truths(
        image, mask=mask_path, ct=ct_path, ct_aligned=ct_aligned, resample=resample
    )
    quality = assess(image, reference.truths, ratio=filled.ratio, uptake=filled.uptake)
    notes = [*filled.notes, *filling_faults(filled, quality.background)]
    hot = [t for t, each in zip(reference.truths, quality.spheres, strict=True) if not each.cold]
    condition = replace(Condition.of(image, "1"), contrast=filled.ratio)
    scan = StudyScan(condition, image, tuple(map(StudyLesion.of, hot)))
    if quality.background is None:
        notes.append("No evenly filled background was found, so contrast and noise are undefined.")
    graded = tuple(grade(scan, graded_methods, STARTS, settings))
    all_notes = (*reference.notes, *notes, *image.source.assumptions)
    return Analysis(image, reference, quality, graded, filled, all_notes, settings)
