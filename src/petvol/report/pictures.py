"""The slice renderer: values become a PNG of a pixel per voxel, and a mask becomes an SVG path."""

import base64
import io
import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Bitmap

from petvol.core import Bools, Floats, Image, Mask, Unit

ColourMap = Literal["inverse", "hot", "grey"]

_RAMP = np.linspace(0, 1, 256)[:, None]
_COLOUR_MAPS = {"inverse": 1 - _RAMP, "hot": 3 * _RAMP - (0, 1, 2), "grey": _RAMP}
_PALETTES = {
    name: np.rint(255 * np.clip(rgb * np.ones(3), 0, 1)).astype(np.uint8)
    for name, rgb in _COLOUR_MAPS.items()
}
_DEFAULT_TOP_SUV = 6.0


def png(values: Floats, low: float, top: float, colours: ColourMap = "inverse") -> bytes:
    """A picture in which `low` and `top` take the two ends of the colour map."""
    bitmap = Bitmap.fromarray(_levels(values, low, top))
    bitmap.putpalette(_PALETTES[colours].tobytes())
    buffer = io.BytesIO()
    bitmap.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def to_rgb(values: Floats, low: float, top: float, colours: ColourMap) -> Floats:
    """Apply a colour map. The result has a last axis of red, green and blue, from 0 to 255."""
    palette: Floats = _PALETTES[colours].astype(np.float32)
    return palette[_levels(values, low, top)]


def jpeg(picture: Floats) -> bytes:
    """A picture in full colour, which as a PNG would be four times as large."""
    buffer = io.BytesIO()
    Bitmap.fromarray(np.rint(picture).astype(np.uint8)).save(buffer, "JPEG", quality=92)
    return buffer.getvalue()


def _levels(values: Floats, low: float, top: float) -> NDArray[np.uint8]:
    levels: Floats = (np.clip(values, low, top) - low) / max(top - low, 1e-30) * 255 + 0.5
    return levels.astype(np.uint8)


def data_uri(content: bytes, mime: str = "image/png") -> str:
    return f"data:{mime};base64,{base64.b64encode(content).decode('ascii')}"


def edge_path(inside: Bools, top: int = 0, left: int = 0) -> str:
    """An SVG path along the pixel edges of `inside`, whose corner is at (`top`, `left`)."""
    padded = np.pad(inside, 1)
    across = _runs(padded[1:, 1:-1] != padded[:-1, 1:-1])
    down = _runs((padded[1:-1, 1:] != padded[1:-1, :-1]).T)
    return "".join(
        [f"M{left + start} {top + row}h{length}" for row, start, length in across]
        + [f"M{left + column} {top + start}v{length}" for column, start, length in down]
    )


def slice_path(mask: Mask, axis: int, index: int) -> str:
    """The outline of an upright mask on one slice; empty if the slice misses it."""
    span = mask.window[axis]
    if not span.start <= index < span.stop:
        return ""
    top, left = (other.start for i, other in enumerate(mask.window) if i != axis)
    return edge_path(np.moveaxis(mask.block, axis, 0)[index - span.start], top, left)


def slice_area(mask: Mask, axis: int, index: int) -> str:
    """An SVG path that fills an upright mask on one of its slices."""
    top, left = (span.start for i, span in enumerate(mask.window) if i != axis)
    runs = _runs(np.moveaxis(mask.block, axis, 0)[index - mask.window[axis].start])
    return "".join(f"M{left + start} {top + row}h{n}v1h-{n}z" for row, start, n in runs)


def default_top(image: Image) -> float:
    """The default top of the colour map: SUV 6, or for other units the 99.9th percentile."""
    if image.unit.is_suv and image.unit != Unit.SUV_BSA:
        return _DEFAULT_TOP_SUV
    step = math.ceil((image.array.size / 1e5) ** (1 / 3))
    return round_up(float(np.percentile(image.array[::step, ::step, ::step], 99.9)))


def round_up(value: float) -> float:
    """Round up to a number that suits the end of a scale, such as 1.5, 4 or 80."""
    if not 0 < value < math.inf:
        return 1.0
    decade = 10.0 ** math.floor(math.log10(value))
    return next(n * decade for n in (1, 1.5, 2, 3, 4, 5, 6, 8, 10, 15) if n * decade >= value)


def _runs(lines: Bools) -> list[tuple[int, int, int]]:
    """The line, start and length of each stretch of true values."""
    line, change = np.nonzero(np.diff(lines, axis=1, prepend=False, append=False))
    lengths = change[1::2] - change[::2]
    return list(zip(line[::2].tolist(), change[::2].tolist(), lengths.tolist(), strict=True))
