"""The intake page. By default it holds no name, ID, date, description or path."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from petvol.intake.checked import CheckedVisit
from petvol.report.page import render
from petvol.storage.files import os_errors, write_text


def is_intake_page(path: Path) -> bool:
    with os_errors("read", path):
        return path.is_file() and b"<title>Intake check</title>" in path.read_bytes()


def write_page(
    path: Path,
    visits: Sequence[CheckedVisit],
    unread: Mapping[Path, str],
    other_files: int,
    *,
    identified: bool,
) -> None:
    patients: dict[str, list[CheckedVisit]] = {}
    for visit in visits:
        patients.setdefault(visit.patient, []).append(visit)

    def urgency(own: list[CheckedVisit]) -> tuple[bool, bool]:
        return not any(visit.to_do for visit in own), not any(visit.ask_site for visit in own)

    page = render(
        "intake/templates/intake.html",
        patients=sorted(patients.values(), key=urgency),
        visits=visits,
        statuses=Counter(visit.status for visit in visits),
        unread=unread,
        other_files=other_files,
        identified=identified,
    )
    write_text(path, page, overwrite=True)
