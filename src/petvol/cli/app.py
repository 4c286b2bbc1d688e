"""The table of commands, and the conversion of errors into messages and exit statuses."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from io import TextIOWrapper

from cyclopts import App, CycloptsError, Parameter

from petvol.cli.shared.printing import c_libraries_silenced, warnings_as_notes
from petvol.core.errors import PetvolError, as_flags, options_spelt_by
from petvol.core.location import as_url
from petvol.io.formats import NOISY_SUFFIXES

_COMMANDS = {
    "demo": "Simulate a phantom, delineate its spheres and write a report.",
    "info": "Show a scan's series, geometry and unit, and how SUV was derived.",
    "convert": "Write a scan's SUV image as NIfTI, NRRD or MHA.",
    "segment": "Delineate and measure lesions, from one point on each.",
    "measure": "Measure existing contours.",
    "compare": "Measure how well two contours agree.",
    "tmtv": "Measure whole-body tumour burden.",
    "find": "Propose lesions with no click.",
    "validate": "Grade the methods on your own contours.",
    "train": "Adapt the network to your own contours.",
    "view": "Click, review, correct and export in the browser.",
    "manifest": "List a folder's scans as a manifest, and check them.",
    "batch": "Process a cohort of scans from a manifest.",
    "review": "Read and sign a cohort's scans in turn.",
}
_PHANTOM_COMMANDS = {
    "simulate": "Simulate a phantom or a patient, with known truth.",
    "analyse": "Find and grade a scan's spheres.",
    "uniformity": "Check calibration on a cylinder.",
    "harmonise": "Find a scanner's filter for EARL.",
}
_EXTRAS = {
    **dict.fromkeys(("starlette", "uvicorn"), "viewer"),
    **dict.fromkeys(("dask", "distributed"), "cluster"),
    **dict.fromkeys(("torch", "onnx"), "train"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. The status is 0, 1 for a failure, or 2 for a mistyped command."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # for names that the terminal cannot encode
    try:
        words = sys.argv[1:] if arguments is None else arguments
        for word in words:
            # Refuse a URL with credentials now, before a usage error can quote it.
            as_url(word.partition("=")[2] if word.startswith("--") else word)
        noisy = any(word.lower().endswith(NOISY_SUFFIXES) for word in words)
        with (
            c_libraries_silenced() if noisy else nullcontext(),
            warnings_as_notes(),
            options_spelt_by(as_flags),
        ):
            _app()(words)
    except CycloptsError as error:
        return _fail(str(error), status=2)
    except PetvolError as error:
        return _fail(as_flags(error.message))
    except BrokenPipeError:
        return 1
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except MemoryError:
        return _fail("Out of memory. Close other programs, or crop the scan.")
    except ImportError as error:
        missing = error.__cause__ if isinstance(error.__cause__, ImportError) else error
        if not (extra := _EXTRAS.get((missing.name or "").partition(".")[0])):
            raise
        return _fail(f'This needs the {extra} extra. Run: pip install "petvol[{extra}]"')
    return 0


def _app() -> App:
    app = App(
        name="petvol",
        help="Outline tumours in PET images from one click, and measure them.",
        help_epilogue="Research software, not a medical device.",
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
        print_error=False,
        exit_on_error=False,
        result_action="return_none",
    )
    for order, (name, summary) in enumerate(_COMMANDS.items()):
        app.command(f"petvol.cli.{name}:{name}", help=summary, sort_key=order)
    phantom = App(name="phantom", help="Simulate a NEMA phantom, or check and harmonise a scanner.")
    for name, summary in _PHANTOM_COMMANDS.items():
        phantom.command(f"petvol.cli.phantom.{name}:{name}", help=summary)
    app.command(phantom)
    archive = App(name="archive", help="List a DICOMweb archive's PET series, or store results.")
    archive.command("petvol.cli.archive:list_archive", name="list", help="Write a manifest.")
    archive.command("petvol.cli.archive:store", help="Send SEG, RTSTRUCT and SR files.")
    app.command(archive)
    summary = "Test methods for robustness and repeatability."
    app.command("petvol.cli.study:app", name="study", help=summary)
    return app


def _fail(message: str, status: int = 1) -> int:
    print("petvol:", *message.split(), file=sys.stderr)
    return status
