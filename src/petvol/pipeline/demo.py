"""The scan that petvol shows to someone who has none."""

from petvol import phantom


def demo_scan() -> phantom.Scan:
    """A NEMA phantom at 8:1, the same every time."""
    return phantom.simulate(phantom.nema(contrast=8), "gemini-tf")[0]
