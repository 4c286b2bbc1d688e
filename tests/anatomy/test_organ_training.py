import hashlib
import json

import numpy as np
import pytest

from petvol.anatomy.organ_network import CLASSES, WEIGHTS
from petvol.models.runtime import open_session

torch = pytest.importorskip("torch")
onnx = pytest.importorskip("onnx")
optimise = pytest.importorskip("training.organs.optimise")
samples = pytest.importorskip("training.organs.samples")
export = pytest.importorskip("training.organs.export")
foci = pytest.importorskip("training.organs.foci")
FOCI = WEIGHTS.with_name("foci.onnx")


def metadata(path):
    return {entry.key: entry.value for entry in onnx.load(path).metadata_props}


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr(samples, "_SHAPES", {(32, 32, 32): 1})
    monkeypatch.setattr(samples, "BODIES_AT_ONCE", 1)
    monkeypatch.setattr(optimise, "_CHECKPOINT_EVERY", 2)


def test_the_shipped_weights_are_of_the_default_recipe():
    record = metadata(WEIGHTS)
    assert optimise.Recipe(**json.loads(record["recipe"])) == optimise.FINE_TUNING
    start, second = json.loads(record["start"]), metadata(FOCI)
    assert optimise.Recipe(**json.loads(start["recipe"])) == optimise.Recipe()
    assert foci.FocusRecipe(**json.loads(second["recipe"])) == foci.FocusRecipe()
    assert second["organs_sha256"] == hashlib.sha256(WEIGHTS.read_bytes()).hexdigest()
    assert tuple(json.loads(record["classes"])) == CLASSES
    assert WEIGHTS.stat().st_size + FOCI.stat().st_size < 10e6


@pytest.mark.usefixtures("small_samples")
def test_a_resumed_run_gives_the_same_weights(tmp_path, monkeypatch):
    recipe = optimise.Recipe(steps=4)
    whole = optimise.train(recipe, "data", tmp_path / "whole.pt")

    def interrupted(seed, step, *others):
        if step == 3:
            raise KeyboardInterrupt
        return samples.draw_batch(seed, step, *others)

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
    read = export.read_network(path).state_dict()
    assert all(torch.equal(read[name], weights) for name, weights in network.state_dict().items())


def test_the_focus_network_trains_on_a_harder_patient_and_exports(tmp_path):
    recipe = foci.FocusRecipe(bodies=1, patients_per_body=1, steps=20, foci_per_step=16)
    patches, context, truth = examples = foci.collect(WEIGHTS, recipe)
    assert context[truth, 0].mean() > context[~truth, 0].mean() + 2  # the truth lies on the foci
    network = foci.train(examples, recipe)
    foci.export(network, recipe, WEIGHTS, path := tmp_path / "foci.onnx")
    patch, context = torch.from_numpy(patches[:5]).float(), torch.from_numpy(context[:5])
    inputs = {"patch": patch.numpy(), "context": context.numpy()}
    with torch.no_grad():
        expected = (network(patch, context) + network(patch.flip(2, 3, 4), context)) / 2
    assert np.allclose(open_session(path.read_bytes()).run(None, inputs)[0], expected, atol=1e-4)
