"""Writing a folder's manifest, against pydicom's reading of the same headers.

    python benchmarks/intake.py [STUDIES ...]

The studies are copies of the public thorax scan's headers, with their own UIDs and with small
images. Each has a corrected PET, an uncorrected PET and a CT, of 47 slices each. 1,000 studies
take about 1 GB in a temporary folder.
"""

import random
import shutil
import sys
import tempfile
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from pydicom import dcmread, uid
from timing import DATA, median_times, print_row, race, timed

import petvol

SLICES = 47
MARK = b"9" * 12
"""Stands for the study's number in each identifier."""


def study_files() -> dict[str, bytes]:
    files = {}
    for number, (name, source) in enumerate({"ac": "pet", "nac": "pet", "ct": "ct"}.items(), 1):
        images = sorted(map(dcmread, (DATA / "thorax" / source).iterdir()), key=height)[:SLICES]
        root = f"2.25.{MARK.decode()}"
        for n, image in enumerate(images):
            image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
            image.Rows = image.Columns = 16
            del image.PixelData
            image.add_new("PixelData", "OW", bytes(512))
            image.PatientID, image.StudyInstanceUID = MARK.decode(), root
            image.SeriesInstanceUID, image.SOPInstanceUID = (
                f"{root}.{number}",
                f"{root}.{number}.{n}",
            )
            if source == "pet":
                image.NumberOfSlices = SLICES
                image.CorrectedImage = ["DECY", "ATTN"] if name == "ac" else "DECY"
            image.save_as(content := BytesIO(), enforce_file_format=True)
            files[f"{name}/{n}.dcm"] = content.getvalue()
    return files


def height(image) -> float:
    return float(image.ImagePositionPatient[2])


def write(folder: Path, files: dict[str, bytes], studies: range, layout: str = "folders") -> None:
    folder.mkdir(exist_ok=True)
    for study in studies:
        own = {name: data.replace(MARK, b"1%011d" % study) for name, data in files.items()}
        if layout == "zips":
            with ZipFile(folder / f"{study}.zip", "w", ZIP_DEFLATED) as archive:
                for name, data in own.items():
                    archive.writestr(name, data)
            continue
        for name, data in own.items():
            path = folder / (f"{study}/{name}" if layout == "folders" else f"{random.random()}")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)


def with_pydicom(folder: Path) -> None:
    for path in folder.rglob("*"):
        if path.suffix == ".zip":
            with ZipFile(path) as archive:
                for name in archive.namelist():
                    dcmread(archive.open(name), stop_before_pixels=True)
        elif path.is_file():
            dcmread(path, stop_before_pixels=True)


def main(scratch: Path, counts: list[int]) -> None:
    def jobs(folder: Path):
        def ours() -> None:
            assert petvol.write_manifest(folder, scratch / "m.csv", overwrite=True).visits

        return ours, lambda: with_pydicom(folder)

    random.seed(0)
    files, site = study_files(), scratch / "site"
    ours, theirs = jobs(DATA / "thorax")
    race("The thorax scan", ours, "pydicom", theirs)
    for layout in ("folders", "zips", "one flat folder"):
        write(site, files, range(10), layout)
        our_time, their_time = median_times(*jobs(site), repeats=3)
        print_row(f"10 studies in {layout}", our_time, "pydicom", their_time)
        shutil.rmtree(site)
    for before, count in zip([0, *counts], counts, strict=False):
        write(site, files, range(before, count))
        (scratch / "m-key.csv").unlink()
        our_time, their_time = (timed(job)[1] for job in jobs(site))
        print_row(f"{count:,} studies in folders", our_time, "pydicom", their_time)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), sorted(map(int, sys.argv[1:])) or [100, 1000])
