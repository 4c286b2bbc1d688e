"""Work that was saved when the same scan was read with other options, such as another weight."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from petvol.core import PetvolError
from petvol.lesions import steps, work_file
from petvol.lesions.delineator import Delineator
from petvol.lesions.lesion_set import LesionSet


@dataclass(frozen=True)
class EarlierWork:
    lesions: LesionSet
    """Its contours, measured on the scan as it is read now."""
    saved_at: datetime
    certain: bool
    """Whether its file identifies this scan. Files from petvol 0.4 record only the grid."""


def find_earlier_work(own_file: Path, scan_key: str, delineator: Delineator) -> EarlierWork | None:
    """Find the newest other work file in the folder that is for this scan and has a contour."""
    others = set(own_file.parent.glob("work-*.json")) - {own_file}
    for file in sorted(others, key=lambda each: -each.stat().st_mtime):
        with suppress(PetvolError):  # it is damaged, or on another grid
            owner = work_file.saved_scan_key(file, delineator.image.grid)
            if owner in (scan_key, None) and (lesions := work_file.load(file, delineator)).records:
                saved_at = datetime.fromtimestamp(file.stat().st_mtime, UTC)
                return EarlierWork(steps.carry_over(lesions), saved_at, owner == scan_key)
    return None
