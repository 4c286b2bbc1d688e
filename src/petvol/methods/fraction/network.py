"""Runs the trained network on ONNX Runtime."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Self

import numpy as np
import onnxruntime

from petvol.core import Floats
from petvol.methods.fraction.view import STEPS, View

WEIGHTS = "weights.onnx"


@dataclass(frozen=True, eq=False)
class Answer:
    logits: Floats
    """For each node, the log odds that it is in the marked lesion, if there is one."""
    present: float
    """The log odds that there is one."""
    below: float
    above: float
    """How far the volume's 90% interval reaches each way, in natural logarithms."""
    recovery: float
    """The true mean uptake over the image's mean in the lesion."""


class Network:
    def __init__(self, model: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # its layers are too small to gain from more
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self._interval = float(self._session.get_modelmeta().custom_metadata_map["interval"])

    @classmethod
    @cache
    def shipped(cls) -> Self:
        return cls(files(__package__).joinpath(WEIGHTS).read_bytes())

    def answer(self, view: View, *, both_ways: bool = False) -> Answer:
        """With `both_ways`, the mean over the view and its mirror image through the centre.

        The view is first turned so that its brighter side always faces the same way, so a
        mirrored image gets the mirrored answer.
        """
        level = np.sqrt(np.maximum(view.uptake, 0)) * view.valid
        brightness = level - level.mean()
        profiles = (brightness.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1)))
        lean = np.array([profile @ STEPS**5 > 0 for profile in profiles])
        logits, verdicts = [], []
        for flipped in (lean, ~lean)[: 1 + both_ways]:
            axes = tuple(np.flatnonzero(flipped).tolist())
            inputs = {
                "uptake": np.ascontiguousarray(np.flip(view.uptake, axes)),
                "rulers": np.where(flipped[:, None, None], view.rulers[..., ::-1], view.rulers),
                "sizes": view.sizes,
            }
            nodes, verdict = self._session.run(None, {k: v[None] for k, v in inputs.items()})
            logits.append(np.flip(nodes[0], axes))
            verdicts.append(verdict[0])
        present, *logarithms = np.mean(verdicts, axis=0).tolist()
        below, above, recovery = np.exp(logarithms).tolist()
        reach = self._interval * below, self._interval * above
        return Answer(np.mean(logits, axis=0), present, *reach, recovery)
