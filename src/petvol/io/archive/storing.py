"""Storing SEG, RTSTRUCT and SR in an archive. This is the only code that sends a file."""

from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from pydicom import dcmread

from petvol.core.errors import Message, PetvolError, advice
from petvol.io.archive.address import archive_root
from petvol.io.archive.client import Archive, Match, UnreachableError, connect, text, values
from petvol.io.dicom.header import Instance
from petvol.io.dicom.instances import find_instances
from petvol.io.files import StrPath
from petvol.io.guard import MAX_ZIP_BYTES, reading

_KINDS = ("SEG", "RTSTRUCT", "SR")


@dataclass(frozen=True)
class Stored:
    """What became of one file."""

    file: Path
    kind: str
    failure: str | None = None
    """Why it is not known to be in the archive, with the remedy."""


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
        failures = list(_store_each(target, instances, new_study))
    return [
        Stored(instance.path, instance.header.text("Modality"), failure)
        for instance, failure in zip(instances, failures, strict=True)
    ]


def storable(*paths: StrPath) -> list[Instance]:
    """The SEG, RTSTRUCT and SR files, each once."""
    found: dict[Path, Instance] = {}
    for path in map(Path, paths):
        with reading(path):
            instances = find_instances(path)
        if broken := [instance for instance in instances if instance.broken]:
            raise broken[0].damage()
        ours = [instance for instance in instances if instance.header.text("Modality") in _KINDS]
        if not ours:
            raise PetvolError(
                f"There is no SEG, RTSTRUCT or SR in {path}.", "Write them first, and give those."
            )
        found |= {instance.path.absolute(): instance for instance in ours}
    return list(found.values())


def _store_each(
    archive: Archive, instances: list[Instance], new_study: bool
) -> Iterator[str | None]:
    """A request for each file, so that one which is refused costs only itself."""
    for done, instance in enumerate(instances, 1):
        try:
            if not new_study:
                _require_study(archive, instance.header.text("StudyInstanceUID"))
            _store(archive, instance)
        except UnreachableError as error:
            yield error.message
            yield from [Message("Not sent.", error.message)] * (len(instances) - done)
            return
        except PetvolError as error:
            yield error.message
        else:
            yield None


def _require_study(archive: Archive, uid: str) -> None:
    ask, filters = archive.client.search_for_studies, {"StudyInstanceUID": uid}
    if not uid or uid not in archive.search(ask, "StudyInstanceUID", search_filters=filters):
        raise PetvolError(
            f"Not sent: {archive.root} does not hold its study.",
            advice("Check the address, or give $new_study."),
        )


def _store(archive: Archive, instance: Instance) -> None:
    with reading(instance.path), instance.open() as file:
        dataset = dcmread(file, force=True)
    try:
        with archive.errors():
            archive.client.store_instances([dataset])
    except PetvolError:
        if not values(_receipt(archive), "FailedSOPSequence"):
            raise
    receipt = _receipt(archive)
    if failed := values(receipt, "FailedSOPSequence"):
        code = text(failed[0], "FailureReason")
        reason = f", for the reason {int(code):04X}H" if code.isdecimal() else ""
        raise PetvolError(f"{archive.root} refused it{reason}. Ask the archive's keeper.")
    kept = [text(i, "ReferencedSOPInstanceUID") for i in values(receipt, "ReferencedSOPSequence")]
    reply = archive.session.reply
    plain_yes = reply is not None and reply.status_code == HTTPStatus.OK and not reply.content
    if not (plain_yes or instance.header.text("SOPInstanceUID") in kept):
        raise PetvolError(f"{archive.root} did not confirm it. Look there, or store it again.")


def _receipt(archive: Archive) -> Match:
    """The reply's data set, if it has one. It may come with a status of success or of failure."""
    reply = archive.session.reply
    try:
        receipt = None if reply is None else reply.json()
    except ValueError:
        return {}
    return receipt if isinstance(receipt, dict) else {}
