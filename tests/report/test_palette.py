"""The contours' colours, as readers with and without full colour vision see them."""

from itertools import combinations

import numpy as np
from matplotlib.colors import to_rgb
from skimage.color import deltaE_ciede2000, rgb2lab

from petvol.methods import METHOD_NAMES
from petvol.report.palette import COLOURS, LINES

# Machado, Oliveira and Fernandes 2009, on linear RGB: protanopia, deuteranopia and tritanopia.
DICHROMATS = (
    [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
)


def difference(pair, vision):
    linear = np.array([to_rgb(colour) for colour in pair]) ** 2.2
    return deltaE_ciede2000(*rgb2lab((linear @ np.transpose(vision)).clip(0, 1) ** (1 / 2.2)))


def test_all_methods_and_the_lesion_itself_can_be_told_apart():
    assert len(COLOURS) > len(METHOD_NAMES)
    for pair in combinations(COLOURS, 2):
        same_line = LINES[pair[0]] == LINES[pair[1]]
        for vision in (np.eye(3), *DICHROMATS * same_line):
            assert difference(pair, vision) > 10, pair
