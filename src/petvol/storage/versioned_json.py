"""JSON files that state their format and its version."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from petvol.core.errors import PetvolError
from petvol.storage.files import StrPath, os_errors, write_text


def write_json(
    path: StrPath, kind: str, version: int, content: Mapping[str, Any], *, overwrite: bool = False
) -> None:
    """Write `content` under the keys `format` ("petvol-<kind>") and `format_version`."""
    document = {"format": f"petvol-{kind}", "format_version": version, **content}
    write_text(path, json.dumps(document, indent=1, allow_nan=False) + "\n", overwrite=overwrite)


def read_json(path: StrPath, kind: str, version: int) -> dict[str, Any]:
    """Read what `write_json` wrote, in any format version up to `version`."""
    with os_errors("read", path):
        raw = Path(path).read_bytes()
    try:
        document: dict[str, Any] = json.loads(raw)
        is_ours = document["format"] == f"petvol-{kind}"
        newer = document["format_version"] > version
    except (ValueError, KeyError, TypeError, RecursionError):
        is_ours = newer = False
    if not is_ours:
        raise PetvolError(
            f"{path} is damaged, or is not a petvol {kind} file. Give one that petvol wrote."
        )
    if newer:
        raise PetvolError(
            f"{path} has format version {document['format_version']}, and this petvol reads up "
            f"to {version}. Upgrade petvol."
        )
    return document
