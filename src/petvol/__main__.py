"""The `petvol` command, and `python -m petvol`."""

import atexit
import gc
import os


def run() -> int:
    """Run `cli.main` with one BLAS thread, since more only slow down small matrix products."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Garbage collection during imports and at exit would make `petvol segment` 14% slower.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    from petvol.cli import main

    return main()


if __name__ == "__main__":
    raise SystemExit(run())
