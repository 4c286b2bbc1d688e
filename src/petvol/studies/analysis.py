"""One scan of a phantom: its spheres, its quality, and each method's errors on it."""

from dataclasses import asdict, dataclass, replace
from operator import attrgetter
from pathlib import Path
from typing import Unpack

import numpy as np

from petvol import io, report
from petvol.core import Image, Mask, PetvolError, Unit
from petvol.core.errors import advice
from petvol.core.settings import Settings
from petvol.core.version import VERSION
from petvol.io.files import StrPath
from petvol.io.folders import Layout, run_folder
from petvol.io.hashes import image_hash
from petvol.methods import check_settings
from petvol.phantom import Quality, assess
from petvol.phantom.shapes import as_point
from petvol.report.pictures import round_up
from petvol.studies import figures
from petvol.studies.cases import Case, Condition, Subject
from petvol.studies.grading import STARTS, Start, Trial, grade, grouped, is_headline, spread
from petvol.studies.methods import STUDY_METHODS, Methods, resolve_methods
from petvol.studies.outputs import Rows, failure_table, stored, write_report, write_rows
from petvol.studies.truths import Reference, find_truths

_FORMAT = ("phantom-analysis", 1)
_FIELD_MM = 330.0


@dataclass(frozen=True)
class Analysis:
    FILES = ("report.html", "result.json", "spheres.csv", "trials.csv", "truth.nii.gz")

    image: Image
    reference: Reference
    quality: Quality
    graded: tuple[tuple[Trial, Mask], ...]
    ratio: float | None
    uptake: float | None
    """The true concentration in the hot spheres, in the image's unit, where it was given."""
    notes: tuple[str, ...]
    settings: Settings

    @property
    def trials(self) -> list[Trial]:
        return [trial for trial, _ in self.graded]

    def spheres(self) -> Rows:
        """The rows of spheres.csv."""
        return [
            {"diameter_mm": truth.diameter_mm, **dict(zip("xyz", truth.centre, strict=True))}
            | {"name": truth.name, "true_ml": truth.volume_ml, **asdict(recovery)}
            for truth, recovery in zip(self.reference.truths, self.quality.spheres, strict=True)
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
            | {t.lesion: "failed" if t.failure else f"{value(t):.1f}" for t in own}
            | {"All": spread(value(t) for t in own if is_headline(t.diameter_mm)).text()}
            for method, own in grouped(trials, attrgetter("method")).items()
        ]

    def write(self, out: StrPath, *, overwrite: bool = False) -> None:
        """Write spheres.csv, trials.csv, truth.nii.gz, result.json and report.html."""
        masks = [truth.mask for truth in self.reference.truths]
        result = {
            "petvol_version": VERSION,
            "sha256": image_hash(self.image),
            "unit": self.image.unit,
            "truth": self.reference.origin,
            "ratio": self.ratio,
            "true_uptake": self.uptake,
            "settings": stored(self.settings),
            "notes": self.notes,
            **self.facts(),
        }
        layout = Layout("result.json", *_FORMAT, self.FILES)
        with run_folder(out, layout, overwrite=overwrite) as (folder, record):
            record |= result
            write_rows(folder / "spheres.csv", self.spheres())
            write_rows(folder / "trials.csv", [asdict(trial) for trial in self.trials])
            io.write_labels(masks, self.image.grid, folder / "truth.nii.gz")
            write_report(
                folder,
                "analysis",
                study=self,
                failures=failure_table(self.trials, "start"),
                plot=figures.phantom_curves(self.spheres(), self.trials),
                **self._pictures(),
            )

    def _pictures(self) -> dict[str, object]:
        """The whole phantom with its truth, and each sphere with the contours from a click."""
        image, truths = self.image, self.reference.truths
        centres = np.array([truth.centre for truth in truths])
        plane = report.PLANES[2 - int(np.ptp(centres, axis=0).argmin()) if len(truths) > 2 else 0]
        top = round_up(max(sphere.peak or 0 for sphere in self.quality.spheres) or 1)
        colours = figures.colours([trial.method for trial in self.trials])
        true = [
            report.Outline(truth.mask, figures.TRUTH, f"{truth.diameter_mm:g}") for truth in truths
        ]
        close_ups = {}
        for truth, outline in zip(truths, true, strict=True):
            drawn = [
                report.Outline(mask, colours[trial.method])
                for trial, mask in self.graded
                if (trial.lesion, trial.start) == (truth.name, "click")
            ]
            layers = [each._replace(layer=n) for n, each in enumerate([outline, *drawn])]
            span_mm = 1.4 * (truth.diameter_mm or 0) + 12
            close_ups[truth.name] = report.slice_svg(
                image, layers, plane, truth.centre, span_mm, top
            )
        middle = as_point(np.median(centres, axis=0))
        return {
            "overview": [
                report.slice_svg(image, true, plane, middle, _FIELD_MM, top),
                report.mip_svg(image, true, top=top),
                report.colour_bar_svg(top, image.unit),
            ],
            "close_ups": close_ups,
            "legend": {"truth": figures.TRUTH} | colours,
        }


def analyse(
    image: Image,
    methods: Methods = STUDY_METHODS,
    *,
    ratio: float | None = None,
    sphere_kbq_ml: float | None = None,
    background_kbq_ml: float | None = None,
    ct: StrPath | None = None,
    truth: StrPath | None = None,
    resample: bool = False,
    **settings: Unpack[Settings],
) -> Analysis:
    """Find the spheres of a NEMA scan, assess the image, and grade the methods on it.

    Recovery needs the filling: the sphere-to-background `ratio`, or the concentrations at the
    start of the scan. The truth comes from a `ct`, or from a `truth` mask, if one is given.
    """
    check_settings(settings)
    graded_methods = resolve_methods(methods) if methods else ()
    ratio, uptake, notes = _filling(image, ratio, sphere_kbq_ml, background_kbq_ml)
    mask, anatomy = (Path(path) if path else None for path in (truth, ct))
    reference = find_truths(image, mask=mask, ct=anatomy, resample=resample)
    quality = assess(image, reference.truths, ratio=ratio, uptake=uptake)
    hot = [t for t, each in zip(reference.truths, quality.spheres, strict=True) if not each.cold]
    condition = replace(Condition.of(image, "1"), contrast=ratio)
    case = Case(condition, image, tuple(Subject(t.name, t.click, t) for t in hot))
    if quality.background is None:
        notes.append("No evenly filled background was found, so contrast and noise are undefined.")
    graded = tuple(grade(case, graded_methods, STARTS, settings))
    all_notes = (*reference.notes, *notes, *image.source.assumptions)
    return Analysis(image, reference, quality, graded, ratio, uptake, all_notes, settings)


def _filling(
    image: Image, ratio: float | None, sphere: float | None, background: float | None
) -> tuple[float | None, float | None, list[str]]:
    """The true ratio, the spheres' true uptake in the image's unit, and notes on both."""
    for name, value in (("ratio", ratio), ("sphere", sphere), ("background", background)):
        if value is not None and not 0 < value < np.inf:
            raise PetvolError(f"The {name} is given as {value:g}. Give a number above 0.")
    if sphere and background:
        if ratio:
            raise PetvolError("Both concentrations and their ratio were given. Leave one out.")
        ratio = sphere / background
    elif background:
        if not ratio:
            raise PetvolError("Only the background was given. Add the spheres' concentration.")
        sphere = ratio * background
    if not sphere:
        remedy = advice("Recovery coefficients need the filling: give $ratio or $sphere_kbq_ml.")
        return ratio, None, [] if ratio else [remedy]
    if scale := image.source.bq_ml_per_unit or image.unit == Unit.BQ_ML:
        return ratio, 1000 * sphere / scale, []
    unknown = f"The image is in {image.unit}, which its header does not relate to Bq/mL"
    if not ratio:
        raise PetvolError(
            f"{unknown}.", advice("Give the background's concentration too, or $ratio.")
        )
    return ratio, None, [f"{unknown}, so recovery is relative to the measured background."]
