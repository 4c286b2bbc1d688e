"""`petvol measure`."""

from pathlib import Path

from petvol.cli import options
from petvol.core.errors import PetvolError


def measure(
    scan: options.Scan,
    mask: options.Input,
    /,
    *,
    name: options.Repeated[str] = (),
    resample: options.Resample = False,
    out: Path | None = None,
    format: options.Formats = (),
    ct: options.Ct = None,
    ct_series: options.CtSeries = None,
    label: options.Label = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    reading: options.Reading = None,
    planning: options.Radiotherapy = None,
) -> None:
    """Measure existing contours.

    Parameters
    ----------
    mask
        An RTSTRUCT, a SEG or a label map.
    name
        A contour's name or label; all by default. Repeatable.
    out
        A folder to write the table, the report and the contours to.
    """
    from petvol.cli.results import print_result
    from petvol.export import produce
    from petvol.pipeline import Contours, Request, run

    if (format or ct or planning) and not out:
        raise PetvolError(
            "--format, --ct and margins say how contours are written. Give --out too."
        )
    request = Request(
        scan,
        Contours(mask, tuple(name), resample),
        reading=reading or {},
        formats=tuple(format),
        ct=ct,
        ct_series=ct_series,
        planning=planning or {},
        label=label,
    )
    result = produce(request, out, overwrite=overwrite) if out else run(request)
    print_result(result, out, as_json=json)
