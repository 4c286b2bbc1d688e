"""One scan of a cohort, and the name of its folder."""

import hashlib
import re
from dataclasses import dataclass

from petvol.pipeline import Clicks, Request

SCANS, READS, PATIENTS = "scans", "reads", "patients"
INDEX_FROM_SCAN = "../../index.html"
LABELS = ("id", "patient", "time_point", "centre")
"""The columns that lead every table of a cohort."""

_PLAIN_NAME = re.compile(r"[A-Za-z0-9]([\w. -]{0,38}[\w-])?", re.ASCII)
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class CohortScan:
    """A scan, known by its `id` and `time_point`, and what is wanted from it."""

    id: str
    patient: str
    time_point: str | None
    centre: str | None
    rows: tuple[int, ...]
    """Where it stands in the manifest."""
    request: Request
    scan_date: str | None = None
    """As the manifest spells it."""

    def row(self, lesion: int = 1) -> int:
        """The row of a lesion's click, or else the scan's first."""
        return self.rows[lesion - 1 if isinstance(self.request.lesions, Clicks) else 0]

    @property
    def labels(self) -> dict[str, str | None]:
        return {name: getattr(self, name) for name in LABELS}

    @property
    def title(self) -> str:
        return f"{self.id} ({self.time_point})" if self.time_point else self.id

    @property
    def folder(self) -> str:
        """From the output folder."""
        return f"{SCANS}/{self.name}"

    @property
    def name(self) -> str:
        """For folders. It depends on no other row, so editing those never moves them."""
        return "@".join(safe_name(part) for part in (self.id, self.time_point) if part)


def safe_name(name: str) -> str:
    """A name that every file system and URL takes: as typed, or else reduced and hashed."""
    if _PLAIN_NAME.fullmatch(name) and not _WINDOWS_DEVICE.match(name):
        return name.replace(" ", "+")
    readable = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:24]
    return f"{readable or 'id'}~{hashlib.sha256(name.encode()).hexdigest()[:12]}"
