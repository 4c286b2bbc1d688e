"""Reading and writing scanner profiles as JSON."""

import math
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from petvol.core.errors import PetvolError
from petvol.core.profile import RESOLUTION_RANGE_MM, STANDARD_NAMES, UNNAMED, ScannerProfile
from petvol.core.read_options import ReadOptions
from petvol.storage.files import StrPath, os_errors
from petvol.storage.versioned_json import read_json, write_json

_FORMAT = ("scanner-profile", 1)
_CALIBRATION = ("tsbr-calibration", 1)
"""The format up to petvol 0.3, which has a subset of a profile's keys."""
_MAX_BYTES = 2**20
_MAX_FWHM_MM = 20


def read_profile(path: StrPath) -> ScannerProfile:
    """Read a file from `phantom harmonise` or `study calibrate`, of any release.

    Parameters
    ----------
    path
        The JSON file.

    Returns
    -------
    ScannerProfile
        It may stand for the file in the read option `scanner`.

    Raises
    ------
    PetvolError
        If the file is missing, damaged, of another kind or from a later release.

    Examples
    --------
    >>> from petvol import io
    >>> from petvol.core.profile import ScannerProfile
    >>> io.write_profile(ScannerProfile(standard="earl1", fwhm_mm=5), "scanner.json")
    >>> io.read_profile("scanner.json").fwhm_mm
    5.0
    """
    with os_errors("read", path):
        if not Path(path).is_file() or Path(path).stat().st_size > _MAX_BYTES:
            raise PetvolError(
                f"There is no scanner profile {path}. Give the JSON file that petvol phantom "
                "harmonise or petvol study calibrate wrote."
            )
    try:
        with suppress(PetvolError):
            return profile_from(read_json(path, *_CALIBRATION))
        return profile_from(read_json(path, *_FORMAT))
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise PetvolError(
            f"The scanner profile {path} is damaged: {error}. Give it as petvol wrote it.",
            path=path,
        ) from error


def write_profile(
    profile: ScannerProfile, path: StrPath, *, overwrite: bool = False, **about: object
) -> None:
    """Save a scanner profile as JSON.

    Parameters
    ----------
    profile
        From `studies.harmonise` or `read_profile`.
    path
        The file to write.
    overwrite
        Whether to replace a file at `path`.
    **about
        Any facts about how it was found, which are stored beside it.

    Raises
    ------
    PetvolError
        If the file exists, or cannot be written.

    Examples
    --------
    >>> from petvol import io
    >>> from petvol.core.profile import ScannerProfile
    >>> io.write_profile(ScannerProfile(tsbr=(40.1, 59.7)), "scanner.json", spheres=60)
    >>> io.read_profile("scanner.json").tsbr
    (40.1, 59.7)
    """
    write_json(path, *_FORMAT, profile_record(profile) | about, overwrite=overwrite)


def profile_record(profile: ScannerProfile) -> dict[str, Any]:
    content = asdict(profile)
    content["a"], content["b"] = content.pop("tsbr") or (None, None)
    return content


def with_profile_read(options: ReadOptions) -> ReadOptions:
    """The options with the profile's contents in place of its path."""
    profile = options.get("scanner")
    if profile is None or isinstance(profile, ScannerProfile):
        return options
    return {**options, "scanner": read_profile(profile)}


def profile_from(content: dict[str, Any]) -> ScannerProfile:
    name, standard = content.get("scanner"), content.get("standard")
    fwhm_mm = round(float(content.get("fwhm_mm", 0)), 2)
    tsbr = None if content.get("a") is None else (float(content["a"]), float(content["b"]))
    if standard not in (None, *STANDARD_NAMES) or not (standard or tsbr):
        raise ValueError(f"its standard is {standard!r}")
    if not 0 <= fwhm_mm <= (_MAX_FWHM_MM if standard else 0):
        raise ValueError(f"its filter is {fwhm_mm:g} mm wide")
    if tsbr and not 2 <= sum(tsbr) < math.inf:
        raise ValueError(f"its a and b are {tsbr}, which are not valid percentages")
    resolution_mm = content.get("resolution_mm")
    finest_mm, coarsest_mm = RESOLUTION_RANGE_MM
    if resolution_mm is not None and not finest_mm <= resolution_mm <= coarsest_mm:
        raise ValueError(f"its resolution is {resolution_mm:g} mm")
    return ScannerProfile(
        None if name in (None, UNNAMED) else str(name),
        tuple(map(str, content.get("models", ()))),
        tuple(map(str, content.get("reconstructions", ()))),
        tuple((float(x), float(y), float(z)) for x, y, z in content.get("voxels_mm", ())),
        standard,
        fwhm_mm,
        tsbr,
        resolution_mm,
    )
