"""Simulates the data, trains, calibrates, and writes the shipped weights.

Stopped at any point, it resumes from the files in its work folder.
"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cyclopts

from petvol.io.files import new_file
from petvol.methods.fraction.network import WEIGHTS, Network
from training import evaluate
from training.calibrate import calibrated
from training.examples import Example, load, shard
from training.optimise import train

_HERE = Path(__file__).parent
_STEPS = 17_000
_TINY_ML = 0.7


def main(
    *,
    work: Path = _HERE / "work",
    out: Path = _HERE.parent / "src" / "petvol" / "methods" / "fraction" / WEIGHTS,
) -> None:
    """Train the network behind `fraction`, and print its errors on fresh simulations."""

    def simulated(family: str, start: int, stop: int) -> list[Example]:
        with ProcessPoolExecutor() as pool:
            return load(list(pool.map(partial(shard, work, family=family), range(start, stop))))

    train_until = partial(train, steps=_STEPS, checkpoint=work / "checkpoint.pt")
    examples = simulated("broad", 0, 80)
    train_until(examples, 5_000)
    # Blur hides a small lesion's size, so the data decide it: too many tiny lesions, and every
    # small one is taken for tinier and hotter than it is.
    examples = [e for i, e in enumerate(examples) if e.labels[0].volume_ml > _TINY_ML or i % 2]
    examples += simulated("small", 80, 120)
    train_until(examples, 7_750)
    examples += 2 * simulated("patients", 120, 129) + simulated("layered", 129, 137)
    trained = train_until(examples, _STEPS)

    validation = simulated("broad", 1000, 1003) + simulated("small", 1100, 1101)
    model = calibrated(trained, validation)
    with new_file(out, overwrite=True) as draft:
        draft.write_bytes(model)

    network, test = Network(model), simulated("broad", 2000, 2005)
    print(evaluate.table([evaluate.grade(network, example) for example in test]))
    print(f"Background clicks refused: {evaluate.background_refused(network, test):.1f}%")


if __name__ == "__main__":
    cyclopts.run(main)
