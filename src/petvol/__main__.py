"""The `petvol` command, and `python -m petvol`."""

import atexit
import gc
import os


def run() -> int:
    """`cli.main` in a process of its own, which it may tune."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # on small products, threads only wait
    gc.set_threshold(20_000)  # imports make many objects and no garbage
    atexit.register(gc.freeze)  # nor is any worth collecting at the end
    from petvol.cli import main

    return main()


if __name__ == "__main__":
    raise SystemExit(run())
