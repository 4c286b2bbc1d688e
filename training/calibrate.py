"""Sets two numbers on validation scans: where the boundary lies, and how wide the interval is."""

import numpy as np

from training.evaluate import each, grade
from training.examples import Example
from training.export import export
from training.network import Network

_SMALL_ML = (1, 6)
_TRIAL_OFFSET = 0.4


def calibrated(trained: Network, examples: list[Example]) -> bytes:
    """The model whose small lesions have no mean bias, and whose intervals hold 90%.

    An offset to the logits moves a doubtful boundary, and hardly moves a clear one. A cold wall
    cannot be seen on a small insert, so inserts read small and tumours large: they count alike.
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
    for _ in range(2):  # the factor leaves the scanner's share of the interval as it is
        grades = each(grade, export(trained, interval, offset), examples)
        interval *= float(np.quantile([g.miss for g in grades if g.miss is not None], 0.9))
    print(f"Bias {plain:.1f}%: offset {offset:.2f}, interval {interval:.2f}", flush=True)
    return export(trained, interval, offset)
