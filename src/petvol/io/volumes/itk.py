"""NRRD and MHA, through SimpleITK."""

import errno
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import DTypeLike, NDArray

from petvol.core import Doubles, Grid, PetvolError
from petvol.io.file_errors import damaged, last_line, no_geometry, unsupported
from petvol.io.limits import check_geometry, directions

_NOTE = "ITK_FileNotes"
_HEAD_BYTES = 2**20
_COMPRESSED = re.compile(  # the whole header of a file whose compressed voxels follow it
    rb"NRRD(?:.+\n)*?encoding: gz.*\n(?:.+\n)*\n(?=\x1f)"
    rb"|(?:.+\n)*?CompressedData = True\s+(?:.+\n)*?ElementDataFile = LOCAL\r?\n"
)
_TO_LPS = {
    **dict.fromkeys(("lps", "left-posterior-superior"), (1, 1, 1)),
    **dict.fromkeys(("las", "left-anterior-superior"), (1, -1, 1)),
    **dict.fromkeys(("ras", "right-anterior-superior"), (-1, -1, 1)),
}
_MM = {
    **dict.fromkeys(("", "?", "mm", "millimeter", "millimetre"), 1.0),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 10.0),
    **dict.fromkeys(("m", "meter", "metre"), 1000.0),
    **dict.fromkeys(("um", "µm", "micron", "micrometer", "micrometre"), 0.001),
}


@contextmanager
def itk_warnings_off() -> Iterator[None]:
    shown = sitk.ProcessObject.GetGlobalWarningDisplay()
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        yield
    finally:
        sitk.ProcessObject.SetGlobalWarningDisplay(shown)


class ItkFile:
    """An open NRRD or MHA file. Voxels are read on request."""

    remark: str | None = None
    step = 0.0

    @itk_warnings_off()
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            self._head = file.read(_HEAD_BYTES)
        self.path, nrrd = path, path.name.lower().endswith((".nrrd", ".nhdr"))
        stated = _header_fields(self._head)
        if stated.get("encoding", "").startswith("bz"):
            raise unsupported(path, "it is compressed with bzip2", "Save it raw or with gzip.")
        self._reader = reader = sitk.ImageFileReader()
        reader.SetImageIO("NrrdImageIO" if nrrd else "MetaImageIO")
        reader.SetFileName(str(path))
        reader.ReadImageInformation()
        self.fields: dict[str, str] = {k: reader.GetMetaData(k) for k in reader.GetMetaDataKeys()}
        self.note = self.fields.get(_NOTE, "")
        size, channels = reader.GetSize(), reader.GetNumberOfComponents()
        if len(size) not in (3, 4) or (channels > 1 and (not nrrd or len(size) > 3)):
            found = f"it has {len(size)} axes and {channels} value(s) per voxel"
            raise unsupported(path, found, "Export a 3D or 4D image with one value per voxel.")
        self.frames: int = math.prod(size[3:]) * channels
        check_geometry(path, (self.frames, *size[2::-1]), ())  # all frames are loaded
        affine = np.eye(4)
        affine[:3] = _nrrd_placement(path, stated) if nrrd else self._meta_placement(stated)
        self.grid = Grid(size[2::-1], affine[:, [2, 1, 0, 3]])
        check_geometry(path, self.grid.shape, self.grid.spacing_mm.tolist())

    def _meta_placement(self, stated: dict[str, str]) -> Doubles:
        if not stated.keys() & {"elementspacing", "elementsize"}:
            raise no_geometry(self.path, "it has no ElementSpacing")
        reader = self._reader
        axes = np.reshape(reader.GetDirection(), (reader.GetDimension(), -1)) * reader.GetSpacing()
        placement: Doubles = np.column_stack([axes[:3, :3], reader.GetOrigin()[:3]])
        return placement * _to_mm(self.path, stated.get("distanceunits", ""))

    @itk_warnings_off()
    def read(self, frame: int = 0, dtype: DTypeLike | None = None) -> NDArray[Any]:
        self._check_stream()
        image = self._reader.Execute()
        view = sitk.GetArrayViewFromImage(image)
        if view.ndim == 4:
            view = view[frame] if image.GetDimension() == 4 else view[..., frame]
        return np.array(view, dtype=dtype)

    def _check_stream(self) -> None:
        """Verify the checksum of compressed voxels, which SimpleITK ignores."""
        if not (header := _COMPRESSED.match(self._head)):
            return
        with self.path.open("rb") as file:
            file.seek(header.end())
            stream = zlib.decompressobj(wbits=47)  # gzip or zlib
            while (chunk := file.read(2**14)) and not stream.eof:
                stream.decompress(chunk)
        if not stream.eof:
            raise damaged(self.path, "it ends before its last voxel")


open_file = ItkFile


def _header_fields(head: bytes) -> dict[str, str]:
    """The header's fields as written, without SimpleITK's defaults. Names lose their spaces."""
    text = re.split(rb"\n\r?\n(?!\w+ *=)|ElementDataFile", head, maxsplit=1)[0]
    lines = re.findall(r"^([\w ]+?)(?:: | *= *)(.*)", text.decode(errors="replace").lower(), re.M)
    return {name.replace(" ", ""): value.strip() for name, value in lines}


def _nrrd_placement(path: Path, stated: dict[str, str]) -> Doubles:
    """The three axes and the origin in LPS mm. SimpleITK ignores units and some spaces."""
    space = re.sub(r"-time$|(?<=^...)t$", "", stated.get("space", ""))
    if stated.get("spacedimension") == "4":  # ITK's LPS with time, which it leaves unnamed
        space = "lps"
    if space not in _TO_LPS:
        raise no_geometry(
            path, f"its space is {space or 'not given'}, where LPS, LAS or RAS is needed"
        )
    vectors = []
    for field in ("space directions", "space origin"):
        found = re.findall(r"\((.*?)\)", stated.get(field.replace(" ", ""), ""))
        if not found:
            raise no_geometry(path, f"it has no {field}")
        vectors += [[float(number) for number in text.split(",")[:3]] for text in found[:3]]
    if len(vectors) != 4 or not np.any(vectors[:3], axis=1).all():
        raise unsupported(path, "its first three axes are not in space", "Save it with time last.")
    units = re.findall(r'"(.*?)"', stated.get("spaceunits", ""))[:3] or [""]
    scale = np.multiply(_TO_LPS[space], [_to_mm(path, unit) for unit in units])
    placement: Doubles = np.transpose(vectors * scale)
    return placement


def _to_mm(path: Path, unit: str) -> float:
    if (scale := _MM.get(unit.removesuffix("s") if len(unit) > 2 else unit)) is None:
        raise unsupported(path, f"its lengths are in {unit!r}", "Save it in millimetres.")
    return scale


def to_itk_image(array: NDArray[Any], grid: Grid) -> Any:
    """The array as a SimpleITK image with the grid's geometry."""
    image = sitk.GetImageFromArray(array, isVector=False)
    image.SetSpacing(grid.spacing_mm[::-1].tolist())
    image.SetOrigin(grid.affine[:3, 3].tolist())
    image.SetDirection(directions(grid)[:, ::-1].ravel().tolist())
    return image


def write(array: NDArray[Any], grid: Grid, path: Path, note: str) -> None:
    image = to_itk_image(array, grid)
    if note:
        image.SetMetaData(_NOTE, note)
    with itk_warnings_off():
        try:
            sitk.WriteImage(image, str(path), useCompression=True, compressionLevel=1)
            del image
            written = ItkFile(path).read()  # ITK does not report a full disk
        except (RuntimeError, PetvolError) as error:
            raise OSError(errno.EIO, f"it was cut short ({last_line(error)})") from error
    if zlib.crc32(written.data) != zlib.crc32(np.ascontiguousarray(array).data):
        raise OSError(errno.EIO, "it was cut short")
