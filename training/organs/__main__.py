"""Trains the organ network. With no options it makes the shipped weights, in the folder WORK.

Run it again to go on from its last checkpoint.
"""

import argparse
from dataclasses import fields
from pathlib import Path

import torch

from training.organs.calibrate import calibrate
from training.organs.export import export, hash_data
from training.organs.optimise import Recipe, train


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m training.organs", description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("training/work/organs"))
    for field in fields(Recipe):
        option = "--" + field.name.replace("_", "-")
        parser.add_argument(option, type=type(field.default), default=field.default)
    options = vars(parser.parse_args(arguments))
    work, recipe, data_hash = options.pop("work"), Recipe(**options), hash_data()
    work.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    network = train(recipe, data_hash, work / "checkpoint.pt")
    export(network, recipe, data_hash, work / "organs.onnx")
    calibrate(network, recipe.seed, work / "organs-foci.json")


if __name__ == "__main__":
    main()
