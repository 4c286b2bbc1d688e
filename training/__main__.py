"""Simulates the data, trains, calibrates, and writes the shipped weights.

Stopped at any point, it resumes from the checkpoint in its work folder.
"""

from pathlib import Path
from typing import Annotated

import cyclopts
import torch

from petvol.io.files import new_file
from petvol.methods.fraction.network import WEIGHTS
from training import evaluate
from training.calibrate import calibrated
from training.optimise import Budget, train

_HERE = Path(__file__).parent
_SHIPPED = _HERE.parent / "src" / "petvol" / "methods" / "fraction" / WEIGHTS
_VALIDATION_SEEDS = range(1_000_000, 1_000_020)
_TEST_SEEDS = range(2_000_000, 2_000_020)


def main(
    *,
    work: Path = _HERE / "work",
    out: Path = _SHIPPED,
    budget: Annotated[Budget | None, cyclopts.Parameter(name="*")] = None,
) -> None:
    """Train the network behind `fraction`, and print its errors on fresh simulations."""
    torch.set_flush_denormal(True)  # tiny numbers are slow on a CPU
    trained = train(budget or Budget(), work / "checkpoint.pt")
    model = calibrated(trained, evaluate.fresh(_VALIDATION_SEEDS))
    with new_file(out, overwrite=True) as draft:
        draft.write_bytes(model)

    test = evaluate.fresh(_TEST_SEEDS)
    print(evaluate.table(evaluate.each(evaluate.grade, model, test)))
    clear = [example for example in test if len(example.background_clicks)]
    refused = evaluate.each(evaluate.refuses_background, model, clear)
    print(f"Background clicks refused: {sum(refused)} of {len(refused)}")


if __name__ == "__main__":
    cyclopts.run(main)
