"""Editing and reviewing the lesions of real scans, where a fault would change a figure."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from graded_sets import sarcoma
from patient import table
from reading import Reader, opened

import petvol
from petvol import RefusedError, io, pipeline
from petvol.lesions import steps
from petvol.measurement import count_overlap
from petvol.methods.growing import hottest_voxel
from petvol.viewer.actions import load

TUMOUR, BESIDE = (44.5, 44.5, -789.7), (68.0, -16.4, -776.7)


@pytest.fixture(scope="module")
def body(data):
    return io.read(data / "whole-body" / "image")


@pytest.fixture
def reader(body, tmp_path):
    with opened(tmp_path, body) as session:
        yield Reader(session)


@pytest.mark.usefixtures("without_network")
def test_a_manifests_review_lapses_when_the_weight_changes(data, tmp_path):
    def run(review, weight_kg):
        scan = data / "whole-body" / "image"
        (manifest := tmp_path / "m.csv").write_text(
            "id,scan,protocol,weight_kg,action,region,reviewed,preselection\n"
            f"A,{scan},whole-body,{weight_kg},{review}\n"
        )
        petvol.batch(manifest, tmp_path / "out", runner=petvol.Runner(jobs=0))
        return table(tmp_path / "out" / "totals.csv")[0]

    first = run(",,,", 71)
    assert [run("remove,10,yes,", 71)[key] for key in ("name", "lesions")] == ["TMTV", "13"]
    lapsed = run("remove,10,yes,", 68)
    assert (lapsed["name"], float(lapsed["peak"]) > 5) == ("candidate volume", True)
    assert "no longer applies" in lapsed["doubts"]
    assert lapsed["preselection"] in lapsed["doubts"]
    assert first["preselection"] != lapsed["preselection"]
    assert run(f"remove,9,yes,{lapsed['preselection']}", 68)["name"] == "TMTV"


@pytest.mark.usefixtures("without_network")
def test_a_small_lesion_beside_a_region_is_added_alike_by_command_and_viewer(body, reader):
    request = pipeline.Request(Path(), pipeline.WholeBody(add_at=(BESIDE,)))
    added = pipeline.analyse(request, body).records[-1]
    assert (added.number, added.mask.volume_ml) == (15, pytest.approx(0.86, abs=0.01))
    reader.do("preselect")
    assert reader.click(BESIDE, "suv4").figures == added.figures


@pytest.mark.usefixtures("without_network")
def test_removed_parts_of_a_tumour_do_not_cut_its_outline(reader):
    reader.do("preselect")
    for number in (11, 12, 13, 14):
        reader.do("remove", number=number)
    tumour = reader.click(TUMOUR, "fraction")
    assert tumour.mask.voxels == petvol.delineate(reader.session.image, TUMOUR).mask.voxels
    assert tumour.figures.max == pytest.approx(7.911, abs=0.001)
    with pytest.raises(RefusedError, match="part of Candidate 15"):
        reader.do("remove", number=12)


@pytest.mark.usefixtures("without_network")
def test_a_box_round_a_spot_by_hand_never_empties_it(reader):
    bladder = reader.voxel(reader.do("preselect").records[9].at)
    reader.session.undo_or_redo(forward=False)
    round_it = np.add(bladder, [[0, -9, -9], [0, 9, 9]])
    reader.do("box", path=round_it.tolist(), method="t42")
    far = round_it - (19, 0, 0)
    drawn = reader.do("brush", path=[far.mean(axis=0).tolist()], radius_mm=6).records
    with pytest.raises(RefusedError, match="can only trim"):
        reader.do("box", path=np.add(far, [[0, 6, 6], [0, -6, -6]]).tolist(), method="t42")
    assert reader.session.lesions[reader.selected].mask is drawn[0].mask


@pytest.mark.parametrize("method", ["t42", "fraction"])
def test_a_box_in_one_plane_cuts_no_pole(data, tmp_path, method):
    image = io.read(data / "sarcoma-clicks" / "STS_006.nii.gz", unit="SUVbw")
    with opened(tmp_path, image) as session:
        reader = Reader(session)
        clicked = reader.click(at := (103.52, -83.98, 824.39), method).mask
        corners = np.array([reader.voxel(point) for point in clicked.points])
        rectangle = np.array([corners.min(axis=0) - 1, corners.max(axis=0) + 1])
        rectangle[:, 0] = reader.voxel(at)[0]
        session.undo_or_redo(forward=False)
        (boxed,) = reader.do("box", path=rectangle.tolist(), method=method).records
    assert boxed.mask.voxels == pytest.approx(clicked.voxels, rel=0.05)
    assert boxed.box.window[0].start < boxed.mask.window[0].start
    assert boxed.box.window[0].stop > boxed.mask.window[0].stop


def test_what_is_erased_in_nested_contours_can_be_brushed_back(reader, data):
    contours = pipeline.Contours(data / "whole-body" / "mask" / "1-1.dcm")
    reader.session.change(lambda lesions: load(lesions, contours))
    before = {each.name: each for each in reader.session.lesions.records}
    mass = before["GTV_Mass"]
    stroke = {
        "path": [reader.voxel(mass.figures.centroid)],
        "radius_mm": 9,
        "selected": mass.number,
    }
    reader.do("eraser", **stroke)
    after = {each.name: each.mask.voxels for each in reader.do("brush", **stroke).records}
    assert after == {name: each.mask.voxels for name, each in before.items()}
    assert after["GTV_Edema"] == 8058


def test_work_with_a_liver_opens_without_the_body_that_sul_needs(body, tmp_path):
    known = replace(body, source=replace(body.source, height_cm=175, sex="M"))
    with opened(tmp_path, known) as session:
        Reader(session).do("preselect")
        session.change(partial(steps.set_reviewed, reviewed=True))
        assert session.result.percist.liver
        count = len(session.result.records)
    with opened(tmp_path, replace(body, source=replace(body.source, height_cm=None))) as session:
        assert (len(session.result.records), session.result.totals[0].sul_peak) == (count, None)
        assert not session.lesions.reviewed


def test_the_scan_is_reviewed_in_two_actions(reader):
    before = reader.do("preselect").totals[0].volume_ml
    thigh = [each for each in reader.session.lesions.kept if each.at[2] < -740]
    reader.do("organs")
    result = reader.do("review", reviewed=True)
    assert len(thigh) >= 4
    assert {each.number for each in thigh} <= {each.number for each in result.records}
    assert result.totals[0].volume_ml < 0.3 * before
    assert (result.totals[0].name, result.totals[0].measurable) == ("TMTV", True)


def rectangle(reader, at, half_rows, half_columns):
    return np.add(reader.voxel(at), np.outer([-1, 1], [0, half_rows, half_columns])).tolist()


@pytest.mark.parametrize("method", ["fraction", "flab"])
@pytest.mark.parametrize(
    ("at", "half"),
    [
        ((-250, -220, -600), 6),
        ((200, 200, -400), 12),
        ((-110, -60, -850), 8),
        ((-110, -55, -870), 19),
    ],
    ids=["air", "more air", "in a thigh", "round a thigh"],
)
def test_a_box_on_air_or_a_healthy_thigh_adds_nothing(reader, at, half, method):
    with pytest.raises(RefusedError, match="No lesion stands out"):
        reader.do("box", path=rectangle(reader, at, half, half), method=method)


def test_a_box_that_grazes_the_selected_lesion_does_not_cut_it(reader):
    mass = reader.click(TUMOUR, "fraction").mask
    on_slice = mass.points[np.abs(mass.points[:, 2] - TUMOUR[2]) < 1]
    edge = on_slice[on_slice[:, 0].argmax()]
    with pytest.raises(RefusedError, match="only grazes"):
        reader.do("box", path=rectangle(reader, np.add(edge, (18, 0, 0)), 4, 4), method="fraction")
    assert reader.session.lesions[reader.selected].mask is mass


@pytest.mark.parametrize("method", ["fraction", "flab"])
def test_a_box_round_the_mass_takes_it_in_place_of_its_nodule(data, tmp_path, method):
    image, contour, *_ = sarcoma(data / "sarcoma" / "nifti" / "STS_005")
    at = image.grid.to_patient(voxel := hottest_voxel(image, contour))
    rows, columns = np.nonzero(contour.array[voxel[0] - 12])
    path = [
        [voxel[0], min(rows) - 3, min(columns) - 3],
        [voxel[0], max(rows) + 3, max(columns) + 3],
    ]
    with opened(tmp_path, image) as session:
        reader = Reader(session)
        reader.click(at, method)
        while reader.do("smaller").records[0].mask.volume_ml > 100:
            pass  # down to the nodule; a refusal fails the test
        corners = [reader.voxel(corner) for corner in image.grid.to_patient(path)]
        (mass,) = reader.do("box", path=corners, method=method).records
    assert count_overlap(mass.mask, contour).dice > 0.6
