"""A CT that has been placed in a PET's frame of reference."""

from dataclasses import dataclass, field

import numpy as np

from petvol.core import Doubles, Grid, Image, Point
from petvol.core.motion import rotation_angle_deg


@dataclass(frozen=True, eq=False, kw_only=True)
class RegisteredCt(Image):
    """The CT's own voxels, on a `grid` that is moved to where they lie in the PET."""

    own_grid: Grid
    """The grid in the CT's header. A mask has the same indices on both grids."""
    placed_by: str
    """Where the transform came from: a kind of file, petvol's registration, or the user's word."""
    uptake_in_body: float
    """Of the PET's uptake within the CT's field of view, the share that is not in air."""
    correlation: float | None = None
    """The correlation with the PET's own CT, if that was given."""
    pet_ct: Image | None = field(default=None, repr=False)

    @property
    def pet_to_ct(self) -> Doubles:
        """4x4, from a point in the PET to the same one in the CT's own coordinates."""
        return self.own_grid.affine @ np.linalg.inv(self.grid.affine)

    @property
    def rotation_deg(self) -> float:
        return rotation_angle_deg(self.pet_to_ct)

    def own_point(self, point: Point) -> Doubles:
        return self.own_grid.to_patient(self.grid.to_index(point))


def in_own_frame(image: Image) -> Image:
    """The image in its own coordinates, before any registration to a PET.

    Parameters
    ----------
    image
        A CT from `read_ct`, or any other image.

    Returns
    -------
    Image
        A `RegisteredCt` on its own grid again. Any other image is returned as it is.

    Examples
    --------
    >>> import petvol
    >>> from petvol import io
    >>> image = petvol.read("scan")
    >>> io.in_own_frame(image) is image
    True
    """
    if isinstance(image, RegisteredCt):
        return Image(image.array, image.own_grid, image.unit, image.source)
    return image
