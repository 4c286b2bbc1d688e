"""One synthetic patient: a body, warped and given uptake, that renders on any axial grid."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from petvol.core import Doubles, Floats, Grid, Mask, PetvolError, Window
from petvol.simulation.patients import canvas
from petvol.simulation.patients.atlas import VOXEL_MM, Labels
from petvol.simulation.patients.body import Body
from petvol.simulation.patients.deposits import Deposit
from petvol.simulation.patients.disease import Disease
from petvol.simulation.patients.physiology import draw_bladder, draw_physiology
from petvol.simulation.patients.scanner import Scanner
from petvol.simulation.patients.shapes import Coordinates, RandomField, rotation
from petvol.simulation.patients.tissues import Tissue
from petvol.simulation.patients.uptake import TissueUptake, Tracer, draw_uptake


@dataclass(frozen=True, eq=False)
class SyntheticLesion:
    """A lesion's truth.

    Attributes
    ----------
    mask
        The voxels that lie at least half inside it. A necrotic core is part of it.
    site
        Where it lies, in words.
    volume_ml
        Its volume within the image, counting parts of voxels.
    """

    mask: Mask
    site: str
    volume_ml: float


@dataclass(frozen=True, eq=False)
class Rendering:
    """A patient on a grid, before the scanner's blur and noise.

    Attributes
    ----------
    activity
        The true SUV.
    tissues
        Each voxel's `Tissue`. Under a lesion it is the tissue that the lesion replaced.
    lesion_fraction
        The share of each voxel that lies in a lesion.
    lesions
        Those that fill at least half of some voxel.
    """

    activity: Floats
    tissues: Labels
    lesion_fraction: Floats
    lesions: list[SyntheticLesion] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Patient:
    """All that is random about a scan but its noise. `draw_patient` makes one.

    A point of the scan, as (z, y, x), lies in the body at `to_body` times the point, plus the three
    `warp` fields times `warp_mm`. `fine` and `coarse` make the uptake uneven.
    """

    body: Body
    tracer: Tracer
    scanner: Scanner
    uptake: TissueUptake
    deposits: list[Deposit]
    keeps_bladder: bool
    to_body: Doubles
    warp: list[RandomField]
    warp_mm: float
    fine: RandomField
    coarse: RandomField

    def locate(self, body_point: ArrayLike) -> Doubles:
        """Where a point of the body lies in the scan, as x, y, z in LPS mm."""
        target = np.asarray(body_point, float)
        point = np.linalg.solve(self.to_body, target)
        for _ in range(4):
            moved = [f.on(list(point.astype(np.float32)[:, None])).item() for f in self.warp]
            point = np.linalg.solve(self.to_body, target - self.warp_mm * np.array(moved))
        return np.asarray(point[::-1])

    def render(self, grid: Grid) -> Rendering:
        """The activity and truth on a grid made by `Grid.axial`, of any size and place."""
        if not grid.matches(Grid.axial(grid.shape, grid.spacing_mm, grid.affine[:3, 3])):
            raise PetvolError("A synthetic patient needs an axial grid. Make one with Grid.axial.")
        start, spacing = grid.affine[2::-1, 3], grid.spacing_mm
        axes = [
            (first + step * np.arange(count)).astype(np.float32)
            for first, step, count in zip(start, spacing, grid.shape, strict=True)
        ]
        z, y, x = np.ix_(*axes)
        at = [
            self.warp_mm * warp.on(axes) + (a * z + b * y) + c * x
            for warp, (a, b, c) in zip(self.warp, self.to_body.tolist(), strict=True)
        ]
        tissues = self._tissues_at(at)
        fine, coarse = self.fine.on(axes), self.coarse.on(axes)
        index = tissues.astype(np.intp)
        texture = self.uptake.fine_sd[index] * fine + self.uptake.coarse_sd[index] * coarse
        activity = self.uptake.suv[index] * np.exp(texture)
        rendering = Rendering(activity, tissues, np.zeros_like(activity))

        to_index = np.linalg.inv(self.to_body) / spacing[:, None]
        for deposit in self.deposits:
            low, high = deposit.bounds
            centre = to_index @ (low + high) / 2 - start / spacing
            reach = np.abs(to_index) @ ((high - low) / 2 + 2.5 * self.warp_mm + deposit.gap_mm)
            window = grid.clip(centre - reach, centre + reach + 2)
            if all(s.stop > s.start for s in window):
                texture = 0.7 * (fine[window] - coarse[window])
                _lay(deposit, rendering, grid, window, [a[window] for a in at], texture)
        return rendering

    def _tissues_at(self, at: Coordinates) -> Labels:
        flat = np.zeros(at[0].shape, dtype=np.int32)
        for position, origin, count in zip(
            at, canvas.ORIGIN_MM.tolist(), canvas.SHAPE, strict=True
        ):
            flat *= count
            flat += np.clip((position - origin) / VOXEL_MM + 0.5, 0, count - 1).astype(np.int32)
        tissues: Labels = self.body.canvas.labels.take(flat)
        if not self.keeps_bladder:
            tissues[tissues == Tissue.BLADDER] = Tissue.VISCERAL_FAT
        return tissues


def draw_patient(
    body: Body, tracer: Tracer, rng: np.random.Generator, patterns: int | None = None
) -> Patient:
    """Gives a body a size, a warp, uptake, lesions and a scanner.

    `patterns` is the number of patterns of disease, such as a chain of nodes or a mass in the lung.
    By default it is 1 to 5, and 0 gives a healthy patient.
    """
    scanner, uptake = Scanner.draw(rng), draw_uptake(rng, tracer)
    bladder = None
    if rng.random() < 0.7:
        bladder = draw_bladder(rng, body, float(uptake.suv[Tissue.BLADDER]))
    deposits = [*draw_physiology(rng, body, tracer), *([bladder] if bladder else [])]
    size = rng.uniform(0.86, 1.1) * rng.uniform((0.92, 0.76, 0.9), (1.08, 1.16, 1.18))
    to_body = rotation(rng.normal(0, (4, 2, 2.5))) / size
    warp = [RandomField.draw(rng, 85) for _ in range(3)]
    warp_mm = rng.uniform(2, 8)
    fine, coarse = RandomField.draw(rng, rng.uniform(10, 18)), RandomField.draw(rng, 42)
    patterns = int(rng.integers(1, 6)) if patterns is None else patterns
    deposits += Disease(rng, body, tracer, uptake, bladder, scanner.fwhm_mm).draw(patterns)
    return Patient(
        body, tracer, scanner, uptake, deposits, not bladder, to_body, warp, warp_mm, fine, coarse
    )


def _lay(
    deposit: Deposit,
    rendering: Rendering,
    grid: Grid,
    window: Window,
    at: Coordinates,
    texture: Floats,
) -> None:
    """Adds a deposit to the part of a rendering in `window`, whose voxels lie `at` in the body."""
    voxel_mm = float(grid.spacing_mm.mean())
    tissues = rendering.tissues[window]
    depth = np.maximum.reduce([solid.depth(at) for solid in deposit.solids])
    if deposit.apart_from is not None and (organ := deposit.apart_from[tissues]).any():
        distance = ndimage.distance_transform_edt(~organ, sampling=grid.spacing_mm)
        depth = np.minimum(depth, distance - voxel_mm / 2 - deposit.gap_mm, dtype=np.float32)
    share = np.clip(0.5 + depth / voxel_mm, 0, 1) * deposit.allowed[tissues]
    suv = np.full_like(share, deposit.suv)
    for solid, part_suv in deposit.parts:
        suv += np.clip(0.5 + solid.depth(at) / max(voxel_mm, 6), 0, 1) * (part_suv - suv)
    activity = rendering.activity[window]
    if deposit.tissue is not None:
        activity += share * (suv * np.exp(float(deposit.unevenness) * texture) - activity)
        tissues[share > 0.3] = deposit.tissue
    elif mask := Mask.from_array(share >= 0.5, grid, window):
        activity += share * (suv * np.exp(float(deposit.unevenness) * texture) - activity)
        fraction = rendering.lesion_fraction[window]
        np.maximum(fraction, share, out=fraction)
        volume_ml = float(share.sum()) * grid.voxel_ml
        rendering.lesions.append(SyntheticLesion(mask, deposit.site, volume_ml))
