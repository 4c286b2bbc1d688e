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
    """Measure how well contours agree with a reference.

    With several contours in a file, each reference is compared with the one that overlaps it
    most, and a last row compares all with all.

    Parameters
    ----------
    mask
        An RTSTRUCT, a SEG or a label map.
    reference
        The contours that are taken as the truth, in any of those formats.
    scan
        The scan on whose grid to compare. Two RTSTRUCTs need it.
    name
        A contour to use from MASK; all by default. Repeatable.
    reference_name
        A contour to use from REFERENCE; all by default. Repeatable.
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
