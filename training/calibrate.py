"""Sets two numbers on validation scans: where the boundary lies, and how wide the interval is."""

import numpy as np

from petvol.methods.fraction.network import Network
from training import network
from training.evaluate import grade
from training.examples import Example
from training.export import export

_LAPLACE_90 = 2.3  # the 90% point of the law that the network was taught
_SMALL_ML = (1, 6)
_TRIAL_OFFSET = 0.5


def calibrated(trained: network.Network, examples: list[Example]) -> bytes:
    """The model whose small lesions have no median bias, and whose intervals hold 90%.

    An offset to the logits moves a doubtful boundary, and hardly moves a clear one.
    """
    small = [e for e in examples if _SMALL_ML[0] <= e.labels[0].volume_ml < _SMALL_ML[1]]

    def bias(offset: float) -> float:
        model = Network(export(trained, _LAPLACE_90, offset))
        return float(np.median([grade(model, example).bias for example in small]))

    plain, moved = bias(0), bias(_TRIAL_OFFSET)
    offset = _TRIAL_OFFSET * plain / (plain - moved)
    model = Network(export(trained, _LAPLACE_90, offset))
    misses = [g.miss for g in (grade(model, example) for example in examples) if g.miss is not None]
    interval = _LAPLACE_90 * float(np.quantile(misses, 0.9))
    print(f"Bias {plain:.1f}%: offset {offset:.2f}, interval {interval:.2f}", flush=True)
    return export(trained, interval, offset)
