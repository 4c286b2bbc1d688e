"""From counts to an image: ordinary-Poisson OSEM, then a Gaussian filter."""

import numpy as np

from petvol.core import Floats, Grid, Point
from petvol.core.separable import gaussian, transform
from petvol.simulation.phantoms.scene import Phantom
from petvol.simulation.scanner.acquisition import Sinogram
from petvol.simulation.scanner.models import Scanner
from petvol.simulation.scanner.projector import ForwardProjector, blur

_TINY = np.float32(1e-12)


def reconstruct(
    sinogram: Sinogram, scanner: Scanner, phantom: Phantom, voxel_mm: Point
) -> tuple[Floats, Grid]:
    """The image of the phantom's field, in the unit of its uptake."""
    merged = round(voxel_mm[0] / scanner.plane_mm)
    grid = phantom.grid((scanner.plane_mm, *voxel_mm[1:]))
    grid = _thicken(grid, merged)
    planes = grid.shape[0]
    counts, efficiency, additive = (
        [part[..., : planes * merged].reshape(*part.shape[:-1], -1, merged).sum(-1) for part in x]
        for x in (sinogram.counts, sinogram.efficiency, sinogram.additive)
    )
    projector = ForwardProjector(grid, scanner, sinogram.radius_mm)
    axial_mm, radial_mm = (scanner.modelled * width for width in scanner.resolution_mm)
    axial = gaussian(planes, voxel_mm[0], axial_mm)
    radial = gaussian(projector.bins[1], scanner.bin_mm, radial_mm)
    in_plane = [gaussian(count, voxel_mm[1], radial_mm) for count in grid.shape[1:]]
    in_image = scanner.modelled and scanner.modelled_in_image
    in_sinogram = scanner.modelled and not in_image

    def spread(image: Floats, matrices: list[Floats]) -> Floats:
        return transform(image.reshape(*grid.shape[1:], planes), matrices).reshape(image.shape)

    def forward(image: Floats, subset: int) -> Floats:
        lines = projector.forward(spread(image, [*in_plane, axial]) if in_image else image, subset)
        lines = radial @ lines @ axial.T if in_sinogram else lines
        return np.asarray(efficiency[subset] * lines)

    def back(values: Floats, subset: int) -> Floats:
        lines = efficiency[subset] * values
        image = projector.back(radial.T @ lines @ axial if in_sinogram else lines, subset)
        return spread(image, [m.T for m in (*in_plane, axial)]) if in_image else image

    subsets = range(scanner.subsets)
    scale = [1 / (back(np.ones_like(counts[s]), s) + _TINY) for s in subsets]
    image = np.ones_like(scale[0])
    for _ in range(scanner.iterations):
        for s in subsets:
            image *= back(counts[s] / (forward(image, s) + additive[s] + _TINY), s)
            image *= scale[s]
            image += _TINY  # a voxel at zero could never recover
    return blur(image.T.reshape(grid.shape), grid, *scanner.filter_mm), grid


def _thicken(grid: Grid, merged: int) -> Grid:
    """The grid whose slices are `merged` planes each; planes left over at the end are dropped."""
    affine = grid.affine.copy()
    affine[:3, 3] = grid.to_patient(((merged - 1) / 2, 0, 0))
    affine[:3, 0] *= merged
    return Grid((grid.shape[0] // merged, *grid.shape[1:]), affine)
