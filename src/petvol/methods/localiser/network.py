"""Runs the trained network on ONNX Runtime."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from threading import Lock
from typing import Self

import numpy as np

from petvol.core import Doubles, Floats
from petvol.methods.localiser.view import STEPS, View

WEIGHTS = "weights.onnx"
INPUTS = ("uptake", "marks", "rulers", "sizes")
_DONE_ON_EXPORT = ("CommonSubexpressionElimination", "ConstantSharing", "TransposeOptimizer")
_LOADING = Lock()


@dataclass(frozen=True, eq=False)
class Answer:
    """To a click or a box, or else to a rough outline. Logits are each node's log odds."""

    proposals: Floats
    """The logits of a few things that the click could mean."""
    likelihoods: Doubles
    """Of each, if there is a lesion."""
    present: float
    """The log odds that there is one."""
    refined: Floats
    """The logits of the lesion that was roughly outlined."""
    below: float
    above: float
    """How far its volume's 90% interval reaches each way, in natural logarithms."""
    recovery: float
    """Its true mean uptake over the image's mean in it."""

    def averaged(self, other: "Answer") -> "Answer":
        return Answer(
            *((a + b) / 2 for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )


class Network:
    def __init__(self, model: bytes) -> None:
        import onnxruntime  # slow to import, and most commands outline nothing

        onnxruntime.disable_telemetry_events()  # in case it was imported before petvol
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # its layers are too small to gain from more
        options.enable_mem_reuse = False  # a planned buffer for each tensor is faster
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            model, options, ["CPUExecutionProvider"], disabled_optimizers=_DONE_ON_EXPORT
        )
        self._interval = float(self._session.get_modelmeta().custom_metadata_map["interval"])

    @classmethod
    def shipped(cls) -> Self:
        """Loaded once, however many threads ask. They may all use it at the same time."""
        with _LOADING:
            return cls._loaded()

    @classmethod
    @cache
    def _loaded(cls) -> Self:
        return cls(files(__package__).joinpath(WEIGHTS).read_bytes())

    def answer(self, view: View, *, mirrored: bool = False) -> Answer:
        """With `mirrored`, a second opinion from the view's mirror image through its centre.

        The view is first turned so that its brighter side always faces the same way, so a
        mirrored image gets the mirrored answer.
        """
        level = np.sqrt(np.maximum(view.uptake, 0)) * view.valid
        brightness = level - level.mean()
        profiles = (brightness.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1)))
        flipped = np.array([profile @ STEPS**5 > 0 for profile in profiles]) ^ mirrored
        axes = tuple((np.flatnonzero(flipped) - 3).tolist())
        rulers = np.where(flipped[:, None, None], view.rulers[..., ::-1], view.rulers)
        inputs = np.flip(view.uptake, axes), np.flip(view.marks, axes), rulers, view.sizes
        feed = {k: np.ascontiguousarray(v)[None] for k, v in zip(INPUTS, inputs, strict=True)}
        (nodes,), (verdict,) = self._session.run(None, feed)
        logits = np.ascontiguousarray(np.flip(nodes, axes))
        below, above, recovery = np.exp(verdict[1:4]).tolist()
        odds = np.exp(verdict[4:] - verdict[4:].max(), dtype=np.float64)
        reach = self._interval * below, self._interval * above
        return Answer(logits[1:], odds / odds.sum(), float(verdict[0]), logits[0], *reach, recovery)
