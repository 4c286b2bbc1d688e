"""Writes the network as ONNX, with a record of what made it."""

import hashlib
import io
import json
from dataclasses import asdict
from pathlib import Path

import onnx
import torch

from petvol.anatomy.organ_network import CLASSES
from petvol.simulation.patients import atlas
from training.organs.network import OrganNetwork
from training.organs.optimise import Recipe


def hash_data() -> str:
    """The SHA-256 of all that the training data come from: the atlas and the generator's source."""
    files = [
        atlas.FILE,
        *sorted(atlas.FILE.parent.glob("*.py")),
        *(Path(__file__).with_name(name) for name in ("samples.py", "harder.py")),
    ]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def read_network(path: Path) -> OrganNetwork:
    """The network that `export` wrote."""
    weights, network = onnx.load(path).graph.initializer, OrganNetwork()
    network.load_state_dict({w.name: torch.tensor(onnx.numpy_helper.to_array(w)) for w in weights})
    return network


def export(
    network: OrganNetwork, recipe: Recipe, data_hash: str, path: Path, start: Path | None = None
) -> None:
    """Writes a model that takes an image of any whole number of blocks.

    `start` is the model from which the training began. Its record becomes part of this one's.
    """
    stream, names = io.BytesIO(), ["anatomy", "lesion", "psma"]
    torch.onnx.export(
        network.eval(),
        (torch.zeros(1, 2, 32, 32, 32), torch.zeros(1, 1, 1, 1, 1)),
        stream,
        input_names=["image", "tracer"],
        output_names=names,
        dynamic_axes={n: {a: f"{n}_{a}" for a in (2, 3, 4)} for n in ("image", *names)},
        dynamo=False,
    )
    model = onnx.load_from_string(stream.getvalue())
    record = {
        "recipe": json.dumps(asdict(recipe)),
        "data_sha256": data_hash,
        "atlas_sha256": hashlib.sha256(atlas.FILE.read_bytes()).hexdigest(),
        "classes": json.dumps(CLASSES),
    }
    if start:
        record["start"] = json.dumps({p.key: p.value for p in onnx.load(start).metadata_props})
    onnx.helper.set_model_props(model, record)
    onnx.save(model, path)
