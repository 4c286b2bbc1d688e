"""Tracing and filling polygons. Points are (row, column), with pixel centres at whole numbers."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from petvol.core import Bools, Doubles, Ints

_EAST, _SOUTH, _WEST, _NORTH = range(4)


def outlines(pixels: Bools) -> tuple[Doubles, list[int]]:
    """One polygon along pixel edges for each 4-connected piece, with a keyhole to each hole.

    Returns their corners, one polygon after the other, and how many each has.
    """
    padded = np.pad(pixels, 1)
    north_west, north_east = padded[:-1, :-1], padded[:-1, 1:]
    south_west, south_east = padded[1:, :-1], padded[1:, 1:]
    # The edges that leave each pixel corner with the inside on their right, as bits.
    leaving = (
        (south_east > north_east) << _EAST
        | (south_west > south_east) << _SOUTH
        | (north_west > south_west) << _WEST
        | (north_east > north_west) << _NORTH
    )
    width, corners = leaving.shape[1], np.flatnonzero(leaving)
    exits = dict(zip(corners.tolist(), leaving.ravel()[corners].tolist(), strict=True))
    loops = _walk(exits.copy(), width)
    if holes := [loop[0] for loop in loops if loop[1] - loop[0] >= width]:
        for corner in holes:
            _cut_keyhole(exits, corner, width)
        loops = _walk(exits, width)
    turns = np.fromiter(chain.from_iterable(loops), np.intp)
    return np.column_stack(np.divmod(turns, width)) - 0.5, list(map(len, loops))


def _cut_keyhole(exits: dict[int, int], corner: int, width: int) -> None:
    """Join a hole's top left corner to the boundary above it, by edges both ways."""
    while True:
        exits[corner] |= 1 << _NORTH
        corner -= width
        reached = corner in exits
        exits[corner] = exits.get(corner, 0) | 1 << _SOUTH
        if reached:
            return


def _walk(exits: dict[int, int], width: int) -> list[list[int]]:
    """Join edges into loops, turning right at junctions. Each loop starts at its top left."""
    steps, loops = (1, width, -1, -width), []
    for start in sorted(exits):
        while exits[start]:
            heading = _EAST if exits[start] & 1 << _EAST else _SOUTH
            corner, loop = start, [start]
            while True:
                exits[corner] ^= 1 << heading
                corner += steps[heading]
                if corner == start:
                    break
                if exits[corner] >> (right := (heading + 1) % 4) & 1:
                    heading = right
                elif exits[corner] >> heading & 1:
                    continue
                else:
                    heading = (heading - 1) % 4
                loop.append(corner)
            loops.append(loop)
    return loops


def fill(polygons: Sequence[Doubles], shape: tuple[int, ...]) -> Bools:
    """The pixels whose centres lie inside an odd number of the polygons."""
    rows, columns = shape
    _, row, column = crossings(*edges(polygons), rows)
    flips = np.zeros((rows, columns + 1), dtype=bool)
    np.logical_xor.at(flips, (row, np.ceil(column).clip(0, columns).astype(int)), True)
    return np.logical_xor.accumulate(flips[:, :-1], axis=1)


def edges(polygons: Sequence[Doubles]) -> tuple[Doubles, Doubles]:
    """The start and the end of every edge."""
    ends = [part for polygon in polygons for part in (polygon[1:], polygon[:1])]
    return np.concatenate(polygons), np.concatenate(ends)


def crossings(start: Doubles, end: Doubles, rows: int) -> tuple[Ints, Ints, Doubles]:
    """The edge, the row and the column of each place where an edge crosses a row of centres."""
    one, other = (np.ceil(point[:, 0]).clip(0, rows).astype(int) for point in (start, end))
    first, counts = np.minimum(one, other), np.abs(one - other)
    edge = np.repeat(np.arange(len(start)), counts)
    row = np.arange(len(edge)) + (first + counts - counts.cumsum())[edge]
    rise, run = (end - start)[edge].T
    return edge, row, start[edge, 1] + (row - start[edge, 0]) * run / rise
