"""`petvol train`: what it trains on, what it holds out, and what it says of the result."""

import json
from pathlib import Path

import numpy as np
import pytest
from lesion_builders import centred_grid, scan, truth

from petvol import PetvolError, Runner, delineate, io
from petvol.methods.localiser.network import load_network
from petvol.storage.hashes import image_hash
from petvol.training import Adaptation, adaptation, train
from petvol.training.batches.shards import pack

optimise = pytest.importorskip("petvol.training.optimise")

GRID, IN_PROCESS = centred_grid(110, (4, 4, 4)), Runner(jobs=0)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three patients, whose contours are all 10 mm wider than their lesions."""
    folder = tmp_path_factory.mktemp("Jones")
    for name, diameter_mm in {"a": 30, "b": 34, "c": 38}.items():
        image = scan(((0, 0, 0), diameter_mm, 6), grid=GRID, seed=diameter_mm)
        io.write_image(image, folder / f"{name}.nii")
        io.write_labels([truth(image, (0, 0, 0), diameter_mm + 10)], GRID, folder / f"{name}t.nii")
    return folder


def table_of(folder, *rows):
    lines = [f"{name},{file}.nii,{file}t.nii" for name, file in rows]
    (path := folder / "table.csv").write_text("\n".join(["id,scan,truth", *lines]))
    return path


def test_it_learns_the_users_contours_and_shows_that_on_a_patient_it_has_not_seen(
    petvol, folder, tmp_path, monkeypatch
):
    def contours_alone(sources, seeds, workers):
        return (pack(sources[0](seed, 2)) for seed in seeds)

    monkeypatch.setattr(optimise, "simulated", contours_alone)
    monkeypatch.setattr(adaptation, "Runner", lambda: IN_PROCESS)
    monkeypatch.setattr(
        adaptation, "_RECIPE", adaptation.Recipe(batch_size=8, rate=2e-3, first_shards=2)
    )
    path, out = table_of(folder, "aa", "bb", "cc", ("lost", "none")), tmp_path / "own.onnx"
    done = petvol("train", path, "--out", out, "--steps", 8, "--json")
    before, after = done.json["scores"]
    assert after["dice"] > before["dice"] + 0.03
    assert (done.status, list(tmp_path.iterdir())) == (1, [out])
    assert "lost was left out" in done.err

    (held_out,) = done.json["held_out"]
    record = json.loads(load_network(out).metadata["recipe"])
    trained_on = {image_hash(io.read(folder / f"{name}.nii")) for name in set("abc") - {held_out}}
    assert set(record["data_sha256"]) == trained_on
    assert (record["steps"], record["parent_sha256"]) == (8, load_network().sha256)
    assert b"Jones" not in out.read_bytes()
    lesion = delineate(io.read(folder / "a.nii"), (0, 0, 0), model=out)
    assert lesion.details["weights"] == load_network(out).sha256


def test_each_patient_is_held_out_in_one_fold_whatever_the_order_of_the_rows():
    scans = [adaptation._Scan(f"{n}", f"image {n}", "", []) for n in range(14)]
    patient_of, held = {scan.id: f"patient {int(scan.id) // 2}" for scan in scans}, []
    for fold in (1, 2, 3):
        training, testing = split = adaptation._split(scans, patient_of, fold, seed=0)
        assert split == adaptation._split(scans[::-1], patient_of, fold, seed=0)
        assert not {patient_of[s.id] for s in training} & {patient_of[s.id] for s in testing}
        held += testing
    assert sorted(held) == sorted(scans)


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (("aa", "bb"), {}, "too few"),
        (("aa", "ba", "ca"), {}, "the same scan"),
        (("aa", "bb", "cc"), {"fold": 4}, "Give 1, 2 or 3"),
        (("aa", "bb", "cc"), {"steps": 0}, "at least one step"),
        (("aa", "bb", "cc"), {"model": __file__}, "not a model"),
        (("aa", "bb", "cc"), {"out": __file__}, "exists"),
    ],
)
def test_what_cannot_be_trained_on_is_refused_before_any_training(
    folder, tmp_path, rows, options, cause
):
    with pytest.raises(PetvolError, match=cause):
        train(table_of(folder, *rows), **{"out": tmp_path / "m.onnx"} | options, runner=IN_PROCESS)


@pytest.mark.parametrize(
    ("gains", "words"),
    [
        ((), "No patient was held out"),
        ((0.02, -0.03, 0.0), "There is no gain"),
        ((0.05, -0.03, 0.01), "may be chance"),
        ((0.05,), "may be chance"),
        ((0.05, 0.04, 0.06), "(95% interval +2.5 to +7.5). That is a gain"),
    ],
)
def test_the_verdict_says_whether_there_is_a_gain(gains, words):
    assert words in Adaptation(Path(), (), (), (), (), gains, (), ()).verdict


def test_shards_come_from_other_processes_in_the_order_of_their_seeds(folder):
    from petvol.training.examples import contours

    image = io.read(folder / "a.nii")
    lesion = contours.ContouredLesion.of(image, truth(image, (0, 0, 0), 30))
    sources = [lambda seed, n=n: contours.shard([lesion], seed, n) for n in (1, 2)]
    for seed, (values, _) in enumerate(optimise.simulated(sources, range(6), workers=1)):
        assert np.array_equal(values, pack(sources[seed % 2](seed))[0])
