"""Storing SEG, RTSTRUCT and SR in an archive. This is the only code that sends a file."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from pydicom import dcmread

from petvol.core.errors import Message, PetvolError, advice
from petvol.core.location import archive_root, parse_location
from petvol.io.dicom.files.header import Instance
from petvol.io.dicom.files.instances import find_instances
from petvol.io.dicomweb.client import Archive, Match, UnreachableError, connect, text, values
from petvol.io.file_errors import reading
from petvol.io.limits import MAX_ZIP_BYTES
from petvol.storage.files import StrPath

_KINDS = ("SEG", "RTSTRUCT", "SR")
_ALREADY_STORED = 45070
"""Azure's failure reason for an instance that it has."""
_WARNINGS = {
    0xB000: "The archive changed some of its attributes.",
    0xB006: "The archive discarded some of its attributes.",
    0xB007: "The archive reports that it does not match its SOP class.",
}
"""The warning reasons of PS3.18."""


@dataclass(frozen=True)
class Stored:
    """The outcome of sending one file."""

    file: Path
    kind: str
    failure: str | None = None
    """Why it is not known to be in the archive, with the remedy."""
    warning: str | None = None
    """What the archive remarked about a file that it holds."""


def store_in_archive(archive: str, *paths: StrPath, new_study: bool = False) -> list[Stored]:
    """Send SEG, RTSTRUCT and SR files to a DICOMweb archive. They name the patient.

    Parameters
    ----------
    archive
        Its address, as `https://HOST/dicom-web`. Credentials come from the environment.
    *paths
        Files, or folders of results, whose other files are not sent.
    new_study
        Send a file even if the archive does not hold its study, and so may be the wrong one.

    Returns
    -------
    list of Stored
        One for each file. One that fails raises nothing, so look at each `failure`.

    Raises
    ------
    PetvolError
        If a path holds nothing to store, or a damaged file. Nothing is sent then.

    Examples
    --------
    >>> from petvol import io
    >>> io.store_in_archive("https://pacs.invalid/dicom-web", "scan")
    Traceback (most recent call last):
    petvol.core.errors.PetvolError: There is no SEG, RTSTRUCT or SR in scan...
    """
    root, instances = archive_root(archive), storable(*paths)
    with connect(root, MAX_ZIP_BYTES) as target:  # a file sent in chunks could not be sent again
        return list(_store_each(target, instances, new_study))


def storable(*paths: StrPath) -> list[Instance]:
    """The SEG, RTSTRUCT and SR files, each once."""
    found: dict[StrPath, Instance] = {}
    for path in map(parse_location, paths):
        with reading(path):
            instances = find_instances(path)
        if broken := [instance for instance in instances if instance.broken]:
            raise broken[0].damage()
        ours = [instance for instance in instances if instance.header.text("Modality") in _KINDS]
        if not ours:
            raise PetvolError(
                f"There is no SEG, RTSTRUCT or SR in {path}.", "Write them first, and give those."
            )
        found |= {instance.absolute_path: instance for instance in ours}
    return list(found.values())


def _store_each(archive: Archive, instances: list[Instance], new_study: bool) -> Iterator[Stored]:
    """Send each file in its own request, so that one refusal does not stop the others."""
    not_sent = None
    for instance in instances:
        failure, warning = not_sent, None
        try:
            if not not_sent:
                if not new_study:
                    _require_study(archive, instance.header.text("StudyInstanceUID"))
                warning = _store(archive, instance)
        except UnreachableError as error:
            failure, not_sent = error.message, Message("Not sent.", error.message)
        except PetvolError as error:
            failure = error.message
        yield Stored(Path(instance.path), instance.header.text("Modality"), failure, warning)


def _require_study(archive: Archive, uid: str) -> None:
    ask, filters = archive.client.search_for_studies, {"StudyInstanceUID": uid}
    if not uid or uid not in archive.search(ask, "StudyInstanceUID", search_filters=filters):
        raise PetvolError(
            f"Not sent: {archive.root} does not hold its study.",
            advice("Check the address, or give $new_study."),
        )


def _store(archive: Archive, instance: Instance) -> str | None:
    """Send one file and return the archive's warning, if any. The receipt outranks the status."""
    with reading(instance.path), instance.open() as file:
        dataset = dcmread(file, force=True)
    uid, error = instance.header.text("SOPInstanceUID"), None
    try:
        with archive.errors():
            archive.client.store_instances([dataset])
    except UnreachableError:
        raise
    except PetvolError as raised:
        error = raised
    reply, receipt = archive.session.reply, _receipt(archive)
    status = None if reply is None else reply.status_code
    failed = _items(receipt, "FailedSOPSequence", uid, "")
    failed += _items(receipt, "OtherFailuresSequence", uid, "")
    reasons = [_reason(item, "FailureReason") for item in failed]
    if set(reasons) == {_ALREADY_STORED}:
        return "The archive already had it, and kept its own copy."
    if failed:
        reason = f", for the reason {reasons[0]:04X}H" if reasons[0] else ""
        raise PetvolError(f"{archive.root} refused it{reason}. Ask the archive's administrator.")
    if error:
        raise error
    if kept := _items(receipt, "ReferencedSOPSequence", uid):
        if code := _reason(kept[0], "WarningReason"):
            return _WARNINGS.get(code, f"The archive gave the warning {code:04X}H.")
        return (
            "The archive gave a warning, with no reason." if status == HTTPStatus.ACCEPTED else None
        )
    if reply is None or status != HTTPStatus.OK or reply.content:
        raise PetvolError(
            f"{archive.root} did not confirm it. Check the archive, or send it again."
        )
    return None


def _items(receipt: Match, sequence: str, *uids: str) -> list[Match]:
    """The items of a sequence in the receipt that are about one of these instances."""
    items = values(receipt, sequence)
    return [item for item in items if text(item, "ReferencedSOPInstanceUID") in uids]


def _reason(item: Match, keyword: str) -> int:
    code = text(item, keyword)
    return int(code) if code.isdecimal() else 0


def _receipt(archive: Archive) -> Match:
    """The reply's data set, if it has one. It may come with a status of success or of failure."""
    reply = archive.session.reply
    with suppress(ValueError):
        if reply is not None and isinstance(receipt := reply.json(), dict):
            return receipt
    return {}
