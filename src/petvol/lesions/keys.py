"""Short hashes of what a reader saw. A review is valid only while its key is unchanged."""

import hashlib
from collections.abc import Sequence

import numpy as np

from petvol.core import Image
from petvol.io.inputs import files_of
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.record import LesionRecord
from petvol.storage.hashes import file_hash, image_hash

_LETTERS = "bcdfghjkmnpqrstx"  # a spreadsheet never reads these letters as a number or a date
_LENGTH = 8


def preselection_key(lesions: LesionSet, candidates: Sequence[LesionRecord]) -> str:
    """A key for the scan, its contours so far, and the numbers, voxels and labels of `candidates`.

    It therefore changes with whatever changes the candidates: the scan's values, the threshold, the
    network's weights, the tracer, or the user's masks.
    """
    records = (*lesions.records, *candidates)
    labels = [(each.organ, each.probable) for each in records]
    return _key(image_hash(lesions.image), _voxels_hash(records), labels)


def reading_key(image: Image) -> str:
    """A key for the voxel values, their unit, and the body size from which SUL is calculated."""
    source = image.source
    body = [round(float(size or 0), 3) for size in (source.weight_kg, source.height_cm)]
    return _key(image_hash(image), str(image.unit), *body, source.sex)


def scan_key(image: Image) -> str:
    """A key for the scan itself, which is the same with another weight, dose or scanner profile."""
    dicom, path = image.source.dicom, image.source.path
    if dicom and all(dicom.instance_uids):
        return _key(dicom.instance_uids, dicom.frame_numbers, image.grid.shape)
    if not path:
        return _key(image_hash(image))
    return _key(sorted(file_hash(file) for file in files_of(path) if file.suffix != ".json"))


def contours_hash(lesions: LesionSet) -> str:
    """SHA-256 of each kept lesion's number and voxels."""
    return _voxels_hash(lesions.kept)


def _voxels_hash(records: Sequence[LesionRecord]) -> str:
    digest = hashlib.sha256()
    for each in records:
        place = [each.number, *(int(n) for s in each.mask.window for n in (s.start, s.stop))]
        digest.update(ascii(place).encode() + np.packbits(each.mask.block).tobytes())
    return digest.hexdigest()


def is_key(text: str) -> bool:
    return len(text) == _LENGTH and set(text.lower()) <= set(_LETTERS)


def _key(*values: object) -> str:
    digest = hashlib.sha256(ascii(values).encode()).digest()
    return "".join(_LETTERS[byte % len(_LETTERS)] for byte in digest[:_LENGTH])
