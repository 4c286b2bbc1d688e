"""What an archive tells of a series without sending its pixels."""

import hashlib
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

from petvol.core.errors import PetvolError
from petvol.io.archive.address import series_address
from petvol.io.archive.client import UnreachableError, connect, text
from petvol.io.archive.retrieval import no_series


def series_hash(path: Path) -> str:
    """Of every header, since an archive may correct a weight or a dose and keep the UIDs."""
    address = series_address(path)
    with connect(address.root) as archive, archive.errors():
        headers = archive.client.retrieve_series_metadata(address.study_uid, address.series_uid)
    if not headers:
        raise no_series(address)
    texts = sorted(json.dumps(_without_links(header), sort_keys=True) for header in headers)
    return hashlib.sha256("".join(texts).encode()).hexdigest()


def first_header(path: Path) -> Callable[[str], str]:
    """The text of each attribute of one instance, by its keyword."""
    address = series_address(path)
    uids = address.study_uid, address.series_uid
    with connect(address.root) as archive, archive.errors():
        if not (found := archive.client.search_for_instances(*uids, limit=1)):
            raise no_series(address)
        uid = text(found[0], "SOPInstanceUID")
        return partial(text, archive.client.retrieve_instance_metadata(*uids, uid))


def why_unreachable(path: Path) -> str | None:
    """Only for a cause that holds for every series of its archive."""
    try:
        first_header(path)
    except UnreachableError as error:
        return error.message
    except PetvolError:
        return None
    return None


def _without_links(value: object) -> object:
    """A link to bulk data may be signed afresh in each reply."""
    if isinstance(value, dict):
        return {key: _without_links(v) for key, v in value.items() if key != "BulkDataURI"}
    return [_without_links(v) for v in value] if isinstance(value, list) else value
