"""Saying which lesion is meant, on the command line and in a manifest."""

from dataclasses import replace

import pytest
from patient import mass, record, table

from petvol import delineate, io
from petvol.methods import table as method_table

NODULE, BULK, BESIDE = (22, 2, 2), (-18, 2, 2), (10, 26, 2)


@pytest.fixture
def scan(tmp_path):
    io.write_image(mass(NODULE), path := tmp_path / "mass.nii")
    return path


@pytest.fixture
def doubtful(monkeypatch):
    """Every alternative is as likely as its lesion."""
    weigh = method_table.with_alternatives

    def even(lesion, others, settled):
        return weigh(lesion, [replace(other, likelihood=1) for other in others], settled=settled)

    monkeypatch.setattr(method_table, "with_alternatives", even)


@pytest.mark.parametrize(
    ("words", "keywords"),
    [
        (["--include", BULK], {"include": [BULK]}),
        (["--exclude", "1:-18,2,2", "--exclude", BESIDE], {"exclude": [BULK, BESIDE]}),
        (["--about-ml", "12"], {"about_ml": 12}),
    ],
)
def test_segment_gives_what_the_library_does(petvol, scan, tmp_path, words, keywords):
    (row,) = petvol("segment", scan, "--at", NODULE, *words, "--out", tmp_path / "o", "--json").json
    assert row["voxels"] == delineate(io.read(scan), NODULE, **keywords).mask.voxels
    (told,) = record(tmp_path / "o")["parameters"]["corrections"]
    assert {key for key, value in told.items() if value} == set(keywords)


@pytest.mark.parametrize("point", ["-18,2,2", "3:-18,2,2", "0:-18,2,2"])
def test_among_several_clicks_a_correction_names_its_own(petvol, scan, tmp_path, point):
    clicks = ("--at", NODULE, "--at", BESIDE)
    outcome = petvol("segment", scan, *clicks, "--include", point, "--out", tmp_path / "o")
    assert "which lesion it corrects, from 1 to 2" in outcome.failure


def test_an_ambiguous_lesion_is_flagged_everywhere_until_it_is_settled(
    petvol, scan, tmp_path, doubtful
):
    manifest, out = tmp_path / "manifest.csv", tmp_path / "cohort"
    manifest.write_text("id,scan,x,y,z\na,mass.nii,22,2,2")
    assert petvol("batch", manifest, "--out", out, "--jobs", 0).status == 0
    (row,) = table(out / "lesions.csv")
    assert row["ambiguous"].lower() == "true"
    assert float(row["estimate_low_ml"]) < 15 < 200 < float(row["estimate_high_ml"])
    assert "ambiguous" in table(out / "totals.csv")[0]["doubts"]
    report = (out / "scans" / "a" / "report.html").read_text(encoding="utf-8")
    assert "Ambiguous: Lesion 1" in report

    (other, *_) = record(out / "scans" / "a")["lesions"][0]["alternatives"]
    manifest.write_text(f"id,scan,x,y,z,about_ml\na,mass.nii,22,2,2,{other['about_ml']:.0f}")
    assert petvol("batch", manifest, "--out", out, "--jobs", 0).status == 0
    (row,) = table(out / "lesions.csv")
    assert float(row["volume_ml"]) == pytest.approx(other["volume_ml"], rel=1e-3)
    assert row["ambiguous"].lower() == "false"


def test_a_manifests_corrections_go_to_the_lesion_that_they_name(petvol, scan, tmp_path):
    rows = ["a,,Exclude,-18,2,2,NODULE", "a,mass.nii,,22,2,2,nodule", "a,,exclude,10,26,2,nodule"]
    (manifest := tmp_path / "m.csv").write_text("\n".join(["id,scan,action,x,y,z,lesion", *rows]))
    assert petvol("batch", manifest, "--out", tmp_path / "o", "--jobs", 0).status == 0
    (row,) = table(tmp_path / "o" / "lesions.csv")
    expected = delineate(io.read(scan), NODULE, exclude=[BULK, BESIDE])
    assert int(row["voxels"]) == expected.mask.voxels


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (["a,mass.nii,include,0,0,0,,"], "none of this scan's clicks"),
        (["a,mass.nii,,22,2,2,,", "a,,,0,0,0,,", "a,,include,9,9,9,,"], "2 of this scan's clicks"),
        (["a,mass.nii,,22,2,2,one,", "a,,include,9,9,9,two,"], "none of this scan's clicks"),
        (["a,mass.nii,,22,2,2,,", "a,,remove,9,9,9,,"], "give include or exclude"),
        (["a,mass.nii,,22,2,2,,", "a,,include,9,9,9,,40"], "Move it to the click's row"),
        (["a,mass.nii,,22,2,2,,-4"], "above 0"),
    ],
)
def test_a_correction_that_cannot_be_placed_is_refused(petvol, scan, tmp_path, rows, cause):
    header = "id,scan,action,x,y,z,lesion,about_ml"
    (manifest := tmp_path / "m.csv").write_text("\n".join([header, *rows]))
    assert cause in petvol("batch", manifest, "--out", tmp_path / "o").failure
