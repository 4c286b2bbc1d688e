"""Where a scan or a mask is: a path on disk, or the address of a series in a DICOMweb archive."""

import re
from pathlib import Path

from petvol.core.errors import PetvolError

URL_START = re.compile(r"(https?):[/\\]+", re.IGNORECASE)  # Path(url) keeps one slash of the two
UID = re.compile(r"[0-9][0-9.]{0,127}")

_ROOT = re.compile(r"https?://(\[[0-9a-f:]+\]|[\w.-]+)(:\d{1,5})?(/[\w.~%:+=,-]+)*", re.ASCII)
_SERIES = re.compile(rf"(.+)/studies/({UID.pattern})/series/({UID.pattern})")


class SeriesAddress(str):
    """The checked URL of one series, with its parts. `root` is the archive's own address."""

    def __init__(self, url: str) -> None:
        if not (parts := _SERIES.fullmatch(url)):
            raise PetvolError(
                f"{url} is not the address of a series. Give one that ends in "
                "/studies/UID/series/UID, as `petvol archive list` writes them."
            )
        self.root, self.study_uid, self.series_uid = archive_root(parts[1]), parts[2], parts[3]


Location = Path | SeriesAddress


def parse_location(name: str | Path) -> Location:
    """The series address or the path that a user's text or `Path` stands for."""
    return SeriesAddress(url) if (url := as_url(name)) else Path(name)


def as_url(name: str | Path) -> str | None:
    """The normalised URL, or `None` for a path. One with credentials is refused, and not quoted."""
    if not URL_START.match(str(name)):
        return None
    if re.search(r"[@?#;]", str(name)):
        raise PetvolError(
            "An address may not hold credentials or a query. Give it without them, and set "
            "PETVOL_DICOMWEB_URL with PETVOL_DICOMWEB_TOKEN, or with PETVOL_DICOMWEB_USER and "
            "PETVOL_DICOMWEB_PASSWORD."
        )
    scheme, host, *rest = re.split(r"[/\\]+", str(name))
    return "/".join([f"{scheme}//{host}".lower(), *filter(None, rest)])


def archive_root(address: str) -> str:
    """An archive's DICOMweb root, checked and normalised."""
    root = as_url(address) or "That"  # anything else may be a mistyped URL with a password in it
    if not _ROOT.fullmatch(root) or re.search(r"/studies(/[0-9.]+(/.*)?)?$|/\.\.(/|$)", root):
        raise PetvolError(
            f"{root} is not the address of an archive. Give its DICOMweb root, which ends "
            "before /studies, as in https://HOST/dicom-web."
        )
    return root
