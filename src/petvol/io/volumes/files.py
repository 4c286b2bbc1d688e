"""Opening and writing volume files of any format, with a header note that records the unit."""

import re
import zlib
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, Protocol, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from petvol.core import Grid, Image, Mask, PetvolError, Unit
from petvol.core.profile import STANDARD_NAMES, Harmonisation, Standard
from petvol.core.tracer import tracer_name
from petvol.io.formats import SINGLE_FILE, volume_format
from petvol.io.limits import directions
from petvol.storage.files import StrPath, new_file
from petvol.suv.acquisition import Acquisition
from petvol.suv.body_size import NORMS, default_suv_kind

_NOTE_VERSION = 1
_NOTE = re.compile(r"petvol (\d+) (\S+) (\S+) (\w+)(?: (\d+)/(\d+)( headless)?)?")
"""The note's version, the unit, the kind of SUV, a checksum, and a partial series' slice counts."""
_HARMONISED = re.compile(rf"petvol .* ({'|'.join(STANDARD_NAMES)})=(\d+(?:\.\d+)?)( forced)?")
"""What a harmonised image's note goes on to say. Thus far it must fit NIfTI's 80 characters."""
_TRACER = re.compile(r"\[(.+)\]")
"""The note's end. The brackets keep a name that NIfTI has cut short from being read."""


class Note(NamedTuple):
    acquisition: Acquisition
    partial: tuple[int, int] | None
    head_removed: bool


class VolumeFile(Protocol):
    """An open volume file, whose voxels are read on request."""

    grid: Grid
    frames: int
    fields: dict[str, str]
    note: str
    remark: str | None  # what a user should know about the grid
    step: float  # how coarsely the stored values were rounded

    def read(self, frame: int = 0, dtype: DTypeLike | None = None) -> NDArray[Any]: ...


def open_volume(path: StrPath) -> VolumeFile:
    return cast(VolumeFile, import_module(str(volume_format(path))).open_file(Path(path)))


def parse_note(text: str, array: NDArray[Any]) -> Note | None:
    """Parse petvol's header note. `None` if it is absent, or the voxels have changed since."""
    note = _NOTE.match(text)
    if not note or int(note[1]) > _NOTE_VERSION or note[4] != _checksum(array):
        return None
    unit = Unit(note[2])
    kind = next((kind for kind in NORMS if kind == note[3]), default_suv_kind(unit))
    tracer = tracer_name(*_TRACER.findall(text))
    stated = "" if unit == Unit.UNKNOWN else unit
    acquisition = Acquisition(stated, unit, suv_kind=kind, tracer=tracer)
    return Note(acquisition, (int(note[5]), int(note[6])) if note[5] else None, bool(note[7]))


def harmonisation_note(by: Harmonisation) -> str:
    """What `noted_harmonisation` reads back, at the end of a text that starts with "petvol"."""
    return f"{by.standard}={by.fwhm_mm:g}" + " forced" * by.forced


def noted_harmonisation(text: str) -> Harmonisation | None:
    """The harmonisation in a note. It ignores the checksum: a cropped image is still filtered."""
    if not (note := _HARMONISED.match(text)):
        return None
    return Harmonisation(cast(Standard, note[1]), float(note[2]), forced=bool(note[3]))


def _checksum(array: NDArray[Any]) -> str:
    return f"{zlib.crc32(np.ascontiguousarray(array).data):08x}"


def write_image(image: Image, path: StrPath, *, overwrite: bool = False) -> None:
    """Write float32 voxels, with a note of their unit, tracer and harmonisation for petvol.

    Parameters
    ----------
    image
        In any unit.
    path
        The file to write. Its ending chooses NIfTI, NRRD or MHA.
    overwrite
        Whether to replace a file at `path`.

    Raises
    ------
    PetvolError
        If the ending is unknown, or the file exists or cannot be written.

    Examples
    --------
    >>> import petvol
    >>> from petvol import io
    >>> io.write_image(petvol.read("scan"), "suv.nii")
    >>> print(petvol.read("suv.nii").unit)
    SUVbw
    """
    kind = image.source.suv_kind or "-"
    note = f"petvol {_NOTE_VERSION} {image.unit} {kind} {_checksum(image.array)}"
    if partial := image.source.partial:
        note += f" {partial[0]}/{partial[1]}" + " headless" * image.source.head_removed
    if by := image.source.harmonisation:
        note += f" {harmonisation_note(by)}"
    if (tracer := image.source.tracer.name) and tracer.isascii():
        note += f" [{tracer}]"
    _write(image.array, image.grid, Path(path), note, overwrite)


def write_labels(
    masks: Sequence[Mask], grid: Grid, path: StrPath, *, overwrite: bool = False
) -> None:
    """Write masks as a label map.

    Parameters
    ----------
    masks
        They get the labels 1 to n. Where they overlap, the first wins.
    grid
        The masks' grid. The file covers all of it.
    path
        The file to write. Its ending chooses NIfTI, NRRD or MHA.
    overwrite
        Whether to replace a file at `path`.

    Raises
    ------
    PetvolError
        If a mask is on another grid, the ending is unknown, or the file exists or cannot be
        written.

    Examples
    --------
    >>> import petvol
    >>> from petvol import io
    >>> grid = petvol.Grid.axial((1, 1, 3), 4)
    >>> masks = [petvol.Mask.from_array([[row]], grid) for row in ([0, 1, 0], [1, 1, 1])]
    >>> io.write_labels(masks, grid, "labels.nii.gz")
    >>> {name: mask.voxels for name, mask in petvol.read_masks("labels.nii.gz").items()}
    {'1': 1, '2': 2}
    """
    _write(label_map(masks, grid), grid, Path(path), "", overwrite)


def label_map(masks: Sequence[Mask], grid: Grid) -> NDArray[Any]:
    labels = np.zeros(grid.shape, np.min_scalar_type(len(masks)))
    for label, mask in reversed(list(enumerate(masks, 1))):
        grid.require_same(mask.grid)
        labels[mask.window][mask.block] = label
    return labels


def _write(array: NDArray[Any], grid: Grid, path: Path, note: str, overwrite: bool) -> None:
    suffix = next((s for s in SINGLE_FILE if path.name.lower().endswith(s)), None)
    if not suffix:
        raise PetvolError(f"Cannot write {path}. End its name with {', '.join(SINGLE_FILE)}.")
    directions(grid)  # other programs would place a sheared one wrongly
    with new_file(path, overwrite=overwrite) as draft:
        plain = draft.with_name("volume" + suffix)  # writers go by the suffix, in lower case
        import_module(SINGLE_FILE[suffix]).write(array, grid, plain, note)
        plain.replace(draft)
