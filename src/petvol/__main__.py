"""The `petvol` command, and `python -m petvol`."""

import atexit
import gc
import os
import sys

from petvol.core.location import URL_START

_ONE_SCAN_COMMANDS = {"segment", "measure", "tmtv", "find"}
_PYDICOM_EXTRAS = ("gdcm", "requests", "tqdm")
"""pydicom imports these if they are installed. petvol needs none of them for files on disk."""


def run() -> int:
    """Run `cli.main` with one BLAS thread, since more only slow down small matrix products."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Garbage collection during imports and at exit would make `petvol segment` 14% slower.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    words = sys.argv[1:]
    if _ONE_SCAN_COMMANDS.intersection(words[:1]) and not any(map(URL_START.search, words)):
        # Python treats a module that is None as not installed, which saves 8% of the time.
        sys.modules.update(dict.fromkeys(_PYDICOM_EXTRAS))  # type: ignore[arg-type]
    from petvol.cli import main

    return main()


if __name__ == "__main__":
    raise SystemExit(run())
