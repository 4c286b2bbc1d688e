"""`petvol measure`."""

from pathlib import Path

from petvol.cli.shared import options
from petvol.cli.shared.request import DEFAULTS, RunOptions
from petvol.core.errors import PetvolError


def measure(
    scan: options.Scan,
    mask: options.Input,
    /,
    *,
    name: options.Repeated[str] = (),
    resample: options.Resample = False,
    out: Path | None = None,
    common: RunOptions = DEFAULTS,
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
    from petvol.pipeline.request import Contours

    if (common.format or common.ct or common.planning) and not out:
        raise PetvolError("--format, --ct and margins apply to output files. Give --out too.")
    common.run(scan, Contours(mask, tuple(name), resample), out)
