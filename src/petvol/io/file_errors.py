"""Turning a damaged or unsupported file into one clear error."""

import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from petvol.core import PetvolError
from petvol.storage.files import StrPath, os_errors

_LIBRARIES = r"(pydicom|nibabel|openjpeg|pylibjpeg|jpeg_ls|dicomweb_client)\b"
_filters_lock = threading.RLock()  # Python's warning filters are shared by all threads


def damaged(path: StrPath, cause: str) -> PetvolError:
    return PetvolError(f"{path} is damaged: {cause}. Copy or export it again.")


def unsupported(path: StrPath, cause: str, remedy: str) -> PetvolError:
    """The error for a valid file that petvol cannot read."""
    return PetvolError(f"{path} is unsupported: {cause}. {remedy}")


def no_geometry(path: StrPath, cause: str) -> PetvolError:
    return PetvolError(
        f"{path} does not say where its voxels lie in the patient: {cause}. Export it again with "
        "its spacing, origin and orientation."
    )


@contextmanager
def reading(path: StrPath) -> Iterator[None]:
    """Turn whatever a library raises while reading `path` into a one-line `PetvolError`."""
    with os_errors("read", path), library_warnings_ignored(), np.errstate(all="ignore"):
        try:
            yield
        except PetvolError:
            raise
        except MemoryError as error:
            raise PetvolError(
                f"There is not enough memory to read {path}. Free some, or crop the image."
            ) from error
        except Exception as error:  # decoders raise every kind
            if isinstance(error, OSError) and error.errno:
                raise
            raise damaged(path, last_line(error)) from error


def last_line(error: Exception) -> str:
    """The last line of an error's message, which is where libraries give the cause."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    cause = re.sub(r"ITK ERROR: (\w+\(\w+\): )?", "", lines[-1]).strip(" .!")
    return "".join(filter(str.isprintable, cause))[:200]


@contextmanager
def library_warnings_ignored() -> Iterator[None]:
    """Ignore the file libraries' warnings about nonstandard values, which petvol checks itself."""
    with _filters_lock, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=_LIBRARIES)
        yield
