"""`petvol info`."""

from dataclasses import asdict

from petvol.cli.shared import options
from petvol.cli.shared.printing import print_facts, print_json, print_note, print_table
from petvol.core.errors import NoPetError, PetvolError


def info(
    scan: options.Scan, /, *, json: options.Json = False, reading: options.Reading = None
) -> None:
    """Show what a scan holds: its series, its geometry and its unit.

    It also shows how SUV is calculated, or what is missing for that.

    Example: `petvol info scan`
    """
    from petvol import io
    from petvol.core.grid import format_point
    from petvol.io.dicom.files.instances import retrieving_once
    from petvol.io.scans import read_any
    from petvol.measurement.coverage import coverage

    with retrieving_once():
        series = [asdict(summary) for summary in io.list_series(scan)]
        if series and not json:
            print_table([{k: v for k, v in row.items() if k != "uid"} for row in series])
            print()
        try:
            image = read_any(scan, **(reading or {}))
        except PetvolError as error:
            if series and json:  # the user needs the list to choose a series
                print_json({"series": series})
            if not isinstance(error, NoPetError):
                raise
            print_note(error.message)
            return
    grid, source = image.grid, image.source
    low, high = float(image.array.min()), float(image.array.max())
    if json:
        geometry = {"shape": grid.shape, "spacing_mm": grid.spacing_mm.tolist()}
        values = {"unit": image.unit, "min": low, "max": high}
        origin = ("scanner", "reconstruction", "derivation", "assumptions", "no_suv_reason")
        print_json(
            {"series": series, **geometry, "affine": grid.affine.tolist(), **values}
            | {key: getattr(source, key) for key in origin}
            | {"tracer": source.tracer.name}
            | {"harmonisation": source.harmonisation and asdict(source.harmonisation)}
            | {"coverage": coverage(image).description}
        )
        return
    start, stop = (format_point(corner) for corner in (grid.corners.min(0), grid.corners.max(0)))
    facts = [
        ("Scanner", source.scanner),
        ("Reconstruction", source.reconstruction),
        ("Tracer", source.tracer.name),
        ("Grid", str(grid)),
        ("Extent, LPS mm", f"{start} to {stop}"),
        ("Covers", coverage(image).description),
        ("Unit", image.unit),
        ("Values", f"{low:.5g} to {high:.5g}"),
        *source.derivation,
        *(("Assumed", assumption) for assumption in source.assumptions),
        ("No SUV", source.no_suv_reason),
    ]
    print_facts([(name, value) for name, value in facts if value])
