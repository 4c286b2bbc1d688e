"""What stands between a bad file and the user: limits, and libraries kept quiet."""

import math
import os
import re
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from petvol.core import Doubles, Grid, PetvolError
from petvol.io.dicomweb.address import spelt
from petvol.storage.files import StrPath, os_errors

MAX_VOXELS = 2**30
MAX_AXIS = 8192
MAX_FILES = 250_000
MAX_LABELS = 4096
SPACING_MM = (0.01, 100.0)
MAX_ZIP_BYTES = 2**34

_STDERR = 2
_redirecting = threading.RLock()


def check_geometry(path: StrPath, shape: Sequence[int], spacing_mm: Sequence[float]) -> None:
    """Refuse an image from its header, before any memory is set aside for it."""
    if min(shape) < 1 or max(shape) > MAX_AXIS or math.prod(shape) > MAX_VOXELS:
        raise PetvolError(
            f"{path} declares {'x'.join(map(str, shape[::-1]))} voxels. The limit is 1 to "
            f"{MAX_AXIS:,} along an axis and {MAX_VOXELS:,} in all. Crop it, or export it again."
        )
    low, high = SPACING_MM
    if not all(low <= step <= high for step in spacing_mm):
        raise PetvolError(
            f"{path} declares voxels of {'x'.join(f'{s:.3g}' for s in spacing_mm[::-1])} mm. "
            f"The limit is {low} to {high:g} mm. Export it again with its spacing in mm."
        )


def directions(grid: Grid) -> Doubles:
    """Unit vectors along slices, rows and columns, as the columns of a matrix."""
    axes = grid.affine[:3, :3] / grid.spacing_mm
    if not np.allclose(axes.T @ axes, np.eye(3), atol=1e-3):
        raise PetvolError(f"The grid ({grid}) is sheared. Resample onto one with square corners.")
    return axes


def damaged(path: StrPath, cause: str) -> PetvolError:
    return PetvolError(f"{path} is damaged: {cause}. Copy or export it again.")


def unsupported(path: StrPath, cause: str, remedy: str) -> PetvolError:
    """For a valid file that petvol cannot read."""
    return PetvolError(f"{path} is unsupported: {cause}. {remedy}")


def unplaced(path: StrPath, cause: str) -> PetvolError:
    return PetvolError(
        f"{path} does not say where its voxels lie in the patient: {cause}. Export it again with "
        "its spacing, origin and orientation."
    )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Give one line for whatever a library raises on a bad file, and nothing else."""
    name = spelt(path)
    with os_errors("read", path), quiet():
        try:
            yield
        except PetvolError as error:
            error.args = (error.message.calling({str(path): name}),)
            raise
        except MemoryError as error:
            raise PetvolError(
                f"There is not enough memory to read {name}. Free some, or crop the image."
            ) from error
        except Exception as error:  # decoders raise every kind
            if isinstance(error, OSError) and error.errno:
                raise
            raise damaged(name, last_line(error)) from error


def last_line(error: Exception) -> str:
    """Libraries end a long message with its cause."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    cause = re.sub(r"ITK ERROR: (\w+\(\w+\): )?", "", lines[-1]).strip(" .!")
    return "".join(filter(str.isprintable, cause))[:200]


@contextmanager
def quiet() -> Iterator[None]:
    """Drop warnings, and what C libraries print straight to the standard error stream."""
    with _redirecting, warnings.catch_warnings(action="ignore"), ExitStack() as undo:
        if sys.__stderr__:  # a windowed program has none
            saved = os.dup(_STDERR)
            undo.callback(os.close, saved)
            undo.callback(os.dup2, saved, _STDERR)
            os.dup2(undo.enter_context(Path(os.devnull).open("wb")).fileno(), _STDERR)
        yield
