"""ROIs that enclose no volume are named wherever contours are read."""

import pytest
from contour_builders import structure_set
from patient import TUMOUR, record, table

from petvol import io, pipeline
from petvol.viewer.actions import load
from petvol.viewer.session import Session

NAMED = "is left out: it has only points (POINT)"


@pytest.fixture
def contours(tmp_path):
    x, y, z = TUMOUR
    sides = [(-14, -14), (14, -14), (14, 14), (-14, 14)]
    cube = [[(x + u, y + v, z + w) for u, v in sides] for w in range(-12, 13, 3)]
    return structure_set(tmp_path, [("Isocentre", [[TUMOUR]]), ("GTV", cube)])


def assert_named_in(folder):
    (reason,) = record(folder)["left_out"]
    assert f"'Isocentre' {NAMED}" in reason
    assert NAMED in (folder / "report.html").read_text(encoding="utf-8")


def test_measure_segment_and_compare_name_them(petvol, dicom, contours, tmp_path):
    for words in (("measure", dicom), ("segment", dicom, "--method", "t42", "--within")):
        done = petvol(*words, contours, "--out", out := tmp_path / words[0])
        assert (done.status, done.err.count(f"'Isocentre' {NAMED}")) == (0, 1)
        assert_named_in(out)
    done = petvol("compare", contours, contours, "--scan", dicom, "--json")
    assert (done.json[0]["dice"], NAMED in done.err) == (1, True)


def test_a_file_of_points_alone_is_refused_with_the_cause(petvol, dicom, tmp_path):
    done = petvol("measure", dicom, structure_set(tmp_path, [("Isocentre", [[TUMOUR]])]))
    assert (done.status, NAMED in done.err.splitlines()[-1]) == (1, True)


def test_a_cohort_names_them(petvol, dicom, contours, tmp_path, out):
    (manifest := tmp_path / "m.csv").write_text(f"id,scan,mask\na,{dicom},{contours}\n", "utf-8")
    assert petvol("batch", manifest, "--out", out, "--jobs", 1).status == 0
    assert [row["name"] for row in table(out / "lesions.csv")] == ["GTV"]
    assert NAMED in (out / "index.html").read_text(encoding="utf-8")
    (file,) = out.glob("*/**/result.json")
    assert_named_in(file.parent)


def test_a_study_names_them(petvol, dicom, contours, tmp_path, out):
    (scans := tmp_path / "s.csv").write_text(f"id,scan,truth\na,{dicom},{contours}\n", "utf-8")
    petvol("study", "robustness", scans, "--method", "t42", "--out", out, "--jobs", 1)
    assert_named_in(out)


def test_the_viewer_keeps_them_with_the_work(dicom, contours, out):
    request, image = pipeline.Request(dicom, pipeline.Clicks(())), io.read(dicom)
    with Session(request, image, None, out) as session:
        session.change(lambda lesions: load(lesions, pipeline.Contours(contours)))
    with Session(request, image, None, out) as reopened:
        assert_named_in(reopened.export([], on_ct=False))
