"""Writing or updating a manifest, from a folder or from an archive."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from petvol.core.errors import Message, PetvolError, advice
from petvol.core.location import as_url
from petvol.intake.checked import CheckedVisit
from petvol.intake.checks import check_visits
from petvol.intake.files import ManifestFiles
from petvol.intake.page import is_intake_page, write_page
from petvol.intake.rows import Choices, update_entries
from petvol.io.dicom.survey import survey
from petvol.io.dicomweb.listing import archived
from petvol.io.listing import ListedSeries
from petvol.storage.files import StrPath, os_errors, require_new

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Intake:
    """What `write_manifest` found, and the three files that it keeps."""

    manifest: Path
    key: Path
    page: Path
    visits: list[CheckedVisit]
    """By patient and date."""
    unread: dict[Path, str]
    """The files and folders that may hold a scan and could not be read, with the reason."""
    other_files: int
    """How many files are not DICOM images."""


def write_manifest(
    folder: StrPath,
    out: StrPath,
    *,
    key: StrPath | None = None,
    choose: Sequence[str] = (),
    prefer: Sequence[str] = (),
    skip: Sequence[str] = (),
    protocol: str | None = None,
    all_series: bool = False,
    keep_patient_ids: bool = False,
    identified: bool = False,
    overwrite: bool = False,
) -> Intake:
    """List the PET/CT visits in a folder as a manifest for `batch`, and check their headers.

    If the manifest exists, rows are added to it and the user's edits are kept. A visit with
    several candidates gets no row until one is chosen. The intake page is written beside it.

    Parameters
    ----------
    folder
        A folder of DICOM files, with any subfolders and zips; or one zip.
    out
        The manifest, as CSV or xlsx. It holds paths and dates, which may identify a patient.
    key
        The table of patient IDs and codes; by default NAME-key.csv beside the manifest.
    choose
        The codes of PET or CT series to use for their visits.
    prefer
        Texts that decide between candidates, if one's description or reconstruction holds them.
    skip
        The codes of series whose visits are to be left out, in later runs too.
    protocol
        "whole-body" or "find", for new rows. By default the manifest's own, or "whole-body".
    all_series
        Give every candidate PET a row. Those that are not chosen have no time point.
    keep_patient_ids
        Call patients by their DICOM IDs, which then appear in the results.
    identified
        Show patient IDs, dates, descriptions and paths on the intake page.
    overwrite
        Start the manifest afresh, and lose its edits. The key keeps the patients' codes.

    Returns
    -------
    Intake

    Raises
    ------
    PetvolError
        If the folder holds no PET, a code is unknown, or an existing table cannot be read.

    Examples
    --------
    >>> import petvol
    >>> [visit] = petvol.write_manifest("scan", "manifest.csv").visits
    >>> visit.status, visit.time_point, visit.suv
    ('added', 'day 0', True)
    """
    if as_url(folder):
        raise PetvolError(
            "This is a web address, not a folder. For an archive, use `petvol archive list`."
        )
    choices = Choices(choose, prefer, skip, protocol, all_series, keep_patient_ids=keep_patient_ids)
    out = Path(out)
    key_path = Path(key) if key else out.with_name(f"{out.stem}-key.csv")
    page = out.with_name(f"{out.stem}-intake.html")
    require_new(out, overwrite=True)
    require_new(page, overwrite=overwrite or is_intake_page(page))
    ManifestFiles(out, key_path, afresh=overwrite)  # a bad table is refused before the long search
    with os_errors("read", folder):
        found = survey(Path(folder).resolve())
    if not any(series.modality == "PT" for series in found.series):
        unread = next(iter(found.unread.values()), "Give the folder that holds the DICOM files.")
        raise PetvolError(f"There is no PET in {folder}.", unread)
    files = ManifestFiles(out, key_path, afresh=overwrite)
    entries = update_entries([_nameable(each, files) for each in found.series], files, choices)
    visits = check_visits(entries)
    for column in (column for visit in visits for column in visit.empty_columns):
        files.manifest.add_column(column)
    files.save(entries)
    write_page(page, visits, found.unread, found.other_files, identified=identified)
    return Intake(out, key_path, page, visits, found.unread, found.other_files)


def _nameable(series: ListedSeries, files: ManifestFiles) -> ListedSeries:
    if files.can_name(Path(series.scan)):
        return series
    return replace(series, fault="Its path has a character that a table cannot hold. Rename it.")


def list_archive(
    search: Callable[[], list[ListedSeries]],
    out: Path | None,
    key: Path | None,
    choices: Choices,
    *,
    overwrite: bool = False,
) -> list[dict[str, object]]:
    """Write the series that a search finds as a manifest, and return a row for each one in it.

    A manifest is updated only if it has a key, since that tells which rows were deleted.
    """
    if out:
        require_new(out, overwrite=overwrite or bool(key and key.exists()))
    files, series = ManifestFiles(out, key, afresh=overwrite), search()
    entries = update_entries(series, files, choices)
    uncorrected = sum(each.is_uncorrected for each in series)
    if uncorrected and not choices.uncorrected:
        cause = f"Series left out because they are not corrected for attenuation: {uncorrected}."
        log.warning(Message(cause, advice("To include them, give $uncorrected.")))
    if not any(entry.pet for entry in entries):
        raise PetvolError("The archive lists no matching PET series. Widen the search.")
    for visit in check_visits(entries):
        for text in visit.to_do:
            log.warning(Message(f"{visit.id}:", text))
    files.save(entries)
    return [
        vars(archived(entry.pet))
        | {"id": entry.cell("id"), "patient": entry.listed_patient}
        | {"scan_date": entry.day and entry.day.isoformat()}
        | {column: entry.cell(column) or None for column in ("time_point", "ct")}
        for entry in entries
        if entry.pet
    ]
