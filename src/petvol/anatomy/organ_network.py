"""What the organ network takes and gives. Its training shares these definitions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import scipy

from petvol.core import Floats
from petvol.core.separable import gaussian, transform
from petvol.models.runtime import shipped_session

Tracer = Literal["FDG", "PSMA"]

WEIGHTS = Path(__file__).parents[1] / "models" / "organs.onnx"
VOXEL_MM = 5.0
"""The voxels of the input and of the lesion output. The anatomy output's are twice as large."""
BLOCK = 16
"""Each side of the input is a multiple of this many voxels."""
MAYBE_LESION = 0.2
"""Uptake with a higher probability of lesion than this is not taken for healthy tissue."""
TRACER_CODES: dict[Tracer | None, float] = {"FDG": -1, None: 0, "PSMA": 1}

CLASSES = (
    "other",
    "brain",
    "eye",
    "lacrimal gland",
    "salivary gland",
    "mouth and nose",
    "tonsil",
    "larynx",
    "thyroid",
    "oesophagus",
    "right lung",
    "left lung",
    "heart",
    "aorta",
    "liver",
    "gallbladder",
    "spleen",
    "stomach",
    "bowel",
    "kidney",
    "ureter",
    "bladder",
    "prostate",
    "uterus",
    "testis",
    "breast",
    "bone",
    "muscle",
    "brown fat",
    "injection site",
    "nodes above the diaphragm",
    "nodes below the diaphragm",
)
"""The anatomy output's channels. Inside a lesion, the class is that of the lesion's site."""


@dataclass(frozen=True, eq=False)
class Prediction:
    """The probability of each of `CLASSES` in blocks of 2x2x2 voxels, and of lesion in voxels."""

    anatomy: Floats
    lesion: Floats


def tissue_level(array: Floats) -> float:
    """The typical value of soft tissue, which is about SUV 0.6; 0 if the image is empty.

    It is the median of the voxels that exceed a third of it. The search starts at the value below
    which a fifth of the activity lies, so that it settles neither on the air nor on a hot organ.
    """
    values = np.sort(array[::2, ::2, ::2], axis=None)
    values = values[np.searchsorted(values, 0, side="right") :]
    if not values.size:
        return 0.0
    activity = np.cumsum(values, dtype=np.float64)
    level = values[np.searchsorted(activity, 0.2 * activity[-1])]
    for _ in range(20):
        level = values[(np.searchsorted(values, level / 3) + values.size - 1) // 2]
    return float(level)


def encode(relative: Floats) -> Floats:
    """The network's two input channels, from uptake relative to `tissue_level`.

    They are the logarithms of the uptake and of its contrast with its surroundings. Outside the
    scan both are 0.
    """
    around = transform(relative, [gaussian(count, VOXEL_MM, 28, 2.5) for count in relative.shape])
    return np.stack([np.log(relative + 0.2), 4 * np.log((relative + 1) / (around + 1))])


def run_network(relative: Floats, tracer: Tracer | None, session: Any = None) -> Prediction:
    """Runs the shipped network, or the one in `session`, on an upright scan of any shape."""
    missing = -np.array(relative.shape) % BLOCK
    before = (missing + 1) // 4 * 2  # even, so that the blocks of 2x2x2 start at the first voxel
    encoded = np.pad(encode(relative), [(0, 0), *zip(before, missing - before, strict=True)])
    code = np.full((1, 1, 1, 1, 1), TRACER_CODES[tracer], dtype=np.float32)
    session = session or shipped_session("organs", keep_memory=False)
    anatomy, lesion = session.run(["anatomy", "lesion"], {"image": encoded[None], "tracer": code})
    after = before + relative.shape
    anatomy = anatomy[0, :, *map(slice, before // 2, (after + 1) // 2)]
    anatomy = anatomy - anatomy.max(axis=0)
    np.exp(anatomy, out=anatomy)  # SciPy's softmax would hold two more copies
    anatomy /= anatomy.sum(axis=0)
    return Prediction(anatomy, scipy.special.expit(lesion[0, 0, *map(slice, before, after)]))
