"""Target volumes, the planner's structure set, and a planning CT in another frame of reference."""

import re
import subprocess
from types import SimpleNamespace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from dicom_builders import SUV_PER_BQ_ML, ct_slices, save, slices
from patient import GRID, NODE, TUMOUR, ball, image, record, write_ct
from planning_builders import (
    PLANNING_FRAME,
    applied,
    motion,
    write_itk,
    write_planning_ct,
    write_reg,
)
from scipy import ndimage

from petvol import Grid, Image, Mask, compare, io
from petvol.core.structure import Structure
from petvol.io.scans import read_any
from petvol.radiotherapy.margins import expand
from petvol.registration.ct import register

T42 = ("--method", "t42")
MOTION = motion(TUMOUR)
PET_FRAME = "1.2.826.0.1.3680043.8.498.2"
THORAX = (-39.8, -25.8, -98.6)


def rois(path):
    made = pydicom.dcmread(path)
    lists = made.StructureSetROISequence, made.ROIContourSequence, made.RTROIObservationsSequence
    return {
        roi.ROIName: (seen.RTROIInterpretedType, tuple(drawn.ROIDisplayColor))
        for roi, drawn, seen in zip(*lists, strict=True)
    }


def errors(program, file):
    said = subprocess.run([program("dciodvfy"), file], capture_output=True).stderr
    assert b"RTStructureSet" in said
    return {line for line in said.splitlines() if line.startswith(b"Error")}


def assert_plastimatch_agrees(program, file, scan, folder):
    io.write_image(scan, fixed := folder / "fixed.nii")
    words = ("--input", file, "--fixed", fixed, "--output-prefix", folder / "read")
    subprocess.run(
        [program("plastimatch"), "convert", *words, "--prefix-format", "nii"], capture_output=True
    )
    theirs = [io.read_masks(each, scan)["1"] for each in (folder / "read").iterdir()]
    ours = io.read_masks(file, scan).values()
    assert {m.points.tobytes() for m in theirs} == {m.points.tobytes() for m in ours}


def centroid(mask):
    return mask.points.mean(axis=0)


def anatomy(seed):
    """An elliptic body with organs of random shapes."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=GRID.shape), 3)
    _, y, x = np.ogrid[GRID.whole]
    inside = ((y - 19.5) / 17) ** 2 + ((x - 23.5) / 22) ** 2 < 1
    organs = np.select([field > field.std(), field < -field.std()], [700, -400], 30)
    return Image(ndimage.gaussian_filter(np.where(inside, organs, -1000.0), 0.7), GRID)


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    folder, ct = tmp_path_factory.mktemp("Müller"), anatomy(0)
    stored = image().array * (ct.array > -500) / SUV_PER_BQ_ML / 5
    return SimpleNamespace(
        pet=save(slices(stored, GRID, RescaleSlope=5), folder / "pet"),
        own=save(ct_slices(ct.array + 1024, GRID), folder / "own"),
        ct=write_planning_ct(folder / "ct", ct, MOTION, (60, 100, 116), (2.5, 2, 2)),
        folder=folder,
    )


@pytest.fixture
def plan(petvol, case, out):
    def run(*words):
        asked = ("--at", TUMOUR, *T42, "--ct", case.ct, "--format", "rtstruct", "--out", out)
        return petvol("segment", case.pet, *asked, *words)

    return run


LINKS = {
    "itk": lambda c: ("--transform", write_itk(c.folder / "a.tfm", MOTION)),
    "itk, checked": lambda c: (*LINKS["itk"](c), "--pet-ct", c.own),
    "registered": lambda c: ("--pet-ct", c.own, "--pet-ct-series", "2"),
    "dicom in two steps": lambda c: (
        "--transform",
        write_reg(
            c.folder / "a.dcm",
            PLANNING_FRAME,
            {
                PLANNING_FRAME: [np.eye(4)],
                PET_FRAME: [
                    first := motion(NODE, (9, 0, 0), (0, 0, 40)),
                    MOTION @ np.linalg.inv(first),
                ],
            },
        ),
    ),
    "dicom, from the ct": lambda c: (
        "--transform",
        write_reg(c.folder / "b.dcm", PET_FRAME, {PLANNING_FRAME: [np.linalg.inv(MOTION)]}),
    ),
}


@pytest.mark.parametrize("link", LINKS)
def test_contours_land_on_a_moved_ct(plan, case, out, link):
    assert plan(*LINKS[link](case)).status == 0
    ct = read_any(case.ct)
    on_pet = io.read_masks(out / "pet-mask-t42.nii.gz", GRID)["1"]
    files = ("rtstruct.dcm", "rtstruct-t42.dcm", "mask-t42.nii.gz")
    masks = [mask for name in files for mask in io.read_masks(out / name, ct).values()]
    assert [compare(mask, masks[0]).dice for mask in masks] == [1, 1, 1]
    assert np.linalg.norm(centroid(masks[0]) - applied(MOTION, centroid(on_pet))) < 0.5
    assert masks[0].volume_ml == pytest.approx(on_pet.volume_ml, rel=0.02)
    assert pydicom.dcmread(out / "rtstruct.dcm").FrameOfReferenceUID == PLANNING_FRAME
    found = np.array(record(out)["registration"]["pet_to_ct"])
    assert applied(found, [TUMOUR, NODE]) == pytest.approx(applied(MOTION, [TUMOUR, NODE]), abs=0.5)
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "Fusion with the CT" in page
    assert ("magenta" in page) == ("--pet-ct" in LINKS[link](case))
    for text in (re.sub(r"base64,[^\"]*", "", page), (out / "result.json").read_text("utf-8")):
        assert not re.search(rf"M.{{1,6}}ller|P0471|{PLANNING_FRAME}", text)


def test_in_python_a_registered_ct_lies_in_the_pets_frame_and_writes_in_its_own(case, tmp_path):
    pet = io.read(case.pet)
    ct = io.read_ct(case.ct, pet, transform=str(write_itk(tmp_path / "a.mat", MOTION)))
    seen, true = io.resample_image(ct, GRID).array[15:45], anatomy(0).array[15:45]
    assert np.corrcoef(seen.ravel(), true.ravel())[0, 1] > 0.99
    masks = {"GTV": io.resample_mask(ball(TUMOUR, 12), ct.grid)}
    for write in (io.write_rtstruct, io.write_seg):
        write(masks, ct, path := tmp_path / write.__name__)
        assert compare(io.read_masks(path, ct)["GTV"], masks["GTV"]).dice == 1
        own = io.read_masks(path, read_any(case.ct))["GTV"]
        assert centroid(own) == pytest.approx(applied(MOTION, centroid(ball(TUMOUR, 12))), abs=0.3)


def itk_file(transform):
    def write(folder):
        sitk.WriteTransform(transform, str(folder / "a.tfm"))
        return folder / "a.tfm"

    return write


def text_file(folder):
    (folder / "a.tfm").write_text("1 0 0\n")
    return folder / "a.tfm"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda f: write_itk(f / "a.tfm", np.linalg.inv(MOTION)), "seems to be inverted"),
        (lambda f: write_itk(f / "a.tfm", motion(TUMOUR, (0, 0, 900))), "is poor"),
        (lambda f: write_itk(f / "a.tfm", np.diag([1.05, 1, 1, 1])), "scales"),
        (lambda f: write_itk(f / "a.tfm", np.diag([-1.0, 1, 1, 1])), "mirrors"),
        (itk_file(sitk.BSplineTransform(3)), "deformable"),
        (lambda f: write_reg(f / "a.dcm", PLANNING_FRAME, {"1.2.3": [MOTION]}), "of the PET's"),
        (lambda f: write_reg(f / "a.dcm", PLANNING_FRAME, {PET_FRAME: []}), "not 16"),
        (lambda f: write_ct(f / "ct"), "no REG"),
        (lambda f: f / "absent.tfm", "No such file"),
        (text_file, "damaged"),
    ],
)
def test_a_transform_that_cannot_be_right_is_refused(plan, tmp_path, out, make, cause):
    assert cause in plan("--transform", make(tmp_path)).failure
    assert not out.exists()


def test_the_advice_on_contours_of_a_planning_ct_works(petvol, plan, case, tmp_path, out):
    transform = write_itk(tmp_path / "a.tfm", MOTION)
    assert plan("--transform", transform).status == 0
    failure = petvol("measure", case.pet, out / "rtstruct.dcm", "--out", tmp_path / "m").failure
    assert "If that is a planning CT" in failure
    pet = io.read(case.pet)
    masks = io.read_masks(out / "rtstruct.dcm", io.read_ct(case.ct, pet, transform=transform))
    on_pet = io.resample_mask(masks["GTV1^t42"], pet.grid)
    assert on_pet.points.mean(axis=0) == pytest.approx(TUMOUR, abs=1)


def test_a_ct_registered_to_itself_does_not_move():
    grid = Grid.axial((40, 48, 48), (3, 3, 3))
    parts = [ball(at, mm, grid).array for at, mm in (((70, 70, 60), 50), ((85, 60, 50), 15))]
    ct = Image(1000.0 * parts[0] + 600 * parts[1] - 1000, grid)
    assert register(ct, ct) == pytest.approx(np.eye(4), abs=0.05)


def test_a_poor_registration_is_refused(plan, case, tmp_path, out):
    stranger = save(ct_slices(anatomy(1).array + 1024, GRID), tmp_path / "stranger")
    air = save(ct_slices(np.zeros(GRID.shape), GRID), tmp_path / "air")
    off = write_itk(tmp_path / "a.tfm", motion(TUMOUR, (12, 0, 0), (0, 0, 0)) @ MOTION)
    assert "is poor" in plan("--pet-ct", stranger).failure
    assert "is poor" in plan("--pet-ct", case.own, "--transform", off).failure
    assert "too little" in plan("--pet-ct", air).failure
    assert "PET's own examination" in plan("--pet-ct", case.ct).failure
    assert "--pet-ct-series" in plan("--pet-ct", case.own, "--pet-ct-series", 9).failure
    assert "--transform or --pet-ct" in plan().failure
    assert not out.exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("--transform", "a.tfm"), "Give --ct too"),
        (("--pet-ct", "ct"), "Give --ct too"),
        (("--pet-ct-series", 2), "--pet-ct."),
        (("--ptv-mm", -3), "--ptv-mm from 0"),
        (("--ctv-mm", "nan"), "--ctv-mm from 0"),
        (("--ptv-mm", 5), "not DICOM"),
    ],
)
def test_options_in_vain_are_refused_before_the_scan_is_read(petvol, out, words, cause):
    assert cause in petvol("segment", "absent.nii", "--at", TUMOUR, *words, "--out", out).failure


def test_one_set_holds_methods_parts_and_margins(petvol, tmp_path, out, program):
    uneven = 1.0 + 4 * ball(TUMOUR, 24).array + 5 * ball(np.add(TUMOUR, (8, 0, 0)), 13).array
    uneven += np.random.default_rng(0).normal(0, 0.2, GRID.shape)
    stored = ndimage.gaussian_filter(uneven, 0.7) / SUV_PER_BQ_ML / 5
    dicom = save(slices(stored, GRID, RescaleSlope=5), tmp_path / "pet")
    methods = ("--method", "flab,suv2.5,t42+fcm+gradient,t42+fcm+gradient+t50+t60", "--classes", 3)
    asked = ("--at", TUMOUR, "--ctv-mm", 4, "--ptv-mm", 3, "--ct", write_ct(tmp_path / "ct"))
    assert petvol("segment", dicom, *asked, *methods, "--out", out).status == 0
    found, ct = rois(out / "rtstruct.dcm"), read_any(tmp_path / "ct")
    masks = io.read_masks(out / "rtstruct.dcm", ct)
    assert list(found)[:8] == [
        *("GTV1^flab", "GTV1^flab_cool", "GTV1^flab_hot", "CTV1^flab", "PTV1^flab"),
        *("GTV1^suv2p5", "CTV1^suv2p5", "PTV1^suv2p5"),
    ]
    assert len(found) == len({colour for _, colour in found.values()}) == 14
    for name, (kind, _) in found.items():
        assert re.fullmatch(rf"{kind}1\^\w{{1,11}}", name)
    whole, cool, hot, ctv, ptv = list(masks.values())[:5]
    assert (compare(cool | hot, whole).dice, cool.voxels + hot.voxels) == (1, whole.voxels)
    reach = [np.ptp(mask.points[:, 0]) - np.ptp(whole.points[:, 0]) for mask in (ctv, ptv)]
    assert reach == pytest.approx([8, 14], abs=1.5)
    assert [row["name"] for row in record(out)["structures"]] == list(found)
    assert not errors(program, out / "rtstruct.dcm")
    assert_plastimatch_agrees(program, out / "rtstruct.dcm", ct, tmp_path)


@pytest.mark.parametrize("margin_mm", [0, 1.4, 5, 7.5])
def test_a_margin_holds_the_voxels_within_it_of_the_contour(margin_mm):
    grid = Grid.axial((11, 21, 15), (3, 1, 2))
    seeds = np.random.default_rng(0).random((3, 3, 3)) < 0.2
    mask = Mask.from_array(seeds, grid, np.s_[4:7, 9:12, 6:9])
    points = grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1))[..., None, :]
    to_boxes = (np.abs(points - mask.points) - grid.spacing_mm[::-1] / 2).clip(min=0)
    within = np.linalg.norm(to_boxes, axis=-1).min(axis=-1) <= margin_mm + 1e-6
    assert (expand(mask, margin_mm).array == within).all()


def test_a_margin_is_never_cut_by_the_edge_of_the_image(petvol, dicom, out):
    done = petvol("segment", dicom, "--at", TUMOUR, *T42, "--ptv-mm", 45, "--out", out)
    assert "smaller --ptv-mm" in done.failure


def test_loaded_contours_keep_their_names_and_only_targets_get_a_type(petvol, dicom, tmp_path, out):
    names = ("gtv Lunge rechts größer", "Spinal cord", "CTVn", "PTV", "Lesion 9")
    io.write_rtstruct(dict.fromkeys(names, ball(NODE, 9)), io.read(dicom), tmp_path / "rs.dcm")
    petvol("measure", dicom, tmp_path / "rs.dcm", "--ptv-mm", 3, "--out", out)
    assert {name: kind for name, (kind, _) in rois(out / "rtstruct.dcm").items()} == {
        **{"GTV_Lunge_rechts": "GTV", "Spinal_cord": "", "CTVn": "CTV", "GTV5": "GTV"},
        **dict.fromkeys(("PTV_Lunge_rechts", "PTV2", "PTVn", "PTV", "PTV5"), "PTV"),
    }


@pytest.mark.parametrize(
    "syntax", [pydicom.uid.ImplicitVRLittleEndian, pydicom.uid.ExplicitVRLittleEndian]
)
def test_the_planners_structures_stay_as_they_were(plan, case, tmp_path, out, program, syntax):
    ct, path = read_any(case.ct), tmp_path / "theirs.dcm"
    cord, gtv = (ball(applied(MOTION, NODE), mm, ct.grid) for mm in (9, 6))
    drawn = [Structure("R", cord, (255, 0, 0), "ORGAN"), Structure("gtv1^T42", gtv, (0, 0, 255))]
    io.write_structures(drawn, ct, path)
    theirs = pydicom.dcmread(path)
    theirs.decode()
    theirs.SpecificCharacterSet, theirs.file_meta.TransferSyntaxUID = "ISO_IR 100", syntax
    theirs.StructureSetROISequence[0].ROIName = "Rückenmark"
    theirs.RTROIObservationsSequence[1].ObservationNumber = 3
    theirs.update({"ApprovalStatus": "APPROVED", "ReviewerName": "A^B", "ReviewDate": "20240315"})
    theirs.save_as(path)
    before, link = path.read_bytes(), LINKS["itk"](case)

    assert plan(*link, "--add-to", path, "--ptv-mm", 5).status == 0
    ours = pydicom.dcmread(out / "rtstruct.dcm")
    for key in ("StructureSetROISequence", "ROIContourSequence", "RTROIObservationsSequence"):
        assert list(ours[key])[:2] == list(pydicom.dcmread(path)[key])
    found = rois(out / "rtstruct.dcm")
    assert list(found) == ["Rückenmark", "gtv1^T42", "GTV1^t42_2", "PTV1^t42"]
    assert np.abs(np.subtract(found["GTV1^t42_2"][1], (255, 0, 0))).sum() > 150
    assert len({seen.ObservationNumber for seen in ours.RTROIObservationsSequence}) == 4
    assert (ours.ApprovalStatus, ours.get("ReviewerName")) == ("UNAPPROVED", None)
    (predecessor,) = ours.PredecessorStructureSetSequence
    assert predecessor.ReferencedSOPInstanceUID == theirs.SOPInstanceUID != ours.SOPInstanceUID
    assert not errors(program, out / "rtstruct.dcm")
    assert_plastimatch_agrees(program, out / "rtstruct.dcm", ct, tmp_path)
    assert path.read_bytes() == before
    assert "would replace" in plan(*link, "--add-to", out / "rtstruct.dcm", "--overwrite").failure


def test_contours_are_not_added_to_the_set_of_another_series(petvol, case, tmp_path, out):
    io.write_rtstruct({"a": ball(NODE, 9)}, read_any(case.own), path := tmp_path / "rtstruct.dcm")
    asked = ("segment", case.pet, "--at", TUMOUR, *T42, "--add-to", path)
    assert "another series" in petvol(*asked, "--out", out).failure
    assert (
        "another series"
        in petvol(*asked, *LINKS["itk"](case), "--ct", case.ct, "--out", out).failure
    )
    assert (
        "by the copy" in petvol(*asked, "--ct", case.own, "--out", tmp_path, "--overwrite").failure
    )


def test_contours_are_added_to_a_real_structure_set(petvol, data, out, program):
    scan, theirs = data / "whole-body" / "image", data / "whole-body" / "mask" / "1-1.dcm"
    petvol("segment", scan, "--at", (44.5, 44.5, -789.7), *T42, "--add-to", theirs, "--out", out)
    masks = io.read_masks(out / "rtstruct.dcm", io.read(scan))
    assert list(masks) == ["GTV_Mass", "GTV_Edema", "GTV1^t42"]
    assert (masks["GTV_Mass"].voxels, masks["GTV_Edema"].voxels) == (5095, 8058)
    assert errors(program, out / "rtstruct.dcm") <= errors(program, theirs)


def test_the_real_thorax_goes_from_a_click_to_a_moved_ct(petvol, data, tmp_path, program):
    pet, own = data / "thorax" / "pet", data / "thorax" / "ct"

    def gtv(name, ct, *words):
        asked = ("--at", THORAX, *T42, "--ct", ct, "--format", "rtstruct", *words)
        assert petvol("segment", pet, *asked, "--out", tmp_path / name).status == 0
        return io.read_masks(tmp_path / name / "rtstruct.dcm", scans[ct])["GTV1^t42"]

    scans = {own: read_any(own)}
    matrix = motion(scans[own].grid.corners.mean(axis=0))
    ct = write_planning_ct(tmp_path / "ct", scans[own], matrix, (176, 200, 240), (2.5, 2, 2))
    scans[ct] = read_any(ct)
    unmoved = gtv("same", own)
    assert not errors(program, tmp_path / "same" / "rtstruct.dcm")
    assert_plastimatch_agrees(program, tmp_path / "same" / "rtstruct.dcm", scans[own], tmp_path)
    for name, *words in (
        ("given", "--transform", write_itk(tmp_path / "a.tfm", matrix)),
        ("registered", "--pet-ct", own),
    ):
        landed = gtv(name, ct, *words)
        assert np.linalg.norm(centroid(landed) - applied(matrix, centroid(unmoved))) < 1
        found = np.array(record(tmp_path / name)["registration"]["pet_to_ct"])
        apart = applied(found, unmoved.points) - applied(matrix, unmoved.points)
        assert np.linalg.norm(apart, axis=1).max() < 1
