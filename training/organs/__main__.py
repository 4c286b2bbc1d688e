"""Trains the organ network, fine-tunes it, and trains the focus network, in the folder WORK.

With no options it follows the recipe of the shipped weights. Run it again to go on where it
stopped: a stage whose model is in the folder is not repeated.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import torch

from training.organs import foci
from training.organs.export import export, hash_data, read_network
from training.organs.optimise import FINE_TUNING, Recipe, train


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m training.organs", description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("training/work/organs"))
    parser.add_argument("--seed", type=int, default=0)
    options, data_hash = parser.parse_args(arguments), hash_data()
    options.work.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)

    first, organs, focus = (options.work / f"{name}.onnx" for name in ("first", "organs", "foci"))
    for stage, start, path in ((Recipe(), None, first), (FINE_TUNING, first, organs)):
        if not path.exists():
            recipe = replace(stage, seed=stage.seed + 2 * options.seed)
            network = train(
                recipe, data_hash, path.with_suffix(".pt"), start and read_network(start)
            )
            export(network, recipe, data_hash, path, start)
    if not focus.exists():
        recipe = foci.FocusRecipe(seed=options.seed)
        foci.export(foci.train(foci.collect(organs, recipe), recipe), recipe, organs, focus)


if __name__ == "__main__":
    main()
