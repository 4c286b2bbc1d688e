"""The network must be run on what it was trained on, and be the network that was trained."""

import json
from dataclasses import asdict, replace
from importlib.resources import files

import numpy as np
import pytest
from scipy.ndimage import map_coordinates

torch = pytest.importorskip("torch")

from lesion_builders import centred_grid
from lesion_builders import scan as painted

from petvol import Mask
from petvol.methods.localiser.lattice import Lattice
from petvol.methods.localiser.localiser import Localiser
from petvol.methods.localiser.network import INPUTS, LocaliserNetwork
from petvol.methods.localiser.patch import outer, resample
from petvol.simulation.phantoms.scene import Part
from petvol.simulation.phantoms.shapes import Sphere, occupancy
from petvol.training import optimise
from petvol.training.batches.pool import ExamplePool
from petvol.training.batches.samples import batch, layout, plan
from petvol.training.batches.shards import pack
from petvol.training.examples import contours, implants, patients, reconstructions
from petvol.training.examples.backgrounds import background_scan
from petvol.training.examples.protocols import MAX_VOXELS
from petvol.training.examples.solids import Sampled, depth_at
from petvol.training.loss import edge_losses, losses, proposal_losses
from petvol.training.network.export import export, imported
from petvol.training.network.unet import UNet
from petvol.training.recipe import Recipe
from training.localiser import evaluate


@pytest.fixture(scope="module")
def body():
    """A made-up body with a bladder, a liver, and a faint tumour that is contoured."""
    grid, organs = centred_grid(360, (5, 5, 5)), (((0, 0, 90), 50, 20), ((0, 0, -90), 120, 8))
    body = painted(((0, 0, 0), 330, 1), *organs, grid=grid, background=0)
    tumour = painted(((80, 0, 0), 40, 2), grid=grid, background=0, noise=0)
    image = replace(body, array=body.array + tumour.array)
    return background_scan(image, [Mask.from_array(tumour.array > 0.5, grid)])


@pytest.fixture(scope="module")
def scans(body):
    torch.set_num_threads(1)
    made = reconstructions.shard(5, count=18), implants.shard([body], 5, 6), patients.shard(5, 2)
    return [scan for source in made for scan in source]


@pytest.fixture(scope="module")
def pool(scans):
    pool = ExamplePool(1, "cpu")
    pool.add(0, pack(scans))
    return pool


def sampled(pool, volumes, lattice):
    step = volumes["step"][..., None]
    index, width = lattice.nodes / step, np.maximum(1, lattice.gaps / step)
    blocks = torch.tensor(layout(volumes, 0, volumes["shape"]))
    index, width = torch.tensor(index).float(), torch.tensor(width).float()
    return pool.resample(blocks, index, width, MAX_VOXELS).numpy()


def test_a_seed_gives_the_same_scans(scans, body):
    assert np.array_equal(reconstructions.shard(5, count=1)[0].array, scans[0].array)
    assert np.array_equal(implants.shard([body], 5, 1)[0].array, scans[18].array)
    assert np.array_equal(patients.shard(5, 1)[0].array, scans[24].array)


def test_a_shape_from_voxels_has_the_surface_and_the_volume_that_filled_them():
    grid, ball = centred_grid(40, (3.3, 4.7, 4.7)), Sphere((1, 2, 3), 18)
    window, shares = occupancy(ball, grid)
    shape = Sampled.from_shares(shares, grid.crop(window))
    directions = np.random.default_rng(0).normal(size=(50, 3))
    surface = ball.centre + 9 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    assert np.abs(depth_at(shape, surface)).max() < 0.6
    assert occupancy(shape, grid)[1].sum() == pytest.approx(shares.sum(), rel=0.04)


def test_a_contour_turns_with_its_scan():
    image = painted(((20, 5, 0), 30, 6), ((34, 5, 8), 20, 6))
    lesion = contours.ContouredLesion.of(image, Mask.from_array(image.array > 3.2, image.grid))
    examples = contours.shard([lesion], 0, count=4)
    assert len({example.array.tobytes() for example in examples}) == 4
    for example in examples:
        truth = evaluate.truth_of(example)
        hot = example.array >= np.sort(example.array, axis=None)[-truth.sum()]
        assert 2 * (truth & hot).sum() / (truth.sum() + hot.sum()) > 0.9


def test_a_body_loses_its_tumour_and_its_hot_foci_and_keeps_its_liver(body):
    tumour, organ, liver = (36, 36, 52), (54, 36, 36), (18, 36, 36)
    assert [body.array[at] for at in (tumour, organ)] == pytest.approx([1, 1], abs=0.5)
    assert body.array[liver] == pytest.approx(8, rel=0.2)
    assert [body.plain[at] for at in (tumour, liver)] == [True, False]


def test_an_implant_adds_the_activity_that_was_painted():
    grid, ball = centred_grid(100, (3.3, 4.7, 4.7)), Sphere((1, 2, 3), 20)
    painted = implants._implanted(
        np.ones(grid.shape, "f4"), grid, [Part(ball, 6)], np.full(3, 7), 0
    )
    assert (painted - 1).sum() * grid.voxel_ml == pytest.approx(5 * 4.189, rel=0.02)
    centre = np.average(np.argwhere(painted > 1), axis=0, weights=painted[painted > 1] - 1)
    assert grid.to_patient(centre) == pytest.approx((1, 2, 3), abs=0.1)


def test_corrections_lie_on_the_side_of_the_truth_that_they_claim(scans):
    right = []
    for label in (label for scan in scans for label in scan.labels):
        index = ((label.corrections - label.origin) / label.step).T
        depths = map_coordinates(label.depth.astype("f4"), index, order=1, cval=-1)
        right += list((depths > 0) == label.included)
    assert np.mean(right) > 0.98


@pytest.mark.parametrize("half_extent", [(10, 10, 10), (40, 60, 90)])
def test_training_resamples_as_the_method_does(scans, pool, half_extent):
    lattice = Lattice.around(np.array([30.0, 41, 52]), np.array(half_extent, float))
    _, lesions = pack(scans)
    _, first = np.unique(lesions["image"]["start"], return_index=True)
    for scan, volume in zip(scans, sampled(pool, lesions["image"][first], lattice), strict=True):
        expected = resample(scan.array.astype("f4"), scan.voxel_mm, lattice.nodes, lattice.gaps)
        assert np.allclose(volume, expected, atol=1e-4 * expected.max())


def test_a_full_pool_forgets_the_oldest_scans_and_keeps_the_rest_whole(scans):
    scans = scans[:18]
    pool = ExamplePool(8, "cpu")
    for seed, scan in enumerate(scans):
        pool.add(seed, pack([scan]))
    lesions = pool.draw(np.random.default_rng(0), 240, task=0)
    owners = {label.volume_ml: i for i, scan in enumerate(scans) for label in scan.labels}
    drawn = [owners[volume_ml] for volume_ml in lesions["volume_ml"]]
    assert set(drawn) == set(range(10, 18))
    lattice = Lattice.around(np.full(3, 40.0), np.full(3, 30.0))
    for i, volume in zip(drawn, sampled(pool, lesions["image"][:30], lattice), strict=False):
        expected = resample(
            scans[i].array.astype("f4"), scans[i].voxel_mm, lattice.nodes, lattice.gaps
        )
        assert np.allclose(volume, expected, atol=1e-4 * expected.max())


def test_truth_and_prompts_turn_with_the_uptake(pool):
    seen = batch(pool, plan(np.random.default_rng(0), pool, 96))
    truth = seen["truth"] * outer(seen["rulers"][:, :, 0])[:, 1:, 1:, 1:]
    share = (truth.sum((1, 2, 3)) / seen["nodes"])[seen["fitted"] > 0]
    assert share.median() == pytest.approx(1, abs=0.03)

    def overlap(volumes):
        return (truth * volumes[:, 1:, 1:, 1:]).sum((1, 2, 3)).log1p().mean()

    rough, include, _ = seen["marks"].unbind(1)
    boxes = outer(seen["rulers"][:, :, 4])
    for volumes in (seen["uptake"].clamp(0, 1), boxes, rough, include):
        turned = [volumes.mT, *(volumes.flip(axis) for axis in (1, 2, 3))]
        assert overlap(volumes) > max(map(overlap, turned))


def test_the_exported_model_is_the_network_that_trains(scans, monkeypatch):
    torch.manual_seed(0)
    network, scan = UNet(), scans[0]
    runtime, click = LocaliserNetwork(export(network)), scan.labels[0].centre
    points = scan.labels[0].corrections
    image = scan.array.astype("f4"), scan.voxel_mm
    localiser = Localiser(runtime, *image, click, scan.labels[0].faces, points[:1], points[1:3])
    patch = localiser.patch(Lattice.at_click(click + 9))
    answer = runtime.run(patch)

    monkeypatch.setattr(torch, "autocast", lambda *_, **__: torch.no_grad())
    errors = []
    for flips in np.ndindex(2, 2, 2):
        axes = tuple(np.flatnonzero(flips) - 3)
        encoding = [
            row[:, ::-1] if flip else row for row, flip in zip(patch.encoding, flips, strict=True)
        ]
        inputs = (
            np.flip(patch.uptake, axes),
            np.flip(patch.marks, axes),
            encoding,
            patch.sizes,
        )
        logits, _ = network.train()(*(torch.tensor(np.array([x])) for x in inputs))
        expected = np.flip(logits[0].detach().numpy(), axes)
        errors.append(np.abs(expected - [answer.refined, *answer.proposals]).max())
    assert min(errors) < 0.01


def test_training_can_go_on_from_the_shipped_weights(scans):
    shipped = files("petvol.models").joinpath("localiser.onnx").read_bytes()
    image, click = (scans[0].array.astype("f4"), scans[0].voxel_mm), scans[0].labels[0].centre
    patch = Localiser(None, *image, click, None, *np.empty((2, 0, 3))).patch(
        Lattice.at_click(click)
    )
    ours, again = (
        LocaliserNetwork(model).run(patch) for model in (shipped, export(imported(shipped)))
    )
    assert np.allclose(ours.proposals, again.proposals, atol=1e-4)


def test_only_the_proposal_nearest_the_truth_must_match_it_and_it_is_ranked_first():
    truth = torch.zeros(1, 7, 7, 7)
    truth[:, :4] = 1
    seen = {
        "rulers": torch.ones(1, 3, 6, 8),
        "between": torch.zeros(1, 3),
        "truth": truth,
        "present": torch.ones(1),
    }
    right = torch.full((8, 8, 8), -9.0).index_fill(0, torch.arange(4), 9)

    def loss(proposals, odds):
        return proposal_losses(torch.stack(proposals)[None], torch.ones(1), odds[None], seen)

    one, none = loss([-right, right], torch.tensor([0, 5.0])), loss([-right] * 2, torch.zeros(2))
    assert one["proposal"] < 0.03 * none["proposal"]
    assert one["ranking"] < 0.01 * loss([-right, right], torch.tensor([5.0, 0]))["ranking"]


def test_the_interval_is_best_where_one_miss_in_twenty_passes_each_end():
    misses = torch.linspace(-0.2, 0.4, 120)
    logits = torch.full((120, 4, 4, 4), 20.0)
    seen = dict.fromkeys(["fitted"], torch.ones(120)) | {
        "rulers": torch.ones(120, 3, 4, 4),
        "between": torch.zeros(120, 3),
        "truth": torch.ones(120, 3, 3, 3),
        "uptake": torch.ones(120, 4, 4, 4),
        "nodes": 64 * misses.exp(),
    }

    def loss(below, above):
        scalars = torch.tensor([below, above, 1]).log().expand(120, 3)
        return edge_losses(logits, scalars, seen)["interval"]

    others = [(0.15, 0.37), (0.19, 0.37), (0.17, 0.35), (0.17, 0.39)]
    assert loss(0.17, 0.37) < min(loss(*other) for other in others)


def test_training_learns_and_a_resumed_run_ends_as_an_unbroken_one(
    scans, pool, tmp_path, monkeypatch
):
    def stop(step, _):
        if step == 10:
            raise KeyboardInterrupt

    def stream(sources, seeds, workers):
        return (pack(scans[seed % 4 :][:4]) for seed in seeds)

    monkeypatch.setattr(optimise, "simulated", stream)
    monkeypatch.setattr(optimise, "_CHECKPOINT_STEPS", 5)
    recipe = Recipe(12, 8, rate=3e-3, steps_per_shard=2, first_shards=1, pool_shards=3)
    trained, steps = optimise.train(recipe, [], None, tmp_path / "a.pt", lambda *_: None), []
    with pytest.raises(KeyboardInterrupt):
        optimise.train(recipe, [], None, tmp_path / "b.pt", stop)
    resumed = optimise.train(recipe, [], None, tmp_path / "b.pt", lambda n, _: steps.append(n))
    assert steps == [11, 12]
    assert all(map(torch.equal, trained.parameters(), resumed.parameters()))

    seen = batch(pool, plan(np.random.default_rng(1), pool, 16))
    with torch.no_grad():
        before, after = (
            losses(*network.train()(*(seen[name] for name in INPUTS)), seen)["outline"]
            for network in (UNet(), trained)
        )
    assert after < 0.8 * before


def test_the_shipped_weights_are_graded_on_fresh_scans(scans):
    grades = [evaluate.grade(None, scan) for scan in scans[:6]]
    assert np.median([grade.ce for grade in grades]) < 20
    assert "| Reconstructed | 6 |" in evaluate.table(grades)


def test_the_shipped_model_records_the_recipe_that_is_the_default():
    record = json.loads(LocaliserNetwork().metadata["recipe"])
    while "parent_recipe" in record:
        record = record["parent_recipe"]
    assert asdict(Recipe()).items() <= record.items()
    assert [len(h) for h in (record["parent_sha256"], *record["data_sha256"].values())] == [64] * 4
