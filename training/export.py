"""The trained network as an ONNX model, stored in half precision."""

import io

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from petvol.methods.localiser.network import INPUTS
from petvol.methods.localiser.view import SIZE
from training.network import Network


def export(network: Network, interval: float = 1.0, offset: float = 0.0) -> bytes:
    """`interval` scales the network's uncertainty to 90%, and `offset` moves its edge."""
    network.offset = offset
    stream = io.BytesIO()
    cube = (SIZE,) * 3
    inputs = tuple(torch.ones(1, *shape) for shape in (cube, (3, *cube), (3, 6, SIZE), (3, 2)))
    names = {"input_names": list(INPUTS), "output_names": ["logits", "verdict"]}
    options = {"opset_version": 18, "dynamo": False, "do_constant_folding": False}  # names stay
    torch.onnx.export(network.eval(), inputs, stream, **options, **names)
    model = onnx.load_from_string(stream.getvalue())
    for weight in model.graph.initializer:
        values, name = numpy_helper.to_array(weight), weight.name
        if values.size > 1000:
            weight.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            widen = helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, widen)
    helper.set_model_props(model, {"interval": f"{interval:.4f}"})
    return model.SerializeToString()


def imported(model: bytes) -> Network:
    """The network of an exported model, to train further."""
    network, stored = Network(), onnx.load_from_string(model).graph.initializer
    weights = {w.name.removesuffix(".half"): torch.tensor(numpy_helper.to_array(w)) for w in stored}
    network.load_state_dict({name: weights[name] for name in network.state_dict()})
    return network
