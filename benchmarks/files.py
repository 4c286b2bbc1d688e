"""Reading DICOM as SUV and writing contours, against SimpleITK, rt-utils and Z-Rad.

    pip install rt-utils
    python benchmarks/files.py [PYTHON_WITH_ZRAD]

Z-Rad pins its own dependencies, so it lives in another environment and times itself.
"""

import sys
import tempfile
from pathlib import Path
from subprocess import DEVNULL, check_output

import numpy as np
import SimpleITK as sitk
from rt_utils import RTStructBuilder
from timing import DATA, median_ms, race

import petvol
from petvol import Grid, Image, Mask, Unit, io
from petvol.measurement.morphology import ball

WHOLE_BODY = DATA / "whole-body" / "image"
TOTAL_BODY = Grid.axial((645, 440, 440), (1.65, 1.65, 1.65))

ZRAD = """
import sys, timeit
from zrad.image import Image
print(1000 * min(timeit.repeat(lambda: Image.from_dicom(sys.argv[1], "PET"), number=1, repeat=3)))
"""
PEAK_MEMORY = """
import sys, petvol
petvol.read(sys.argv[1])
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def number_from(python: str, script: str, path: Path) -> float:
    return float(check_output([python, "-c", script, path], stderr=DEVNULL).split()[-1])


def race_reading(work: str, folder: Path, repeats: int = 7) -> None:
    def simpleitk() -> object:
        return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))

    race(f"DICOM to SUV, {work}", lambda: petvol.read(folder), "SimpleITK", simpleitk, repeats)


def race_rtstruct(work: str, masks: dict[str, Mask], image: Image, out: Path) -> None:
    arrays = {name: np.moveaxis(mask.array, 0, -1) for name, mask in masks.items()}

    def rt_utils() -> None:
        made = RTStructBuilder.create_new(str(WHOLE_BODY))
        for name, array in arrays.items():
            made.add_roi(array, name=name)
        made.ds.save_as(out / "theirs.dcm")

    def ours() -> None:
        io.write_rtstruct(masks, image, out / "ours.dcm", overwrite=True)

    race(f"Writing RTSTRUCT, {work}", ours, "rt-utils", rt_utils, repeats=5)


def many_segments(image: Image, out: Path, count: int = 300) -> None:
    """Spheres of 2 to 5 cm, at random places in the patient."""
    random = np.random.default_rng(0)
    centres = random.choice(Mask.from_array(image.array > 1, image.grid).points, count)
    masks = {str(n): ball(image.grid, at, random.uniform(10, 25)) for n, at in enumerate(centres)}
    figures = {name: petvol.measure(image, mask) for name, mask in masks.items()}
    jobs = {
        "SEG": lambda: io.write_seg(masks, image, out / "seg.dcm", overwrite=True),
        "SR": lambda: io.write_sr(figures, image, out / "seg.dcm", out / "sr.dcm", overwrite=True),
        "RTSTRUCT": lambda: io.write_rtstruct(masks, image, out / "rs.dcm", overwrite=True),
    }
    for kind, ms in zip(jobs, median_ms(*jobs.values(), repeats=3), strict=True):
        print(f"Writing {count} segments as {kind}: {ms:.0f} ms")


def total_body(out: Path) -> None:
    plane = np.random.default_rng(0).gamma(2, size=TOTAL_BODY.shape[1:]).astype(np.float32)
    image = Image(np.broadcast_to(plane, TOTAL_BODY.shape), TOTAL_BODY, Unit.SUV_BW)
    io.write_pet_series(image, out / "dicom")
    io.write_image(image, out / "image.nii")
    race_reading("440x440x645", out / "dicom", repeats=2)
    for name in ("dicom", "image.nii") if sys.platform == "linux" else ():
        peak_mb = number_from(sys.executable, PEAK_MEMORY, out / name) * 1024 / 1e6
        print(f"Peak memory reading {name}: {peak_mb:.0f} MB for {image.array.nbytes / 1e6:.0f} MB")


def main() -> None:
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    race_reading("whole body", WHOLE_BODY)
    race_reading("47 slices", DATA / "sarcoma" / "dicom" / "STS_019" / "PET" / "image")
    image = petvol.read(WHOLE_BODY)
    tumour = {"tumour": petvol.read_masks(WHOLE_BODY.parent / "mask", image)["GTV_Mass"]}
    body = {"all uptake": Mask.from_array(image.array > 1, image.grid)}
    with tempfile.TemporaryDirectory() as out:
        race_rtstruct("one tumour", tumour, image, Path(out))
        race_rtstruct("everything above SUV 1", body, image, Path(out))
        many_segments(image, Path(out))
        total_body(Path(out))
    for python in sys.argv[1:]:
        print(f"Z-Rad, whole body to SUV: {number_from(python, ZRAD, WHOLE_BODY):.0f} ms")


if __name__ == "__main__":
    main()
