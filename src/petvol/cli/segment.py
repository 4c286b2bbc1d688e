"""`petvol segment`."""

from collections.abc import Sequence

from petvol.cli.shared import options
from petvol.cli.shared.request import DEFAULTS, RunOptions
from petvol.core.errors import PetvolError


def segment(
    scan: options.Scan,
    /,
    *,
    out: options.Out,
    at: options.Points = (),
    method: options.Methods = (),
    include: options.LesionPoints = (),
    exclude: options.LesionPoints = (),
    about_ml: options.LesionVolumes = (),
    box: options.OneBox = None,
    within: options.Input | None = None,
    common: RunOptions = DEFAULTS,
    settings: options.MethodSettings = None,
) -> None:
    """Outline and measure lesions, from one point on each.

    The default method is `fraction`. If a lesion cannot be outlined, its row gives the reason,
    petvol writes the other lesions, and the exit status is 1. If none can be outlined, nothing is
    written.

    Example: `petvol segment scan --at 57.2,0,0 --at 28.6,49.5,0 --out out`

    Parameters
    ----------
    at
        A point anywhere on a lesion's uptake, in LPS millimetres. Repeat it for more lesions, which
        are numbered in this order. No voxel counts in two lesions.
    include
        A point that lesion N must contain, as in `2:-30,5,12`. If there is only one lesion, leave
        out `N:`.
    exclude
        A point that lesion N must not contain.
    about_ml
        Of the alternative outlines of lesion N, choose the one nearest to this volume.
    box
        Two opposite corners of a box round the lesion. Nothing outside it is outlined, and `--at`
        becomes optional.
    within
        A label map, SEG or RTSTRUCT to use in the same way as a box.
    """
    from petvol.core.grid import as_point
    from petvol.lesions.corrections import Corrections
    from petvol.pipeline.request import Clicks

    if not (at or box or within):
        raise PetvolError("No lesion was given. Give a point on each, with --at X,Y,Z.")
    if box and within:
        raise PetvolError("--box and --within both limit the outline. Give only one of them.")
    count = max(1, len(at))
    inside = _by_lesion("--include", include, count)
    outside = _by_lesion("--exclude", exclude, count)
    volumes = _by_lesion("--about-ml", about_ml, count)
    corrections = tuple(
        Corrections(tuple(map(as_point, i)), tuple(map(as_point, o)), ml[-1][0] if ml else None)
        for i, o, ml in zip(inside, outside, volumes, strict=True)
    )
    clicks = Clicks(tuple(at), box or within, corrections=corrections)
    common.run(scan, clicks, out, method, settings)


def _by_lesion(
    option: str, values: Sequence[options.LesionValue], count: int
) -> list[list[tuple[float, ...]]]:
    for number, _ in values:
        if number not in range(1, count + 1) and (number, count) != (None, 1):
            raise PetvolError(
                f"{option} must say which lesion it corrects, from 1 to {count} in the order of "
                f"--at. Put that number and a colon first, as in {option} {count}:..."
            )
    return [[value for n, value in values if (n or 1) == lesion] for lesion in range(1, count + 1)]
