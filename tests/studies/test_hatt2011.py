import csv
import json
from dataclasses import fields, replace
from itertools import product

from petvol import io, studies
from petvol.cli import main
from petvol.evaluation.grading import REGION_MARGIN_MM, Trial
from petvol.evaluation.scans import simulated
from petvol.evaluation.statistics import MeanSd
from petvol.studies import published
from petvol.studies.paper.conclusions import judge
from petvol.studies.paper.evidence import Evidence

BLANK = Trial(*[None] * len(fields(Trial)))
VOLUME_ERRORS = {"t42": 80, "t50": -15, "fcm": 20, "flab": 0}
# By how many points CE falls from the lower level to the higher, for contrast and for duration.
SENSITIVITY = {"t42": 20, "t50": 6, "fcm": 12, "flab": 1}


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def like_the_paper():
    """A run that has the paper's errors by sphere, and behaves as its conclusions say."""
    trials = [
        replace(
            BLANK,
            **{"scan": voxels, "scanner": "a", "contrast": contrast, "minutes": minutes},
            method=method,
            diameter_mm=mm,
            volume_error_percent=VOLUME_ERRORS[method],
            ce_percent=published.CE[method][f"{mm} mm"].mean
            + SENSITIVITY[method] * ((contrast == 4) + (minutes == 1))
            + 2 * (voxels == "large" and method != "t50"),
        )
        for method, mm, contrast, minutes, voxels in product(
            published.CE, (37, 28, 22, 17, 13), (4, 8), (1, 5), ("small", "large")
        )
    ]
    own, other = MeanSd(11, 3), MeanSd(21, 7)
    crossed = {"a": {"a": own, "b": other}, "b": {"a": other, "b": own}}
    variability = {"t42": 0, "t50": 0, "tsbr": 3.4, "fcm": 0.8, "flab": 0.5, "first": 13.4}
    return Evidence(trials, {"small": 8, "large": 64}, crossed, variability, ["first"])


def test_a_run_like_the_papers_bears_out_every_conclusion():
    assert [each.verdict for each in judge(like_the_paper())] == ["borne out"] * 6


def test_a_contrary_run_bears_out_no_claim():
    run, swapped = like_the_paper(), {"t42": "flab", "flab": "t42", "t50": "fcm", "fcm": "t50"}

    def contrary(trial):
        error = trial.ce_percent + 15 * (trial.scan == "large") - 3 * (trial.diameter_mm < 20)
        return replace(trial, method=swapped[trial.method], ce_percent=error)

    crossed = {name: dict.fromkeys("ab", MeanSd(50, 3)) for name in "ab"}
    variability = run.variability | {"flab": 9}
    run = replace(
        run, trials=[*map(contrary, run.trials)], crossed=crossed, variability=variability
    )
    assert [each.verdict for each in judge(run)] == ["not borne out"] * 6
    assert judge(replace(run, observers=[]))[5].verdict == "not borne out where tested"


def test_what_the_scans_cannot_tell_is_not_tested():
    run = like_the_paper()
    # Contrast differs only between the scanners, and there is one voxel size.
    trials = [replace(t, scanner=str(t.contrast)) for t in run.trials if t.scan == "small"]
    run = replace(run, trials=trials, crossed={}, observers=[], variability={"t42": 0})
    first, _, _, *others = judge(run)
    assert [claim.holds for claim in first.claims] == [True, True, None, True, None]
    assert first.verdict == "borne out where tested"
    assert [each.verdict for each in others] == ["not tested"] * 3


def test_the_parts_are_those_of_the_separate_studies_from_one_simulation(
    here, monkeypatch, tmp_path
):
    made, simulate = [], simulated.simulate
    monkeypatch.setattr(simulated, "simulate", lambda *a, **k: made.append(a) or simulate(*a, **k))
    scans = studies.simulated_spheres(
        scanners=["discovery-ls"], contrasts=[4], minutes=[1], voxels=["large"]
    )
    methods, tumours = ["t42", "tsbr"], studies.simulated_tumours(4)[3:]
    study = studies.hatt2011(scans, methods, tumours=tumours, runs=3, runner=here)
    assert len(made) == 2
    alone = studies.robustness(scans, methods, starts=["region"], runner=here)
    assert study.robustness.trials == alone.trials
    assert study.calibration.summary() == studies.calibrate(scans, runner=here).summary()
    errors = study.region_errors()["t42"]
    assert errors[REGION_MARGIN_MM] == alone.errors("region")["t42"]["All"]
    assert errors[4].mean < errors[16].mean  # it floods its box on the smallest sphere
    assert [row["Varied"] for row in study.tables()["IV"]][:2] == ["seed", "background"]

    study.write(tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    parts = ["Table I.", "Figure 1.", "Figure 2.", "Table II.", "Table III.", "Figure 3."]
    places = [page.index(f"<h3>{part}") for part in (*parts, "Table IV.", "Figure 4.")]
    assert places == sorted(places)
    assert "113.6 ± 62.1" in page
    assert 5 < io.read_profile(tmp_path / "tsbr-discovery-ls.json").resolution_mm < 9
    assert len(rows_of(tmp_path / "regions.csv")) == 2 * (6 + 3 * 5)


def test_a_users_scans_methods_and_observers(cube_table, cubes, tmp_path, capsys):
    image, masks = cubes
    (tmp_path / "mine.py").write_text("def bright(image, at):\n    return image.array > 4\n")
    for folder, repeats in (("first", 2), ("made", 1)):
        for number in range(repeats):
            io.write_labels(masks, image.grid, tmp_path / folder / f"a_{number + 1}.nii.gz")
    out, options = tmp_path / "out", ["--method", "t50", "--runs", "2", "--jobs", "0", "--json"]
    options += ["--own", f"{tmp_path / 'mine.py'}:bright", "--masks", str(tmp_path / "made")]
    command = ["study", "hatt2011", str(cube_table), *options, "--out", str(out)]
    assert main([*command, "--observer", str(tmp_path / "first")]) == 0
    verdicts = {row["conclusion"]: row["verdict"] for row in json.loads(capsys.readouterr().out)}
    assert (verdicts[1], verdicts[5]) == ("not tested", "not tested")
    assert {row["method"] for row in rows_of(out / "runs.csv")} == {
        "t50",
        "bright",
        "made",
        "first",
    }
    page = (out / "report.html").read_text("utf-8")
    assert "Give scans with at least 3" in page  # two cubes are too few to calibrate on
    assert str(tmp_path) not in page
    assert main(command) != 0
    assert main([*command, "--overwrite", "--lesions", str(cube_table)]) == 0
