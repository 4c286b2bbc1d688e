"""`petvol compare`."""

from petvol.cli.shared import options
from petvol.cli.shared.printing import print_table


def compare(
    mask: options.Input,
    reference: options.Input,
    /,
    *,
    scan: options.Input | None = None,
    name: options.Repeated[str] = (),
    reference_name: options.Repeated[str] = (),
    resample: options.Resample = False,
    json: options.Json = False,
    reading: options.Reading = None,
) -> None:
    """Measure how well contours agree with reference contours.

    It prints the classification error, Dice, volume error, sensitivity, positive predictive value
    and surface distances. If a file holds several contours, each reference is paired with the
    contour of highest Dice, whatever their names. A last row then compares the union of one file
    with the union of the other.

    Example: `petvol compare out/mask-t42.nii.gz out/mask-flab.nii.gz`

    Parameters
    ----------
    mask
        The contours to grade: an RTSTRUCT, a SEG or a label map.
    reference
        The contours that are taken as the truth, in any of those formats.
    scan
        The scan on whose voxel grid to compare them. Two RTSTRUCTs need it, because they have no
        grid of their own.
    name
        Use only the contour of MASK with this name or label. Repeat it for more contours.
    reference_name
        Use only the contour of REFERENCE with this name or label. Repeat it for more contours.
    """
    from petvol.io.scans import read_any
    from petvol.pipeline.comparison import compare_contours
    from petvol.pipeline.request import Contours

    rows = compare_contours(
        Contours(mask, tuple(name), resample),
        Contours(reference, tuple(reference_name), resample),
        read_any(scan, **(reading or {})) if scan else None,
    )
    print_table(rows, as_json=json)
