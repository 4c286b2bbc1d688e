"""Download the public scans that the tests and benchmarks use, from their publishers.

The scans go into the folder that PETVOL_TEST_DATA names, or else into ../shared/data beside the
checkout. A data set appears there only when it is complete and its checksum is right. If a
download fails, run the script again: it keeps the files that it already has.
"""

import argparse
import fnmatch
import hashlib
import os
import shutil
import socket
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from http.client import HTTPException
from io import BytesIO
from pathlib import Path
from urllib.request import urlretrieve
from zipfile import BadZipFile, ZipFile

TIMEOUT_S = 120


@dataclass(frozen=True)
class ZippedSeries:
    """The first `slices` instances of a DICOM series in a zip file."""

    url: str
    slices: int
    members: str = "*.dcm"


@dataclass(frozen=True)
class DataSet:
    """A folder of test data. `sources` gives the URL of each file, or the series in a subfolder."""

    credit: str
    sha256: str
    sources: Mapping[str, str | ZippedSeries]


class FetchError(Exception):
    """A data set could not be downloaded, or is not what the tests expect."""


def on_github(folder: str, paths: Iterable[str]) -> dict[str, str]:
    return {path: f"https://raw.githubusercontent.com/{folder}/{path}" for path in paths}


def on_tcia(series_uid: str, slices: int) -> ZippedSeries:
    api = "https://services.cancerimagingarchive.net/nbia-api/services/v1"
    return ZippedSeries(f"{api}/getImage?SeriesInstanceUID={series_uid}", slices)


def sarcoma_files() -> Iterable[str]:
    patients = (1, 2, 3, 5, 6, 8, 12, 14, 19, 20, 24, 25, 33, 35, 42)
    slices = (59, 48, 51, 79, 68, 51, 53, 65, 47, 97, 55, 47, 61, 61, 49)
    for patient, count in zip(patients, slices, strict=True):
        name = f"STS_{patient:03}"
        yield from (f"dicom/{name}/PET/image/{n:06}.dcm" for n in range(count))
        yield f"dicom/{name}/PET/mask/RS.dcm"
        yield from (f"nifti/{name}/PET_{kind}.nii.gz" for kind in ("image", "mask"))


def dcmqi_files() -> Iterable[str]:
    yield from ("liver.dcm", "liver_seg.nrrd", "partial_overlaps.dcm", "23x38x3/multiframe/mf.dcm")
    for n in (1, 2, 3):
        yield from (f"ct-3slice/0{n}.dcm", f"partial_overlaps-{n}.nrrd")
    for size in ("23x38x3", "24x38x3"):
        yield from (f"{size}/image/IMG000{n}.dcm" for n in (1, 2, 3))
        yield from (f"{size}/seg/label.seg", f"{size}/nrrd/label.nrrd")
    for kind in ("noppv", "ppv5"):
        yield from (f"sparse-labelmap-{kind}.dcm", f"sparse_labelmap_{kind}_seg.nrrd")


IBSI = "theibsi/data_sets/6da96021bc91faf4c0cb7fd7fa56a4225d2064a8"
NEMA = "https://github.com/gschramm/pynemaiqpet/archive/e489683e3965af29a1f4516145ad7b8dd6899667"
TCIA_UID = "1.3.6.1.4.1.14519.5.2.1"
DATA_SETS = {
    "whole-body": DataSet(
        "Soft-tissue-Sarcoma, Vallières et al. 2015, The Cancer Imaging Archive, CC BY 3.0",
        "35f6705c831f15569117cca44548a22b655813671f7694e096251afc4a6f9456",
        {
            "image": on_tcia(f"{TCIA_UID}.5168.1900.279539551699081894888330051583", 267),
            "mask": on_tcia(f"{TCIA_UID}.5168.1900.262680089418667859560984717357", 1),
        },
    ),
    "cervix": DataSet(
        "CC-Tumor-Heterogeneity, Mayr et al. 2023, The Cancer Imaging Archive, CC BY 4.0",
        "391de9aaa3a48bf92640d922b973d8c375e53258f3fc5646709d65fb82cea29e",
        {"pet": on_tcia(f"{TCIA_UID}.133056779001602774748954083940172404512", 234)},
    ),
    "nema-real": DataSet(
        "gschramm/pynemaiqpet, MIT licence",
        "4a791be360604b14308ac71592b9ea95f0055c4be7badf192895194f1dcb1a02",
        {
            name: ZippedSeries(f"{NEMA}.zip", 89, f"*/data/{name}/*.dcm")
            for name in ("pet_recon_1", "pet_recon_2")
        },
    ),
    "sarcoma": DataSet(
        "Soft-tissue-Sarcoma, Vallières et al. 2015, as prepared by IBSI, CC BY 3.0",
        "48fa2d46f58f5781a2d4a09b0d466e2a7c881737370201c760cb2ccc2b950bb4",
        on_github(f"{IBSI}/ibsi_1_validation", sarcoma_files()),
    ),
    "ibsi-digital-phantom": DataSet(
        "IBSI, CC BY 4.0",
        "1c00ec6009a62adcd493e3348b0501e5c5e0e9eaaaa924bac6847c97e964ee14",
        on_github(
            f"{IBSI}/ibsi_1_digital_phantom",
            ("nifti/image/phantom.nii.gz", "nifti/mask/mask.nii.gz"),
        ),
    ),
    # The commit that these files came from is not known, so only the checksum pins them.
    "seg-dcmqi": DataSet(
        "QIICR/dcmqi, BSD-style licence",
        "d5412bbfc6a52ba0a49e7f0e76c0ca653bb8510c2995d7c4b93fc31978772bbd",
        on_github("QIICR/dcmqi/master/data/segmentations", dcmqi_files()),
    ),
}


def data_folder() -> Path:
    """The folder in which the tests and the benchmarks look for the data sets."""
    beside_checkout = Path(__file__).resolve().parents[2] / "shared" / "data"
    return Path(os.environ.get("PETVOL_TEST_DATA") or beside_checkout).expanduser().absolute()


def checksum(data_set: DataSet, folder: Path) -> str:
    """The SHA-256 of the sorted SHA-256 digests of a data set's files, whatever their names."""
    paths = (folder / path for path in data_set.sources)
    files = (file for path in paths for file in (path.iterdir() if path.is_dir() else [path]))
    digests = sorted(hashlib.sha256(file.read_bytes()).digest() for file in files)
    return hashlib.sha256(b"".join(digests)).hexdigest()


def download(url: str, cache: Path) -> Path:
    """The file at `url`, which is downloaded unless `cache` already holds all of it."""
    file, unfinished = cache / hashlib.sha256(url.encode()).hexdigest(), cache / "unfinished"
    if not file.exists():
        try:
            urlretrieve(url, unfinished)
            unfinished.replace(file)
        except (OSError, HTTPException) as error:
            raise FetchError(f"Could not download {url}: {error}") from error
        finally:
            unfinished.unlink(missing_ok=True)
    return file


def unpack(series: ZippedSeries, archive: Path, folder: Path) -> None:
    """Write the slices as 1-001.dcm and so on, since a publisher may rename them in its zip."""
    from pydicom import dcmread  # here, since benchmarks import this module where it is absent

    with ZipFile(archive) as zipped:
        files = [zipped.read(name) for name in fnmatch.filter(zipped.namelist(), series.members)]
    files.sort(key=lambda file: dcmread(BytesIO(file)).get("InstanceNumber") or 0)
    folder.mkdir(exist_ok=True)
    for number, file in enumerate(files[: series.slices], 1):
        (folder / f"1-{number:0{len(str(series.slices))}}.dcm").write_bytes(file)


def fetch(data_set: DataSet, folder: Path) -> None:
    """Assemble a data set in a hidden folder, check it, and then rename it to `folder`."""
    cache = folder.with_name(f".{folder.name}.download")
    assembled = cache / "assembled"
    try:
        for path, source in data_set.sources.items():
            (assembled / path).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(source, ZippedSeries):
                unpack(source, download(source.url, cache), assembled / path)
            else:
                shutil.copyfile(download(source, cache), assembled / path)
        found = checksum(data_set, assembled)
    except BadZipFile:
        found = "that of a damaged zip file"
    if found == data_set.sha256:
        assembled.rename(folder)
    shutil.rmtree(cache)
    if found != data_set.sha256:
        raise FetchError(
            f"The checksum is {found}, not {data_set.sha256}, so the download was discarded. "
            "If this happens again, the publisher's files have changed: please report it."
        )


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", help=f"any of {', '.join(DATA_SETS)}; by default, all")
    names = parser.parse_args(arguments).sets or list(DATA_SETS)
    if unknown := [name for name in names if name not in DATA_SETS]:
        parser.error(f"{unknown[0]} is not one of {', '.join(DATA_SETS)}")
    status = 0
    for name in names:
        if (folder := data_folder() / name).exists():
            print(f"{folder} is already there.")
            continue
        print(f"Fetching {folder} ({DATA_SETS[name].credit})", flush=True)
        try:
            fetch(DATA_SETS[name], folder)
        except (FetchError, OSError) as error:
            print(f"{name}: {error}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    socket.setdefaulttimeout(TIMEOUT_S)
    sys.exit(main(sys.argv[1:]))
