"""The `petvol` command, and `python -m petvol`."""

import os


def run() -> int:
    """Run `cli.main` with one BLAS thread, since more only slow down small matrix products."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from petvol.cli import main

    return main()


if __name__ == "__main__":
    raise SystemExit(run())
