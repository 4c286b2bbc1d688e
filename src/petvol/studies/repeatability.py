"""Repeatability: how much a lesion's volume changes when the same job is done again."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import combinations
from operator import attrgetter
from pathlib import Path
from typing import Unpack

from petvol.core import PetvolError
from petvol.core.settings import Settings
from petvol.io.files import StrPath
from petvol.methods import Target
from petvol.parallel import Runner
from petvol.pipeline import Finding
from petvol.studies import figures, published
from petvol.studies.cases import Case, Lost, Source, Subject, over_cases, random_for
from petvol.studies.grading import Spread, grouped, spread
from petvol.studies.methods import STUDY_METHODS, Folder, Method, Methods, resolve_methods
from petvol.studies.outputs import (
    COMMON_FILES,
    Record,
    Rows,
    failure_table,
    record_of,
    study_folder,
    write_report,
    write_rows,
)
from petvol.studies.reader import Reader
from petvol.studies.simulated import simulated_tumours

VARIATIONS = ("seed", "click", "background", "repeat", "observer")
"""What differs between runs. Masks are repeats; the last is one observer against another."""
_MOST_RUNS = 1000


@dataclass(frozen=True)
class Run:
    """One volume. A failed run has a volume of 0."""

    scan: str
    lesion: str
    method: str
    varied: str
    run: int
    volume_ml: float
    failure: str
    fault: bool


@dataclass(frozen=True)
class Series:
    """One method's runs on one lesion."""

    scan: str
    lesion: str
    method: str
    varied: str
    runs: int
    failures: int
    mean_ml: float
    variability_percent: float | None


def variability_percent(
    volumes: Sequence[float], against: Sequence[float] | None = None
) -> float | None:
    """The mean deviation of the volumes from their own mean, in percent of that mean.

    Between observers, the mean is that of the volumes `against`. It is `None` with nothing to
    compare, or a mean of 0.
    """
    reference = volumes if against is None else against
    if len(volumes) < (2 if against is None else 1) or not any(reference):
        return None
    mean = statistics.mean(reference)
    return 100 * statistics.fmean(abs(volume - mean) for volume in volumes) / mean


@dataclass(frozen=True)
class Repeatability:
    FILES = (*COMMON_FILES, "runs.csv", "lesions.csv")

    runs: tuple[Run, ...]
    lost: tuple[Lost, ...]
    record: Record
    observers: tuple[str, ...] = ()

    def series(self) -> list[Series]:
        """Each lesion's variability, by method and variation, and between the observers."""
        groups = grouped(self.runs, attrgetter("scan", "lesion", "method", "varied"))
        found = [_series(*key, runs) for key, runs in groups.items()]
        for scan, lesion in dict.fromkeys(key[:2] for key in groups):
            for first, second in combinations(self.observers, 2):
                theirs, own = (groups[scan, lesion, name, "repeat"] for name in (first, second))
                name = f"{second} against {first}"
                found.append(_series(scan, lesion, name, "observer", own, theirs))
        return found

    def summary(self) -> Rows:
        """A row for each method and variation: the mean and SD of variability over lesions."""
        return [
            {
                "method": method,
                "varied": varied,
                "lesions": sum(each.variability_percent is not None for each in own),
                "variability_mean": (both := spread(s.variability_percent for s in own)).mean,
                "variability_sd": both.sd,
                "runs": sum(each.runs for each in own),
                "failures": sum(each.failures for each in own),
            }
            for (method, varied), own in grouped(
                self.series(), attrgetter("method", "varied")
            ).items()
        ]

    def table(self) -> Rows:
        summary = self.summary()
        columns = [name for name in VARIATIONS if any(row["varied"] == name for row in summary)]
        return [
            {"Method": method}
            | {name.capitalize(): "-" for name in columns}
            | {
                row["varied"].capitalize(): Spread(
                    row["variability_mean"], row["variability_sd"]
                ).text(2)
                for row in own
            }
            | {"Failures": f"{sum(r['failures'] for r in own)} of {sum(r['runs'] for r in own)}"}
            for method, own in grouped(summary, lambda row: row["method"]).items()
        ]

    def figure(self) -> bytes:
        """Every lesion's variability, as SVG."""
        known = [each for each in self.series() if each.variability_percent is not None]
        return figures.strips(
            {
                varied.capitalize(): {
                    method: [each.variability_percent or 0.0 for each in own]
                    for method, own in grouped(series, attrgetter("method")).items()
                }
                for varied, series in grouped(known, attrgetter("varied")).items()
            }
        )

    def write(self, out: StrPath, *, overwrite: bool = False) -> None:
        """Write runs.csv, lesions.csv, summary.csv and report.html."""
        with study_folder(out, self.FILES, self.record, self.lost, overwrite) as folder:
            write_rows(folder / "runs.csv", [asdict(run) for run in self.runs])
            write_rows(folder / "lesions.csv", [asdict(series) for series in self.series()])
            write_rows(folder / "summary.csv", self.summary())
            write_report(
                folder,
                "repeatability",
                study=self,
                lesions=len({(run.scan, run.lesion) for run in self.runs}),
                published=published_table(),
                failures=failure_table(self.runs, "varied"),
            )


def repeatability(
    scans: Sequence[Source] | None = None,
    methods: Methods = STUDY_METHODS,
    *,
    observers: Sequence[StrPath] = (),
    runs: int = 10,
    runner: Runner | None = None,
    **settings: Unpack[Settings],
) -> Repeatability:
    """Outline each lesion `runs` times with other seeds, then clicks, then background regions.

    The default scans hold 10 simulated tumours. Each observer is a folder of repeated masks.
    """
    if not 2 <= runs <= _MOST_RUNS:
        raise PetvolError(f"{runs} runs were asked for. Give 2 to {_MOST_RUNS}.")
    seed = settings.get("seed") or 0
    sources = simulated_tumours(seed=seed) if scans is None else scans
    record = record_of("repeatability", seed, sources, settings)
    people = resolve_methods([Path(folder) for folder in observers]) if observers else ()
    work = partial(_runs, resolve_methods(methods, people), runs, settings)
    found, lost = over_cases(work, sources, runner, "Repeatability", need_truth=False)
    return Repeatability(found, lost, record, tuple(person.name for person in people))


def published_table() -> Rows:
    return [
        {"Method": method, "Simulated": simulated.text(), "Clinical": clinical.text()}
        for method, (simulated, clinical) in published.VARIABILITY.items()
    ]


def _runs(methods: Sequence[Method], count: int, settings: Settings, case: Case) -> list[Run]:
    return [
        Run(
            case.condition.scan,
            subject.name,
            name,
            varied,
            number,
            outcome.lesion.mask.volume_ml,
            outcome.refusal or "",
            outcome.fault,
        )
        for subject in case.subjects
        for name, varied, outcomes in _repeat(case, subject, methods, count, settings)
        for number, outcome in enumerate(outcomes, start=1)
    ]


def _repeat(
    case: Case, subject: Subject, methods: Sequence[Method], count: int, settings: Settings
) -> Iterator[tuple[str, str, list[Finding]]]:
    seed, usual = settings.get("seed") or 0, Target(case.image, subject.click)
    rng = random_for(seed, case.condition.scan, subject.name)
    reader = Reader(usual, subject.truth, rng)
    variations: dict[str, list[tuple[Target, Settings]]] = {
        "seed": [(usual, settings | {"seed": seed + run}) for run in range(count)],
        "click": [(Target(case.image, at), settings) for at in reader.clicks(count)],
        "background": [(usual, settings | {"background": r}) for r in reader.backgrounds(count)],
    }
    for method in methods:
        if isinstance(method, Folder):
            yield method.name, "repeat", method.repeats(case, subject, usual)
            continue
        for varied, jobs in variations.items():
            if varied != "background" or method.reads_background:
                yield method.name, varied, [method.run(*job) for job in jobs]


def _series(
    scan: str,
    lesion: str,
    method: str,
    varied: str,
    runs: Sequence[Run],
    against: Sequence[Run] | None = None,
) -> Series:
    volumes = [run.volume_ml for run in runs]
    percent = variability_percent(volumes, [run.volume_ml for run in against] if against else None)
    failures = sum(bool(run.failure) for run in runs)
    return Series(
        scan, lesion, method, varied, len(runs), failures, statistics.fmean(volumes), percent
    )
