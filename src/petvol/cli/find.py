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
    """Propose the lesions of an FDG or PSMA scan, with no click.

    Each proposal has a site and a likelihood, and is outlined by `fraction` unless you give another
    `--method`. Run it once, and check the numbered proposals in the report. Then run it again with
    your corrections.

    Example: `petvol find scan --tracer FDG --out proposed`
    """
    common.run(scan, replace(review.protocol(), sources=("proposals",)), out, method, settings)
