"""Calibration: fit TSBR's threshold, a + b / SBR percent of the maximum, for each scanner."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from operator import attrgetter

import numpy as np

from petvol.core import Image, Lesion, Mask, PetvolError
from petvol.core.settings import Settings
from petvol.io.files import StrPath
from petvol.measurement import background_around, count_overlap
from petvol.methods import TSBR_PRESETS, Target, outline, write_calibration
from petvol.methods.settings import tsbr_parameters
from petvol.parallel import Runner
from petvol.studies import figures, published
from petvol.studies.cases import Case, Condition, Lost, Source, over_cases
from petvol.studies.grading import Spread, grouped, is_headline, region_of, spread
from petvol.studies.outputs import (
    COMMON_FILES,
    Record,
    Rows,
    record_of,
    study_folder,
    write_report,
    write_rows,
)
from petvol.studies.simulated import simulated_spheres

Parameters = tuple[float, float]

_LEAST_SIZES = 3
_HALVINGS = 10
_DEFAULT = "petvol's default"


@dataclass(frozen=True)
class _Crop:
    """A sphere's region, cut out so that any (a, b) can be tried on it without its scan."""

    target: Target
    truth: Mask
    background: float

    def draw(self, parameters: Parameters) -> Lesion:
        return outline(self.target, "tsbr", Settings(tsbr=parameters, background=self.background))

    def error(self, parameters: Parameters) -> float:
        return count_overlap(self.draw(parameters).mask, self.truth).ce_percent

    def matching_percent(self) -> float:
        """The threshold, in percent of the maximum, that gives the true volume."""
        low, high = 0.0, 128.0
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            too_large = self.draw((middle, 0)).mask.voxels > self.truth.voxels
            low, high = (middle, high) if too_large else (low, middle)
        return (low + high) / 2


@dataclass(frozen=True)
class Sample:
    """One sphere of one scan: a point of the fit."""

    condition: Condition
    lesion: str
    diameter_mm: float | None
    sbr: float
    percent: float
    crop: _Crop


@dataclass(frozen=True)
class ScannerFit:
    a: float
    b: float
    samples: tuple[Sample, ...]
    held_out: tuple[float, ...]
    """Each sample's CE, with (a, b) fitted only to the spheres of other sizes."""


@dataclass(frozen=True)
class Calibration:
    FILES = (*COMMON_FILES, "spheres.csv", "crossed.csv", "tsbr-*.json")

    fits: dict[str, ScannerFit]
    crossed: dict[str, dict[str, Spread]]
    """CE, by the scanner whose (a, b) are used and then by the scanner they are tried on."""
    lost: tuple[Lost, ...]
    record: Record

    @property
    def files(self) -> dict[str, str]:
        """The name of each scanner's calibration file."""
        names: dict[str, str] = {}
        for scanner in self.fits:
            stem = "tsbr-" + ("-".join(re.findall(r"[a-z0-9]+", scanner.lower()))[:60] or "scanner")
            taken = f"{stem}.json" in names.values()
            names[scanner] = f"{stem}_{len(names) + 1}.json" if taken else f"{stem}.json"
        return names

    def summary(self) -> Rows:
        return [
            {"scanner": name, "a": fit.a, "b": fit.b, "spheres": len(fit.samples)}
            | _columns("fitted_ce", self.crossed[name][name])
            | _columns("held_out_ce", spread(fit.held_out))
            | {"file": self.files[name]}
            for name, fit in self.fits.items()
        ]

    def table(self) -> Rows:
        return [
            {
                "Scanner": name,
                "a": f"{fit.a:.1f}",
                "b": f"{fit.b:.1f}",
                "Spheres": len(fit.samples),
                "CE where fitted, %": self.crossed[name][name].text(),
                "CE held out, %": spread(fit.held_out).text(),
                "File": self.files[name],
            }
            for name, fit in self.fits.items()
        ]

    def cross_table(self) -> Rows:
        return [
            {"Parameters of": source} | {f"on {name}": ce.text() for name, ce in errors.items()}
            for source, errors in self.crossed.items()
        ]

    def figure(self) -> bytes:
        """Each sphere's best threshold against its SBR, with the fitted curves, as SVG."""
        return figures.threshold_curves(
            {
                name: (fit.a, fit.b, [(each.sbr, each.percent) for each in fit.samples])
                for name, fit in self.fits.items()
            }
        )

    def write(self, out: StrPath, *, overwrite: bool = False) -> None:
        """Write each scanner's file for the `tsbr` setting, the tables and report.html."""
        spheres = [
            asdict(sample.condition)
            | {key: getattr(sample, key) for key in ("lesion", "diameter_mm", "sbr", "percent")}
            | {"held_out_ce_percent": error}
            for fit in self.fits.values()
            for sample, error in zip(fit.samples, fit.held_out, strict=True)
        ]
        crossed = [
            {"parameters_of": source, "tried_on": name, **_columns("ce", error)}
            for source, errors in self.crossed.items()
            for name, error in errors.items()
        ]
        with study_folder(out, self.record, self.lost, overwrite) as folder:
            for row in (summary := self.summary()):
                about = {key: value for key, value in row.items() if key != "file"}
                write_calibration(folder / row["file"], **about, simulated=self.record.simulated)
            write_rows(folder / "summary.csv", summary)
            write_rows(folder / "spheres.csv", spheres)
            write_rows(folder / "crossed.csv", crossed)
            write_report(folder, "calibration", study=self, published=published_table())


def calibrate(
    scans: Sequence[Source] | None = None, *, seed: int = 0, runner: Runner | None = None
) -> Calibration:
    """Fit (a, b) for each scanner among the scans: by default, the study's four, simulated.

    Each sphere from 13 mm up gives the threshold that returns its true volume, and the fit is by
    least squares on those.
    """
    sources = simulated_spheres(seed) if scans is None else scans
    samples, lost = over_cases(_samples, sources, runner, "Calibration")
    scanners = grouped(samples, attrgetter("condition.scanner"))
    fits = {name: _fit_scanner(name, own) for name, own in scanners.items()}
    tried = {name: (fit.a, fit.b) for name, fit in fits.items()} | {_DEFAULT: tsbr_parameters({})}
    crossed = {
        source: {name: spread(s.crop.error(pair) for s in own) for name, own in scanners.items()}
        for source, pair in tried.items()
    }
    return Calibration(fits, crossed, lost, record_of("calibration", seed, sources, {}))


def fit_parameters(sbr: Sequence[float], percent: Sequence[float]) -> Parameters:
    """The least-squares (a, b) of percent = a + b / SBR."""
    design = np.column_stack([np.ones(len(sbr)), np.divide(1, sbr)])
    a, b = np.linalg.lstsq(design, percent)[0].tolist()
    return a, b


def published_table() -> Rows:
    return [
        {
            "Scanner": name,
            "a": f"{a:.1f}",
            "b": f"{b:.1f}",
            "CE where fitted, %": published.TSBR_CE[name].text(),
            "CE on the Biograph, %": published.TSBR_CE_ON_BIOGRAPH[name].text(),
        }
        for name, (a, b) in TSBR_PRESETS.items()
    ]


def _samples(case: Case) -> list[Sample]:
    samples = []
    for subject in case.subjects:
        if not (truth := subject.truth) or not truth.mask or not is_headline(truth.diameter_mm):
            continue
        region = region_of(truth)
        extent = Target(case.image, within=region).region.extent
        background = background_around(case.image, extent)
        if not background or background.level <= 0:
            raise PetvolError(
                f"The sphere {subject.name} has no uptake round it, so it has no SBR. "
                "Calibrate on a phantom with a warm background."
            )
        window = case.image.grid.pad(region.window, 1)
        grid = case.image.grid.crop(window)
        region, true = (Mask.from_array(mask.over(window), grid) for mask in (region, truth.mask))
        image = Image(case.image.array[window].copy(), grid)
        crop = _Crop(Target(image, within=region), true, background.level)
        sbr = float(crop.draw((50, 0)).details["sbr"])
        percent = crop.matching_percent()
        samples.append(Sample(case.condition, subject.name, truth.diameter_mm, sbr, percent, crop))
    return samples


def _fit_scanner(name: str, samples: Sequence[Sample]) -> ScannerFit:
    def size(sample: Sample) -> object:
        return sample.diameter_mm or (sample.condition.scan, sample.lesion)

    def fitted(chosen: Sequence[Sample]) -> Parameters:
        return fit_parameters([each.sbr for each in chosen], [each.percent for each in chosen])

    if len(sizes := set(map(size, samples))) < _LEAST_SIZES:
        raise PetvolError(
            f"Scanner {name} has hot spheres of {len(sizes)} sizes from 13 mm up. "
            f"Give scans with at least {_LEAST_SIZES}, so that the fit can be tested."
        )
    without = {left: fitted([each for each in samples if size(each) != left]) for left in sizes}
    held_out = tuple(sample.crop.error(without[size(sample)]) for sample in samples)
    return ScannerFit(*fitted(samples), tuple(samples), held_out)


def _columns(name: str, error: Spread) -> dict[str, float | None]:
    return {f"{name}_mean": error.mean, f"{name}_sd": error.sd}
