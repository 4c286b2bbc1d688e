"""The options that choose a study's scans and workers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Group, Parameter

from petvol.cli.shared import options
from petvol.core.errors import PetvolError

if TYPE_CHECKING:
    from petvol.evaluation.scans.study_scan import ScanSource
    from petvol.parallel import Runner

Table = Annotated[
    Path | None,
    Parameter(
        help="A CSV or xlsx table of your phantom scans, with a column `scan`. Without it, scans "
        "are simulated."
    ),
]
Seed = Annotated[int, Parameter(help="The same seed gives the same simulated scans.")]


@Parameter(name="*", group=Group("Simulated scans", sort_key=0))
@dataclass(frozen=True)
class SimulatedConditions:
    scanner: options.Repeated[str] = ()
    """The scanners to simulate. The default is `gemini`, `gemini-tf`, `biograph` and
    `discovery-ls`. There are also `digital-psf` and `total-body`. With a table of your own scans,
    this option gives a scanner profile instead.
    """
    contrast: options.Repeated[float] = ()
    """The ratios of the spheres' uptake to the background's. The default is 4 and 8."""
    minutes: options.Repeated[float] = ()
    """The scans' durations. The default is 1, 2 and 5."""
    voxels: options.Repeated[str] = ()
    """The voxel sizes, `small` or `large`. The default is both."""


@Parameter(name="*", group=Group("Cores and clusters", sort_key=3))
@dataclass(frozen=True)
class Workers:
    jobs: options.Jobs = None
    scheduler: options.Scheduler = None


def scan_sources(
    table: Path | None,
    reading: options.Reading,
    seed: int,
    conditions: SimulatedConditions | None = None,
    tumours: int | None = None,
) -> "Sequence[ScanSource]":
    from petvol.evaluation.scans.listed import read_scans
    from petvol.evaluation.scans.simulated import simulated_spheres, simulated_tumours
    from petvol.simulation.scanner.models import SCANNERS

    conditions = conditions or SimulatedConditions()
    if table and len(conditions.scanner) == 1 and conditions.scanner[0] not in SCANNERS:
        # --scanner is parsed as a simulated condition, but with a table it names a profile.
        reading = {**(reading or {}), "scanner": Path(conditions.scanner[0])}
        conditions = replace(conditions, scanner=())
    if (table is not None) + (tumours is not None) + (conditions != SimulatedConditions()) > 1:
        raise PetvolError(
            "A table, --tumours, and the conditions --scanner, --contrast, --minutes and --voxels "
            "each choose the scans. Give only one of the three."
        )
    if table:
        return read_scans(table, reading)
    if reading:
        raise PetvolError("Reading options do nothing for simulated scans. Give a table of scans.")
    if tumours is not None:
        return simulated_tumours(tumours, seed)
    return simulated_spheres(
        seed,
        scanners=conditions.scanner,
        contrasts=conditions.contrast,
        minutes=conditions.minutes,
        voxels=conditions.voxels,
    )


def runner_for(workers: Workers | None) -> "Runner":
    from petvol.parallel import Runner

    return Runner(workers.jobs, workers.scheduler) if workers else Runner()
