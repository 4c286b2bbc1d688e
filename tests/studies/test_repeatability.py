import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import petvol
from petvol import Mask, RefusedError, io
from petvol.cli import main
from petvol.evaluation.methods import BuiltInMethod
from petvol.methods import METHOD_NAMES
from petvol.studies import read_scans, repeatability, simulated_tumours, variability_percent


def slab(grid, voxels):
    """A mask of that many voxels inside the larger cube."""
    block = (np.arange(8**3) < voxels).reshape(8, 8, 8)
    return Mask.from_array(block, grid, np.s_[11:19, 11:19, 10:18])


def test_variability_is_the_mean_deviation_from_the_mean():
    assert variability_percent([9, 10, 11]) == pytest.approx(100 * (2 / 3) / 10)
    assert variability_percent([12, 14], against=[9, 11]) == pytest.approx(30)
    assert variability_percent([0.1] * 10) == 0
    assert variability_percent([5]) is variability_percent([0, 0]) is None


@given(st.lists(st.floats(0.1, 2000), min_size=2, max_size=10), st.floats(0.01, 100))
def test_variability_does_not_depend_on_unit_or_order(volumes, scale):
    rescaled = [scale * volume for volume in reversed(volumes)]
    assert variability_percent(rescaled) == pytest.approx(variability_percent(volumes), abs=1e-9)


def test_observers_within_and_between(cube_table, cubes, tmp_path, capsys):
    grid = cubes[0].grid
    cube_table.write_text("id,scan,x,y,z\na,pet.nii.gz,39,39,36\n")
    for name, voxels in {"ann/a_1": 180, "ann/a_2": 220, "bo/A/x": 240, "bo/A/y": 260}.items():
        io.write_labels([slab(grid, voxels) | cubes[1][1]], grid, tmp_path / f"{name}.nii.gz")
    people = ["--observer", str(tmp_path / "ann"), "--observer", str(tmp_path / "bo")]
    options = ["--method", "t50", "--runs", "2", "--jobs", "0", "--json", "--out", tmp_path / "out"]
    assert main(["study", "repeatability", str(cube_table), *people, *map(str, options)]) == 0
    found = {row["method"]: row["variability_mean"] for row in json.loads(capsys.readouterr().out)}
    assert found == pytest.approx({"t50": 0, "ann": 10, "bo": 4, "bo against ann": 25})
    assert "bo against ann" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_one_thing_varies_at_a_time(cube_table, cubes, here):
    calls = []

    def spy(image, at, seed, background):
        calls.append((seed, at, background))
        return cubes[1][0]

    cube_table.write_text("scan,truth,x,y,z\npet.nii.gz,truth.nii.gz,39,39,39\n")
    repeatability(read_scans(cube_table), [spy], runner=here, seed=3)
    seeds, clicks, regions = calls[:10], calls[10:20], calls[20:]
    assert seeds == [(seed, (39, 39, 39), None) for seed in range(3, 13)]
    assert {(seed, region) for seed, _, region in clicks} == {(3, None)}
    assert len({at for _, at, _ in clicks}) == 10
    assert all(cubes[0].grid.voxel_at(at) in cubes[1][0] for _, at, _ in clicks)
    assert {call[:2] for call in regions} == {(3, (39, 39, 39))}
    assert len({str(region.window) for *_, region in regions}) == 10
    assert all(abs(petvol.measure(cubes[0], region).mean - 1) < 0.2 for *_, region in regions)


def test_a_failed_run_counts_as_no_volume(cube_table, cubes, here):
    def moody(image, at, seed):
        if seed == 1:
            raise RefusedError("Not today.")
        return cubes[1][0]

    first = repeatability(read_scans(cube_table), [moody], runs=4, runner=here).series()[0]
    assert (first.varied, first.runs, first.failures) == ("seed", 4, 1)
    assert first.variability_percent == pytest.approx(50)


def test_simulated_tumours_are_reproducible(here):
    study, again = (
        repeatability(simulated_tumours(1), ["t42", "tsbr"], runs=4, runner=here) for _ in range(2)
    )
    assert study.runs == again.runs
    t42, tsbr = study.table()
    assert (t42["Seed"], t42["Background"], tsbr["Seed"]) == ("0.00", "-", "0.00")
    assert 0 < float(tsbr["Background"]) < 10


@pytest.mark.parametrize(
    "method", [m for m in METHOD_NAMES if not BuiltInMethod(m, m).reads_background]
)
def test_the_methods_spared_the_background_runs_do_ignore_it(cubes, method):
    low, high = (petvol.delineate(cubes[0], (39, 39, 39), method, background=b) for b in (0.5, 7))
    assert np.array_equal(low.mask.array, high.mask.array)
