"""The simulated scan that `petvol demo` uses, and `petvol view` when it is given no scan."""

from petvol.simulation.phantoms.iec import nema
from petvol.simulation.scan import Scan, simulate


def demo_scan() -> Scan:
    """A NEMA phantom at 8:1, the same every time."""
    return simulate(nema(contrast=8), "gemini-tf")[0]
