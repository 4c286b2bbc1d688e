import json

import numpy as np
import pytest

from petvol.anatomy.organ_network import CLASSES, WEIGHTS

torch = pytest.importorskip("torch")
onnx = pytest.importorskip("onnx")
optimise = pytest.importorskip("training.organs.optimise")
samples = pytest.importorskip("training.organs.samples")
export = pytest.importorskip("training.organs.export")


def metadata(path):
    return {entry.key: entry.value for entry in onnx.load(path).metadata_props}


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr(samples, "_SHAPES", {(32, 32, 32): 1})
    monkeypatch.setattr(samples, "BODIES_AT_ONCE", 1)
    monkeypatch.setattr(optimise, "_CHECKPOINT_EVERY", 2)


def test_the_shipped_weights_are_of_the_default_recipe():
    record = metadata(WEIGHTS)
    assert optimise.Recipe(**json.loads(record["recipe"])) == optimise.Recipe()
    assert tuple(json.loads(record["classes"])) == CLASSES
    assert WEIGHTS.stat().st_size < 10e6


@pytest.mark.usefixtures("small_samples")
def test_a_resumed_run_gives_the_same_weights(tmp_path, monkeypatch):
    recipe = optimise.Recipe(steps=4)
    whole = optimise.train(recipe, "data", tmp_path / "whole.pt")

    def interrupted(seed, step, size):
        if step == 3:
            raise KeyboardInterrupt
        return samples.draw_batch(seed, step, size)

    with monkeypatch.context() as patch:
        patch.setattr(optimise, "draw_batch", interrupted)
        with pytest.raises(KeyboardInterrupt):
            optimise.train(recipe, "data", tmp_path / "resumed.pt")
    resumed = optimise.train(recipe, "data", tmp_path / "resumed.pt")
    assert all(map(torch.equal, whole.state_dict().values(), resumed.state_dict().values()))
    with pytest.raises(SystemExit, match="another recipe"):
        optimise.train(recipe, "other data", tmp_path / "resumed.pt")


@pytest.mark.usefixtures("small_samples")
def test_the_export_computes_what_the_network_does(tmp_path, monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    recipe, path = optimise.Recipe(steps=2), tmp_path / "organs.onnx"
    network = optimise.train(recipe, "data", tmp_path / "checkpoint.pt")
    export.export(network, recipe, "data", path)
    image = np.random.default_rng(0).standard_normal((1, 2, 48, 16, 32), np.float32)
    tracer = np.ones((1,) * 5, np.float32)
    outputs = onnxruntime.InferenceSession(path).run(None, {"image": image, "tracer": tracer})
    with torch.no_grad():
        expected = network(torch.from_numpy(image), torch.from_numpy(tracer))
    for ours, theirs in zip(outputs, expected, strict=True):
        assert np.allclose(ours, theirs, atol=1e-4)
    assert metadata(path)["data_sha256"] == "data"
