"""What `petvol study` and `petvol phantom analyse` share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from petvol.cli.shared.printing import print_note
from petvol.core.errors import PetvolError

if TYPE_CHECKING:
    from petvol.evaluation.grading import Trial
    from petvol.evaluation.methods import MethodSpec
    from petvol.evaluation.scans.study_scan import FailedScan
    from petvol.studies.repeats.runs import Run


def methods_to_study(
    names: Sequence[str], own: Sequence[str], masks: Sequence[Path] = ()
) -> "list[MethodSpec]":
    """The named methods, or else the usual ones, followed by the user's own."""
    from petvol.evaluation.methods import STUDY_METHODS

    return [*(names or STUDY_METHODS), *own, *masks]


def finish_study(
    out: Path, failed: "Sequence[FailedScan]" = (), attempts: "Sequence[Trial | Run]" = ()
) -> None:
    """Name the report, and fail if a scan or a method raised an error. A refusal is no error."""
    print_note(f"The report is {out / 'report.html'}")
    if failed:
        raise PetvolError(
            f"Scans or contours left out of the study: {len(failed)}; see {out / 'failures.csv'}. "
            f"The first is {failed[0].scan}:",
            failed[0].reason,
        )
    if faults := [each for each in attempts if each.fault]:
        raise PetvolError(
            f"Runs that stopped with an error, and so count as failures: {len(faults)}. "
            f"The first is {faults[0].method} on {faults[0].scan}: {faults[0].failure}"
        )
