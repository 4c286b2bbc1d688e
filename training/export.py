"""The trained network as an ONNX model, stored in half precision."""

import io

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from petvol.methods.fraction.view import SIZE
from training.network import Network


def export(network: Network, interval: float = 1.0, offset: float = 0.0) -> bytes:
    """`interval` scales the network's uncertainty to 90%, and `offset` is added to its logits."""
    network.offset = offset
    stream = io.BytesIO()
    inputs = (torch.ones(1, SIZE, SIZE, SIZE), torch.ones(1, 3, 4, SIZE), torch.ones(1, 3, 2))
    names = {"input_names": ["uptake", "rulers", "sizes"], "output_names": ["logits", "verdict"]}
    torch.onnx.export(network.eval(), inputs, stream, opset_version=18, dynamo=False, **names)
    model = onnx.load_from_string(stream.getvalue())
    for weight in model.graph.initializer:
        values, name = numpy_helper.to_array(weight), weight.name
        if values.size > 1000:
            weight.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            widen = helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, widen)
    helper.set_model_props(model, {"interval": f"{interval:.4f}"})
    return model.SerializeToString()
