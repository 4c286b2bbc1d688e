"""SHA-256 of files and of images."""

import hashlib
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from petvol.core import Image
from petvol.storage.files import os_errors

_image_hashes: WeakKeyDictionary[Image, str] = WeakKeyDictionary()


def file_hash(path: Path) -> str:
    with os_errors("read", path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def image_hash(image: Image) -> str:
    """The hash of the voxel values and the grid. Renaming files does not change it."""
    if image not in _image_hashes:
        digest = hashlib.sha256(np.array(image.grid.shape, dtype="<i8").tobytes())
        digest.update((np.round(image.grid.affine, 4) + 0.0).astype("<f8").tobytes())
        for plane in image.array:
            digest.update(np.ascontiguousarray(plane, dtype="<f4").data)
        _image_hashes[image] = digest.hexdigest()
    return _image_hashes[image]
