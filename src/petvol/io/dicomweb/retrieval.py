"""A series' instances, retrieved into memory: nothing is written, so nothing can be left behind."""

from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

from pydicom import dcmwrite

from petvol.core.errors import PetvolError
from petvol.io.dicom.header import HeaderReader, Instance
from petvol.io.dicomweb.address import SeriesAddress, series_address
from petvol.io.dicomweb.client import Archive, belongs, connect, of_series, text
from petvol.io.dicomweb.in_memory_series import InMemory, retrieving_once
from petvol.io.guard import MAX_ZIP_BYTES
from petvol.storage.files import UnavailableError

_COUNT = "NumberOfSeriesRelatedInstances"
_AS_STORED = (("application/dicom", "*"),)


def retrieve(path: Path) -> list[Instance]:
    """Every instance that the archive counts in the series, or else an error."""
    with retrieving_once() as held:
        if path not in held:
            address = series_address(path)
            with connect(address.root) as archive:
                held[path] = _retrieve(archive, address, path)
        return held[path]


def no_series(address: SeriesAddress) -> UnavailableError:
    """Archives also answer so for a series that the user may not see, or that is offline."""
    return UnavailableError(f"There is no series at {address}. Check its UIDs, or list them again.")


def _retrieve(archive: Archive, address: SeriesAddress, path: Path) -> list[Instance]:
    if not (expected := _count(archive, address)):
        raise no_series(address)
    reader, found, size = HeaderReader(), {}, 0
    with archive.errors():
        for dataset in archive.client.iter_series(
            address.study_uid, address.series_uid, _AS_STORED
        ):
            content = _as_sent(dataset)
            if (size := size + len(content)) > MAX_ZIP_BYTES:
                raise PetvolError(
                    f"{address} holds over {MAX_ZIP_BYTES // 2**30} GiB. Export it to a folder."
                )
            instance = reader.read(path, InMemory(content))
            if instance and _is_of(instance, address):
                found[uid := instance.header.text("SOPInstanceUID")] = instance
                instance.path = path / "instances" / uid
    if len(found) != expected:
        raise UnavailableError(
            f"{address} arrived incomplete, or is changing: {len(found)} instances came, and the "
            f"archive counts {expected}. Try again once it has the whole series."
        )
    return [found[uid] for uid in sorted(found)]


def _is_of(instance: Instance, address: SeriesAddress) -> bool:
    read = instance.header.text
    return bool(read("SeriesInstanceUID")) and belongs(read, address)


def instance_uids(archive: Archive, address: SeriesAddress) -> list[str]:
    ask = partial(archive.client.search_for_instances, address.study_uid, address.series_uid)
    listed = archive.search(ask, "SOPInstanceUID").values()
    return [text(match, "SOPInstanceUID") for match in of_series(listed, address)]


def _count(archive: Archive, address: SeriesAddress) -> int:
    """The archive's own count is quicker than its list, and is not cut short by its limits."""
    client, study, series = archive.client, address.study_uid, address.series_uid
    with archive.errors():
        wanted = {"SeriesInstanceUID": series}
        matches = client.search_for_series(study, fields=[_COUNT], search_filters=wanted)
        for match in of_series(matches, address):
            if text(match, "SeriesInstanceUID") == series and (count := text(match, _COUNT)):
                return int(count)
    return len(instance_uids(archive, address))


def _as_sent(dataset: Any) -> bytes:
    """pydicom keeps the bytes that it parsed, unless it had to inflate them."""
    if not isinstance(buffer := dataset.buffer, BytesIO):
        dcmwrite(buffer := BytesIO(), dataset)
    return buffer.getvalue()
