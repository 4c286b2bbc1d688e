"""Simulates the data, trains, calibrates, and writes the shipped weights.

If it is stopped, it resumes from the checkpoint in its work folder.
"""

from pathlib import Path
from typing import Annotated

import cyclopts
import torch

from petvol.storage.files import new_file
from training.localiser import bodies, evaluate
from training.localiser.calibrate import calibrated
from training.localiser.export import imported
from training.localiser.optimise import Budget, train

_TRAINING = Path(__file__).parents[1]
_SHIPPED = _TRAINING.parent / "src" / "petvol" / "models" / "localiser.onnx"
_VALIDATION_SEEDS = range(1_000_001, 1_000_061, 2)  # reconstructions only
_TEST_SEEDS = range(2_000_000, 2_000_020)


def main(
    *scans: str,
    fresh: bool = False,
    work: Path = _TRAINING / "work",
    out: Path = _SHIPPED,
    budget: Annotated[Budget | None, cyclopts.Parameter(name="*")] = None,
) -> None:
    """Train the network of the localiser and `fraction`, and print its errors on fresh scans.

    Parameters
    ----------
    scans
        Real PET scans in SUV, to add lesions to. In SCAN=CONTOURS, those tumours are taken out.
    fresh
        Start from random weights, and not from the shipped weights.
    """
    if not scans:
        raise SystemExit("Give at least one real whole-body scan, as a background for lesions.")
    bodies.prepare(list(scans), store := work / "bodies.npz")
    torch.set_flush_denormal(True)  # tiny numbers are slow on a CPU
    start = None if fresh else imported(_SHIPPED.read_bytes())
    trained = train(budget or Budget(), store, work / "checkpoint.pt", start)
    model = calibrated(trained, evaluate.fresh(_VALIDATION_SEEDS, store))
    with new_file(out, overwrite=True) as draft:
        draft.write_bytes(model)

    test = evaluate.fresh(_TEST_SEEDS, store)
    print(evaluate.table(evaluate.each(evaluate.grade, model, test)))
    clear = list({id(e.array): e for e in test if len(e.background_clicks)}.values())
    refused = evaluate.each(evaluate.refuses_background, model, clear)
    print(f"Background clicks refused: {sum(refused)} of {len(refused)}")


if __name__ == "__main__":
    cyclopts.run(main)
