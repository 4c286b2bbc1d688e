"""`petvol archive list` and `petvol archive store`."""

from datetime import date
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from petvol.cli.shared import options
from petvol.cli.shared.printing import print_note, print_table
from petvol.core.errors import PetvolError, as_flags

Archive = Annotated[str, Parameter(help="The archive's address, as https://HOST/dicom-web.")]
Day = Annotated[date | None, Parameter(metavar="YYYY-MM-DD")]

_MANIFEST_COLUMNS = ("id", "patient", "time_point", "scan_date", "protocol", "scan")
_KEY_COLUMNS = ("id", "patient", "patient_id", "scan_date", "number", "description", "instances")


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
    keep_patient_ids: options.Flag = False,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """List an archive's PET series, and write them as a manifest, with coded patient IDs.

    Parameters
    ----------
    out
        The manifest to write, as CSV.
    key
        A CSV to write, which gives the patient ID and the series behind each code.
    patient_id
        Only this patient's series. * stands for any text, and ? for one character.
    description
        Only series whose description holds this text.
    since
        Only studies of this day or later.
    until
        Only studies of this day or earlier.
    uncorrected
        Also list series that are not corrected for attenuation.
    keep_patient_ids
        Keep the archive's patient IDs, as when they are trial codes. They appear in the results.
    """
    from petvol import io
    from petvol.io.tables import write_csv
    from petvol.storage.files import require_new

    if out and key and out.resolve() == key.resolve():
        raise PetvolError("--out and --key are one file. Give each its own name.")
    require_new(*filter(None, (out, key)), overwrite=overwrite)
    found = io.search_archive(
        archive, patient_id=patient_id, description=description, since=since, until=until
    )
    rows = [
        vars(series)
        | {"scan_date": series.scan_date and series.scan_date.isoformat()}
        | {"patient": (keep_patient_ids and series.patient_id) or series.patient}
        for series in found
        if uncorrected or series.corrected is not False
    ]
    if left_out := len(found) - len(rows):
        print_note(f"Left out, as not corrected for attenuation: {left_out}. See --uncorrected.")
    if not rows:
        raise PetvolError("The archive lists no PET series that fits. Widen the search.")
    shown = [{column: row[column] for column in (*_KEY_COLUMNS, "scan")} for row in rows]
    print_table(rows if json else shown, as_json=json)
    if key:
        write_csv(key, _KEY_COLUMNS, rows, overwrite=overwrite)
    if out:
        manifest = (row | {"protocol": "whole-body"} for row in rows)
        write_csv(out, _MANIFEST_COLUMNS, manifest, overwrite=overwrite)
        print_note(f"Wrote {len(rows)} series to {out}.")


def store(
    archive: Archive,
    results: list[Path],
    /,
    *,
    dry_run: options.Flag = False,
    new_study: options.Flag = False,
    json: options.Json = False,
) -> None:
    """Store SEG, RTSTRUCT and SR files in an archive. They name the patient.

    Parameters
    ----------
    results
        Files, or folders of results. Only SEG, RTSTRUCT and SR files are sent.
    dry_run
        List the files without sending them.
    new_study
        Send a file even if the archive does not hold its study.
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
