"""Reading DICOM as SUV and writing contours, against SimpleITK, rt-utils and Z-Rad.

    pip install rt-utils
    python benchmarks/files.py [PYTHON_WITH_ZRAD]

Z-Rad pins its own dependencies, so it lives in another environment and times itself.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from rt_utils import RTStructBuilder
from timing import DATA, WHOLE_BODY, Timing, median_times, peak_memory_mb, race, run_python
from total_body import GRID

import petvol
from petvol import Image, Mask, Unit, io
from petvol.measurement.morphology import ball

ZRAD = """
from timing import median_times
from zrad.image import Image
print(*median_times(lambda: Image.from_dicom(sys.argv[1], "PET"), repeats=3)[0])
"""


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
    """Time the writing of many spheres of 2 to 5 cm, at random places in the patient."""
    random = np.random.default_rng(0)
    centres = random.choice(Mask.from_array(image.array > 1, image.grid).points, count)
    masks = {str(n): ball(image.grid, at, random.uniform(10, 25)) for n, at in enumerate(centres)}
    figures = {name: petvol.measure(image, mask) for name, mask in masks.items()}
    jobs = {
        "SEG": lambda: io.write_seg(masks, image, out / "seg.dcm", overwrite=True),
        "SR": lambda: io.write_sr(figures, image, out / "seg.dcm", out / "sr.dcm", overwrite=True),
        "RTSTRUCT": lambda: io.write_rtstruct(masks, image, out / "rs.dcm", overwrite=True),
    }
    for kind, taken in zip(jobs, median_times(*jobs.values(), repeats=3), strict=True):
        print(f"Writing {count} segments as {kind}: {taken}")


def total_body(out: Path) -> None:
    plane = np.random.default_rng(0).gamma(2, size=GRID.shape[1:]).astype(np.float32)
    image = Image(np.broadcast_to(plane, GRID.shape), GRID, Unit.SUV_BW)
    io.write_pet_series(image, out / "dicom")
    io.write_image(image, out / "image.nii")
    race_reading("440x440x645", out / "dicom", repeats=2)
    for name in ("dicom", "image.nii") if sys.platform == "linux" else ():
        peak_mb = peak_memory_mb("import petvol; petvol.read(sys.argv[1])", out / name)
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
        print(f"Z-Rad, whole body to SUV: {Timing(*run_python(python, ZRAD, WHOLE_BODY))}")


if __name__ == "__main__":
    main()
