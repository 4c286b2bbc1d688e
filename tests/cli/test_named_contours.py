"""Overlaps and names in a result's files, and what its report shows."""

import re
from dataclasses import replace

import highdicom as hd
import numpy as np
import pytest
import slicerio
from dicom_builders import oblique
from patient import BLADDER, CT_GRID, GRID, NODE, TUMOUR, ball, record, table, write_ct

from petvol import Mask, compare, export, io, pipeline, report
from petvol.core.profile import ScannerProfile
from petvol.export import lesion_report
from petvol.report import close_ups

T42 = ("--method", "t42")


def page_of(out):
    return (out / "report.html").read_text(encoding="utf-8")


def test_the_real_nested_contours_survive_and_the_label_map_says_what_it_lacks(petvol, data, out):
    scan = data / "whole-body" / "image"
    done = petvol("measure", scan, data / "whole-body" / "mask" / "1-1.dcm", "--out", out)
    rows = petvol("measure", scan, out / "mask-given.seg.nrrd", "--json").json
    assert {row["name"]: row["voxels"] for row in rows} == {"GTV_Mass": 5095, "GTV_Edema": 8058}
    mass, oedema = table(out / "lesions.csv")
    assert not mass["notes"]
    for text in (oedema["notes"], done.err, page_of(out), record(out)["lesions"][1]["notes"]):
        assert "mask-given.nii.gz holds only 212.9 of its 579 mL" in text


def test_an_inner_contour_shows_in_the_label_map_whatever_the_order(petvol, dicom, tmp_path, out):
    masks = {"CTV": ball(TUMOUR, 20), "GTV": ball(TUMOUR, 10)}
    io.write_rtstruct(masks, io.read(dicom), path := tmp_path / "rs.dcm")
    petvol("measure", dicom, path, "--ct", write_ct(tmp_path / "ct"), "--out", out)
    assert compare(io.read_masks(out / "pet-mask-given.nii.gz")["2"], masks["GTV"]).dice == 1
    for name, grid in (("pet-mask", GRID), ("mask", CT_GRID)):
        back = io.read_masks(out / f"{name}-given.seg.nrrd", grid)
        volumes = {name: mask.volume_ml for name, mask in masks.items()}
        assert {name: m.volume_ml for name, m in back.items()} == pytest.approx(volumes, rel=0.05)


@pytest.mark.parametrize(("count", "share"), [(1, 0.5), (4, 0.4), (300, 0.005)])
def test_slicers_own_reader_finds_the_same_segments(tmp_path, count, share):
    grid, random = oblique((4, 5, 6)), np.random.default_rng(count)
    masks = {
        f"GTV {n}: a=b": Mask.from_array(random.random(grid.shape) < share, grid)
        for n in range(count)
    }
    io.write_seg_nrrd(masks, grid, path := tmp_path / "a.seg.nrrd")
    theirs, ours = slicerio.read_segmentation(str(path)), io.read_masks(path, grid)
    assert list(ours) == slicerio.segment_names(theirs) == list(masks)
    layers = theirs["voxels"].reshape(-1, *grid.shape[::-1])
    for segment, (name, mask) in zip(theirs["segments"], masks.items(), strict=True):
        assert (mask.array == (layers[segment["layer"]] == segment["labelValue"]).T).all()
        assert (ours[name].array == mask.array).all()
    assert theirs["ijkToLPS"] == pytest.approx(grid.affine[:, [2, 1, 0, 3]])


def test_any_name_stays_one_field_of_the_header(tmp_path):
    names = ["Läsion 肿瘤", "a\\nb\\", "x\nspace: RAS"]
    io.write_seg_nrrd(dict.fromkeys(names, ball(NODE, 9)), GRID, path := tmp_path / "a.seg.nrrd")
    assert list(io.read_masks(path, GRID)) == [*names[:2], "x space: RAS"]


@pytest.mark.parametrize(
    ("names", "written"),
    [
        (("Node", "Tumour", "Node"), ["1 Node", "Tumour", "3 Node"]),
        (("a", "1 a", "a"), ["1 1 a", "2 1 a", "3 a"]),
        (("n" * 64 + "1", "Tumour", "n" * 64 + "2"), ["1 " + "n" * 62, "Tumour", "3 " + "n" * 62]),
    ],
)
def test_only_lesions_of_one_name_are_renamed(dicom, out, names, written):
    clicks = pipeline.Clicks((NODE, TUMOUR, BLADDER), names=names)
    result = export.produce(
        pipeline.Request(dicom, clicks, ("t42",), formats=("rtstruct", "sr")), out
    )
    for kind in ("seg", "rtstruct"):
        assert list(io.read_masks(out / f"{kind}-t42.dcm", result.image)) == written
    assert len(io.read_masks(out / "mask-t42.seg.nrrd")) == 3

    seg, sr = hd.seg.segread(out / "seg-t42.dcm"), hd.sr.srread(out / "sr-t42.dcm")
    groups = sr.content.get_volumetric_roi_measurement_groups()
    assert [group.tracking_identifier for group in groups] == written
    slices = list(result.image.source.dicom.instance_uids)
    labels = seg.get_pixels_by_source_instance(slices, assert_missing_frames_are_empty=True)
    for n, (drawn, group) in enumerate(zip(result.records, groups, strict=True)):
        assert (labels[..., n] == drawn.mask.array).all()
        assert group.get_measurements()[0].value == pytest.approx(drawn.figures.volume_ml)


def strokes(html):
    return set(re.findall(r'<path class="layer-\d"[^>]* stroke="(#\w+)"', html))


def test_with_three_methods_the_pictures_hold_every_contour_of_the_table(petvol, nifti, out):
    petvol("tmtv", nifti, "--method", "suv4,t42,fcm", "--out", out)
    page = page_of(out)
    assert len(table(out / "lesions.csv")) == 9
    assert len(re.findall(r'type="checkbox"[^>]* checked', page)) == 3
    pictures = re.findall(r'<div class="panels.*?</div>', page, re.DOTALL)
    assert [strokes(each) for each in pictures] == [set(report.COLOURS[:3])] * 4


def test_a_contour_that_the_three_planes_miss_gets_its_own_picture(nifti):
    result = pipeline.run(pipeline.Request(nifti, pipeline.Clicks((TUMOUR,)), ("t42", "t50")))
    first, second = result.layers
    (drawn,) = second.records
    apart = replace(drawn, lesion=replace(drawn.lesion, mask=ball(BLADDER, 5)))
    layers = (first, replace(second, lesions=second.lesions.put(apart)))
    page = lesion_report.lesion_report(replace(result, layers=layers))
    assert strokes(page.partition('id="lesion-1"')[2]) == set(report.COLOURS[:2])


def test_of_very_many_lesions_the_largest_get_close_ups(petvol, nifti, out, monkeypatch):
    for module in (close_ups, lesion_report):
        monkeypatch.setattr(module, "MAX_CLOSE_UPS", 2)
    petvol("tmtv", nifti, "--min-ml", 0, "--out", out)
    rows = sorted(table(out / "lesions.csv"), key=lambda row: -int(row["voxels"]))
    page, largest = page_of(out), {row["lesion"] for row in rows[:2]}
    assert len(rows) == 4
    assert all(row["name"] in page for row in rows)
    assert "Only the 2 largest" in page
    for pattern in (r'id="lesion-(\d)', r'href="#lesion-(\d)'):
        assert set(re.findall(pattern, page)) == largest


def test_a_report_says_which_scan_it_is(petvol, nifti, out):
    petvol("segment", nifti, "--at", TUMOUR, *T42, "--label", "<007> baseline", "--out", out)
    assert "<h1>&lt;007&gt; baseline: PET lesion report</h1>" in page_of(out)
    assert "All scans" not in page_of(out)
    assert "baseline" not in (out / "result.json").read_text(encoding="utf-8")
    request = pipeline.Request(nifti, pipeline.Clicks((TUMOUR,)), ("t42",), index="../index.html")
    assert '<a href="../index.html">All scans</a>' in lesion_report.lesion_report(
        pipeline.run(request)
    )


def test_a_scanner_profile_is_recorded_by_its_numbers(petvol, nifti, tmp_path, out):
    io.write_profile(ScannerProfile(standard="earl1", fwhm_mm=4), file := tmp_path / "Müller.json")
    petvol("segment", nifti, "--at", TUMOUR, "--method", "t42", "--scanner", file, "--out", out)
    assert record(out)["parameters"]["reading"]["scanner"]["fwhm_mm"] == 4
    assert "ller" not in (out / "result.json").read_text("utf-8")
    assert "4 mm" in table(out / "totals.csv")[0]["harmonised"]
