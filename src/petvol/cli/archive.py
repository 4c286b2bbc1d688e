"""`petvol archive list` and `petvol archive store`."""

from datetime import date
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from petvol.cli.shared import listing, options
from petvol.cli.shared.printing import print_note, print_table
from petvol.core.errors import PetvolError, as_flags

Archive = Annotated[str, Parameter(help="The archive's address, such as `https://HOST/dicom-web`.")]
Day = Annotated[date | None, Parameter(metavar="YYYY-MM-DD")]

_SHOWN = (
    *("id", "patient", "patient_id", "scan_date", "time_point", "number", "description"),
    *("instances", "scan"),
)


def list_archive(
    archive: Archive,
    /,
    *,
    out: Path | None = None,
    key: Path | None = None,
    patient_id: str | None = None,
    description: str | None = None,
    since: Day = None,
    until: Day = None,
    uncorrected: options.Flag = False,
    choose: listing.Choose = (),
    skip: listing.Skip = (),
    protocol: listing.Protocol = None,
    keep_patient_ids: listing.KeepPatientIds = False,
    overwrite: listing.Afresh = False,
    json: options.Json = False,
) -> None:
    """List the PET series in a DICOMweb archive, and write them with their CTs as a manifest.

    The manifest names patients and series by codes.

    Example: `petvol archive list https://HOST/dicom-web --out manifest.csv --key key.csv`

    Parameters
    ----------
    out
        The manifest to write. If it and its key exist, new rows are added and your edits are kept.
    key
        A CSV file to write, which gives the patient ID and the series behind each code.
    patient_id
        List only this patient. `*` stands for any text and `?` for one character, and letter case
        counts.
    description
        List only the series whose description contains this text.
    since
        List only the studies of this day or later.
    until
        List only the studies of this day or earlier.
    uncorrected
        Also list the series that are not corrected for attenuation.
    """
    from petvol import intake
    from petvol.io.dicomweb.listing import list_series

    choices = intake.Choices(
        choose=choose,
        skip=skip,
        protocol=protocol,
        all_series=True,
        uncorrected=uncorrected,
        keep_patient_ids=keep_patient_ids,
    )
    search = partial(list_series, archive, patient_id, description, since, until)
    rows = intake.list_archive(search, out, key, choices, overwrite=overwrite)
    print_table(rows if json else [{c: row[c] for c in _SHOWN} for row in rows], as_json=json)
    if out:
        print_note(f"These {len(rows)} series are in {out}.")


def store(
    archive: Archive,
    results: list[Path],
    /,
    *,
    dry_run: options.Flag = False,
    new_study: options.Flag = False,
    json: options.Json = False,
) -> None:
    """Send SEG, RTSTRUCT and SR files to a DICOMweb archive.

    These files identify the patient, as their scan does.

    Example: `petvol archive store https://HOST/dicom-web out --dry-run`

    Parameters
    ----------
    results
        Files, or folders of results. Only the SEG, RTSTRUCT and SR files among them are sent.
    dry_run
        List the files without sending them.
    new_study
        Send a file even if the archive does not hold its study. By default such a file is refused,
        in case the address is wrong.
    """
    from petvol import io
    from petvol.io.dicom.upload import storable

    if dry_run:
        plan = [
            {"file": str(f.path), "kind": f.header.text("Modality")} for f in storable(*results)
        ]
        print_table(plan, as_json=json)
        return
    stored = io.store_in_archive(archive, *results, new_study=new_study)
    rows = [
        {"file": str(each.file), "kind": each.kind, "stored": not each.failure}
        | {"failure": each.failure and as_flags(each.failure), "warning": each.warning}
        for each in stored
    ]
    print_table(rows, as_json=json)
    if failed := [each for each in stored if each.failure]:
        raise PetvolError(
            f"{len(failed)} of {len(stored)} files are not stored. {failed[0].file}:",
            failed[0].failure,
        )
