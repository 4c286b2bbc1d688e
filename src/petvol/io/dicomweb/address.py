"""DICOMweb addresses. One travels as a `Path`, like any scan, and is known by its spelling."""

import re
from dataclasses import dataclass

from petvol.core.errors import PetvolError
from petvol.storage.files import StrPath

ADDRESS = re.compile(r"(https?):[/\\]+", re.IGNORECASE)  # a `Path` keeps one slash of the two
UID = re.compile(r"[0-9][0-9.]{0,127}")

_ROOT = re.compile(r"https?://(\[[0-9a-f:]+\]|[\w.-]+)(:\d{1,5})?(/[\w.~%:+=,-]+)*", re.ASCII)
_SERIES = re.compile(rf"(.+)/studies/({UID.pattern})/series/({UID.pattern})")


@dataclass(frozen=True)
class SeriesAddress:
    root: str
    """The archive's own address."""
    study_uid: str
    series_uid: str

    def __str__(self) -> str:
        return f"{self.root}/studies/{self.study_uid}/series/{self.series_uid}"


def is_address(path: StrPath) -> bool:
    """Whether it is on the web. One that may hold credentials is refused, and not quoted."""
    if not ADDRESS.match(str(path)):
        return False
    if re.search(r"[@?#;]", str(path)):
        raise PetvolError(
            "An address may not hold credentials or a query. Give it without them, and set "
            "PETVOL_DICOMWEB_URL with PETVOL_DICOMWEB_TOKEN, or with PETVOL_DICOMWEB_USER and "
            "PETVOL_DICOMWEB_PASSWORD."
        )
    return True


def spelt(path: StrPath) -> str:
    """A path as it is, and an address as a browser would show it."""
    if not is_address(path):
        return str(path)
    scheme, host, *rest = re.split(r"[/\\]+", str(path))
    return "/".join([f"{scheme}//{host}".lower(), *filter(None, rest)])


def archive_root(address: StrPath) -> str:
    root = spelt(address)
    if not _ROOT.fullmatch(root) or re.search(r"/studies(/[0-9.]+(/.*)?)?$|/\.\.(/|$)", root):
        shown = root if is_address(address) else "That"  # it may be a mistyped one, with a password
        raise PetvolError(
            f"{shown} is no archive's address. Give its DICOMweb root, which ends before "
            "/studies, as in https://HOST/dicom-web."
        )
    return root


def series_address(address: StrPath) -> SeriesAddress:
    if not (parts := _SERIES.fullmatch(spelt(address))):
        raise PetvolError(
            f"{spelt(address)} is no series' address. Give one that ends in "
            "/studies/UID/series/UID, as `petvol archive list` writes them."
        )
    return SeriesAddress(archive_root(parts[1]), parts[2], parts[3])
