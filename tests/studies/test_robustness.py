import csv
import json
from pathlib import Path

import numpy as np
import pytest

import petvol
from petvol import Mask, PetvolError, RefusedError, io
from petvol.cli import main
from petvol.parallel import Runner
from petvol.studies import read_scans, robustness, simulated_spheres

SMALL = {"scanners": ["discovery-ls"], "minutes": [1, 5], "voxels": ["large"]}
ONE = ["--scanner", "discovery-ls", "--contrast", "8", "--minutes", "2", "--voxels", "large"]


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def study():
    return robustness(simulated_spheres(**SMALL), ["t42", "fcm"], runner=Runner(jobs=0))


def test_the_default_is_the_48_conditions():
    assert len({scan for source in simulated_spheres() for scan in source.ids}) == 48


def test_every_sphere_meets_every_method_from_both_starts(study):
    assert len(study.trials) == 4 * 6 * 2 * 2
    assert list(study.errors("click", "contrast")["fcm"]) == ["4:1", "8:1"]
    by_diameter = study.errors("region", "diameter_mm")["t42"]
    assert by_diameter["13 mm"].mean > 3 * by_diameter["37 mm"].mean


def test_overall_figures_leave_out_only_the_10_mm_sphere(study):
    errors = [
        trial.ce_percent
        for trial in study.trials
        if (trial.method, trial.start) == ("t42", "click") and trial.diameter_mm != 10
    ]
    (row,) = (r for r in study.summary() if [*r.values()][:4] == ["click", "all", "All", "t42"])
    assert row["n"] == 20
    assert row["ce_percent_mean"] == pytest.approx(np.mean(errors))
    assert row["ce_percent_sd"] == pytest.approx(np.std(errors, ddof=1))


def test_the_seed_decides_the_result_and_the_workers_do_not(study, here):
    sources = simulated_spheres(**SMALL)
    assert robustness(sources, ["t42", "fcm"], runner=Runner(jobs=2)).trials == study.trials
    other = robustness(simulated_spheres(1, contrasts=[4], **SMALL), ["t42", "fcm"], runner=here)
    assert other.trials != study.trials[: len(other.trials)]


def test_known_errors_of_a_users_function(cube_table, cubes, here):
    def shifted(image, at):
        true = next(mask for mask in cubes[1] if image.grid.voxel_at(at) in mask)
        return np.roll(true.array, 1, axis=0)

    def everything(image, at):
        return np.ones(image.grid.shape, bool)

    trials = robustness(read_scans(cube_table), [shifted, everything], runner=here).trials
    found = {(t.lesion, t.method, t.start): t for t in trials}
    large = found["1", "shifted", "click"]
    assert (large.ce_percent, large.dice, large.volume_error_percent) == (25, 7 / 8, 0)
    assert (large.sensitivity, large.ppv) == (7 / 8, 7 / 8)
    assert found["2", "shifted", "region"].ce_percent == 40
    assert found["2", "everything", "region"].ppv == pytest.approx(5**3 / 11**3)


def test_failures_are_counted_and_not_dropped(cube_table, here):
    def refuses(image, at):
        raise RefusedError("Too hard.")

    methods = {"refuses": refuses, "breaks": lambda i, at: 1 / 0, "odd": lambda i, at: i.array}
    study = robustness(read_scans(cube_table), methods, starts=["click"], runner=here)
    assert [t.fault for t in study.trials[:3]] == [False, True, True]
    assert "ZeroDivisionError" in study.trials[1].failure
    for row in study.overall_table("click"):
        assert (row["CE, %"], row["Failures"]) == ("100.0 ± 0.0", "2 of 2")


def test_a_folder_of_masks_made_from_the_saved_scans_equals_the_method(tmp_path, capsys):
    assert main(["study", "scans", "--out", str(tmp_path), "--jobs", "0", *ONE]) == 0
    (scan,) = read_scans(tmp_path / "scans.csv")
    image = petvol.read(scan.scan)
    masks = [petvol.delineate(image, at, "t50").mask for at in list(scan.clicks.values())[:5]]
    io.write_labels(masks, image.grid, tmp_path / "mine" / f"{scan.id}.nii.gz")
    common = ["--method", "t50", "--masks", str(tmp_path / "mine"), "--start", "click", "--json"]
    for number, scans in enumerate([ONE, [str(tmp_path / "scans.csv")]]):
        out = str(tmp_path / str(number))
        assert main(["study", "robustness", *scans, *common, "--jobs", "0", "--out", out]) == 0
        ours, mine = json.loads(capsys.readouterr().out)[:2]
        assert (mine["method"], mine["n"]) == ("mine", 5)
        assert mine["ce_percent_mean"] == ours["ce_percent_mean"]


def test_a_function_in_a_file_runs_in_the_workers(cube_table, tmp_path):
    (tmp_path / "levels.py").write_text("CUT = 4.5\n")
    (tmp_path / "mine.py").write_text(
        "import threading, levels\nlock = threading.Lock()\n"
        "def cut(image, at, within):\n"
        "    with lock:\n        return within.array & (image.array > levels.CUT)\n"
    )
    arguments = ["--own", f"{tmp_path / 'mine.py'}:cut", "--method", "t50", "--start", "region"]
    command = ["study", "robustness", str(cube_table), *arguments, "--out", str(tmp_path / "out")]
    assert main([*command, "--jobs", "1"]) == 0
    errors = [r["ce_percent"] for r in rows_of(tmp_path / "out/trials.csv") if r["method"] == "cut"]
    assert errors == ["0", "0"]


def test_a_bad_scan_costs_only_itself_and_no_path_is_written(cube_table, nema_file, capsys):
    folder = cube_table.parent
    (folder / "Jones.nii.gz").write_text("not an image")
    cube_table.write_text(f"scan,scanner\n{nema_file},<b>$x_$\nJones.nii.gz,\npet.nii.gz,\n")
    command = ["study", "robustness", str(cube_table), "--method", "t50", "--jobs", "0"]
    assert main([*command, "--out", str(folder / "out")]) == 1
    assert "left out of the study: 2" in capsys.readouterr().err
    assert len(rows_of(folder / "out/trials.csv")) == 12
    assert [row["scan"] for row in rows_of(folder / "out/failures.csv")] == ["2", "3"]
    written = "".join(file.read_text("utf-8") for file in (folder / "out").iterdir())
    assert "other data" in written
    assert not any(text in written for text in ("Smith", "Jones", str(folder), "<th><b>"))


def test_a_mask_that_is_missing_from_a_folder_is_a_failure(cube_table, cubes, here, tmp_path):
    io.write_labels([Mask.empty(cubes[0].grid)], cubes[0].grid, tmp_path / "mine" / "ab.nii.gz")
    trials = robustness(read_scans(cube_table), [tmp_path / "mine"], runner=here).trials
    assert all(trial.fault and "no mask named a.nii.gz" in trial.failure for trial in trials)


def test_taken_names_are_refused_before_the_work(tmp_path, capsys):
    (tmp_path / "trials.csv").write_text("mine")
    assert main(["study", "robustness", "--out", str(tmp_path)]) == 1
    assert "already exists" in capsys.readouterr().err
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        (["t42", "flub"], "no method 'flub'"),
        (["nowhere.py:f"], "Cannot use"),
        (["math:pi"], "Cannot use"),
        ([Path("nowhere")], "not a folder"),
        ([lambda image, at: 0, lambda image, at: 1], "its own name"),
        ([], "no method to study"),
    ],
)
def test_bad_methods_are_refused_before_the_work(methods, message):
    with pytest.raises(PetvolError, match=message):
        robustness(methods=methods)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--scanner", "biograf"], "no scanner"),
        (["--contrast", "1"], "above 1"),
        (["--minutes", "0"], "above 0"),
        (["--seed", "-1"], "0 or more"),
        (["scans.csv", "--contrast", "4"], "only one"),
        (["--unit", "SUV"], "Give a table"),
    ],
)
def test_bad_conditions_are_refused(arguments, message, tmp_path, capsys):
    assert main(["study", "robustness", *arguments, "--out", str(tmp_path / "out")]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
