"""Each step of the work, without a browser."""

import json
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import patient
import pytest
from patient import BLADDER, BRAIN, GRID, LIVER, NODE, TUMOUR, ball, record, restored, table
from reading import Reader, opened, voxel

from petvol import Estimate, Image, PetvolError, RefusedError, delineate, io, methods, pipeline
from petvol.lesions import work_file
from petvol.lesions.keys import contours_hash, scan_key
from petvol.viewer.actions import load


@pytest.fixture(params=[((0, 1, 2), (1, 1, 1)), ((2, 0, 1), (-1, 1, -1))], ids=["axial", "turned"])
def reader(tmp_path, request):
    with opened(tmp_path, restored(patient.image(), *request.param)) as session:
        yield Reader(session)


@pytest.fixture
def estimating(monkeypatch):
    """Every method gives an interval and a fraction map."""
    outline = methods.outline

    def with_estimate(target, *rest):
        lesion = outline(target, *rest)
        share = Image(0.75 * lesion.mask.block, lesion.mask.grid.crop(lesion.mask.window))
        return replace(lesion, fraction=share, estimate=Estimate(20, 18, 23, 8))

    monkeypatch.setattr(methods, "outline", with_estimate)


def test_a_click_gives_the_pipelines_contour_and_a_second_only_selects(reader):
    request = pipeline.Request(Path(), pipeline.Clicks((TUMOUR,)), ("t42",))
    (expected,) = pipeline.analyse(request, reader.session.image).records
    assert reader.click(TUMOUR).figures == expected.figures
    reader.click(NODE)
    assert len(reader.do("outline", voxel=voxel(TUMOUR, 1), method="t50").records) == 2
    assert (reader.selected, len(reader.session.undo_stack)) == (1, 2)


def test_an_edit_is_marked_and_loses_its_interval_until_undone(reader, estimating):
    before = reader.click(TUMOUR)
    line = [voxel(TUMOUR, 6), voxel(TUMOUR, 9)]
    (after,) = reader.do("brush", path=line, radius_mm=0).records
    assert (after.mask - before.mask).voxels == 4
    assert (after.edited, after.lesion.estimate, after.lesion.fraction) == (True, None, None)
    for forward, expected in ((False, before), (True, after)):
        reader.session.undo_or_redo(forward=forward)
        assert reader.session.lesions[1].lesion is expected.lesion


def test_the_brush_is_a_disc_or_a_ball_in_millimetres(reader):
    (disc,) = reader.do("brush", path=[voxel(LIVER)], radius_mm=9).records
    assert (disc.method, disc.mask.voxels) == ("manual", 21)
    assert set(disc.mask.points[:, 2]) == {LIVER[2]}
    (whole,) = reader.do("brush", path=[voxel(LIVER)], radius_mm=9, ball=True).records
    assert whole.mask.voxels == ball(LIVER, 9).voxels
    assert not reader.do("eraser", path=[voxel(LIVER)], radius_mm=9, ball=True).records


def test_split_and_merge_lose_no_voxel(reader):
    whole = reader.click(TUMOUR).mask
    larger, smaller = reader.do(
        "split", path=[voxel(TUMOUR, 1.5, -9), voxel(TUMOUR, 1.5, 9)]
    ).records
    assert larger.mask.points[:, 0].max() == TUMOUR[0] + 4 == smaller.mask.points[:, 0].min() - 4
    reader.do("rename", number=1, name="Primary")
    (merged,) = reader.do("merge", selected=2, voxel=voxel(TUMOUR)).records
    assert (merged.number, merged.name) == (2, "Primary")
    assert (merged.mask.array == whole.array).all()


def test_a_new_contour_takes_no_voxel_from_one_by_hand(reader):
    (bar,) = reader.do("brush", path=[voxel(TUMOUR, 3), voxel(TUMOUR, 12)], radius_mm=4).records
    kept, rest = reader.do("outline", voxel=voxel(TUMOUR, -3), method="t42").records
    assert kept.mask is bar.mask
    assert not rest.mask & bar.mask
    with pytest.raises(RefusedError, match="in a lesion already"):
        reader.do("brush", path=[voxel(TUMOUR, 9)], radius_mm=0)


def test_a_loaded_contour_inside_another_can_be_compared_with_a_method(reader, tmp_path):
    session = reader.session
    for radius_mm in (20, 30):
        io.write_labels([ball(TUMOUR, radius_mm)], GRID, path := tmp_path / f"{radius_mm}.nii")
        session.change(partial(load, contours=pipeline.Contours(path)))
    result = reader.do("overlay", number=1, method="t42")
    assert session.lesions[1].overlays[0].figures.volume_ml == pytest.approx(20.6, rel=0.15)
    assert result.totals[0].volume_ml == pytest.approx(ball(TUMOUR, 30).volume_ml)


def test_methods_switch_overlay_and_keep_to_a_box(reader):
    wide = reader.click(TUMOUR).mask
    reader.do("overlay", number=1, method="t70")
    (overlay,) = reader.session.lesions[1].overlays
    (narrow,) = reader.do("method", number=1, method="t70").records
    assert narrow.mask.voxels == overlay.mask.voxels < wide.voxels
    reader.do("box", path=[voxel(TUMOUR, 1, -8), voxel(TUMOUR, 8, 8)], method="fcm")
    (half,) = reader.do("method", number=1, method="t42").records
    assert half.mask.points[:, 0].min() == TUMOUR[0] + 4
    assert np.ptp(half.mask.points[:, 2]) == np.ptp(wide.points[:, 2])
    assert reader.do("unbox", number=1).records[0].mask.voxels == wide.voxels


def test_a_box_round_new_uptake_outlines_it_and_only_cuts_an_edited_lesion(reader):
    round_node = [voxel(NODE, -4, -4), voxel(NODE, 4, 4)]
    (node,) = reader.do("box", path=round_node, method="t42").records
    assert node.figures.centroid == pytest.approx(NODE, abs=1)
    (edited,) = reader.do("brush", path=[voxel(NODE, 3), voxel(NODE, 6)], radius_mm=0).records
    (cut,) = reader.do("box", path=round_node, method="t42").records
    assert cut.mask.voxels == edited.mask.voxels - 2 == node.mask.voxels + 2


@pytest.mark.parametrize(
    ("action", "message", "remedy"),
    [
        ("outline", {"voxel": voxel(LIVER), "method": "t42"}, "box"),
        ("outline", {"voxel": [-3, 0, 0], "method": "t42"}, "Click on the scan"),
        ("remove", {"voxel": voxel(LIVER)}, "Click inside a contour"),
        ("merge", {"voxel": voxel(TUMOUR)}, "click the lesion to join"),
        ("eraser", {"path": [voxel(LIVER)], "radius_mm": 3}, "missed Lesion 1"),
        ("brush", {"path": [[5, -20, -20]], "radius_mm": 3}, "on the slice"),
        ("split", {"path": [voxel(LIVER), voxel(LIVER, 3)]}, "right across"),
        ("interpolate", {}, "no gap to fill"),
        ("split", {"voxel": voxel(TUMOUR)}, "one piece"),
        ("brush", {"path": [voxel(LIVER)], "radius_mm": 3, "above": 4}, "Lower the value"),
        ("box", {"path": [voxel(LIVER, -4, -4), voxel(LIVER, 4, 4)], "method": "t42"}, "the brush"),
        ("include", {"voxel": voxel(TUMOUR, 1)}, "in Lesion 1 already"),
        ("exclude", {"voxel": voxel(LIVER)}, "outside Lesion 1 already"),
        ("exclude", {"voxel": voxel(TUMOUR)}, "both included and excluded"),
        ("larger", {}, "No larger contour"),
        ("smaller", {"selected": None}, "No lesion is selected"),
    ],
)
def test_a_step_that_would_do_nothing_says_why(reader, action, message, remedy):
    reader.click(TUMOUR)
    work = reader.session.lesions
    with pytest.raises(RefusedError, match=remedy):
        reader.do(action, **message)
    assert reader.session.lesions is work


@pytest.mark.usefixtures("without_network")
def test_the_whole_body_flow_exports_what_the_command_line_gives(reader):
    assert reader.do("preselect").totals[0].name == "candidate volume"
    for organ in (BRAIN, BLADDER):
        reader.do("remove", voxel=voxel(organ))
    reader.click(NODE, "suv4")
    assert len(reader.do("preselect").records) == 2
    reader.do("review", reviewed=True)
    reader.do("rename", number=2, name=" Left\nlung ")
    folder = reader.session.export([], on_ct=False)
    protocol = pipeline.WholeBody(remove_at=(BRAIN, BLADDER), add_at=(NODE,), reviewed=True)
    expected = pipeline.analyse(pipeline.Request(Path(), protocol), reader.session.image)
    assert record(folder)["totals"] == pipeline.total_rows(expected)
    assert [row["name"] for row in table(folder / "lesions.csv")] == ["Left lung", "Lesion 4"]
    assert reader.do("remove", number=3).totals[0].name == "candidate volume"
    assert reader.session.export([], on_ct=False) != folder


def test_all_work_is_there_when_the_scan_is_opened_again(tmp_path, estimating):
    io.write_labels([ball(BRAIN, 10)], GRID, contours := tmp_path / "brain.nii")
    with opened(tmp_path) as session:
        reader = Reader(session)
        session.change(partial(load, contours=pipeline.Contours(contours)))
        reader.do("box", path=[voxel(TUMOUR, -8, -8), voxel(TUMOUR, 8, 8)], method="flab")
        reader.do("overlay", number=2, method="t50")
        reader.do("preselect")
        reader.do("remove", voxel=voxel(BLADDER))
        reader.do("brush", selected=None, path=[voxel(NODE)], radius_mm=5)
        reader.do("rename", number=1, name="腫瘍")
        reader.do("review", reviewed=True)
        first, saved = session.export([], on_ct=False), session.file.read_bytes()
    with opened(tmp_path) as session:
        second = session.export([], on_ct=False)
        work_file.save(session.file, session.lesions, scan_key(session.image))
    assert session.file.read_bytes() == saved
    assert (second / "fraction-mixed.nii.gz").exists()
    for file in first.iterdir():
        assert file.read_bytes() == (second / file.name).read_bytes(), file.name
    with opened(tmp_path, patient.marked()) as other:
        assert not other.lesions.records


def stored(version):
    delineator = pipeline.Delineator(patient.image(), {})
    return work_file.load(Path(__file__).with_name(f"work-version-{version}.json"), delineator)


def test_work_of_version_1_opens():
    (node,) = (lesions := stored(1)).records
    assert (lesions.name_of(node), node.mask.voxels, lesions.reviewed) == ("Node", 5, True)


def test_work_of_version_2_opens_without_its_empty_lesion():
    lesions = stored(2)
    found = [(each.number, each.mask.voxels, each.removed) for each in lesions.records]
    assert found == [(1, 245, False), (2, 312, True), (3, 439, False)]
    assert (lesions.next_number, lesions.liver, lesions.reviewed) == (5, LIVER, True)
    assert lesions[1].box


def test_work_of_version_3_opens_with_its_labels_and_the_hash_that_was_signed():
    lesions = stored(3)
    found = [(each.mask.voxels, each.removed, each.normal) for each in lesions.records]
    assert found == [(312, True, False), (439, False, False), (427, False, True)]
    assert contours_hash(lesions).startswith("ff79a118205726bb")
    assert (lesions.protocol.thresholds, lesions.protocol.proposes) == (True, False)
    result = pipeline.result_of(pipeline.Request(Path(), pipeline.Clicks(())), lesions)
    assert list(result.layers[0].sites) == ["not assigned", "normal uptake"]


@pytest.mark.parametrize(
    ("changes", "cause"), [({"format_version": 6}, "Upgrade"), ({"lesions": [{}]}, "damaged")]
)
def test_saved_work_that_cannot_be_read_is_left_alone(tmp_path, changes, cause):
    with opened(tmp_path) as session:
        Reader(session).click(TUMOUR)
    session.file.write_text(text := json.dumps(json.loads(session.file.read_text()) | changes))
    with pytest.raises(PetvolError, match=cause), opened(tmp_path):
        pass
    assert session.file.read_text() == text


def test_a_step_that_cannot_be_saved_is_not_taken(reader):
    reader.session.file.mkdir()
    with pytest.raises(PetvolError):
        reader.click(TUMOUR)
    assert not reader.session.lesions.records


NODULE, BULK = (20, 0, 0), (-20, 0, 0)


@pytest.fixture
def on_mass(tmp_path):
    """A reader of a mass with a hot nodule, and the voxel of a point."""
    with opened(tmp_path, patient.mass(NODULE)) as session:
        yield (reader := Reader(session)), reader.voxel


def step_to(reader, action):
    """As far as it goes."""
    with suppress(RefusedError):
        while True:
            reader.do(action)
    return reader.session.lesions[1].mask.volume_ml


def test_the_chosen_outline_survives_another_method_an_overlay_and_reopening(on_mass, tmp_path):
    reader, at = on_mass
    reader.do("outline", voxel=at(NODULE), method="fraction")
    reader.do("overlay", number=1, method="flab")
    for action, true_ml in (("larger", 230), ("smaller", 11.5)):
        assert step_to(reader, action) == pytest.approx(true_ml, rel=0.3)
        (overlay,) = reader.session.lesions[1].overlays
        assert overlay.mask.volume_ml == pytest.approx(true_ml, rel=0.3)
    reader.session.lesions = work_file.load(reader.session.file, reader.session.lesions.delineator)
    (switched,) = reader.do("method", number=1, method="flab").records
    assert switched.mask.voxels == overlay.mask.voxels
    assert not switched.lesion.ambiguous


def test_a_correction_is_undone_by_its_opposite_and_exported_with_the_result(on_mass):
    reader, at = on_mass
    reader.do("outline", voxel=at(NODULE), method="fraction")
    step_to(reader, "larger")
    (cut,) = reader.do("exclude", voxel=at(BULK)).records
    assert cut.mask.grid.voxel_at(BULK) not in cut.mask
    (whole,) = reader.do("include", voxel=at(BULK)).records
    assert whole.mask.volume_ml == pytest.approx(230, rel=0.15)
    assert (len(whole.corrections.include), whole.corrections.exclude) == (1, ())
    assert not whole.edited
    (told,) = record(reader.session.export([], on_ct=False))["parameters"]["corrections"]
    again = delineate(reader.session.image, whole.at, **told)
    assert again.mask.voxels == whole.mask.voxels


def test_a_correction_never_redraws_what_the_reader_drew(reader):
    reader.click(TUMOUR)
    reader.do("brush", path=[voxel(TUMOUR, 6), voxel(TUMOUR, 9)], radius_mm=0)
    for action, message in (("larger", {}), ("include", {"voxel": voxel(NODE)})):
        with pytest.raises(RefusedError, match="contour that you drew"):
            reader.do(action, **message)
