"""The result of delineating a lesion."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from petvol.core.arrays import Bools
from petvol.core.image import Image
from petvol.core.mask import Mask
from petvol.core.volume import Volume

_SURROUNDINGS_MM = 45.0


@dataclass(frozen=True)
class Estimate:
    """A lesion's volume to less than a voxel, which the method `fraction` gives.

    Attributes
    ----------
    volume_ml
        The estimate. It need not equal the mask's volume, which counts whole voxels.
    low_ml, high_ml
        Its 90% interval.
    corrected_mean
        The mean uptake, corrected for partial volume, in the image's unit.

    Examples
    --------
    >>> import petvol
    >>> estimate = petvol.delineate(petvol.read("scan"), at=(57.2, 0, 0)).estimate
    >>> estimate.low_ml < estimate.volume_ml < estimate.high_ml
    True
    """

    volume_ml: float
    low_ml: float
    high_ml: float
    corrected_mean: float


@dataclass(frozen=True)
class Lesion(Volume):
    """One method's contour of one lesion, as `petvol.delineate` and `find_lesions` return it.

    It serves as its mask in `measure`, `compare` and `np.asarray`. A notebook shows its contour on
    the scan, in three planes.

    Examples
    --------
    >>> import petvol
    >>> image = petvol.read("scan")
    >>> lesion = petvol.delineate(image, at=(57.2, 0, 0), method="t50")
    >>> lesion.method, lesion.estimate
    ('t50', None)
    >>> lesion.details["threshold"] < petvol.measure(image, lesion).mean
    True
    """

    mask: Mask
    """Its voxels, on the image's grid."""
    method: str = ""
    """The name of the method that drew it."""
    details: Mapping[str, float | int | str] = field(default_factory=dict)
    """The values that the method chose, such as its threshold or its number of classes."""
    notes: tuple[str, ...] = ()
    """What a reader should know, such as why there is no estimate."""
    subvolumes: tuple[Mask, ...] = ()
    """Parts of different uptake, coolest first, where the method tells them apart."""
    fraction: Image | None = None
    """The share of each voxel that is tumour, on a crop of the image's grid."""
    estimate: Estimate | None = None
    """The sub-voxel volume, where the method gives one."""
    alternatives: tuple["Lesion", ...] = ()
    """Up to three other lesions that the click could mean, most likely first."""
    likelihood: float | None = None
    """The probability that the click means this lesion; for a proposal, that it is a lesion."""
    about_ml: float | None = None
    """The rough volume of the tissue meant. Given to `delineate`, it chooses that tissue again."""
    ambiguous: bool = False
    """Whether a very different alternative is nearly as likely."""
    surroundings: Image | None = field(default=None, repr=False, compare=False)
    """A copy of the scan round the lesion, for its picture."""
    site: str | None = None
    """Where a proposal of `petvol.find_lesions` lies, in words, such as "right lung"."""

    def with_surroundings(self, image: Image) -> "Lesion":
        """The same lesion and alternatives, each with the part of `image` that its picture shows.

        The parts are copies, so that a list of lesions does not keep whole scans in memory.
        """
        image.grid.require_same(self.mask.grid)
        window = image.grid.pad(self.mask.window, _SURROUNDINGS_MM)
        part = Image(image.array[window].copy(), image.grid.crop(window), image.unit)
        others = tuple(other.with_surroundings(image) for other in self.alternatives)
        return replace(self, surroundings=part, alternatives=others)

    def _voxels(self) -> Bools:
        return self.mask.array
