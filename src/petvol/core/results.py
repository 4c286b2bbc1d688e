"""What delineating and measuring return."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from petvol.core.grid import Point
from petvol.core.image import Image
from petvol.core.mask import Mask


@dataclass(frozen=True)
class Estimate:
    """The sub-voxel volume with its 90% interval, and the mean corrected for partial volume."""

    volume_ml: float
    low_ml: float
    high_ml: float
    corrected_mean: float


@dataclass(frozen=True)
class Lesion:
    """One method's answer to one click."""

    mask: Mask
    method: str = ""
    details: Mapping[str, float | int | str] = field(default_factory=dict)
    """What the method settled on, such as its threshold or its number of classes."""
    notes: tuple[str, ...] = ()
    """What a reader should know, such as why there is no estimate."""
    subvolumes: tuple[Mask, ...] = ()
    """Parts of different uptake, coolest first, where the method tells them apart."""
    fraction: Image | None = None
    """The share of each voxel that is tumour, on a crop of the image's grid."""
    estimate: Estimate | None = None
    alternatives: tuple["Lesion", ...] = ()
    """Up to three other lesions that the click could mean, most likely first."""
    likelihood: float | None = None
    """That this is what the click means, from 0 to 1."""
    about_ml: float | None = None
    """The rough volume of the tissue meant. Given to `delineate`, it chooses that tissue again."""
    ambiguous: bool = False
    """Whether a very different one of the alternatives is nearly as likely."""


@dataclass(frozen=True)
class Figures:
    """A mask's measurements, with uptake in the image's unit. An undefined one is `None`."""

    voxels: int
    volume_ml: float
    max: float | None = None
    mean: float | None = None
    peak: float | None = None
    """The highest mean of a sphere of exactly 1 mL centred on a voxel of the mask."""
    ibsi_peak: float | None = None
    """IBSI's global peak, whose sphere holds whole voxels, and so more or less than 1 mL."""
    local_peak: float | None = None
    """IBSI's local peak: the mean of its sphere centred on the hottest voxel."""
    sd: float | None = None
    tlg: float | None = None
    """Mean times volume in mL."""
    centroid: Point | None = None
    diameter_mm: float | None = None
    """The longest diameter."""
    background: float | None = None
    contrast: float | None = None
    notes: tuple[str, ...] = ()
    """Why a figure is undefined."""
