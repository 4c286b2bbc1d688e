"""Recognising a file's format by its name. Anything that is not a volume file is read as DICOM."""

import re
from pathlib import Path

from petvol.core.errors import PetvolError, advice
from petvol.core.location import parse_location
from petvol.storage.files import StrPath

NIFTI, ITK = "petvol.io.volumes.nifti", "petvol.io.volumes.itk"
SINGLE_FILE = {".nii": NIFTI, ".nii.gz": NIFTI, ".nrrd": ITK, ".mha": ITK}
"""By suffix, the module of a format. It defines `open_file` and `write`, as `nifti` does."""
VOLUME_FORMATS = SINGLE_FILE | {".nhdr": ITK, ".mhd": ITK}
"""Those, and the formats that are only read."""
SUFFIX_LIST = " or ".join(", ".join(SINGLE_FILE).rsplit(", ", 1))
NOISY_SUFFIXES = (".mha", ".mhd", ".h5", ".hdf5")
"""ITK's MetaIO and HDF5 libraries print to stderr about a bad file, and have no switch for that."""


def volume_format(path: StrPath) -> str | None:
    """The module that reads a volume file, or `None` for anything else."""
    if not isinstance(file := parse_location(path), Path) or file.is_dir():
        return None
    found = (module for end, module in VOLUME_FORMATS.items() if file.name.lower().endswith(end))
    return NIFTI if nifti_pair(file) else next(found, None)


def nifti_pair(path: Path) -> tuple[Path, Path] | None:
    """The .hdr and .img files of a NIfTI pair, given either. A lone .img may be DICOM."""
    if not (named := re.fullmatch(r"(.+\.)(hdr|img)(\.gz)?", path.name, re.IGNORECASE)):
        return None
    ends = ("HDR", "IMG") if named[2].isupper() else ("hdr", "img")
    header, voxels = (path.with_name(named[1] + end + (named[3] or "")) for end in ends)
    return (header, voxels) if header == path or header.is_file() else None


def require_dicom(path: StrPath) -> None:
    """Refuse DICOM output for a scan that is not DICOM, without reading it."""
    if volume_format(path):
        raise not_dicom_error(path)


def not_dicom_error(scan: StrPath) -> PetvolError:
    return PetvolError(
        f"SEG, RTSTRUCT and SR refer to a DICOM series, and {scan} is not DICOM. "
        "Give the DICOM series, or ask for NIfTI output."
    )


def choose_frame(path: StrPath, frames: int, frame: int | None) -> int:
    """The index of the chosen time frame. If there are several, `frame` is required."""
    if frame is None and frames > 1:
        raise PetvolError(
            f"{path} holds {frames} time frames or gates.",
            advice(f"Choose one with $frame, 1 to {frames}."),
        )
    if frame is not None and frame > frames:
        raise PetvolError(
            f"{path} has no frame {frame}.", advice(f"Give $frame from 1 to {frames}.")
        )
    return (frame or 1) - 1
