"""NIfTI-1 and NIfTI-2, through nibabel. RAS coordinates occur only in this module."""

import gzip
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.nifti1 import Nifti1Header, Nifti1Image
from nibabel.nifti2 import Nifti2Header
from numpy.typing import DTypeLike, NDArray

from petvol.core import Doubles, Grid, PetvolError
from petvol.io.file_errors import damaged, no_geometry, unsupported
from petvol.io.formats import nifti_pair
from petvol.io.limits import check_geometry

_FLIP = np.diag([-1.0, -1, 1, 1])  # RAS to LPS, and back
_MM = {1: 1000, 3: 0.001}  # by the codes of metres and microns
_SLAB_VOXELS = 2**20


class NiftiFile:
    """An open NIfTI file. Voxels are read on request, one frame at a time."""

    def __init__(self, path: Path) -> None:
        self.path, self.fields = path, dict[str, str]()
        header_file, self._voxel_file = nifti_pair(path) or (path, path)
        header = _read_header(header_file)
        shape, dtype = header.get_data_shape(), header.get_data_dtype()
        if len(shape) < 3 or max(shape[4:], default=1) > 1 or dtype.kind not in "iuf":
            found = f"it has {len(shape)} axes of {header.get_value_label('datatype')}"
            raise unsupported(path, found, "Export a 3D or 4D image with one value per voxel.")
        self.frames: int = (*shape, 1)[3]
        self.note: str = header["descrip"].item().decode("latin-1")
        self.grid, self.remark = grid_of(path, header)
        slope, intercept = header.get_slope_inter()
        self.step: float = abs(slope or 1) % 1 if dtype.kind in "iu" else 0
        start = header.single_vox_offset if header_file == self._voxel_file else 0
        offset = max(header.get_data_offset(), start)  # some programs leave it at 0
        self._layout = ((*shape[:3], self.frames), dtype, offset, slope or 1, intercept or 0)

    def read(self, frame: int = 0, dtype: DTypeLike | None = None) -> NDArray[Any]:
        """Read one frame, a few slices at a time to limit memory use."""
        slices, rows, columns = self.grid.shape
        count = max(_SLAB_VOXELS // (rows * columns), 1)
        with _open(self._voxel_file) as file:
            stored = ArrayProxy(file, self._layout, mmap=False)  # type: ignore[no-untyped-call]
            scaled = (stored.slope, stored.inter) != (1, 0)
            array = np.empty(self.grid.shape, dtype or ("f4" if scaled else stored.dtype.type))
            for start in range(0, slices, count):
                try:
                    array[start : start + count] = stored[..., start : start + count, frame].T
                except ValueError as error:
                    raise damaged(self._voxel_file, "it ends before its last voxel") from error
            file.seek(0, 2)  # gzip checks its sum at the end
        return array


open_file = NiftiFile


def _open(path: Path) -> BufferedIOBase:
    """Open a file, detecting gzip by content, since archives do not always rename files."""
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    return gzip.open(path) if packed else path.open("rb")


def _read_header(path: Path) -> Any:
    """Read the header without nibabel's repairs, which would invent a voxel size."""
    with _open(path) as file:
        start = file.read(Nifti2Header.sizeof_hdr)
    kind: Any
    for kind in (Nifti1Header, Nifti2Header):
        if kind.may_contain_header(start):
            return kind(start[: kind.sizeof_hdr], check=False)
    if nifti_pair(path):
        cause = "its header is not NIfTI, and an Analyze header does not say which side is left"
        raise unsupported(path, cause, "Export the scan as NIfTI or DICOM.")
    raise damaged(path, "it does not start with a NIfTI header")


def grid_of(path: Path, header: Any) -> tuple[Grid, str | None]:
    """A header's grid in LPS mm, and a remark if its sform and qform differ."""
    shape = header.get_data_shape()[2::-1]
    check_geometry(path, shape, ())
    affine, remark = _placement(path, header)
    affine[:3] *= _MM.get(int(header["xyzt_units"]) & 7, 1)
    grid = Grid(shape, (_FLIP @ affine)[:, [2, 1, 0, 3]])
    check_geometry(path, grid.shape, grid.spacing_mm.tolist())
    return grid, remark


def _placement(path: Path, header: Any) -> tuple[Doubles, str | None]:
    """The sform if it is set, whatever its code, or else the qform; and a remark if they differ."""
    if not (header["sform_code"] or header["qform_code"]):
        raise no_geometry(path, "neither its sform nor its qform is set")
    stated = np.abs(header["pixdim"][1:4])
    header["pixdim"][:4] = [-1 if header["pixdim"][0] < 0 else 1, *stated]
    affine = header.get_sform() if header["sform_code"] else header.get_qform()
    placed = np.linalg.norm(affine[:3, :3], axis=0)
    if not (stated.all() and np.allclose(stated, placed, rtol=0.01)):
        sizes = ("x".join(f"{s:.3g}" for s in size) for size in (stated, placed))
        raise PetvolError(
            f"{path} gives two different voxel sizes: its pixdim and its affine say "
            f"{' and '.join(sizes)}. Correct its header."
        )
    other = header.get_qform() if header["qform_code"] else affine
    across = np.abs(affine[0, :3] / placed).argmax()
    if affine[0, across] * other[0, across] < 0 or np.linalg.det(affine @ other) < 0:
        raise PetvolError(
            f"The sform and the qform of {path} mirror each other, so programs differ on which "
            "side is left. Set the code of the wrong one to 0."
        )
    shape = header.get_data_shape()[:3]
    if Grid(shape, affine).matches(Grid(shape, other)):
        return affine, None
    return affine, "The sform and the qform differ. Positions follow the sform."


def image_of(array: NDArray[Any], grid: Grid) -> Any:
    """The array as a nibabel image with the grid's geometry."""
    affine = _FLIP @ grid.affine[:, [2, 1, 0, 3]]
    image: Any = Nifti1Image(array.T, affine)  # type: ignore[no-untyped-call]
    image.set_sform(affine, "scanner")
    image.set_qform(affine, "scanner")
    image.header.set_xyzt_units("mm")
    return image


def write(array: NDArray[Any], grid: Grid, path: Path, note: str) -> None:
    image = image_of(array, grid)
    image.header["descrip"] = note
    image.to_filename(path)
