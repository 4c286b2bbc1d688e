"""`find`, and other programs' masks as the organs or as the proposals."""

import json

import nibabel
import numpy as np
import pytest
from patient import BLADDER, BRAIN, CT_GRID, GRID, NODE, TUMOUR, ball, record, table

from petvol import Mask, io

pytestmark = pytest.mark.usefixtures("without_network")

ORGANS = {"brain": ball(BRAIN, 22, CT_GRID), "urinary_bladder": ball(BLADDER, 22, CT_GRID)}


def places(out, file="lesions.csv"):
    """The spot of the patient that each row's point lies on."""
    spots = np.array([BRAIN, TUMOUR, NODE, BLADDER])
    points = [[float(row[axis]) for axis in "xyz"] for row in table(out / file)]
    return [tuple(spots[np.linalg.norm(spots - at, axis=1).argmin()]) for at in points]


def as_folder(folder, dicom):
    for name, mask in {**ORGANS, "trachea": ball(TUMOUR, 22, CT_GRID)}.items():
        io.write_labels([mask], CT_GRID, folder / "organs" / f"{name}.nii.gz")
    io.write_labels([Mask.empty(CT_GRID)], CT_GRID, folder / "organs" / "spleen.nii.gz")
    return folder / "organs"


def with_header_extension(folder, dicom):
    io.write_labels(list(ORGANS.values()), CT_GRID, folder / "plain.nii")
    labels = (
        f'<Label Key="{n}" Red="1"><![CDATA[{it}]]></Label>' for n, it in enumerate(ORGANS, 1)
    )
    xml = f"<CaretExtension><LabelTable>{''.join(labels)}</LabelTable></CaretExtension>"
    image = nibabel.load(folder / "plain.nii")
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension(0, xml.encode()))
    image.to_filename(folder / "total.nii.gz")
    return folder / "total.nii.gz"


def as_moose(folder, dicom):
    io.write_labels(list(ORGANS.values()), CT_GRID, folder / "s" / "CT_segmentation_7.nii.gz")
    indices = {"organ_indices": {"1": {"name": "brain"}, "2": "bladder"}}
    (folder / "s" / "CT_organ_indices.json").write_text(json.dumps(indices))
    return folder / "s"


def as_seg(folder, dicom):
    image = io.read(dicom)
    masks = {"Brain": ball(BRAIN, 22, image.grid), "Bladder full": ball(BLADDER, 22, image.grid)}
    io.write_seg(masks, image, folder / "organs.dcm")
    return folder / "organs.dcm"


@pytest.mark.parametrize("write", [as_folder, with_header_extension, as_moose, as_seg])
def test_given_organs_are_labelled_and_never_proposed(petvol, dicom, tmp_path, out, write):
    organs = ("--organ-mask", write(tmp_path, dicom))
    assert petvol("find", dicom, *organs, "--out", out).status == 0
    assert sorted(places(out)) == sorted([TUMOUR, NODE])
    rows = petvol("tmtv", dicom, *organs, "--out", out, "--overwrite", "--json").json["lesions"]
    labels = [(row["organ"], row["organ_certain"]) for row in rows]
    assert labels == [("brain", True), (None, None), ("bladder", True)]


def test_proposals_are_candidates_with_sites_until_they_are_accepted(petvol, dicom, tmp_path, out):
    io.write_labels([ball(TUMOUR, 35)], GRID, lung := tmp_path / "lung_left.nii")
    given = ("--organ-mask", lung)
    found = petvol("find", dicom, *given, "--out", first := tmp_path / "first", "--json").json
    likelihoods = [row["likelihood"] for row in found["lesions"]]
    assert likelihoods == sorted(likelihoods, reverse=True)
    assert found["totals"][0]["name"] == "candidate volume"
    assert "TMTV" not in (first / "sites.csv").read_text() + str(found)
    normal = [str(n) for n, at in enumerate(places(first), 1) if at in (BRAIN, BLADDER)]

    review = ("--preselection", first, "--remove", ",".join(normal), "--reviewed")
    methods = ("--method", "t42", "--method", "fraction")
    assert petvol("find", dicom, *given, *review, *methods, "--out", out).status == 0
    sites = [row for row in table(out / "sites.csv") if row["method"] == "fraction"]
    assert [(row["name"], row["site"]) for row in sites] == [
        ("TMTV", "left lung"),
        ("TMTV", "soft tissue"),
    ]
    volumes = [float(row["volume_ml"]) for row in sites]
    assert volumes == pytest.approx([20.6, 2.1], rel=0.25)
    assert sum(volumes) == pytest.approx(record(out)["totals"][1]["volume_ml"])
    assert "Left lung" in (out / "report.html").read_text("utf-8")


def test_a_review_lapses_when_other_organs_change_the_proposals(petvol, dicom, tmp_path, out):
    petvol("find", dicom, "--out", first := tmp_path / "first")
    review = ("--preselection", first, "--remove", 1, "--reviewed")
    done = petvol("find", dicom, *review, "--organ-mask", as_folder(tmp_path, dicom), "--out", out)
    assert (done.status, len(places(out)), "no longer applies" in done.err) == (1, 2, True)


@pytest.mark.parametrize("command", ["find", "tmtv"])
def test_a_models_mask_is_reviewed_as_the_proposals(petvol, nifti, tmp_path, out, command):
    lesions = ball(NODE, 8, CT_GRID) | ball(BLADDER, 14, CT_GRID)
    io.write_labels([lesions], CT_GRID, mask := tmp_path / "autopet.nii.gz")
    given = ("--proposals", mask, "--organ-mask", as_folder(tmp_path, None), "--remove-organs")
    assert petvol(command, nifti, *given, "--add", TUMOUR, "--out", out).status == 0
    node, _ = table(out / "lesions.csv")
    assert places(out) == [NODE, TUMOUR]
    assert (node["method"], node["status"]) == ("given", "candidate")
    assert float(node["volume_ml"]) == pytest.approx(2.14, rel=0.15)
    petvol(command, nifti, *given, "--method", "t70", "--out", out, "--overwrite")
    (redrawn,) = table(out / "lesions.csv")
    assert float(redrawn["volume_ml"]) < float(node["volume_ml"])


def test_organs_of_another_scan_are_refused(petvol, nifti, tmp_path, out):
    far = type(GRID).axial(GRID.shape, 4, (0, 0, 900))
    io.write_labels([ball((40, 40, 950), 20, far)], far, mask := tmp_path / "liver.nii")
    assert "outside the scan" in petvol("find", nifti, "--organ-mask", mask, "--out", out).failure


def test_a_manifest_finds_lesions_and_takes_the_same_masks(petvol, nifti, tmp_path, out):
    io.write_labels([ball(TUMOUR, 17)], GRID, tmp_path / "autopet.nii")
    as_folder(tmp_path, None)
    (manifest := tmp_path / "m.csv").write_text(
        "id,scan,protocol,action,mask,x,y,z,reviewed\n"
        f"A,{nifti},find,label,organs,,,,yes\n"
        f"A,,,remove,,{','.join(map(str, TUMOUR))},\n"
        f"B,{nifti},find,proposals,autopet.nii,,,,\n"
    )
    assert petvol("batch", manifest, "--jobs", 0, "--out", out).status == 0
    assert places(out) == [NODE, TUMOUR]
    assert [(row["id"], row["method"], row["name"]) for row in table(out / "sites.csv")] == [
        ("A", "fraction", "TMTV"),
        ("B", "given", "candidate volume"),
    ]


def test_a_synthetic_patient_comes_with_its_lesions_and_organs(petvol, tmp_path, out):
    patient = ("phantom", "simulate", "--patient", "PSMA", "--seed", 2, "--voxel-mm", 6)
    rows = petvol(*patient, "--field", "without-head", "--out", out, "--json").json
    scan = io.read(out / "scan.nii.gz")
    truth = io.read_masks(out / "truth.nii.gz", scan)
    assert (str(scan.unit), len(truth) > 0) == ("SUVbw", True)
    assert all(row["site"] and row["tracer"] == "PSMA" for row in rows)
    given = ("--organ-mask", out / "organs", "--tracer", "PSMA", "--json")
    found = petvol("tmtv", out / "scan.nii.gz", *given, "--out", tmp_path / "burden").json
    assert "kidney" in [row["organ"] for row in found["lesions"]]
    assert "--seed" in petvol(*patient, "--contrast", 4, "--out", tmp_path / "no").failure
    assert (
        "--patient"
        in petvol("phantom", "simulate", "--field", "pelvis", "--out", out / "no").failure
    )
