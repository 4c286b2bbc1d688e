"""The `model` setting: every front end uses the model, and every result records its hash."""

import hashlib
import json
import os

import numpy as np
import patient
import pytest
from patient import TUMOUR, ball, record, table

from petvol import PetvolError, Runner, batch, delineate, io, pipeline, studies, viewer
from petvol.cohort.record import open_cohort
from petvol.export import export
from petvol.lesions import steps, work_file
from petvol.lesions.delineator import Delineator
from petvol.lesions.lesion_set import LesionSet
from petvol.methods.localiser.network import load_network
from petvol.models.runtime import shipped_model
from petvol.pipeline.result import result_of
from petvol.storage.hashes import image_hash

onnx = pytest.importorskip("onnx")


def sha256(contents):
    return hashlib.sha256(contents).hexdigest()


def save_model(path, widening=2.0):
    """The shipped model with wider intervals, which show that it was used."""
    model = onnx.load_from_string(shipped_model("localiser"))
    interval = widening * float(load_network().metadata["interval"])
    recipe = json.dumps({"location": "Room 2"})
    onnx.helper.set_model_props(model, {"interval": f"{interval}", "recipe": recipe})
    path.write_bytes(model.SerializeToString())
    return sha256(path.read_bytes())


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    path = tmp_path_factory.mktemp("Jones") / "own.onnx"
    return path, save_model(path)


def test_segment_uses_the_model_and_records_its_hash_but_not_its_path(petvol, nifti, own, out):
    (shipped,) = petvol("segment", nifti, "--at", TUMOUR, "--out", out / "0", "--json").json
    done = petvol("segment", nifti, "--at", TUMOUR, "--model", own[0], "--out", out / "1")
    (row,) = table(out / "1/lesions.csv")
    assert shipped["weights"] == sha256(shipped_model("localiser"))
    assert (done.status, row["weights"], row["organ_weights"]) == (0, own[1], "")
    assert float(row["estimate_high_ml"]) > 1.01 * shipped["estimate_high_ml"]
    assert record(out / "1")["weights"] == [own[1]]
    assert record(out / "1")["parameters"]["settings"]["model"] == {"sha256": own[1]}
    assert own[1] in (out / "1/report.html").read_text("utf-8")
    assert not any(b"Jones" in file.read_bytes() for file in (out / "1").iterdir())


def test_a_whole_body_result_records_the_organ_network_too(petvol, nifti, own, out):
    petvol("tmtv", nifti, "--method", "t50", "--model", own[0], "--out", out)
    organs = sha256(shipped_model("organs") + shipped_model("foci"))
    assert (record(out)["weights"], record(out)["organ_weights"]) == ([own[1]], organs)
    assert {row["organ_weights"] for row in table(out / "lesions.csv")} == {organs}
    assert organs in (out / "report.html").read_text("utf-8")


def test_the_studies_use_the_model_for_every_prompt(nifti, own, here, tmp_path):
    io.write_labels([ball(TUMOUR, 17)], patient.GRID, truth := tmp_path / "truth.nii")
    scans = [studies.ScanFile("a", nifti, truth=truth)]
    robust = studies.robustness(scans, ["fraction"], runner=here, model=own[0])
    repeated = studies.repeatability(scans, ["t50"], runs=2, runner=here, model=own[0])
    assert [each.weights for each in (*robust.trials, *repeated.runs)] == [own[1]] * 6
    assert robust.record.weights == repeated.record.weights == (own[1],)
    assert robust.record.settings == {"model": own[1]}


def with_external_data(path):
    model = onnx.load_from_string(shipped_model("localiser"))
    onnx.save(model, path, save_as_external_data=True, location="weights.bin")


def with_nan(path):
    model = onnx.load_from_string(shipped_model("localiser"))
    for tensor in model.graph.initializer:
        if (values := onnx.numpy_helper.to_array(tensor)).dtype.kind == "f" and values.size > 99:
            tensor.CopyFrom(onnx.numpy_helper.from_array(np.full_like(values, np.nan), tensor.name))
    onnx.save(model, path)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "does not exist"),
        (lambda path: path.mkdir(), "is not a model"),
        (lambda path: path.touch(), "is not a model"),
        (lambda path: path.write_text("id,scan"), "is damaged"),
        (lambda path: path.write_bytes(shipped_model("localiser")[:-999]), "is damaged"),
        (lambda path: path.write_bytes(shipped_model("organs")), "not a model of this release's"),
        (with_nan, "is damaged"),
        (with_external_data, "external data"),
    ],
)
def test_a_bad_model_is_refused_in_one_line(petvol, nifti, tmp_path, monkeypatch, make, message):
    monkeypatch.chdir(tmp_path)  # where ONNX Runtime would look for external data
    make(tmp_path / "bad.onnx")
    done = petvol("segment", nifti, "--at", TUMOUR, "--model", "bad.onnx", "--out", "out")
    assert all(text in done.failure for text in (message, "bad.onnx", "petvol train"))
    assert not (tmp_path / "out").exists()


def test_a_model_is_loaded_once_until_its_file_is_replaced(tmp_path):
    first = save_model(path := tmp_path / "model.onnx", 1.25)
    assert load_network(path) is load_network(str(path))
    assert load_network(path).sha256 == first
    before = path.stat()
    second = save_model(path, 1.5)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # as a copy that keeps times does
    assert delineate(patient.image(), TUMOUR, "t50", model=path).details["weights"] == second


def test_saved_work_opens_and_exports_without_its_model(tmp_path):
    image, settings = patient.image(), {"model": tmp_path / "model.onnx"}
    weights = save_model(settings["model"])
    drawn = steps.outline(LesionSet(Delineator(image, settings)), TUMOUR, "fraction")
    work_file.save(tmp_path / "work.json", drawn)
    settings["model"].unlink()
    opened = work_file.load(tmp_path / "work.json", Delineator(image, settings))
    assert (opened[1].weights, opened[1].figures) == (weights, drawn[1].figures)
    pipeline.check(request := pipeline.Request(tmp_path, pipeline.Clicks(()), settings=settings))
    export(result_of(request, opened), tmp_path / "out")
    assert record(tmp_path / "out")["weights"] == [weights]
    with pytest.raises(PetvolError, match="does not exist"):
        steps.outline(opened, patient.NODE, "t50")


def test_the_viewer_needs_its_model_only_to_start_afresh(petvol, nifti, out, monkeypatch):
    served = []
    monkeypatch.setattr(viewer, "serve", lambda scan, *_: served.append(scan))
    words = "view", nifti, "--out", out, "--model", out / "gone.onnx", "--no-browser"
    assert "does not exist" in petvol(*words).failure
    image = io.read(nifti)
    lesions = steps.preselect(LesionSet(Delineator(image, {})), pipeline.WholeBody())
    work_file.save(path := out / f"work-{image_hash(image)[:12]}.json", lesions)
    done = petvol(*words)
    assert (done.status, len(served), "saved work opens" in done.err) == (0, 1, True)
    opened = work_file.load(path, lesions.delineator)
    assert opened.organ_weights == sha256(shipped_model("organs") + shipped_model("foci"))


def test_a_cohort_redoes_the_scans_whose_model_has_changed(nifti, own, tmp_path):
    model, out = tmp_path / "site" / "site.onnx", tmp_path / "out"
    model.parent.mkdir()
    rows = f"a,{nifti},42,-18,-291,site.onnx\nb,{nifti},42,-18,-291,"
    (manifest := model.parent / "manifest.csv").write_text(f"id,scan,x,y,z,model\n{rows}")

    def run():
        options = {"settings": {"model": own[0]}, "runner": Runner(jobs=0)}
        reused = batch(manifest, out, methods=["t50"], **options).reused
        return reused, [row["weights"] for row in table(out / "lesions.csv")]

    with pytest.raises(PetvolError, match=r"row 2: The model .*site\.onnx does not exist"):
        run()
    first = save_model(model, 1.25)
    assert run() == (0, [first, own[1]])
    save_model(model, 1.25)
    assert run() == (2, [first, own[1]])
    second = save_model(model, 1.5)
    assert run() == (1, [second, own[1]])
    model.unlink()
    models = [scan.request.settings["model"].resolve() for scan in open_cohort(out).scans]
    assert models == [model, own[0]]
    reviewed = open_cohort(out, model=own[0])
    drawn = steps.outline(LesionSet(reviewed.delineator(reviewed.scans[0])), TUMOUR, "t50")
    assert drawn[1].weights == own[1]
