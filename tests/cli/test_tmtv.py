"""`tmtv`: the whole-body protocol."""

import json
import math
import re

import anatomy_builders as anatomy
import numpy as np
import pytest
from patient import (
    BLADDER,
    BRAIN,
    CT_GRID,
    GRID,
    LIVER,
    NODE,
    TUMOUR,
    ball,
    record,
    table,
    write_pet,
)

from petvol import Image, Unit, io

pytestmark = pytest.mark.usefixtures("without_network")

LEAN_SHARE = 55.857 / 70  # Janmahasatian's formula, for a man of 70 kg and 175 cm


def numbers(out):
    return [int(row["lesion"]) for row in table(out / "lesions.csv")]


@pytest.fixture
def seen(petvol, tmp_path_factory):
    """The option that names a first run on a scan, whose regions the reader checked."""

    def first_run(scan):
        petvol("tmtv", scan, "--out", folder := tmp_path_factory.mktemp("preselection"))
        return "--preselection", folder

    return first_run


def test_numbers_count_only_for_the_candidates_that_they_were_read_from(petvol, dicom, seen, out):
    review = ("--remove", 1, "--reviewed", "--out", out)
    assert "--preselection" in petvol("tmtv", dicom, *review).failure
    done = petvol("tmtv", dicom, *seen(dicom), "--weight-kg", 68, *review)
    (total,) = table(out / "totals.csv")
    assert (done.status, total["name"], numbers(out)) == (1, "candidate volume", [1, 2, 3])
    assert f"give {total['preselection']} for --preselection" in done.err
    key = ("--preselection", total["preselection"].upper(), "--overwrite")
    assert petvol("tmtv", dicom, *key, "--weight-kg", 68, *review).status == 0
    assert numbers(out) == [2, 3]


def test_the_real_scan_has_14_regions_before_any_is_divided(petvol, data, out):
    found = petvol("tmtv", data / "whole-body" / "image", "--out", out, "--json").json
    assert len(found["lesions"]) == found["totals"][0]["lesions"] == 14
    assert max(row["max"] for row in found["lesions"]) == pytest.approx(66.52, abs=0.005)
    page = (out / "report.html").read_text(encoding="utf-8")
    assert set(re.findall(r'font-weight="600">(\d+)</text>', page)) == {
        str(n + 1) for n in range(14)
    }


def test_until_it_is_reviewed_no_output_says_tmtv(petvol, dicom, tmp_path_factory):
    out = tmp_path_factory.mktemp("burden")
    done = petvol("tmtv", dicom, "--remove-at", BRAIN, "--format", "sr", "--out", out)
    texts = [done.out, done.err, *(file.read_text("latin-1") for file in out.iterdir())]
    assert not any("tmtv" in re.sub(r"base64,[^\"]*", "", text).lower() for text in texts)
    for name in ("lesions.csv", "totals.csv", "result.json", "report.html", "seg-suv4.dcm"):
        assert "candidate" in (out / name).read_text("latin-1").lower(), name
    assert "candidate volume" in done.out

    done = petvol("tmtv", dicom, "--remove-at", BRAIN, "--reviewed", "--out", out, "--overwrite")
    for text in (done.out, *((out / n).read_text("utf-8") for n in ("totals.csv", "report.html"))):
        assert "TMTV" in text
        assert "andidate" not in text


def test_a_review_by_the_numbers_of_an_earlier_release_lapses(petvol, nifti, seen, out):
    _, folder = seen(nifti)
    stored = record(folder)
    stored["totals"][0]["preselection"] = "qqgfhmfd"  # as release 0.4.0 gave it for this scan
    (folder / "result.json").write_text(json.dumps(stored), encoding="utf-8")
    done = petvol(
        "tmtv", nifti, "--preselection", folder, "--remove", 1, "--reviewed", "--out", out
    )
    assert (done.status, numbers(out), "no longer applies" in done.err) == (1, [1, 2, 3], True)


@pytest.mark.parametrize(
    ("words", "kept"), [(["1,3"], [2]), (["1-2"], [3]), (["1-2", "--remove", "3"], [])]
)
def test_regions_are_removed_by_lists_and_ranges(petvol, nifti, tmp_path, out, seen, words, kept):
    assert petvol("tmtv", nifti, *seen(nifti), "--remove", *words, "--out", out).status == 0
    assert numbers(out) == kept
    key = table(out / "totals.csv")[0]["preselection"]
    rows = [f'A,{nifti},whole-body,remove,"{cell}",{key}' for cell in words[::2]]
    (manifest := tmp_path / "m.csv").write_text(
        "\n".join(["id,scan,protocol,action,region,preselection", *rows]), encoding="cp1252"
    )
    assert petvol("batch", manifest, "--jobs", 0, "--out", tmp_path / "cohort").status == 0
    assert numbers(tmp_path / "cohort") == kept


def test_a_number_that_no_region_has_is_refused(petvol, nifti, seen, out):
    assert "no region 4" in petvol("tmtv", nifti, *seen(nifti), "--remove", 4, "--out", out).failure


def test_a_review_gives_the_known_totals(petvol, dicom, seen, out):
    review = (
        *seen(dicom),
        "--remove",
        1,
        "--remove-at",
        BLADDER,
        "--add",
        NODE,
        "--reviewed",
    )
    found = petvol("tmtv", dicom, *review, "--out", out, "--json").json
    array = io.read(dicom).array
    inside = (array >= 4) & (ball(TUMOUR, 30) | ball(NODE, 20)).array
    (total,) = found["totals"]
    assert numbers(out) == [2, 4]
    assert [region["lesion"] for region in record(out)["removed"]] == [1, 3]
    assert total["volume_ml"] == pytest.approx(inside.sum() * 0.048)
    assert total["tlg"] == pytest.approx(array[inside].sum() * 0.048, rel=1e-5)
    assert total["dmax_mm"] == pytest.approx(math.dist(TUMOUR, NODE), abs=0.5)
    peak = max(row["peak"] for row in found["lesions"])
    assert total["sul_peak"] == pytest.approx(peak * LEAN_SHARE, rel=1e-4)
    assert (total["liver_x"], total["measurable"]) == (None, None)
    masks = io.read_masks(out / "mask-suv4.nii.gz")
    assert list(masks) == ["2", "4"]
    assert ((masks["2"] | masks["4"]).array == inside).all()


@pytest.fixture(scope="module")
def body(tmp_path_factory, organ_folder):
    image = anatomy.whole_body([(anatomy.AXILLA, 20, 9)])
    io.write_image(image, path := tmp_path_factory.mktemp("body") / "body.nii")
    return image, (
        path,
        "--organ-mask",
        organ_folder,
        "--weight-kg",
        70,
        "--height-cm",
        175,
        "--sex",
        "M",
    )


def test_the_liver_is_found_shown_moved_or_given_up_for_the_aorta(petvol, body, out):
    def total(*words):
        return petvol("tmtv", *body[1], *words, "--out", out, "--overwrite", "--json").json[
            "totals"
        ][0]

    found = total()
    assert math.dist([found[f"liver_{axis}"] for axis in "xyz"], anatomy.LIVER) < 30
    assert "Liver reference" in (out / "report.html").read_text("utf-8")
    image = body[0]
    liver = image.array[ball(anatomy.LIVER, 15, image.grid).array] * LEAN_SHARE
    moved = total("--liver", anatomy.LIVER)
    assert moved["percist_threshold"] == pytest.approx(
        1.5 * liver.mean() + 2 * liver.std(ddof=1), rel=1e-3
    )
    assert moved["measurable"] is True
    blood = total("--no-liver", "--aorta", anatomy.AORTA)
    assert blood["percist_threshold"] == pytest.approx(
        2 * blood["aorta_sul_mean"] + 2 * blood["aorta_sul_sd"]
    )
    for wrong in (anatomy.LUNG, anatomy.BLADDER, anatomy.AIR):
        assert (
            "right lobe" in petvol("tmtv", *body[1], "--liver", wrong, "--out", out / "no").failure
        )


def test_normal_uptake_is_labelled_and_removed_only_when_asked(petvol, body, out):
    petvol("tmtv", *body[1], "--out", out)
    organs = [row["organ"] for row in table(out / "lesions.csv")]
    assert organs == ["brain", "", "heart", "kidney", "kidney", "bladder"]
    petvol("tmtv", *body[1], "--remove-organs", "--out", out, "--overwrite")
    assert numbers(out) == [2]


def test_masks_named_after_organs_label_regions(petvol, nifti, tmp_path, out):
    for name, at in (("urinary_bladder", BLADDER), ("gallbladder", TUMOUR)):
        io.write_labels([ball(at, 20, CT_GRID)], CT_GRID, tmp_path / f"{name}.nii")
    petvol("tmtv", nifti, "--organ-mask", tmp_path / "urinary_bladder.nii", "--out", out)
    assert [row["organ"] for row in table(out / "lesions.csv")] == ["", "", "bladder"]
    petvol("tmtv", nifti, "--organ-mask", tmp_path / "gallbladder.nii", "--out", out, "--overwrite")
    assert "bladder" not in [row["organ"] for row in table(out / "lesions.csv")]
    unnamed = (tmp_path / "gallbladder.nii").rename(tmp_path / "trachea.nii")
    assert (
        "Nothing in" in petvol("tmtv", nifti, "--organ-mask", unnamed, "--out", out / "no").failure
    )


def test_an_organ_mask_on_another_grid_removes_whole_regions(petvol, nifti, tmp_path, out):
    grazing = (TUMOUR[0] + 20, *TUMOUR[1:])
    organs = [ball(centre, 14, CT_GRID) for centre in (BLADDER, BRAIN, grazing)]
    io.write_labels(organs, CT_GRID, path := tmp_path / "organs.nii")
    petvol("tmtv", nifti, "--remove-mask", path, "--out", out)
    assert numbers(out) == [2]
    petvol("tmtv", nifti, "--remove-mask", path, "--organ", 1, "--out", out, "--overwrite")
    assert numbers(out) == [1, 2]


def test_a_map_of_every_structure_is_not_removed_wholesale(petvol, nifti, tmp_path, out):
    io.write_image(Image(1 + np.indices(GRID.shape)[0], GRID), path := tmp_path / "total.nii")
    assert "--organ" in petvol("tmtv", nifti, "--remove-mask", path, "--out", out).failure


def test_any_method_redraws_the_kept_lesions(petvol, nifti, tmp_path, out):
    petvol("tmtv", nifti, "--remove-at", BRAIN, "--method", "t41", "--method", "suv4", "--out", out)
    clicks = ("--at", TUMOUR, "--at", BLADDER, "--method", "t41", "--json")
    clicked = petvol("segment", nifti, *clicks, "--out", tmp_path / "clicks").json
    redrawn, protocol = record(out)["totals"]
    assert redrawn["volume_ml"] == pytest.approx(sum(row["volume_ml"] for row in clicked))
    assert redrawn["volume_ml"] < protocol["volume_ml"]


def test_a_method_that_floods_is_confined_to_the_region(petvol, nifti, out):
    both = ("--method", "suv0.5", "--method", "suv4")
    done = petvol(
        "tmtv", nifti, "--remove-at", BRAIN, "--remove-at", BLADDER, *both, "--out", out, "--json"
    )
    confined, protocol = done.json["lesions"]
    assert (done.status, confined["voxels"]) == (0, protocol["voxels"])
    assert "was confined" in confined["notes"]


def test_removed_uptake_cannot_be_added_back_by_accident(petvol, nifti, out):
    assert petvol("tmtv", nifti, "--remove-at", BLADDER, "--add", BLADDER, "--out", out).status == 1
    assert "Region 3" in table(out / "lesions.csv")[-1]["refusal"]


def test_a_scan_with_no_region_has_a_total_of_zero(petvol, tmp_path, out):
    io.write_image(Image(np.ones(GRID.shape), GRID, Unit.SUV_BW), scan := tmp_path / "clear.nii")
    found = petvol("tmtv", scan, "--reviewed", "--out", out, "--json").json
    assert found["lesions"] == numbers(out) == []
    assert (found["totals"][0]["volume_ml"], found["totals"][0]["sul_peak"]) == (0, None)


@pytest.mark.parametrize(
    ("changes", "words", "cause"),
    [
        ({}, ("--remove-at", LIVER), "No preselected region"),
        ({}, ("--liver", (0, 0, 900)), "outside the image"),
        ({}, ("--threshold", 0), "SUV"),
        ({"PatientSize": None}, ("--liver", LIVER), "--height-cm"),
        ({"PatientWeight": None}, (), "--weight-kg"),
    ],
)
def test_what_cannot_be_done_is_refused(petvol, tmp_path, out, changes, words, cause):
    scan = write_pet(tmp_path / "scan", **changes)
    assert cause in petvol("tmtv", scan, *words, "--out", out).failure
    assert not out.exists()
