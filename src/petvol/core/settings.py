"""The settings of the delineation methods. Importing this module loads nothing heavy."""

from typing import TYPE_CHECKING, TypedDict

# The command line reads these types as it runs, and gives text. Python callers may give values.
if TYPE_CHECKING:
    from pathlib import Path

    from petvol.core import Box, Mask, Point

    TsbrSetting = str | Path | tuple[float, float]
    BackgroundSetting = str | float | Point | Box | Mask
    ModelSetting = str | Path
else:
    TsbrSetting = BackgroundSetting = ModelSetting = str


class Settings(TypedDict, total=False):
    """Each is optional, `None` means the default, and a method ignores those of other methods."""

    seed: int | None
    """The seed of the random draws in `flab` and in a study's simulations. The default is 0."""
    classes: int | None
    """The number of uptake classes in `flab`, 2 or 3. By default it chooses for each lesion."""
    tsbr: TsbrSetting | None
    """The calibration of `tsbr`: two numbers `A,B`, a file from `study calibrate`, or one of
    `gemini`, `gemini-tf`, `biograph` and `discovery-ls`. The default is that of the scanner
    profile, or else the mean of those four.
    """
    background: BackgroundSetting | None
    """The background for `tsbr`, `a50p` and `nestle`: its uptake, a point `X,Y,Z` in it, or two
    opposite corners of a box. By default it is measured round the lesion.
    """
    nestle_factor: float | None
    """The share of the lesion's uptake that `nestle` adds to the background. The default is 0.3."""
    model: ModelSetting | None
    """A model from `petvol train`, to use instead of the one that comes with petvol."""
