"""Retrieving a series into memory, so that no patient data is left on disk."""

from functools import partial
from io import BytesIO
from typing import Any

from pydicom import dcmwrite

from petvol.core.errors import PetvolError
from petvol.core.location import SeriesAddress
from petvol.io.dicomweb.client import Archive, connect, of_series, text
from petvol.io.file_errors import library_warnings_ignored
from petvol.io.limits import MAX_ZIP_BYTES
from petvol.storage.files import UnavailableError

_COUNT = "NumberOfSeriesRelatedInstances"
_AS_STORED = (("application/dicom", "*"),)


def retrieve(address: SeriesAddress) -> dict[str, bytes]:
    """The DICOM files of a series, by SOP Instance UID. An incomplete series is an error."""
    files, size, study, series = {}, 0, address.study_uid, address.series_uid
    with connect(address.root) as archive, archive.errors(), library_warnings_ignored():
        if not (expected := _count(archive, address)):
            raise no_series_error(address)
        for dataset in archive.client.iter_series(study, series, _AS_STORED):
            content = _as_sent(dataset)
            if (size := size + len(content)) > MAX_ZIP_BYTES:
                raise PetvolError(
                    f"{address} holds over {MAX_ZIP_BYTES // 2**30} GiB. Export it to a folder."
                )
            in_study = dataset.get("StudyInstanceUID") in (None, "", study)
            if in_study and dataset.get("SeriesInstanceUID") == series:
                files[str(dataset.get("SOPInstanceUID") or "")] = content
    if len(files) != expected:
        raise UnavailableError(
            f"{address} arrived incomplete, or is changing: {len(files)} instances were received, "
            f"but the archive counts {expected}. Try again once it has the whole series."
        )
    return dict(sorted(files.items()))


def no_series_error(address: SeriesAddress) -> UnavailableError:
    """The error for a series that is absent, offline or hidden from this user."""
    return UnavailableError(f"There is no series at {address}. Check its UIDs, or list them again.")


def instance_uids(archive: Archive, address: SeriesAddress) -> list[str]:
    ask = partial(archive.client.search_for_instances, address.study_uid, address.series_uid)
    listed = archive.search(ask, "SOPInstanceUID").values()
    return [text(match, "SOPInstanceUID") for match in of_series(listed, address)]


def _count(archive: Archive, address: SeriesAddress) -> int:
    """The number of instances. The archive's count is faster than a list, and is never capped."""
    client, study, series = archive.client, address.study_uid, address.series_uid
    wanted = {"SeriesInstanceUID": series}
    matches = client.search_for_series(study, fields=[_COUNT], search_filters=wanted)
    for match in of_series(matches, address):
        if text(match, "SeriesInstanceUID") == series and (count := text(match, _COUNT)):
            return int(count)
    return len(instance_uids(archive, address))


def _as_sent(dataset: Any) -> bytes:
    """The file's bytes. pydicom keeps the original ones, except for a deflated file."""
    if not isinstance(buffer := dataset.buffer, BytesIO):
        dcmwrite(buffer := BytesIO(), dataset)
    return buffer.getvalue()
