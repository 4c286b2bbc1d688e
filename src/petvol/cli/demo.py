"""`petvol demo`."""

from pathlib import Path

from petvol.cli.shared import options


def demo(
    *,
    out: options.Out = Path("petvol-demo"),
    method: options.Methods = (),
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Simulate a scan of the NEMA phantom, outline its spheres and write a report.

    It needs no data of your own. By default it compares the methods `fraction` and `t42`.

    Example: `petvol demo`
    """
    from petvol import io
    from petvol.cli.shared.results import print_result
    from petvol.export.folder import export
    from petvol.methods import DEFAULT_METHOD
    from petvol.pipeline.analysis import analyse, check
    from petvol.pipeline.demo import demo_scan
    from petvol.pipeline.request import Clicks, Request
    from petvol.storage.files import require_new

    phantom = out / "phantom.nii.gz"
    require_new(out / "report.html", phantom, overwrite=overwrite)
    scan = demo_scan()
    spheres = scan.truths[:-1]  # the 10 mm sphere is too small for a fair test
    clicks = Clicks(
        tuple(sphere.click for sphere in spheres),
        names=tuple(f"{s.diameter_mm:g} mm sphere ({s.volume_ml:.3g} mL)" for s in spheres),
    )
    request = Request(phantom, clicks, tuple(method) or (DEFAULT_METHOD, "t42"))
    check(request)
    result = analyse(request, scan.image)
    export(result, out, overwrite=overwrite)
    io.write_image(scan.image, phantom, overwrite=overwrite)  # later runs keep this file
    print_result(result, out, as_json=json)
