"""Work that was saved when the same scan was read with other options, such as another weight."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from petvol.core import PetvolError
from petvol.pipeline import LesionSet, Outliner, steps, storage


@dataclass(frozen=True)
class EarlierWork:
    lesions: LesionSet
    """Its contours, measured on the scan as it is read now."""
    saved_at: datetime
    certain: bool
    """Whether its file names this scan. Those of petvol 0.4 name only their grid."""


def find_earlier_work(own_file: Path, scan_key: str, outliner: Outliner) -> EarlierWork | None:
    """The newest of the scan's other work files in the same folder that holds a contour."""
    others = set(own_file.parent.glob("work-*.json")) - {own_file}
    for file in sorted(others, key=lambda each: -each.stat().st_mtime):
        with suppress(PetvolError):  # it is damaged, or on another grid
            owner = storage.scan_of(file, outliner.image.grid)
            if owner in (scan_key, None) and (lesions := storage.load(file, outliner)).findings:
                saved_at = datetime.fromtimestamp(file.stat().st_mtime, UTC)
                return EarlierWork(steps.carry_over(lesions), saved_at, owner == scan_key)
    return None
