"""`petvol tmtv`."""

from dataclasses import replace

from petvol.cli.shared import options
from petvol.cli.shared.request import DEFAULTS, RunOptions
from petvol.cli.shared.review import NO_REVIEW, ReviewOptions


def tmtv(
    scan: options.Scan,
    /,
    *,
    out: options.Out,
    review: ReviewOptions = NO_REVIEW,
    threshold: float = 4.0,
    min_ml: float = 3.0,
    method: options.Methods = (),
    common: RunOptions = DEFAULTS,
    settings: options.MethodSettings = None,
) -> None:
    """Measure whole-body tumour burden by the SUV 4 protocol.

    Run it once, and check the numbered regions in the report. Then run it again to remove normal
    uptake, add missed lesions and mark the scan as reviewed. The regions keep the threshold's
    contours, unless you give a `--method` to redraw them.

    Example: `petvol tmtv scan --preselection candidates --remove 1,3-5 --reviewed --out reviewed`

    Parameters
    ----------
    threshold
        The lowest SUV that counts as part of a region.
    min_ml
        The smallest volume that counts as a region.
    """
    protocol = replace(review.protocol(), threshold_suv=threshold, min_ml=min_ml)
    common.run(scan, protocol, out, method, settings)
