"""`petvol phantom simulate`."""

from pathlib import Path
from typing import Literal

from petvol.cli.shared import options
from petvol.cli.shared.printing import print_table
from petvol.core.errors import PetvolError

_USUAL_SCAN = ("gemini-tf", 8, (5,), ("small",))
"""The defaults of `scanner`, `contrast`, `minutes` and `voxels`."""


def simulate(
    *,
    out: options.Out = Path("petvol-phantom"),
    scanner: str = "gemini-tf",
    contrast: float = 8,
    minutes: options.Repeated[float] = (5,),
    voxels: options.Choice[options.Repeated[Literal["small", "large"]]] = ("small",),
    tumour: options.Repeated[str] = (),
    cylinder: float | None = None,
    patient: options.Choice[Literal["fdg", "psma"] | None] = None,
    field: str | None = None,
    voxel_mm: float | None = None,
    rotation_deg: float = 0,
    tilt_deg: float = 0,
    time_of_flight_ps: float | None = None,
    resolution_modelling: options.Choice[Literal["on", "off"] | None] = None,
    format: options.Choice[Literal["nifti", "dicom"]] = "nifti",
    seed: int = 0,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Simulate scans of the NEMA IEC phantom or of a synthetic patient, with their true contours.

    Example: `petvol phantom simulate --scanner biograph --contrast 4 --out spheres`

    Parameters
    ----------
    scanner
        The scanner to simulate: `gemini`, `gemini-tf`, `biograph`, `discovery-ls`, `digital-psf` or
        `total-body`.
    contrast
        The ratio of the uptake in the spheres or tumours to that in the background.
    minutes
        The scan's duration. The default is 5. Repeat it to get several scans from one acquisition.
    voxels
        Which of the scanner's two voxel sizes to use. The default is `small`.
    tumour
        Put a random tumour of this kind in place of the spheres: `smooth`, `irregular`, `uneven`,
        `two-level`, `necrotic` or `beside-organ`. Repeat it for up to six tumours.
    cylinder
        Simulate a uniform cylinder that reads this SUV. 1 is a correct calibration, and 1.12 is 12%
        too high.
    patient
        Simulate a patient with this tracer.
    field
        The part of the patient to scan: `whole-body` (the default), `total-body`, `without-head`,
        `thorax`, `head-and-neck` or `pelvis`.
    voxel_mm
        The size of the patient's voxels. The default is 4.
    rotation_deg
        Rotate the ring of spheres by this angle.
    tilt_deg
        Tilt the phantom about the x axis by this angle.
    time_of_flight_ps
        Use this timing resolution instead of the scanner's. 0 turns time of flight off.
    resolution_modelling
        Whether to reconstruct with resolution modelling. The default depends on the scanner.
    format
        Whether to write each scan as a NIfTI file or as a DICOM series.
    seed
        The same seed gives the same patient, tumours and noise.
    """
    from petvol import io
    from petvol.cli.phantom.patient import write_patient
    from petvol.io.tables import write_csv
    from petvol.simulation.phantoms import iec
    from petvol.simulation.scan import simulate
    from petvol.simulation.scanner.models import preset
    from petvol.storage.files import require_new
    from petvol.storage.run_folder import SIMULATION, run_folder

    require_new(out / "truth.csv", overwrite=overwrite)
    if patient:
        scanning = (scanner, contrast, tuple(minutes), tuple(voxels))
        phantom_options = (cylinder, time_of_flight_ps, resolution_modelling)
        if scanning != _USUAL_SCAN or tumour or rotation_deg or tilt_deg or any(phantom_options):
            raise PetvolError(
                "The seed chooses a patient's lesions and scanner. With --patient, give only "
                "--seed, --field, --voxel-mm and --format."
            )
        with run_folder(out, SIMULATION, overwrite=overwrite) as (draft, _):
            truth = write_patient(draft, patient, seed, field, voxel_mm, dicom=format == "dicom")
        print_table(truth, as_json=json)
        return
    if field or voxel_mm:
        raise PetvolError("--field and --voxel-mm are for a patient. Give --patient too.")
    if tumour and (rotation_deg or tilt_deg):
        raise PetvolError("Only the spheres turn and tilt. Leave out those options, or --tumour.")
    if cylinder is not None and (tumour or rotation_deg or tilt_deg):
        raise PetvolError("The cylinder holds no tumour, and does not turn or tilt. Give it alone.")
    modelling = None if resolution_modelling is None else resolution_modelling == "on"
    model = preset(scanner, time_of_flight_ps=time_of_flight_ps, resolution_modelling=modelling)
    if cylinder is not None:
        phantom = iec.cylinder(cylinder)
    elif tumour:
        phantom = iec.tumours(seed, kinds=tumour, contrast=contrast)
    else:
        phantom = iec.nema(contrast, rotation_deg=rotation_deg, tilt_deg=tilt_deg)
    scans = simulate(phantom, model, minutes=minutes, voxels=voxels, seed=seed)

    rows: list[dict[str, object]] = []
    with run_folder(out, SIMULATION, overwrite=overwrite) as (draft, _):
        for scan in scans:
            name = "scan" if len(scans) == 1 else f"scan-{scan.voxels}-{scan.minutes:g}min"
            labels = "truth.nii.gz" if len(voxels) == 1 else f"truth-{scan.voxels}.nii.gz"
            if format == "dicom":
                io.write_pet_series(scan.image, draft / name, minutes=scan.minutes)
            else:
                io.write_image(scan.image, draft / (name := f"{name}.nii.gz"))
            if not (draft / labels).exists():
                io.write_labels([t.mask for t in scan.truths], scan.image.grid, draft / labels)
            rows += [
                {"scan": name, "truth": labels, "label": label, "name": truth.name}
                | {axis: round(mm, 2) + 0 for axis, mm in zip("xyz", truth.click, strict=True)}
                | {"volume_ml": truth.volume_ml}
                for label, truth in enumerate(scan.truths, 1)
            ]
        write_csv(draft / "truth.csv", list(rows[0]), rows)
    print_table(rows, as_json=json)
