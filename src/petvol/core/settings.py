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
    """The seed of flab's random draws; 0 by default."""
    classes: int | None
    """flab's hard classes, 2 or 3; by default it chooses."""
    tsbr: TsbrSetting | None
    """tsbr's A,B, a file, or gemini, gemini-tf, biograph or discovery-ls; else the profile's."""
    background: BackgroundSetting | None
    """For tsbr, a50p and nestle: its uptake, a point X,Y,Z in it, or a box's two corners."""
    nestle_factor: float | None
    """nestle's share of the lesion's uptake; 0.3 by default."""
    model: ModelSetting | None
    """A model that `petvol train` wrote, to use in place of the shipped one."""
