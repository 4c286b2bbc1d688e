"""`petvol find`."""

from dataclasses import replace

from petvol.cli.shared import options
from petvol.cli.shared.request import DEFAULTS, RunOptions
from petvol.cli.shared.review import NO_REVIEW, ReviewOptions


def find(
    scan: options.Scan,
    /,
    *,
    out: options.Out,
    method: options.Methods = (),
    review: ReviewOptions = NO_REVIEW,
    common: RunOptions = DEFAULTS,
    settings: options.MethodSettings = None,
) -> None:
    """Propose the lesions of an FDG or PSMA scan with no click, each with a site and a likelihood.

    Run it once to see the numbered proposals in the report, and again with your corrections.
    """
    common.run(scan, replace(review.protocol(), sources=("proposals",)), out, method, settings)
