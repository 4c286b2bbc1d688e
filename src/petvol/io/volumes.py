"""NIfTI, NRRD and MHA, through SimpleITK, which gives every geometry in LPS."""

import errno
import gzip
import math
import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import DTypeLike, NDArray

from petvol.core import Grid, Image, Mask, PetvolError, Unit
from petvol.core.read_options import SuvKind
from petvol.io.files import StrPath, new_file
from petvol.io.formats import NIFTI, NRRD, SINGLE_FILE, volume_format
from petvol.io.guard import check_geometry, damaged, directions, last_line, quiet
from petvol.io.suv.body import NORMS

_NIFTI_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4"}
_NIFTI_TYPES |= {1024: "i8", 1280: "u8"}
_NIFTI_HEADER_BYTES = 352
_PIXDIM, _OFFSET_AND_SCALE, _SFORM = slice(20, 23), slice(27, 30), slice(70, 82)  # as float32s
_NOTE = "ITK_FileNotes"  # NIfTI's `descrip`; an ordinary field in the other two formats
_NOTE_VERSION = 1
_COMPRESSED = re.compile(  # the whole header of a file whose compressed voxels follow it
    rb"NRRD(?:.+\n)*?encoding: gz.*\n(?:.+\n)*\n(?=\x1f)"
    rb"|(?:.+\n)*?CompressedData = True\s+(?:.+\n)*?ElementDataFile = LOCAL\r?\n"
)


class VolumeFile:
    """A file's header. Voxels are read on request, one frame at a time."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            self._gzipped = file.read(2) == b"\x1f\x8b"
        self.path, self._format = path, volume_format(path)
        self._reader = reader = sitk.ImageFileReader()
        reader.SetImageIO(self._format)
        reader.SetFileName(str(path))
        reader.ReadImageInformation()
        self.fields: dict[str, str] = {k: reader.GetMetaData(k) for k in reader.GetMetaDataKeys()}
        size, channels = reader.GetSize(), reader.GetNumberOfComponents()
        if len(size) not in (3, 4) or (channels > 1 and (self._format != NRRD or len(size) > 3)):
            raise PetvolError(
                f"{path} has {len(size)} axes and {channels} value(s) a voxel. "
                "Export a 3D or 4D image with one value a voxel."
            )
        self.frames: int = math.prod(size[3:]) * channels
        check_geometry(path, size[2::-1], reader.GetSpacing()[2::-1])
        if self._format != NIFTI:  # the other two are loaded whole
            check_geometry(path, (self.frames, *size[2::-1]), ())
        axes = np.reshape(reader.GetDirection(), (len(size), -1)) * reader.GetSpacing()
        affine = np.eye(4)
        affine[:3] = np.column_stack([axes[:3, 2::-1], reader.GetOrigin()[:3]])
        self.grid = Grid(size[2::-1], affine)

    @property
    def oriented(self) -> bool:
        return not self.fields.get("qform_code") == self.fields.get("sform_code") == "0"

    def read(self, frame: int = 0, dtype: DTypeLike | None = None) -> NDArray[Any]:
        if self._format == NIFTI:
            return self._read_nifti(frame, dtype)
        self._check_stream()
        image = self._reader.Execute()
        view = sitk.GetArrayViewFromImage(image)
        if view.ndim == 4:
            view = view[frame] if image.GetDimension() == 4 else view[..., frame]
        return np.array(view, dtype=dtype)

    def _check_stream(self) -> None:
        """SimpleITK ignores the checksum of compressed NRRD and MHA, so damage would pass."""
        with self.path.open("rb") as file:
            if not (header := _COMPRESSED.match(file.read(2**20))):
                return
            file.seek(header.end())
            stream = zlib.decompressobj(wbits=47)  # gzip or zlib
            while (chunk := file.read(2**14)) and not stream.eof:
                stream.decompress(chunk)
        if not stream.eof:
            raise damaged(self.path, "it ends before its last voxel")

    def _read_nifti(self, frame: int, dtype: DTypeLike | None) -> NDArray[Any]:
        """SimpleITK would fill a truncated file with zeros, and zero infinities, unasked."""
        kind = _NIFTI_TYPES[int(self.fields["datatype"])]
        with gzip.open(self.path) if self._gzipped else self.path.open("rb") as file:
            header = file.read(_NIFTI_HEADER_BYTES)
            order = "<" if header.startswith(b"\x5c\x01") else ">"  # its size, 348, comes first
            numbers = np.nan_to_num(np.frombuffer(header, order + "f4"))
            self._check_voxel_size(numbers)
            offset, slope, intercept = numbers[_OFFSET_AND_SCALE].tolist()
            scaled = slope != 0 and (slope, intercept) != (1, 0)
            array = np.empty(self.grid.shape, dtype or ("f4" if scaled else kind))
            plane_bytes = array[0].size * np.dtype(kind).itemsize
            file.seek(max(int(offset), _NIFTI_HEADER_BYTES) + frame * len(array) * plane_bytes)
            for plane in array:
                if len(raw := file.read(plane_bytes)) < plane_bytes:
                    raise damaged(self.path, "it ends before its last voxel")
                values = np.frombuffer(raw, order + kind).reshape(plane.shape)
                plane[:] = values * slope + intercept if scaled else values
            file.seek(0, 2)  # gzip checks its sum at the end
        return array

    def _check_voxel_size(self, header: NDArray[Any]) -> None:
        """SimpleITK goes by pixdim, and takes 0 for 1. Other programs go by the sform."""
        stated = placed = np.abs(header[_PIXDIM])
        if self.fields["sform_code"] != "0":
            placed = np.linalg.norm(header[_SFORM].reshape(3, 4)[:, :3], axis=0)
        if not (stated.all() and np.allclose(stated, placed, rtol=0.01)):
            sizes = ("x".join(f"{s:.3g}" for s in size) for size in (stated, placed))
            raise PetvolError(
                f"{self.path} gives no single voxel size: its pixdim and its affine say "
                f"{' and '.join(sizes)}. Correct its header."
            )

    def noted_unit(self, array: NDArray[Any]) -> tuple[Unit, SuvKind | None] | None:
        """The unit that petvol noted, unless another program has since changed the values."""
        note = re.match(r"petvol (\d+) (\S+) (\S+) (\w+)", self.fields.get(_NOTE, ""))
        if not note or int(note[1]) > _NOTE_VERSION or note[4] != _checksum(array):
            return None
        return Unit(note[2]), next((kind for kind in NORMS if kind == note[3]), None)


def _checksum(array: NDArray[Any]) -> str:
    return f"{zlib.crc32(np.ascontiguousarray(array).data):08x}"


def write_image(image: Image, path: StrPath, *, overwrite: bool = False) -> None:
    """Write float32 voxels, with a note of the unit that petvol reads back."""
    kind = image.source.suv_kind or "-"
    note = f"petvol {_NOTE_VERSION} {image.unit} {kind} {_checksum(image.array)}"
    _write(image.array, image.grid, Path(path), note, overwrite)


def write_labels(
    masks: Sequence[Mask], grid: Grid, path: StrPath, *, overwrite: bool = False
) -> None:
    """Write masks as the labels 1..n. Where they overlap, the first wins."""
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
    image = sitk.GetImageFromArray(array, isVector=False)
    image.SetSpacing(grid.spacing_mm[::-1].tolist())
    image.SetOrigin(grid.affine[:3, 3].tolist())
    image.SetDirection(directions(grid)[:, ::-1].ravel().tolist())
    if note:
        image.SetMetaData(_NOTE, note)
    with new_file(path, overwrite=overwrite) as draft, quiet():
        plain = draft.with_name("volume" + suffix)  # ITK goes by the suffix, in lower case
        try:
            sitk.WriteImage(image, str(plain), useCompression=suffix != ".nii", compressionLevel=1)
            del image
            written = VolumeFile(plain).read()  # ITK does not report a full disk
        except (RuntimeError, EOFError, PetvolError) as error:
            raise OSError(errno.EIO, f"it was cut short ({last_line(error)})") from error
        if _checksum(written) != _checksum(array):
            raise OSError(errno.EIO, "it was cut short")
        plain.replace(draft)
