"""The files of `petvol phantom simulate --patient`."""

from pathlib import Path

from petvol import io
from petvol.io.tables import write_csv
from petvol.lesions.delineator import hottest_point
from petvol.simulation.patients import simulate_patient

_COLUMNS = ("scan", "truth", "label", "site", "x", "y", "z", "volume_ml", "tracer")
"""The columns of truth.csv. A phantom's has `name` in place of `site` and `tracer`.

- `scan`, `truth`: The files of the image and of its true contours.
- `label`: The lesion's label in that label map. Where a patient's lesions overlap, the smaller one
  has the voxel.
- `x`, `y`, `z`: A point on the lesion, in LPS mm.
- `volume_ml`: Its true volume, counting parts of voxels.
- `name`: For a phantom, the name of the sphere or tumour.
- `site`, `tracer`: For a patient, where the lesion lies, and the tracer.
"""


def write_patient(
    folder: Path, tracer: str, seed: int, field: str | None, voxel_mm: float | None, *, dicom: bool
) -> list[dict[str, object]]:
    """Write a synthetic patient's scan, lesions and organs, and return the rows of truth.csv."""
    patient = simulate_patient(
        "PSMA" if tracer == "psma" else "FDG",
        seed=seed,
        voxel_mm=4.0 if voxel_mm is None else voxel_mm,
        field=(field or "whole body").lower().replace("-", " "),
    )
    image, scan, labels = patient.image, "scan" if dicom else "scan.nii.gz", "truth.nii.gz"
    if dicom:
        io.write_pet_series(image, folder / scan)
    else:
        io.write_image(image, folder / scan)
    lesions = sorted((each for each in patient.lesions if each.mask), key=lambda it: it.volume_ml)
    io.write_labels([each.mask for each in lesions], image.grid, folder / labels)
    for name, mask in patient.organs.items():
        io.write_labels([mask], image.grid, folder / "organs" / f"{name.replace(' ', '_')}.nii.gz")
    rows: list[dict[str, object]] = []
    for label, each in enumerate(lesions, 1):
        at = (round(mm, 2) for mm in hottest_point(image, each.mask))
        values = (scan, labels, label, each.site, *at, each.volume_ml, patient.tracer)
        rows.append(dict(zip(_COLUMNS, values, strict=True)))
    write_csv(folder / "truth.csv", _COLUMNS, rows)
    return rows
