"""`petvol segment`."""

from collections.abc import Sequence

from petvol.cli import options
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
    format: options.Formats = (),
    ct: options.Ct = None,
    ct_series: options.CtSeries = None,
    label: options.Label = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    settings: options.MethodSettings = None,
    reading: options.Reading = None,
    planning: options.Radiotherapy = None,
) -> None:
    """Delineate and measure lesions, from one point on each.

    Parameters
    ----------
    at
        A point on a lesion's uptake, in LPS millimetres. Repeat it for more lesions.
    include
        A further point that lesion N must hold. With one lesion, leave out N and the colon.
    exclude
        A point that it must not hold.
    about_ml
        Of the lesions that its click could mean, take the one nearest to this volume.
    box
        Two opposite corners of a box that the lesion fills, and that confines the methods.
    within
        A label map, SEG or RTSTRUCT that confines the methods.
    """
    from petvol.cli.results import print_result
    from petvol.export import produce
    from petvol.lesions.corrections import Corrections
    from petvol.pipeline import Clicks, Request

    if not (at or box or within):
        raise PetvolError("No lesion was given. Give a point on each, with --at X,Y,Z.")
    if box and within:
        raise PetvolError("--box and --within both confine the methods. Give one of them.")
    count = max(1, len(at))
    corrections = tuple(
        Corrections(
            tuple((x, y, z) for x, y, z in inside),
            tuple((x, y, z) for x, y, z in outside),
            volumes[-1][0] if volumes else None,
        )
        for inside, outside, volumes in zip(
            _by_lesion("--include", include, count),
            _by_lesion("--exclude", exclude, count),
            _by_lesion("--about-ml", about_ml, count),
            strict=True,
        )
    )
    request = Request(
        scan,
        Clicks(tuple(at), box or within, corrections=corrections),
        tuple(method),
        settings or {},
        reading or {},
        tuple(format),
        ct,
        ct_series,
        planning or {},
        label,
    )
    print_result(produce(request, out, overwrite=overwrite), out, as_json=json)


def _by_lesion(
    option: str, given: Sequence[options.OfLesion], count: int
) -> list[list[tuple[float, ...]]]:
    for number, _ in given:
        if number not in range(1, count + 1) and (number, count) != (None, 1):
            raise PetvolError(
                f"{option} must say which lesion it corrects, from 1 to {count} in the order of "
                f"--at. Put that number and a colon first, as in {option} {count}:..."
            )
    return [[value for n, value in given if (n or 1) == lesion] for lesion in range(1, count + 1)]
