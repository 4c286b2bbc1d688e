"""IBSI's sphericity, from the marching-cubes mesh of a mask.

The mesh is never built. Each cell of 2x2x2 voxels holds one of 256 pieces of surface, so the
mesh's area and volume are sums over a table of those pieces.
"""

from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from petvol.core import Bools, Doubles, Ints, Mask
from petvol.measurement.peak import Steps

_CORNERS = np.array(list(product((0, 1), repeat=3)))
_FACES = ((0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3))
"""The corners of each face of a cell, in the same sense of rotation when seen from outside."""
_PATTERNS = 256

_Edge = tuple[int, int]
"""An edge of a cell that the surface crosses: its corner inside the mask, and its other corner."""


class _Triangles(NamedTuple):
    """The triangles of all the pieces, in units of voxels."""

    patterns: Ints
    normals: Doubles
    """Each is as long as its triangle's area, times the share for which the triangle counts."""
    heights: Doubles
    """The position of each triangle's centroid along the first axis."""


def sphericity(mask: Mask) -> float:
    """The area of a sphere of the mesh's volume, over the mesh's area. The mask is not empty."""
    areas, shadows, volumes = _pieces(tuple(map(tuple, mask.grid.affine[:3, :3].tolist())))
    patterns, layers = _surface_cells(mask.block)
    # By the divergence theorem, the volume is the sum of the columns under the triangles.
    voxels = abs(volumes[patterns].sum() + shadows[patterns] @ layers)
    volume_mm3 = voxels * mask.grid.voxel_ml * 1000
    return float(np.cbrt(36 * np.pi * volume_mm3**2) / areas[patterns].sum())


def _surface_cells(inside: Bools) -> tuple[Ints, Ints]:
    """The pattern of each cell that the surface crosses, and the cell's index along axis 0.

    A pattern has a bit for each of `_CORNERS`, which is set if that voxel is in the mask.
    """
    padded = np.zeros([n + 2 for n in inside.shape], np.uint8)
    padded[1:-1, 1:-1, 1:-1] = inside
    cells = padded.ravel()  # the padding keeps rows apart
    for stride, factor in zip(padded.strides[::-1], (2, 4, 16), strict=True):
        cells = cells[:-stride] + cells[stride:] * np.uint8(factor)
    crossed = np.flatnonzero((cells != 0) & (cells != _PATTERNS - 1))
    return cells[crossed].astype(np.intp), crossed // padded.strides[0]


@lru_cache(maxsize=16)
def _pieces(steps: Steps) -> list[Doubles]:
    """By pattern: the area in mm², its signed shadow along axis 0, and the volume under it."""
    patterns, normals, heights = _triangles()
    areas = np.linalg.norm(normals @ np.linalg.inv(steps), axis=1) * abs(np.linalg.det(steps))
    return [
        np.bincount(patterns, weights, _PATTERNS).astype(np.float64)
        for weights in (areas, normals[:, 0], normals[:, 0] * heights)
    ]


@cache
def _triangles() -> _Triangles:
    """Cut each polygon into the fan of triangles of greatest area, as marching cubes' tables do.

    Where several fans tie, each counts for an equal share, so that a flip changes nothing.
    """
    polygons = [(pattern, each) for pattern in range(_PATTERNS) for each in _polygons(pattern)]
    parts = []
    for sides in {len(polygon) for _, polygon in polygons}:
        patterns, edges = zip(*(each for each in polygons if len(each[1]) == sides), strict=True)
        vertices = _CORNERS[np.array(edges)].mean(axis=2)
        fans = vertices[:, np.add.outer(range(sides), range(sides)) % sides]
        apex, first, second = fans[:, :, :1], fans[:, :, 1:-1], fans[:, :, 2:]
        normals = np.cross(first - apex, second - apex) / 2
        areas = np.linalg.norm(normals, axis=3).sum(axis=2)
        greatest = areas > areas.max(axis=1, keepdims=True) - 1e-9
        normals *= (greatest / greatest.sum(axis=1, keepdims=True))[..., None, None]
        heights = (apex + first + second)[..., 0].ravel() / 3
        parts.append((np.repeat(patterns, sides * (sides - 2)), normals.reshape(-1, 3), heights))
    return _Triangles(*map(np.concatenate, zip(*parts, strict=True)))


def _polygons(pattern: int) -> Iterator[list[_Edge]]:
    """The closed outlines of the surface on a cell's faces. A vertex is the middle of an edge."""
    following: dict[_Edge, _Edge] = {}
    for face in _FACES:
        edges = zip(face, face[1:] + face[:1], strict=True)
        crossed = [(a, b) for a, b in edges if (pattern >> a ^ pattern >> b) & 1]
        for n, (a, b) in enumerate(crossed):
            if pattern >> a & 1:
                following[a, b] = crossed[n - 1][::-1]
    while following:
        polygon = [next(iter(following))]
        while (edge := following.pop(polygon[-1])) != polygon[0]:
            polygon.append(edge)
        yield polygon
