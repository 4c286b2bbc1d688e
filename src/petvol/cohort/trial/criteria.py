"""The trial's choice of response criteria, which is made once."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from petvol.cohort.reads import ReadLog
from petvol.cohort.trial.renaming import read_folders
from petvol.core.errors import PetvolError, advice
from petvol.response import CRITERIA


def trial_criteria(asked: str | None, out: Path, record: Mapping[str, Any]) -> str | None:
    """The criteria asked for, or else those in the cohort's record. None means by the tracer."""
    if record and not asked:
        stored: str | None = record["origin"].get("criteria")
        return stored
    logs = (ReadLog(out, name) for name in read_folders(out))
    signed = {each.criteria for log in logs for each in log.signatures.values() if each.category}
    if not asked:  # the record is lost, but the reads are not
        return signed.pop() if len(signed) == 1 else None
    if (name := asked.lower()) not in CRITERIA:
        raise PetvolError(f"criteria is {asked!r}. Choose from {', '.join(CRITERIA)}.")
    if others := sorted(CRITERIA[each].title for each in signed - {name} if each):
        raise PetvolError(
            f"Readers have signed categories by {' and '.join(others)} in {out}, so the criteria "
            "can no longer be changed.",
            advice("Leave out $criteria, or choose another $out."),
        )
    return name
