"""The trained network as an ONNX model, stored in half precision."""

import io
import warnings
from copy import copy
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper

from petvol.methods.localiser.lattice import SIZE
from petvol.methods.localiser.network import INPUTS
from petvol.training.network.unet import UNet


def export(network: UNet, interval: float = 1.0, offset: float = 0.0, recipe: str = "{}") -> bytes:
    """The ONNX model. `interval` scales the volume's interval, and `offset` moves the edge."""
    network.offset = offset
    stream = io.BytesIO()
    cube = (SIZE,) * 3
    inputs = tuple(torch.ones(1, *shape) for shape in (cube, (3, *cube), (3, 6, SIZE), (3, 2)))
    # The exporter warns that it fixes the inputs' sizes, and that there is a newer exporter.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            inputs,
            stream,  # type: ignore[arg-type]
            input_names=list(INPUTS),
            output_names=["logits", "verdict"],
            opset_version=18,
            dynamo=False,
            do_constant_folding=False,  # folding would rename the weights
        )
    model = _simplified(onnx.load_from_string(stream.getvalue()))
    learnt = network.state_dict()
    for weight in model.graph.initializer:
        values, name = numpy_helper.to_array(weight), weight.name
        if name in learnt and values.size > 1000:
            weight.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            widen = helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, widen)
    helper.set_model_props(
        model, {"interval": str(interval), "offset": str(offset), "recipe": recipe}
    )
    return bytes(model.SerializeToString())


def _simplified(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model without the arithmetic on shapes that tracing leaves, so that it loads faster.

    The weights are made inputs while it is optimised, so that they keep their names and values.
    """
    graph, count = model.graph, len(model.graph.input)
    weights = [copy(weight) for weight in graph.initializer]
    graph.input.extend(helper.make_tensor_value_info(w.name, w.data_type, w.dims) for w in weights)
    del graph.initializer[:]
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with TemporaryDirectory() as folder:
        options.optimized_model_filepath = path = str(Path(folder) / "model.onnx")
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        graph.CopyFrom(onnx.load(path).graph)
    del graph.input[count:], graph.value_info[:]
    graph.initializer.extend(weights)
    return model


def imported(model: bytes) -> UNet:
    """The PyTorch network with an exported model's weights, to train further.

    A layer that the model lacks keeps its random weights.
    """
    return blended(UNet(), model, 1.0)


def blended(network: UNet, model: bytes, share: float) -> UNet:
    """`network`, with each of its weights moved this `share` of the way to the model's."""
    stored = onnx.load_from_string(model).graph.initializer
    weights = {w.name.removesuffix(".half"): torch.tensor(numpy_helper.to_array(w)) for w in stored}
    own = network.state_dict()
    network.load_state_dict({k: w.lerp(weights.get(k, w).float(), share) for k, w in own.items()})
    return network
