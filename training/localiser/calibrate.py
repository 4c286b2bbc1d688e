"""Calibrates the edge's offset and the interval's width on validation scans."""

from pathlib import Path

import numpy as np

from petvol.training.examples.example import Example
from petvol.training.network.export import export
from petvol.training.network.unet import UNet
from training.localiser.evaluate import Grade, each, grade

_SMALL_ML = (1, 6)
_TRIAL_OFFSET = 0.4


def calibrated(trained: UNet, examples: list[Example], record: str, work: Path) -> bytes:
    """The exported model, with no mean bias on small lesions and with intervals that cover 90%.

    An offset to the logits moves an uncertain edge, and hardly moves a clear one. Small phantom
    inserts read small, because their cold wall is invisible, and tumours large. Both weigh equally.
    """
    small = [e for e in examples if _SMALL_ML[0] <= e.labels[0].volume_ml < _SMALL_ML[1]]

    def graded(scans: list[Example], interval: float, offset: float) -> list[Grade]:
        model = work / f"trial-{interval:.4f}-{offset:.4f}.onnx"
        model.write_bytes(export(trained, interval, offset))
        grades = each(grade, model, scans)
        model.unlink()
        return grades

    def bias(offset: float) -> float:
        found = [g for g in graded(small, 1, offset) if g.ce < 100]
        insert = np.array([g.example.labels[0].kind == "insert" for g in found])
        biases = np.array([g.bias for g in found])
        return float(biases[insert].mean() + biases[~insert].mean()) / 2

    plain, moved = bias(0), bias(_TRIAL_OFFSET)
    offset = _TRIAL_OFFSET * plain / (plain - moved)
    interval = 1.0
    for _ in range(2):  # twice, since the factor does not scale the scanner's share of the interval
        grades = graded(examples, interval, offset)
        interval *= float(np.quantile([g.miss for g in grades if g.miss is not None], 0.9))
    print(f"Bias {plain:.1f}%: offset {offset:.2f}, interval {interval:.2f}", flush=True)
    return export(trained, interval, offset, record)
