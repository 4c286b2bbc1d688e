"""`petvol measure`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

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
    out: Annotated[Path | None, Parameter(metavar="DIR")] = None,
    common: RunOptions = DEFAULTS,
) -> None:
    """Measure contours that you already have.

    With `--out` it writes the same files as `segment`, under the method name `given`, so it also
    converts contours from one format to another. Contours that overlap are each measured whole, but
    the total counts a shared voxel once. An empty mask measures 0 mL.

    Example: `petvol measure scan contours.dcm --name GTV --format seg --out measured`

    Parameters
    ----------
    mask
        The contours: an RTSTRUCT, a SEG or a label map.
    name
        Measure only the contour with this name or label. Repeat it for more contours.
    out
        A folder to write the tables, the report and the contours to. Without it, the figures are
        only printed.
    """
    from petvol.pipeline.request import Contours

    if (common.format or common.ct or common.planning) and not out:
        raise PetvolError("--format, --ct and margins apply to output files. Give --out too.")
    common.run(scan, Contours(mask, tuple(name), resample), out)
