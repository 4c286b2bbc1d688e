"""The table of commands, and the conversion of errors into messages and exit statuses."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from io import TextIOWrapper
from itertools import count

from cyclopts import App, CycloptsError, Group, Parameter

from petvol.cli.shared.printing import c_libraries_silenced, warnings_as_notes
from petvol.core.errors import PetvolError, as_flags, options_spelt_by
from petvol.core.location import as_url
from petvol.io.formats import NOISY_SUFFIXES

COMMANDS = {
    "One scan": {
        "demo": "Try petvol on a simulated phantom.",
        "info": "Show what a scan holds, and how its SUV is calculated.",
        "convert": "Write a scan's SUV image as NIfTI, NRRD or MHA.",
        "view": "Outline, correct and export lesions in the browser.",
        "segment": "Outline and measure lesions, from one point on each.",
        "tmtv": "Measure whole-body tumour burden by the SUV 4 protocol.",
        "find": "Propose the lesions of an FDG or PSMA scan, with no click.",
        "measure": "Measure contours that you already have, or convert them.",
        "compare": "Measure how well two sets of contours agree.",
    },
    "Cohorts and trials": {
        "manifest": "List and check the scans in a folder, ready for batch.",
        "batch": "Process every scan that a manifest lists.",
        "review": "Read and sign a cohort's scans in the browser.",
        "archive": "List the scans in a DICOMweb archive, or store results there.",
    },
    "Scanners and methods": {
        "phantom": "Check or harmonise a scanner, or simulate a scan.",
        "validate": "Grade the methods against your own contours.",
        "train": "Adapt the network to your own contours.",
        "study": "Test the robustness and repeatability of methods and readers.",
    },
}
"""Each command's summary, by heading. Listing the commands therefore imports none of them."""
SUBCOMMANDS = {
    "archive": {
        "list": "List an archive's PET series, and write them as a manifest.",
        "store": "Send SEG, RTSTRUCT and SR files to an archive.",
    },
    "phantom": {
        "uniformity": "Check a scanner's calibration on a uniform cylinder.",
        "analyse": "Measure a scan of the NEMA phantom against EARL's limits.",
        "harmonise": "Find the filter that brings a scanner within EARL's limits.",
        "simulate": "Simulate a phantom or a patient whose lesions are known.",
    },
    "study": {
        "robustness": "Grade the methods on phantom spheres under many conditions.",
        "calibrate": "Fit the tsbr method to a scanner.",
        "repeatability": "Measure how figures vary between runs, readers or scans.",
        "hatt2011": "Run all three, as in the study of Hatt et al. 2011.",
        "scans": "Write the simulated scans, to test another program on them.",
    },
}
_IRREGULAR_PATHS = {"list": "archive:list_archive", "store": "archive:store"}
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
            app_for(words)(words)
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


def app_for(words: Sequence[str]) -> App:
    """The program, ready to parse these words. It imports only the command that they name."""
    app = App(
        name="petvol",
        help="Outline tumours in PET images from one click, and measure them.\n\n"
        "Start with petvol demo. For a command's options, run petvol COMMAND --help.",
        help_epilogue="Research software, not a medical device.",
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
        print_error=False,
        exit_on_error=False,
        result_action="return_none",
    )

    def add(parent: App, name: str, summary: str, path: str, group: Group | None = None) -> None:
        parent.command(
            f"petvol.cli.{path}",
            name=name,
            help=None if name in words else summary,  # the summary would hide the docstring
            help_format="markdown",
            group=group,
            group_parameters=Group("Options", sort_key=-1),
            sort_key=next(order),
        )

    order = count()
    for title, commands in COMMANDS.items():
        group = Group(title, sort_key=next(order))
        for name, summary in commands.items():
            if name not in SUBCOMMANDS:
                add(app, name, summary, f"{name}:{name}", group)
                continue
            app.command(parent := App(name=name, help=summary, group=group, sort_key=next(order)))
            for child, its_summary in SUBCOMMANDS[name].items():
                path = f"{name}.{child}:{child}"
                add(parent, child, its_summary, _IRREGULAR_PATHS.get(child, path))
    app["--help"].group = app["--version"].group = "Options"
    return app


def _fail(message: str, status: int = 1) -> int:
    print("petvol:", *message.split(), file=sys.stderr)
    return status
