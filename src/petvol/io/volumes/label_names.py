"""The names that TotalSegmentator and MOOSE give to the labels of a label map."""

import json
import re
from pathlib import Path
from typing import Any

import nibabel

from petvol.io.file_errors import damaged, reading
from petvol.io.formats import NIFTI, volume_format

_LABEL = re.compile(rb'<Label\s+Key="(\d+)"[^>]*>\s*(?:<!\[CDATA\[)?([^<\]]+)')


def label_names(path: Path) -> dict[str, str]:
    """Each label's name: from MOOSE's list beside the file, or from a NIfTI header extension."""
    prefix, found, _ = path.name.partition("segmentation")
    with reading(path):
        if found and (listed := path.with_name(f"{prefix}organ_indices.json")).is_file():
            return _listed_names(listed)
        if volume_format(path) != NIFTI:
            return {}
        header: Any = nibabel.load(path).header
    labels = (label for each in header.extensions for label in _LABEL.findall(each.content))
    return {key.decode(): name.decode(errors="replace").strip() for key, name in labels}


def _listed_names(path: Path) -> dict[str, str]:
    try:
        organs = json.loads(path.read_bytes())["organ_indices"]
        return {key: it if isinstance(it, str) else str(it["name"]) for key, it in organs.items()}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise damaged(path, "it holds no list of organ_indices") from error
