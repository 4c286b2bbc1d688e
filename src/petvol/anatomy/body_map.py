"""Which anatomy lies where in a scan, and which uptake is lesion."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import scipy  # loads each of its modules on first use, so a click does not wait for them
from numpy.typing import NDArray

from petvol.anatomy import organ_network
from petvol.anatomy.basins import follow, uphill
from petvol.anatomy.foci import reconsider_foci
from petvol.anatomy.lattice import Lattice, interpolate
from petvol.anatomy.organ_names import merge_organs
from petvol.anatomy.organ_network import BLOCK, CLASSES, VOXEL_MM, Prediction, Tracer
from petvol.core import Bools, Floats, Image, Mask, PetvolError, Window

CONNECTED = np.ones((3, 3, 3), dtype=bool)
VOXEL_ML = VOXEL_MM**3 / 1000

ORGANS = (
    "brain",
    "lacrimal gland",
    "salivary gland",
    "right lung",
    "left lung",
    "heart",
    "liver",
    "spleen",
    "kidney",
    "bladder",
)
"""The organs that the network outlines well enough to return as masks."""

_SINGLE_ORGANS = ("brain", "heart", "liver", "spleen", "bladder")
_TAKEN_AS_NORMAL = ("brain", "lacrimal gland", "salivary gland", "heart", "kidney", "bladder")
"""All uptake inside a user's mask of one of these organs is normal."""
_GLANDS, _GLAND_EDGE = ("lacrimal gland", "salivary gland"), 0.3
"""The network draws these too large, so they are cut back to this share of their high uptake."""
_SPILL_VOXELS = 3
_HOT_BRAIN = 4
_TELLING_ORGANS: list[tuple[str, float, Tracer]] = [
    ("brain", _HOT_BRAIN, "FDG"),
    ("kidney", 14, "PSMA"),
    ("salivary gland", 10, "PSMA"),
]
"""An organ, and the uptake relative to soft tissue above which it shows the tracer."""
_SURE = 0.9
"""An organ is present only where the network gives some voxel of it a higher probability."""
_USUAL_FIT, _BETTER_FIT = 0.75, 0.05
"""The mean confidence in the liver and spleen is about 0.8, and about 0.65 if they are swapped."""
_SWAP_LUNGS = np.arange(len(CLASSES), dtype=np.uint8)
_LUNGS = [CLASSES.index("right lung"), CLASSES.index("left lung")]
_SWAP_LUNGS[_LUNGS] = _LUNGS[::-1]


@dataclass(frozen=True, eq=False)
class BodyMap:
    """What the organ network saw in one scan. `map_body` makes it.

    Attributes
    ----------
    tracer
        `"FDG"` or `"PSMA"`: as given, or else as judged from the brain, kidneys or salivary glands.
    lattice
        The voxels of 5 mm on which the arrays lie. `lattice.scan` is the scan's own grid.
    uptake
        The scan, relative to its soft tissue.
    classes, confidence
        The most probable anatomy, as an index into `organ_network.CLASSES`, and its probability.
    lesion
        The probability that most of a voxel's uptake comes from a lesion.
    given
        The user's own masks that replace the network's organs, by petvol's names.
    mirrored
        Whether the liver lies on the left, as on a mirrored scan or with situs inversus. The lungs
        are still named by the scan's coordinates.
    """

    tracer: Tracer
    lattice: Lattice
    uptake: Floats = field(repr=False)
    classes: NDArray[np.uint8] = field(repr=False)
    confidence: Floats = field(repr=False)
    lesion: Floats = field(repr=False)
    given: Mapping[str, Mask] = field(default_factory=dict)
    mirrored: bool = False

    def organs(self) -> dict[str, Mask]:
        """The organs that are present, on the scan's grid, with the user's own among them."""
        found = {name: self._outline(name) for name in ORGANS if name not in self.given}
        return {name: mask for name, mask in {**found, **self.given}.items() if mask}

    def with_organs(self, masks: Mapping[str, Mask]) -> "BodyMap":
        """A map in which the user's masks replace the network's organs of the same kind.

        Parameters
        ----------
        masks
            On the scan's grid, with the names of TotalSegmentator, MOOSE or petvol. Masks of other
            structures are ignored.

        Raises
        ------
        PetvolError
            If no name is known, or a mask is on another grid.
        """
        given = merge_organs(masks, self.lattice.scan)
        classes, confidence, lesion = (
            self.classes.copy(),
            self.confidence.copy(),
            self.lesion.copy(),
        )
        replaced = np.isin(classes, [CLASSES.index(name) for name in given if name in ORGANS])
        classes[replaced], confidence[replaced] = 0, 0
        for name, mask in given.items():
            inside = self._on_lattice(mask)
            classes[inside], confidence[inside] = CLASSES.index(name), 1
            if name in _TAKEN_AS_NORMAL:
                self._clear_lesion(lesion, inside)
        given = {**self.given, **given}
        return replace(self, classes=classes, confidence=confidence, lesion=lesion, given=given)

    def is_class(self, name: str) -> Bools:
        """The lattice's voxels of one class, without the pieces that are in doubt."""
        return np.asarray((self.classes == CLASSES.index(name)) & (self.confidence > 0))

    def sample(self, mask: Mask) -> tuple[NDArray[np.uint8], Floats, Floats]:
        """`classes`, `confidence` and `lesion` at each voxel of a mask on the scan's grid.

        The edges of the user's own organs are exact here, though they are rounded on the lattice.
        """
        lattice, window, inside = self.lattice, mask.window, mask.block
        classes = lattice.nearest(self.classes, window)[inside]
        confidence = lattice.nearest(self.confidence, window)[inside]
        lesion = lattice.linear(self.lesion, window)[inside]
        for name, organ in self.given.items():
            if name in _TAKEN_AS_NORMAL:
                given = organ.over(window)[inside]
                classes[given], confidence[given], lesion[given] = CLASSES.index(name), 1, 0
        return classes, confidence, lesion

    def share(self, mask: Mask, *names: str) -> float:
        """The share of a mask's voxels that are of these classes."""
        return float(np.isin(CLASSES, names)[self.sample(mask)[0]].mean())

    def lesion_probability(self, mask: Mask) -> float:
        """The mean of `lesion` over a mask, in which its highest uptake counts most."""
        uptake = self.lattice.linear(self.uptake, mask.window)[mask.block]
        return float(np.average(self.sample(mask)[2], weights=uptake**2 + 1e-9))

    def _clear_lesion(self, lesion: Floats, organ: Bools) -> None:
        """Clears an organ, and the spill round it where the network took the organ for a lesion."""
        grid = self.lattice.grid
        if not (mask := Mask.from_array(organ, grid)):
            return
        window = grid.pad(mask.window, _SPILL_VOXELS * VOXEL_MM)
        near = scipy.ndimage.binary_dilation(organ[window], CONNECTED, _SPILL_VOXELS)
        inside, probability = organ[window][near], lesion[window][near]
        following = uphill(self.uptake[window], near, grid.spacing_mm)
        source = follow(np.where(inside, np.arange(len(inside)), following))
        spill = inside[source] & (probability[source] > 0.5)
        lesion[window][near] = np.where(inside | spill, 0, probability)

    def _outline(self, name: str) -> Mask:
        inside, lattice = self.is_class(name), self.lattice
        if name in _GLANDS and inside.any():
            inside &= self.uptake >= _GLAND_EDGE * np.quantile(self.uptake[inside], 0.9)
        if not (block := Mask.from_array(inside, lattice.grid)):
            return Mask.empty(lattice.scan)
        if not _is_filled(window := lattice.on_scan(block.window)):
            return Mask.empty(lattice.scan)
        share = interpolate(inside, lattice.positions(window))
        return Mask.from_array(share > 0.5, lattice.scan, window)

    def _on_lattice(self, mask: Mask) -> Bools:
        lattice = self.lattice
        centres = [
            np.rint(start + step * np.arange(count)).astype(np.intp) - s.start + 1
            for start, step, count, s in zip(
                lattice.start, lattice.step, lattice.shape, mask.window, strict=True
            )
        ]
        inside = np.pad(mask.block, 1)
        for axis, index in enumerate(centres):
            inside = inside.take(index, axis, mode="clip")
        return inside


def map_body(
    image: Image, *, tracer: Tracer | None = None, organs: Mapping[str, Mask] | None = None
) -> BodyMap:
    """Runs the organ network on a scan, once for all the functions that take its result.

    Parameters
    ----------
    image
        An attenuation-corrected PET of any part of a patient, in any unit proportional to uptake.
    tracer
        `"FDG"` or `"PSMA"`. Without it, the tracer is judged from the image.
    organs
        The user's own masks, as for `BodyMap.with_organs`.

    Returns
    -------
    BodyMap

    Raises
    ------
    PetvolError
        If the tracer is another, or the image is far larger than a patient.
    """
    if tracer not in organ_network.TRACER_CODES:
        raise PetvolError(f"The normal uptake of {tracer!r} is not known. Choose FDG or PSMA.")
    lattice = Lattice.covering(image.grid)
    uptake = lattice.upright(lattice.resample(image.array))
    level = organ_network.tissue_level(uptake)
    uptake = uptake / (level or 1)
    window = _around_body(uptake)
    kept = np.zeros(uptake.shape, dtype=bool)
    kept[window] = True
    lattice = lattice.crop(Mask.from_array(lattice.as_stored(kept), lattice.grid).window)
    uptake = uptake[window]

    prediction, classes, confidence = _recognise(uptake, tracer)
    mirrored = False
    if (fit := _fit(classes, confidence)) < _USUAL_FIT:
        other = _recognise(uptake[..., ::-1], tracer)
        if mirrored := fit + _BETTER_FIT < _fit(*other[1:]):
            prediction = other[0]
            classes, confidence = _SWAP_LUNGS[other[1][..., ::-1]], other[2][..., ::-1]
    across = slice(None, None, -1 if mirrored else 1)
    lesion = reconsider_foci(uptake[..., across], prediction)[..., across] * (level > 0)

    tracer = tracer or _judge_tracer(uptake, classes)
    arrays = (uptake, confidence, lesion)
    uptake, confidence, lesion = (np.ascontiguousarray(lattice.as_stored(a)) for a in arrays)
    classes = np.ascontiguousarray(lattice.as_stored(classes))
    body_map = BodyMap(tracer, lattice, uptake, classes, confidence, lesion, mirrored=mirrored)
    return body_map if organs is None else body_map.with_organs(organs)


def _recognise(
    uptake: Floats, tracer: Tracer | None
) -> tuple[Prediction, NDArray[np.uint8], Floats]:
    """The network's prediction, and each voxel's class and confidence in it."""
    prediction = organ_network.run_network(uptake, tracer)
    classes, confidence = _classify(prediction)
    cold_brain = (classes == CLASSES.index("brain")) & (uptake < _HOT_BRAIN)
    confidence[cold_brain] *= _SURE  # without uptake, a brain cannot be told from a raised arm
    _drop_doubtful_organs(classes, confidence)
    return prediction, classes, confidence


def _fit(classes: NDArray[np.uint8], confidence: Floats) -> float:
    """The mean confidence in the liver and the spleen; NaN if too little of them is seen."""
    seen = confidence[(classes == CLASSES.index("liver")) | (classes == CLASSES.index("spleen"))]
    return float(seen.mean()) if seen.size * VOXEL_ML > 100 else np.nan


def _judge_tracer(uptake: Floats, classes: NDArray[np.uint8]) -> Tracer:
    """The tracer that the first hot one of the telling organs shows, and else FDG."""
    for name, least, tracer in _TELLING_ORGANS:
        values = uptake[classes == CLASSES.index(name)]
        if values.size * VOXEL_ML > 30 and np.quantile(values, 0.6) > least:
            return tracer
    return "FDG"


def _is_filled(window: Window) -> bool:
    return all(s.stop > s.start for s in window)


def _around_body(uptake: Floats) -> Window:
    """Every slice, and the rows and columns that hold the patient, widened to whole blocks."""
    tissue = scipy.ndimage.uniform_filter(uptake[::2, ::2, ::2], 3, mode="constant") > 0.3
    window = [slice(0, len(uptake))]
    for count, others in zip(uptake.shape[1:], ((0, 2), (0, 1)), strict=True):
        used = 2 * np.flatnonzero(tissue.any(axis=others))
        first, last = used[[0, -1]] if used.size else (0, count)
        width = min(-(-(last - first + 6) // BLOCK) * BLOCK, count)
        start = int(np.clip((first + last - width) // 2, 0, count - width))
        window.append(slice(start, start + int(width)))
    return tuple(window)


def _classify(prediction: Prediction) -> tuple[NDArray[np.uint8], Floats]:
    """Each voxel's most probable class, and its probability."""
    shape = prediction.lesion.shape
    classes, confidence = np.zeros(shape, np.uint8), np.zeros(shape, np.float32)
    for index, coarse in enumerate(prediction.anatomy):
        for box in scipy.ndimage.find_objects((coarse > 0.2).view(np.uint8)):
            window = tuple(
                slice(max(2 * s.start - 1, 0), min(2 * s.stop + 1, count))
                for s, count in zip(box, shape, strict=True)
            )
            positions = [
                np.clip((np.arange(s.start, s.stop) - 0.5) / 2, 0, count - 1)
                for s, count in zip(window, coarse.shape, strict=True)
            ]
            probability = interpolate(coarse, positions)
            np.putmask(classes[window], probability > confidence[window], index)
            np.maximum(confidence[window], probability, out=confidence[window])
    return classes, confidence


def _drop_doubtful_organs(classes: NDArray[np.uint8], confidence: Floats) -> None:
    """Zeroes the confidence of pieces that are nowhere sure; clears a second liver or bladder.

    A liver with neither a lung nor a kidney in view is cleared too: it is a large, even tumour.
    """
    boxes = scipy.ndimage.find_objects(classes, len(CLASSES))
    for name in ORGANS:
        if (box := boxes[CLASSES.index(name) - 1]) is None:
            continue
        pieces, count = scipy.ndimage.label(classes[box] == CLASSES.index(name), CONNECTED)
        sure = np.bincount(pieces[confidence[box] > _SURE], minlength=count + 1)
        least = sure[1:].max() if name in _SINGLE_ORGANS else 1
        doubtful = (sure < max(least, 1))[pieces] & (pieces > 0)
        confidence[box][doubtful] = 0
        if name in _SINGLE_ORGANS:
            classes[box][doubtful] = 0
    if not any(confidence[classes == CLASSES.index(n)].any() for n in ("right lung", "kidney")):
        liver = classes == CLASSES.index("liver")
        classes[liver], confidence[liver] = 0, 0
