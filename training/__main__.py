"""Simulates the data, trains, calibrates the interval, and writes the shipped weights.

Stopped at any point, it resumes from the files in its work folder.
"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cyclopts

from petvol.io.files import new_file
from petvol.methods.fraction.network import WEIGHTS, Network
from training import evaluate
from training.examples import load, shard
from training.export import export
from training.optimise import train

_HERE = Path(__file__).parent
_VALIDATION_SEEDS = range(1000, 1004)
_TEST_SEEDS = range(2000, 2005)


def main(
    *,
    steps: int = 17_000,
    shards: int = 80,
    work: Path = _HERE / "work",
    out: Path = _HERE.parent / "src" / "petvol" / "methods" / "fraction" / WEIGHTS,
) -> None:
    """Train the network behind `fraction`, and print its errors on fresh simulations."""
    with ProcessPoolExecutor() as pool:
        training, validation, test = (
            list(pool.map(partial(shard, work), seeds))
            for seeds in (range(shards), _VALIDATION_SEEDS, _TEST_SEEDS)
        )
    trained = train(load(training), steps, work / "checkpoint.pt")

    guess = 2.3  # the 90% point of the Laplace law that the network was taught
    network = Network(export(trained, guess))
    scale = evaluate.interval_scale([evaluate.grade(network, e) for e in load(validation)])
    model = export(trained, guess * scale)
    with new_file(out, overwrite=True) as draft:
        draft.write_bytes(model)

    network, examples = Network(model), load(test)
    print(evaluate.table([evaluate.grade(network, example) for example in examples]))
    print(f"Background clicks refused: {evaluate.background_refused(network, examples):.1f}%")


if __name__ == "__main__":
    cyclopts.run(main)
