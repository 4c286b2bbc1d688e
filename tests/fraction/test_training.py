"""The network must be run on what it was trained on, and be the network that was trained."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from petvol.methods.fraction.network import Network as Runtime
from petvol.methods.fraction.view import Frame, View, resample
from training import examples, optimise
from training.export import export
from training.layers import outer
from training.loss import losses
from training.network import Network
from training.pool import Pool
from training.protocols import MOST_VOXELS
from training.samples import batch, plan
from training.shards import pack


@pytest.fixture(scope="module")
def scans():
    torch.set_num_threads(1)
    return examples.shard(5, count=24)


@pytest.fixture(scope="module")
def pool(scans):
    values, _ = packed = pack(scans)
    pool = Pool(len(values), "cpu")
    pool.add(packed)
    return pool


def sampled(pool, volumes, frame):
    index = (frame.nodes - volumes["origin"][..., None]) / volumes["step"][..., None]
    width = np.maximum(1, frame.spacing / volumes["step"])
    layout = torch.tensor(np.column_stack([volumes["start"], volumes["shape"]]))
    index, width = torch.tensor(index).float(), torch.tensor(width).float()
    return pool.resample(layout, index, width, MOST_VOXELS).numpy()


def test_a_seed_gives_the_same_scans(scans):
    for again, scan in zip(examples.shard(5, count=3), scans, strict=False):
        assert np.array_equal(again.array, scan.array)


@pytest.mark.parametrize("spacing", [(2, 2, 2), (3, 4.5, 8)])
def test_training_resamples_as_the_method_does(scans, pool, spacing):
    frame = Frame(np.array([30.0, 41, 52]), np.array(spacing, float))
    _, lesions = pack(scans)
    _, first = np.unique(lesions["image"]["start"], return_index=True)
    for scan, volume in zip(scans, sampled(pool, lesions["image"][first], frame), strict=True):
        expected = resample(scan.array.astype("f4"), scan.voxel_mm, frame.nodes, frame.spacing)
        assert np.allclose(volume, expected, atol=1e-4 * expected.max())


def test_a_full_pool_forgets_the_oldest_scans_and_keeps_the_rest_whole(scans):
    pool = Pool(int(1.2 * len(pack(scans[:8])[0])), "cpu")
    for scan in scans:
        pool.add(pack([scan]))
    lesions = pool.draw(np.random.default_rng(0), 60)
    owners = {label.volume_ml: i for i, scan in enumerate(scans) for label in scan.labels}
    drawn = [owners[volume_ml] for volume_ml in lesions["volume_ml"]]
    assert 0 < min(drawn) < max(drawn) == len(scans) - 1
    frame = Frame.cubic(np.full(3, 40.0), 3)
    for i, volume in zip(drawn, sampled(pool, lesions["image"], frame), strict=True):
        expected = resample(scans[i].array.astype("f4"), scans[i].voxel_mm, frame.nodes, [3] * 3)
        assert np.allclose(volume, expected, atol=1e-4 * expected.max())


def test_truth_and_marker_turn_with_the_uptake(pool):
    rng = np.random.default_rng(0)
    seen = batch(pool, plan(rng, pool.draw(rng, 48)))
    seen = {name: values[seen["fitted"] > 0] for name, values in seen.items()}
    truth = seen["truth"] * outer(seen["rulers"][:, :, 0])[:, 1:, 1:, 1:]
    assert (truth.sum((1, 2, 3)) / seen["nodes"]).median() == pytest.approx(1, abs=0.03)

    def overlap(volumes):
        return (truth * volumes[:, 1:, 1:, 1:]).sum((1, 2, 3)).log().mean()

    for volumes in (seen["uptake"].clamp(0, 1), outer(seen["rulers"][:, :, 1])):
        turned = [volumes.mT, *(volumes.flip(axis) for axis in (1, 2, 3))]
        assert overlap(volumes) > max(map(overlap, turned))


def test_the_exported_model_is_the_network_that_trains(scans, monkeypatch):
    torch.manual_seed(0)
    network, scan = Network(), scans[0]
    frame = Frame.cubic(scan.labels[0].centre + 9, 2.5)
    view = View.of(scan.array.astype("f4"), scan.voxel_mm, frame, scan.labels[0].centre)
    both = Runtime(export(network, interval=2)).answer(view, both_ways=True)

    monkeypatch.setattr(torch, "autocast", lambda *_, **__: torch.no_grad())
    expected = []
    for flips in np.ndindex(2, 2, 2):
        axes = tuple(np.flatnonzero(flips))
        rulers = [
            row[:, ::-1] if flip else row for row, flip in zip(view.rulers, flips, strict=True)
        ]
        inputs = (np.flip(view.uptake, axes), rulers, view.sizes)
        logits, _ = network.train()(*(torch.tensor(np.array([x])) for x in inputs))
        expected.append(np.flip(logits[0].detach().numpy(), axes))
    means = (np.array(expected) + expected[::-1]) / 2
    assert np.abs(means - both.logits).max(axis=(1, 2, 3)).min() < 0.01


def test_the_interval_is_best_where_one_miss_in_twenty_passes_each_end():
    misses = torch.linspace(-0.2, 0.4, 120)
    logits = torch.full((120, 4, 4, 4), 20.0)
    seen = dict.fromkeys(("fitted", "present", "weight"), torch.ones(120)) | {
        "rulers": torch.ones(120, 3, 4, 4),
        "between": torch.zeros(120, 3),
        "truth": torch.ones(120, 3, 3, 3),
        "uptake": torch.ones(120, 4, 4, 4),
        "nodes": 64 * misses.exp(),
    }

    def loss(below, above):
        verdict = torch.tensor([1, below, above, 1]).log().expand(120, 4)
        return losses(logits, verdict, seen)["interval"]

    others = [(0.15, 0.37), (0.19, 0.37), (0.17, 0.35), (0.17, 0.39)]
    assert loss(0.17, 0.37) < min(loss(*other) for other in others)


def test_training_learns_and_resumes_from_its_checkpoint(scans, pool, tmp_path, monkeypatch):
    def stream(seeds):
        for seed in seeds:
            if seed == stop_at:
                raise KeyboardInterrupt
            yield pack(scans)

    monkeypatch.setattr(optimise, "simulated", stream)
    monkeypatch.setattr(optimise, "_WARM_UP_STEPS", 1)
    monkeypatch.setattr(optimise, "_CHECKPOINTS", 4)
    budget = optimise.Budget(steps=16, lesions=3, scans=480, pool_gb=0.02)
    checkpoint, stop_at = tmp_path / "checkpoint.pt", 3
    with pytest.raises(KeyboardInterrupt):
        optimise.train(budget, checkpoint)
    assert torch.load(checkpoint)[0] == 8
    stop_at = 0  # a run that began again would ask for it
    trained = optimise.train(budget, checkpoint)
    assert torch.load(checkpoint)[0] == 16

    rng = np.random.default_rng(1)
    seen = batch(pool, plan(rng, pool.draw(rng, 12)))
    with torch.no_grad():
        before, after = (
            losses(*network.train()(seen["uptake"], seen["rulers"], seen["sizes"]), seen)["outline"]
            for network in (Network(), trained)
        )
    assert after < 0.8 * before
