"""Calibration: TSBR's (a, b) for each scanner, and how far each pair can be trusted."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Self

from petvol import report
from petvol.evaluation import plots
from petvol.evaluation.outputs import (
    COMMON_FILES,
    Files,
    Rows,
    StudyRecord,
    failures_csv,
    record_of,
    write_results,
)
from petvol.evaluation.scans.simulated import simulated_spheres
from petvol.evaluation.scans.study_scan import FailedScan, ScanSource, map_scans
from petvol.evaluation.statistics import MeanSd, grouped, mean_sd
from petvol.evaluation.tsbr_calibration import ScannerFit, fit_scanner, samples_of
from petvol.io.profiles import write_profile
from petvol.methods import TSBR_PRESETS
from petvol.methods.settings import tsbr_parameters
from petvol.parallel import Runner
from petvol.storage.files import StrPath
from petvol.studies import published

_DEFAULT = "petvol's default"


@dataclass(frozen=True)
class Calibration:
    """What `calibrate` finds: each scanner's (a, b), and their errors on every scanner."""

    FILES = (*COMMON_FILES, "spheres.csv", "crossed.csv", "tsbr-*.json")

    fits: dict[str, ScannerFit]
    crossed: dict[str, dict[str, MeanSd]]
    """CE, by the scanner whose (a, b) are used and then by the scanner they are tried on."""
    lost: tuple[FailedScan, ...]
    record: StudyRecord

    @classmethod
    def of(
        cls, fits: dict[str, ScannerFit], lost: tuple[FailedScan, ...], record: StudyRecord
    ) -> Self:
        """Try each scanner's (a, b), and petvol's default, on every scanner."""
        pairs = {name: (fit.a, fit.b) for name, fit in fits.items()}
        crossed = {
            source: {
                name: mean_sd(sample.crop.error(pair) for sample in fit.samples)
                for name, fit in fits.items()
            }
            for source, pair in (pairs | {_DEFAULT: tsbr_parameters({})}).items()
        }
        return cls(fits, crossed, lost, record)

    @property
    def files(self) -> dict[str, str]:
        """The name of each scanner's profile."""
        names: dict[str, str] = {}
        for scanner in self.fits:
            stem = "tsbr-" + ("-".join(re.findall(r"[a-z0-9]+", scanner.lower()))[:60] or "scanner")
            taken = f"{stem}.json" in names.values()
            names[scanner] = f"{stem}_{len(names) + 1}.json" if taken else f"{stem}.json"
        return names

    def summary(self) -> Rows:
        """A row for each scanner.

        - `scanner`, `spheres`: The scanner, and the number of spheres in its fit.
        - `a`, `b`: The parameters of `tsbr`, whose threshold is a + b / SBR percent of the maximum.
        - `tied`: Whether b was held at 100 - a, because the scans have only one contrast.
        - `fitted_ce_mean`, `fitted_ce_sd`: The mean and SD of the classification error on those
          spheres, in percent.
        - `held_out_ce_mean`, `held_out_ce_sd`: The same when each size of sphere is outlined with
          parameters that were fitted only to the other sizes.
        - `resolution_mm`: The measured resolution (FWHM).
        - `file`: The name of the scanner's profile.
        """
        return [
            {"scanner": name, "a": fit.a, "b": fit.b, "tied": fit.tied, "spheres": len(fit.samples)}
            | _columns("fitted_ce", self.crossed[name][name])
            | _columns("held_out_ce", mean_sd(fit.held_out))
            | {"file": self.files[name], "resolution_mm": fit.resolution_mm}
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
                "CE held out, %": mean_sd(fit.held_out).text(),
                "Resolution, mm": MeanSd(fit.resolution_mm, None).text(),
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
        return plots.threshold_curves(
            {
                name: (fit.a, fit.b, [(each.sbr, each.percent) for each in fit.samples])
                for name, fit in self.fits.items()
            }
        )

    def _sphere_rows(self) -> Rows:
        """The rows of spheres.csv.

        - `lesion`, `diameter_mm`: The sphere's name and diameter.
        - `sbr`: Its measured signal-to-background ratio.
        - `percent`: The threshold that outlines it with the least error, in percent of its maximum.
        - `held_out_ce_percent`: Its classification error with parameters that were fitted only to
          the other sizes.
        """
        return [
            asdict(sample.condition)
            | {key: getattr(sample, key) for key in ("lesion", "diameter_mm", "sbr", "percent")}
            | {"held_out_ce_percent": error}
            for fit in self.fits.values()
            for sample, error in zip(fit.samples, fit.held_out, strict=True)
        ]

    def _crossed_rows(self) -> Rows:
        """The rows of crossed.csv.

        - `parameters_of`, `tried_on`: The scanner whose a and b were used, and the scanner whose
          spheres were outlined.
        - `ce_mean`, `ce_sd`: The mean and SD of the classification error, in percent.
        """
        return [
            {"parameters_of": source, "tried_on": name, **_columns("ce", error)}
            for source, errors in self.crossed.items()
            for name, error in errors.items()
        ]

    def data_files(self, summary: str = "summary.csv") -> Files:
        """Each scanner's profile, and the tables. `summary` is the name of the summary's file."""
        spheres, crossed = self._sphere_rows(), self._crossed_rows()
        files: Files = {summary: self.summary(), "spheres.csv": spheres, "crossed.csv": crossed}
        for row in self.summary():
            name, profile = row.pop("file"), self.fits[row["scanner"]].profile
            files[name] = partial(write_profile, profile, **row, simulated=self.record.simulated)
        return files

    def write(self, out: StrPath, *, overwrite: bool = False) -> None:
        """Write each scanner's profile, the tables and report.html."""
        files = failures_csv(self.lost) | self.data_files()
        template = "studies/templates/calibration.html"
        page = report.render(template, study=self, published=published_table())
        write_results(out, "study", self.FILES, asdict(self.record), files, page, overwrite)


def calibrate(
    scans: Sequence[ScanSource] | None = None, *, seed: int = 0, runner: Runner | None = None
) -> Calibration:
    """Fit TSBR's (a, b), and measure the resolution, for each scanner among the scans.

    The fit is the pair of least mean classification error over the spheres from 13 mm up.

    Parameters
    ----------
    scans
        From `read_scans` or `simulated_spheres`, or `ScanFile`s. By default, the four scanners of
        the study, simulated.
    seed
        Seeds the default simulated scans.
    runner
        By default, a process for each core.

    Returns
    -------
    Calibration
        Its `write` saves a profile for each scanner. A scan that cannot be read is in `lost`.

    Raises
    ------
    PetvolError
        If no scan could be studied, or a scanner has too few spheres.

    References
    ----------
    Hatt et al. 2011, "PET functional volume delineation: a robustness and repeatability study".

    Examples
    --------
    >>> from pathlib import Path
    >>> import petvol
    >>> from petvol import studies
    >>> scan = studies.ScanFile("a", Path("scan"), scanner="ours")
    >>> [row] = studies.calibrate([scan], runner=petvol.Runner(jobs=0)).summary()
    >>> row["scanner"], row["spheres"], row["file"]
    ('ours', 5, 'tsbr-ours.json')
    """
    sources = simulated_spheres(seed) if scans is None else scans
    samples, lost, left_out = map_scans(samples_of, sources, runner, "Calibration")
    scanners = grouped(samples, attrgetter("condition.scanner"))
    fits = {name: fit_scanner(name, group) for name, group in scanners.items()}
    record = replace(record_of("calibration", seed, sources, {}), left_out=left_out)
    return Calibration.of(fits, lost, record)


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


def _columns(name: str, error: MeanSd) -> dict[str, float | None]:
    return {f"{name}_mean": error.mean, f"{name}_sd": error.sd}
