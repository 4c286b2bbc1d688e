"""`petvol view`."""

import threading
import webbrowser
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from petvol.cli.shared import options
from petvol.cli.shared.printing import print_note
from petvol.core.errors import PetvolError

Port = Annotated[
    int,
    Parameter(show_default=False, help="The port to use on 127.0.0.1. The default is a free one."),
]
NoBrowser = Annotated[options.Flag, Parameter(help="Print the address without opening a browser.")]


def view(
    scan: options.Input | None = None,
    /,
    *,
    out: Annotated[Path, Parameter(metavar="DIR")] = Path("petvol-work"),
    port: Port = 0,
    no_browser: NoBrowser = False,
    contours: Path | None = None,
    resample: options.Resample = False,
    organ_mask: options.OrganMasks = (),
    proposals: options.Proposals = None,
    method: str | None = None,
    ct: Annotated[options.Ct, Parameter(help="A CT to show under the PET.")] = None,
    ct_series: options.CtSeries = None,
    label: options.Label = None,
    settings: options.MethodSettings = None,
    reading: options.Reading = None,
    planning: options.Radiotherapy = None,
) -> None:
    """Outline, correct and export lesions in the browser.

    Your work is saved at every step. Run the same command again to resume it.

    Example: `petvol view scan --out work`

    Parameters
    ----------
    scan
        The PET scan: a DICOM folder, zip or file, or a NIfTI, NRRD or MHA file. Without one, the
        viewer opens a simulated phantom.
    out
        The folder for the saved work and the exports.
    contours
        An RTSTRUCT, a SEG or a label map to start from. Like `--proposals`, it is used only if no
        work is saved yet.
    method
        The method that is selected when the viewer opens.
    """
    from petvol.lesions.protocol import WholeBody
    from petvol.methods import DEFAULT_METHOD
    from petvol.methods.settings import require_model
    from petvol.pipeline.analysis import check, read_scans
    from petvol.pipeline.demo import demo_scan
    from petvol.pipeline.request import Clicks, Contours, Request
    from petvol.pipeline.whole_body import candidates, with_organs
    from petvol.viewer import OpenScan, Session, serve
    from petvol.viewer.actions import load

    if not scan and (ct or reading):
        raise PetvolError("--ct and the reading options need a scan. Give one.")
    protocol = WholeBody(
        organ_masks=tuple(organ_mask), sources=("proposals",), proposal_mask=proposals
    )
    request = Request(
        scan or Path("phantom.nii.gz"),
        protocol if organ_mask or proposals else Clicks(()),
        (method,) if method else (),
        settings or {},
        reading or {},
        ct=ct,
        ct_series=ct_series,
        planning=planning or {},
        label=label,
    )
    check(request)
    scans = read_scans(request) if scan else (demo_scan().image, None)

    with Session(request, *scans, out) as session:
        resuming = session.file.exists()
        try:
            require_model(request.settings)
        except PetvolError as error:
            if not resuming:
                raise
            print_note(error.message, "The saved work opens, but you cannot outline new lesions.")
        session.lesions = with_organs(session.lesions, organ_mask)  # refuses a bad file now
        if proposals and resuming:
            print_note(f"Resuming saved work. To start from {proposals.name}, give another --out.")
        elif proposals:
            session.change(partial(candidates, protocol=protocol, method=DEFAULT_METHOD))
        if contours and resuming:
            print_note(f"Resuming saved work. To add {contours.name} to it, use Load on the page.")
        elif contours:
            session.change(partial(load, contours=Contours(contours, resample=resample)))
        serve(OpenScan(session), port, on_ready(f"Work is saved in {out}", no_browser))


def on_ready(where: str, no_browser: bool) -> Callable[[str], None]:
    """What to do once the server listens: print its address, and open it in a browser."""

    def announce(address: str) -> None:
        print(address, flush=True)
        print_note(f"{where} as you go. Press Ctrl+C to stop.")
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    return announce
