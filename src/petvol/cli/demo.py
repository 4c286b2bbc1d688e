"""`petvol demo`."""

from pathlib import Path

from petvol.cli import options


def demo(
    *,
    out: options.Out = Path("petvol-demo"),
    method: options.Methods = (),
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Simulate a phantom, delineate its spheres and write a report."""
    from petvol import io
    from petvol.cli.results import print_result
    from petvol.export import export
    from petvol.io.files import new_folder, require_new
    from petvol.methods import DEFAULT_METHOD
    from petvol.pipeline import Clicks, Request, analyse, check, demo_scan

    require_new(out / "report.html", overwrite=overwrite)
    scan = demo_scan()
    spheres = scan.truths[:-1]  # the 10 mm sphere is too small for a fair test
    clicks = Clicks(
        tuple(sphere.click for sphere in spheres),
        names=tuple(f"{s.diameter_mm:g} mm sphere ({s.volume_ml:.3g} mL)" for s in spheres),
    )
    request = Request(out / "phantom.nii.gz", clicks, tuple(method) or (DEFAULT_METHOD, "t42"))
    check(request)
    result = analyse(request, scan.image)
    with new_folder(out, overwrite=overwrite) as draft:
        io.write_image(scan.image, draft / request.scan.name)
        export(result, draft)
    print_result(result, out, as_json=json)
