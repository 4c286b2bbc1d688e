"""Training batches: random looks at the examples, of the kinds that `fraction` takes."""

import numpy as np
import torch
from torch import Tensor

from petvol.methods.fraction.view import FINEST_MM, WIDE_MM, Frame, rulers, sizes
from training.examples import LATTICE
from training.layers import EVERYWHERE
from training.pool import Pool
from training.protocols import MOST_VOXELS

_FITTED, _ROUGH, _WIDE, _BACKGROUND, _WIDE_BACKGROUND = range(5)
_ODDS = np.array(
    [
        [0.76, 0.15, 0.025, 0.055, 0.01],  # the lesion of a narrow field
        [0.40, 0.15, 0.30, 0.05, 0.10],  # the main lesion of a wide field
        [0, 0, 0.85, 0, 0.15],  # its other lesions, which are painted too coarsely for more
    ]
)
_WEIGHTS = np.array([1, 0.3, 0.3, 0, 0])


def plan(rng: np.random.Generator, lesions: np.ndarray) -> dict[str, Tensor]:
    """A random look at each lesion: all of a batch but its volumes, which `batch` adds.

    A third of the lesions get a second look of the same kind, so the last quarter twins the first.
    """
    odds = _ODDS[lesions["wide"].astype(int) + ~lesions["main"]]
    look = (rng.random((len(lesions), 1)) > odds.cumsum(axis=1)[:, :-1]).sum(axis=1)
    look[(look >= _BACKGROUND) & ~lesions["has_background"]] = _WIDE
    count = len(look) * 4 // 3
    twinned = np.arange(count) % len(look)
    lesions, look = lesions[twinned], look[twinned]
    image = lesions["image"]
    frame, marker = _place(rng, lesions, look)
    marker = marker.clip(0, (image["shape"] - 1) * image["step"])

    flips = rng.random((count, 3, 1)) < 0.5
    nodes = np.where(flips, frame.nodes[..., ::-1], frame.nodes)
    marks = rulers(frame, marker, image["step"], image["shape"])
    # Truth lies between the nodes, so that the network learns to be interpolated.
    between = rng.random((count, 3))
    places = {"image": nodes, "depth": nodes[..., :-1] + between[..., None] * np.diff(nodes)}
    numbers = {
        "rulers": np.where(flips[..., None], marks[..., ::-1], marks),
        "sizes": sizes(frame, image["step"]),
        "between": between,
        "image width": np.maximum(1, frame.spacing / image["step"]),
        "depth width": np.ones((count, 3)),
        "ramp": 0.35 * frame.spacing.mean(axis=1),
        "mean": lesions["mean"],
        "nodes": 1000 * lesions["volume_ml"] / frame.spacing.prod(axis=1),
        "present": look < _BACKGROUND,
        "fitted": look == _FITTED,
        "weight": _WEIGHTS[look],
    }
    layouts = {}
    for name, at in places.items():
        volume = lesions[name]
        numbers[f"{name} index"] = (at - volume["origin"][..., None]) / volume["step"][..., None]
        layouts[f"{name} layout"] = np.column_stack([volume["start"], volume["shape"]])
    arrays = {name: values.astype(np.float32) for name, values in numbers.items()} | layouts
    return {name: torch.from_numpy(values) for name, values in arrays.items()}


def batch(pool: Pool, looks: dict[str, Tensor]) -> dict[str, Tensor]:
    """The planned looks with their uptake and truth. In half of them, rows and columns swap."""
    uptake, depth = (
        pool.resample(*(looks[f"{name} {part}"] for part in ("layout", "index", "width")), side)
        for name, side in (("image", MOST_VOXELS), ("depth", LATTICE))
    )
    truth = (0.5 + depth / looks["ramp"][EVERYWHERE]).clamp(0, 1)
    result = looks | {"uptake": uptake / looks["mean"][EVERYWHERE], "truth": truth}
    for name in ("uptake", "truth"):
        kept, swapped = result[name].chunk(2)
        result[name] = torch.cat([kept, swapped.mT])
    for name in ("rulers", "sizes", "between"):
        kept, swapped = result[name].chunk(2)
        result[name] = torch.cat([kept, torch.cat([swapped[:, :1], swapped[:, 1:].flip(1)], 1)])
    return result


def _place(
    rng: np.random.Generator, lesions: np.ndarray, look: np.ndarray
) -> tuple[Frame, np.ndarray]:
    """Frames and markers, as far from the truth as earlier looks may leave them."""
    count, look = len(lesions), look[:, None]
    centre, half, one = lesions["centre"], lesions["half_extent"], (count, 1)
    longest = half.max(axis=1, keepdims=True)

    def chance(share: float) -> np.ndarray:
        return rng.random(one) < share

    def scaled(mean: float, spread: float, stretch: float) -> np.ndarray:
        return half * np.exp(rng.normal(mean, spread, one) + rng.normal(0, stretch, half.shape))

    present = look < _BACKGROUND
    clicks = np.where(present[..., None], lesions["clicks"], lesions["background_clicks"])
    click = clicks[range(count), rng.integers(clicks.shape[1], size=count)]
    click = click + rng.uniform(-0.5, 0.5, half.shape) * lesions["image"]["step"]

    # Loosely fitted: a network that could read the answer off the frame would confirm any guess.
    fitted = Frame.around(centre + rng.normal(0, 0.6 + 0.17 * half), scaled(0.06, 0.19, 0.08))
    guess = scaled(0.08, 0.4, 0.12)
    aim = click + present * rng.random(one) ** 0.5 * (centre - click) + rng.normal(0, 0.25 * guess)
    rough = Frame.around(aim, guess)
    reach = 12 * rough.spacing
    # Where an earlier look took a whole organ or limb for the lesion.
    loose = rng.uniform(np.clip(longest / 12, 3, 7), WIDE_MM + 1)

    wide = (look == _WIDE) | (look == _WIDE_BACKGROUND)
    choices = [
        (look == _FITTED, fitted.centre, fitted.spacing),
        (wide & chance(0.7), click, WIDE_MM),
        (wide, click + rng.uniform(-8, 8, half.shape) * loose, loose),
        (chance(0.45) & (~present | (longest < 28)), click, FINEST_MM),
        (~wide, rough.centre.clip(click - reach, click + reach), rough.spacing),
    ]
    when, centres, spacings = zip(*choices, strict=True)
    settled = (look == _FITTED) & lesions["holds_centre"][:, None] & chance(0.65)
    marker = np.where(settled, fitted.centre, click)
    return Frame(np.select(when, centres), np.select(when, spacings)), marker
