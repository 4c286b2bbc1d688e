"""`petvol manifest`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from petvol.cli.shared import listing, options
from petvol.cli.shared.printing import print_note, print_table
from petvol.core.errors import PetvolError, as_flags

if TYPE_CHECKING:
    from petvol.intake import CheckedVisit, Intake

_SHOWN = (
    *("patient", "patient_id", "scan_date", "time_point", "id", "status", "suv", "has_ct"),
    *("tracer", "uptake_min"),
)


def manifest(
    folder: Path,
    /,
    *,
    out: Annotated[Path, Parameter(metavar="FILE")],
    key: Annotated[Path | None, Parameter(metavar="FILE")] = None,
    choose: listing.Choose = (),
    prefer: Annotated[options.Repeated[str], Parameter(metavar="TEXT")] = (),
    skip: listing.Skip = (),
    protocol: listing.Protocol = None,
    all_series: options.Flag = False,
    keep_patient_ids: listing.KeepPatientIds = False,
    identified: options.Flag = False,
    overwrite: listing.Afresh = False,
    json: options.Json = False,
) -> None:
    """List and check the PET/CT scans in a folder, and write the manifest that `batch` needs.

    It also writes a page that shows what is missing or doubtful at each visit. Run it again when
    more scans arrive.

    Example: `petvol manifest deliveries --out manifest.csv`

    Parameters
    ----------
    folder
        A folder of DICOM files, which may hold subfolders and zips, or a single zip.
    out
        The manifest to write, as CSV or xlsx. If it exists, new rows are added and your edits are
        kept.
    key
        The table that gives the patient ID behind each code. The default is `NAME-key.csv`, beside
        the manifest.
    prefer
        Where a visit has several candidate series, take the one whose description or reconstruction
        contains this text.
    all_series
        Give every candidate PET series a row, as you would for phantoms. A series that is not
        chosen gets no time point.
    identified
        Show patient IDs, dates, descriptions and paths on the intake page.
    """
    from petvol.intake import write_manifest

    intake = write_manifest(
        folder,
        out,
        key=key,
        choose=choose,
        prefer=prefer,
        skip=skip,
        protocol=protocol,
        all_series=all_series,
        keep_patient_ids=keep_patient_ids,
        identified=identified,
        overwrite=overwrite,
    )
    rows = [_plain(visit) for visit in intake.visits]
    print_table(rows if json else [{c: row[c] for c in _SHOWN} for row in rows], as_json=json)
    _print_notes(intake)


def _plain(visit: "CheckedVisit") -> dict[str, object]:
    """A visit's facts, with its date as text and its messages in the command line's terms."""
    worded = {name: list(map(as_flags, getattr(visit, name))) for name in ("to_do", "ask_site")}
    return asdict(visit) | worded | {"scan_date": visit.scan_date and visit.scan_date.isoformat()}


def _print_notes(intake: "Intake") -> None:
    for reason in intake.unread.values():
        print_note(reason)
    for visit in intake.visits:
        title = " ".join(filter(None, (visit.patient, visit.time_point or visit.id)))
        is_blocked = visit.suv is False or visit.status in ("unusable", "to choose")
        for text in (*visit.to_do, *(visit.ask_site[:1] if is_blocked else ())):
            print_note(f"{title}:", text)
        for series in visit.series:
            if len(series.places) > 1 or (series.role == "candidate" and visit.to_do):
                about = f"{series.modality} {series.code} {series.description!r}"
                print_note(f"{title}: {about} is in {' and in '.join(series.places)}.")
    statuses = [visit.status for visit in intake.visits]
    added, listed = statuses.count("added"), statuses.count("listed")
    if not added + listed:
        raise PetvolError(f"No visit is ready for {intake.manifest}. See {intake.page}.")
    print_note(
        f"Visits added to {intake.manifest}: {added}. Already in it: {listed}.",
        f"Not in it: {len(statuses) - added - listed}.",
        f"With a question for the site: {sum(bool(visit.ask_site) for visit in intake.visits)}.",
        f"See {intake.page}.",
    )
