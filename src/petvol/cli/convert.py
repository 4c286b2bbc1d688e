"""`petvol convert`."""

from pathlib import Path

from petvol.cli.shared import options
from petvol.cli.shared.printing import print_note
from petvol.core.errors import NoSuvError


def convert(
    scan: options.Scan,
    out: Path,
    /,
    *,
    as_stored: options.Flag = False,
    overwrite: options.Overwrite = False,
    reading: options.Reading = None,
) -> None:
    """Write a scan's SUV image as NIfTI, NRRD or MHA.

    Example: `petvol convert scan suv.nii.gz`

    Parameters
    ----------
    out
        The file to write. Its name must end in `.nii.gz`, `.nii`, `.nrrd` or `.mha`.
    as_stored
        If SUV cannot be calculated, write the image in its stored unit instead of stopping.
    """
    from petvol import io
    from petvol.storage.files import require_new

    require_new(out, overwrite=overwrite)
    image = io.read(scan, **(reading or {}))
    if not (image.unit.is_suv or as_stored):
        raise NoSuvError(
            f"{scan} gives no SUV.",
            image.source.no_suv_reason,
            "To write the image in its stored unit, give --as-stored.",
        )
    io.write_image(image, out, overwrite=overwrite)
    for assumption in image.source.assumptions:
        print_note("Assumed:", assumption)
    harmonised = f", harmonised {by}" if (by := image.source.harmonisation) else ""
    print_note(f"Wrote {out}, in {image.unit}{harmonised}.")
