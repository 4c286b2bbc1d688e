"""A baseline and a follow-up image, with all the slow work that no contour affects."""

from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np

from petvol.anatomy.organs import body_map_of
from petvol.anatomy.proposals import propose_lesions
from petvol.core import Grid, Image, Mask, PetvolError, Point
from petvol.core.grid import as_point
from petvol.core.version import VERSION
from petvol.measurement.morphology import ball, masks_overlap
from petvol.registration.alignment import Alignment
from petvol.registration.deformable import deform
from petvol.registration.deformation import Deformation
from petvol.response.breathing import site_along_breath
from petvol.response.difference import risen_peaks
from petvol.response.sites import CACHED, MaskIndex, SiteMeter
from petvol.storage.files import new_file
from petvol.storage.hashes import image_hash

_ORGAN_VALUES = {"right lung": 0, "left lung": 0, "liver": 1, "spleen": 1, "kidney": 1}
"""The organs that breathing moves, each with a value that differs from the rest of the body's."""
_BODY_VALUE = 0.5
_IN_VIEW = 0.5  # of a lesion's volume


class ScanPair:
    """Two aligned scans of one patient. Keep it while lesions are edited: it caches by mask."""

    def __init__(
        self, baseline: Image, follow_up: Image, deformation: Deformation | None = None
    ) -> None:
        if reason := baseline.source.why_not_comparable(follow_up.source):
            raise PetvolError(reason)
        self.baseline, self.follow_up = baseline, follow_up
        self.deformation = found = deformation or deform(
            baseline, follow_up, (_organ_map(baseline), _organ_map(follow_up))
        )
        self.meters = SiteMeter(baseline), SiteMeter(follow_up)
        self.carry = lru_cache(CACHED)(lambda mask: found.carry(mask, follow_up.grid))
        """Maps a baseline mask onto the follow-up's grid."""
        self.carry_back = lru_cache(CACHED)(lambda mask: found.carry_back(mask, baseline.grid))
        self.overlap = lru_cache(CACHED)(masks_overlap)
        self.origin = lru_cache(CACHED)(self._origin)
        self.in_view = lru_cache(CACHED)(self._in_view)
        self.proposals = lru_cache(1)(lambda body_map: propose_lesions(follow_up, body_map))
        self.ball = lru_cache(CACHED)(lambda at, radius_mm: ball(baseline.grid, at, radius_mm))

    @classmethod
    def cached(cls, baseline: Image, follow_up: Image, path: Path) -> Self:
        """The pair with the alignment in a file, which is made anew unless it is of these scans."""
        key = f"{VERSION} {image_hash(baseline)} {image_hash(follow_up)}"
        with suppress(OSError, EOFError, ValueError, KeyError, BadZipFile), np.load(path) as stored:
            if stored["key"] == key:
                rigid, shifts = Alignment(stored["matrix"], stored["similarity"]), stored["shifts"]
                nodes = Grid(shifts.shape[1:], stored["nodes"])
                return cls(baseline, follow_up, Deformation(rigid, nodes, shifts))
        pair = cls(baseline, follow_up)
        found = pair.deformation
        with new_file(path, overwrite=True) as draft, draft.open("wb") as file:
            np.savez(
                file,
                key=key,
                matrix=found.rigid.matrix,
                similarity=found.rigid.similarity,
                nodes=found.nodes.affine,
                shifts=found.shifts,
            )
        return pair

    @property
    def trusted(self) -> bool:
        return self.deformation.rigid.trusted

    def to_follow_up(self, point: Point) -> Point:
        return as_point(self.deformation.to_follow_up([point])[0])

    def to_baseline(self, point: Point) -> Point:
        return as_point(self.deformation.to_baseline([point])[0])

    def aligned_baseline(self) -> Image:
        """The baseline on the follow-up's grid."""
        return self.deformation.warp(self.baseline, self.follow_up.grid)

    @cached_property
    def gain(self) -> float:
        """The follow-up's level of soft tissue over the baseline's."""
        old, new = self.meters
        return new.soft_tissue / old.soft_tissue

    @cached_property
    def risen_peaks(self) -> list[Point]:
        return risen_peaks(self.baseline, self.follow_up, self.deformation)

    def _origin(self, lesion: Mask) -> Mask:
        """A follow-up lesion's site on the baseline, or the place that breathing moved it from."""
        site, (old, new) = self.carry_back(lesion), self.meters
        there = site_along_breath(lesion, site, old, new)
        if not (there and (left := self.carry(there))):
            return site
        itself = MaskIndex([lesion])
        return site if new.residual(left, itself, itself).visible else there

    def _in_view(self, mask: Mask, of_baseline: bool) -> bool:
        """Whether most of a mask of one scan lies in the other's field of view."""
        found = self.deformation
        there, other = (
            (found.to_follow_up, self.follow_up)
            if of_baseline
            else (found.to_baseline, self.baseline)
        )
        index = np.rint(other.grid.to_index(there(mask.points)))
        return bool(((index >= 0) & (index < other.grid.shape)).all(axis=1).mean() >= _IN_VIEW)


def _organ_map(image: Image) -> Image:
    body_map = body_map_of(image)
    values = np.full(body_map.lattice.shape, _BODY_VALUE, np.float32)
    for name, value in _ORGAN_VALUES.items():
        values[body_map.is_class(name)] = value
    return Image(values, body_map.lattice.grid)
