"""Calibrates the edge's offset and the interval's width on validation scans."""

import numpy as np

from training.localiser.evaluate import each, grade
from training.localiser.examples import Example
from training.localiser.export import export
from training.localiser.network import UNet

_SMALL_ML = (1, 6)
_TRIAL_OFFSET = 0.4


def calibrated(trained: UNet, examples: list[Example]) -> bytes:
    """The exported model, with no mean bias on small lesions and with intervals that cover 90%.

    An offset to the logits moves an uncertain edge, and hardly moves a clear one. Small phantom
    inserts read small, because their cold wall is invisible, and tumours large. Both weigh equally.
    """
    small = [e for e in examples if _SMALL_ML[0] <= e.labels[0].volume_ml < _SMALL_ML[1]]

    def bias(offset: float) -> float:
        found = [g for g in each(grade, export(trained, offset=offset), small) if g.ce < 100]
        insert = np.array([g.example.labels[0].kind == "insert" for g in found])
        biases = np.array([g.bias for g in found])
        return float(biases[insert].mean() + biases[~insert].mean()) / 2

    plain, moved = bias(0), bias(_TRIAL_OFFSET)
    offset = _TRIAL_OFFSET * plain / (plain - moved)
    interval = 1.0
    for _ in range(2):  # twice, since the factor does not scale the scanner's share of the interval
        grades = each(grade, export(trained, interval, offset), examples)
        interval *= float(np.quantile([g.miss for g in grades if g.miss is not None], 0.9))
    print(f"Bias {plain:.1f}%: offset {offset:.2f}, interval {interval:.2f}", flush=True)
    return export(trained, interval, offset)
