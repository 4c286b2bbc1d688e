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
    """Measure whole-body tumour burden: preselect hot regions, remove normal uptake, add lesions.

    Run it once to see the numbered regions in the report, and again with your corrections.

    Parameters
    ----------
    threshold
        The minimum SUV of a region.
    min_ml
        The minimum volume of a preselected region.
    """
    protocol = replace(review.protocol(), threshold_suv=threshold, min_ml=min_ml)
    common.run(scan, protocol, out, method, settings)
