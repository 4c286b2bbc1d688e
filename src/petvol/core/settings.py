"""What a user may tell a delineation method. Importing this loads nothing heavy."""

from typing import TYPE_CHECKING, TypedDict

if TYPE_CHECKING:
    from petvol.core.box import Box
    from petvol.core.mask import Mask

TSBR_PRESETS = {
    "gemini": (40.1, 59.7),
    "gemini-tf": (38.6, 61.4),
    "biograph": (41.7, 57.6),
    "discovery-ls": (42.0, 56.8),
}
"""(a, b) of the four scanners of Hatt et al. 2011."""


class Settings(TypedDict, total=False):
    """Each is optional, `None` means the default, and a method ignores those of other methods."""

    seed: int | None
    """Of `flab`'s random draws; 0 by default."""
    classes: int | None
    """`flab`'s hard classes, 2 or 3; by default it chooses."""
    tsbr: str | tuple[float, float] | None
    """A name in `TSBR_PRESETS`, or (a, b); by default the mean of the presets."""
    background: "float | Box | Mask | None"
    """For `tsbr`, `a50p` and `nestle`: the uptake, or a region to average; by default a shell."""
    nestle_factor: float | None
    """0.3 by default."""
