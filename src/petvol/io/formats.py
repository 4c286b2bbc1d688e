"""Telling formats apart by name. Whatever is not named as a volume is taken for DICOM."""

import re
from pathlib import Path

from petvol.core.errors import PetvolError, advice
from petvol.io.dicomweb.address import is_address
from petvol.storage.files import StrPath

NIFTI, NRRD, META = "NIfTI", "NrrdImageIO", "MetaImageIO"  # the last two are SimpleITK's names
SINGLE_FILE = {".nii.gz": NIFTI, ".nii": NIFTI, ".nrrd": NRRD, ".mha": META}
_VOLUMES = SINGLE_FILE | {".nhdr": NRRD, ".mhd": META}


def volume_format(path: StrPath) -> str | None:
    """The format of a NIfTI, NRRD or MHA file."""
    if is_address(path):
        return None
    name = Path(path).name.lower()
    found = next((kind for suffix, kind in _VOLUMES.items() if name.endswith(suffix)), None)
    return None if Path(path).is_dir() else NIFTI if nifti_pair(Path(path)) else found


def nifti_pair(path: Path) -> tuple[Path, Path] | None:
    """The .hdr and the .img, given either. An .img with no header beside it may be DICOM."""
    if not (named := re.fullmatch(r"(.+\.)(hdr|img)(\.gz)?", path.name, re.IGNORECASE)):
        return None
    ends = ("HDR", "IMG") if named[2].isupper() else ("hdr", "img")
    header, voxels = (path.with_name(named[1] + end + (named[3] or "")) for end in ends)
    return (header, voxels) if header == path or header.is_file() else None


def require_dicom(path: StrPath) -> None:
    """Refuse DICOM output for a scan that is not DICOM, without reading it."""
    if volume_format(path):
        raise not_dicom(path)


def not_dicom(scan: StrPath) -> PetvolError:
    return PetvolError(
        f"SEG, RTSTRUCT and SR refer to a DICOM series, and {scan} is not DICOM. "
        "Give the DICOM series, or ask for NIfTI output."
    )


def choose_frame(path: StrPath, frames: int, frame: int | None) -> int:
    """The index of the time frame that the user chose, who must choose if there are several."""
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
