"""Querying an archive's metadata, without retrieving pixels."""

import hashlib
import json
from collections.abc import Callable
from functools import partial

from petvol.core.errors import PetvolError
from petvol.core.location import SeriesAddress
from petvol.io.dicomweb.client import (
    Archive,
    Match,
    UnreachableError,
    connect,
    has,
    of_series,
    text,
)
from petvol.io.dicomweb.retrieval import instance_uids, no_series_error, retrieve

_NO_STUDY = "2.25.0"


def series_hash(address: SeriesAddress) -> str:
    """A hash of all the series' headers, since an archive may correct a dose and keep the UIDs.

    Where the archive abridges the headers, the instances are retrieved and hashed instead.
    """
    with connect(address.root) as archive, archive.errors():
        listed = archive.client.retrieve_series_metadata(address.study_uid, address.series_uid)
        if not (headers := of_series(listed, address)):
            raise no_series_error(address)
        complete = _is_complete(archive, address, headers[0])
    if complete:
        texts = sorted(json.dumps(_without_links(header), sort_keys=True) for header in headers)
    else:
        texts = [hashlib.sha256(file).hexdigest() for file in retrieve(address).values()]
    return hashlib.sha256("".join(texts).encode()).hexdigest()


def _is_complete(archive: Archive, address: SeriesAddress, header: Match) -> bool:
    """Whether the series' metadata holds all the attributes of an instance.

    Orthanc can be set to give only the attributes in its index, which lacks the dose.
    """
    is_pet = text(header, "Modality") == "PT"
    if not has(header, "RadiopharmaceuticalInformationSequence" if is_pet else "SOPClassUID"):
        return False
    try:
        own = _header(archive, address, text(header, "SOPInstanceUID"))
    except UnreachableError:
        raise
    except PetvolError:  # some archives give metadata only for a whole series
        return False
    return _without_links(own) == _without_links(header)


def first_header(address: SeriesAddress) -> Callable[[str], str]:
    """A function that gives the attributes of the series' first instance as text, by keyword."""
    with connect(address.root) as archive, archive.errors():
        first = archive.client.search_for_instances(address.study_uid, address.series_uid, limit=1)
        uids = [text(match, "SOPInstanceUID") for match in of_series(first, address)]
        if not (uids := uids or instance_uids(archive, address)):
            raise no_series_error(address)
        return partial(text, _header(archive, address, uids[0]))


def _header(archive: Archive, address: SeriesAddress, uid: str) -> Match:
    with archive.errors():
        header = archive.client.retrieve_instance_metadata(
            address.study_uid, address.series_uid, uid
        )
        if not of_series([header], address):
            raise no_series_error(address)
    return header


def why_unreachable(root: str) -> str | None:
    """Why the whole archive is unusable, or `None`. The probe asks for no real study."""
    try:
        with connect(root) as archive, archive.errors():
            query = {"StudyInstanceUID": _NO_STUDY}
            archive.client.search_for_studies(limit=1, search_filters=query)
    except UnreachableError as error:
        return error.message
    except PetvolError:
        pass
    return None


def _without_links(value: object) -> object:
    """The metadata without its bulk data links, which may differ in every reply."""
    if isinstance(value, dict):
        return {key: _without_links(v) for key, v in value.items() if key != "BulkDataURI"}
    return [_without_links(v) for v in value] if isinstance(value, list) else value
