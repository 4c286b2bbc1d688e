"""One scan of a cohort, and the name of its folder."""

import hashlib
import re
from dataclasses import dataclass

from petvol.cohort.layout import SCANS
from petvol.cohort.manifest.listed_ct import ListedCt
from petvol.core.location import Location
from petvol.pipeline import Clicks, Request

LABELS = ("id", "patient", "time_point", "centre")
"""The columns that lead every table of a cohort's scans.

- `id`, `patient`, `time_point`, `centre`: The scan's labels, from the manifest.
"""

_PLAIN_NAME = re.compile(r"[A-Za-z0-9]([\w. -]{0,38}[\w-])?", re.ASCII)
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class CohortScan:
    """A scan, identified by its `id` and `time_point`, and the analysis requested for it."""

    id: str
    patient: str
    time_point: str | None
    centre: str | None
    rows: tuple[int, ...]
    """Its row numbers in the manifest."""
    request: Request
    scan_date: str | None = None
    """As the manifest spells it."""
    ct: ListedCt | None = None
    """It is no part of the request, so that no result or signature depends on it."""

    def row(self, lesion: int = 1) -> int:
        """The row of a lesion's click, or else the scan's first."""
        return self.rows[lesion - 1 if isinstance(self.request.lesions, Clicks) else 0]

    @property
    def labels(self) -> dict[str, str | None]:
        return {name: getattr(self, name) for name in LABELS}

    @property
    def inputs(self) -> tuple[Location, ...]:
        return self.request.scan, *self.request.masks

    @property
    def title(self) -> str:
        return f"{self.id} ({self.time_point})" if self.time_point else self.id

    @property
    def folder(self) -> str:
        """The scan's folder, relative to the cohort's."""
        return f"{SCANS}/{self.name}"

    @property
    def name(self) -> str:
        """The name of the scan's folders. Editing other rows of the manifest never changes it."""
        return "@".join(safe_name(part) for part in (self.id, self.time_point) if part)


def safe_name(name: str) -> str:
    """A name that is valid in any file system and URL. Awkward names are shortened and hashed."""
    if _PLAIN_NAME.fullmatch(name) and not _WINDOWS_DEVICE.match(name):
        return name.replace(" ", "+")
    readable = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:24]
    return f"{readable or 'id'}~{hashlib.sha256(name.encode()).hexdigest()[:12]}"
