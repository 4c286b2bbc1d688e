"""`petvol segment`."""

from pathlib import Path

from petvol.cli import options
from petvol.core.errors import PetvolError


def segment(
    scan: options.Scan,
    /,
    *,
    out: options.Out,
    at: options.Points = (),
    method: options.Methods = (),
    box: options.OneBox = None,
    within: Path | None = None,
    format: options.Formats = (),
    ct: options.Ct = None,
    ct_series: options.CtSeries = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    settings: options.MethodSettings = None,
    reading: options.Reading = None,
) -> None:
    """Delineate and measure lesions, from one point on each.

    Parameters
    ----------
    at
        A point on a lesion's uptake, in LPS millimetres. Repeat it for more lesions.
    box
        Two opposite corners of a box that confines the methods.
    within
        A label map, SEG or RTSTRUCT that confines the methods.
    """
    from petvol.cli.results import print_result
    from petvol.export import produce
    from petvol.pipeline import Clicks, Request

    if not (at or box or within):
        raise PetvolError("No lesion was given. Give a point on each, with --at X,Y,Z.")
    if box and within:
        raise PetvolError("--box and --within both confine the methods. Give one of them.")
    request = Request(
        scan,
        Clicks(tuple(at), box or within),
        tuple(method),
        settings or {},
        reading or {},
        tuple(format),
        ct,
        ct_series,
    )
    print_result(produce(request, out, overwrite=overwrite), out, as_json=json)
