"""CTs whose slice spacing changes, and CT series with several phases."""

import subprocess

import numpy as np
import patient
import pydicom
import pytest
from dicom_builders import ct_slices, edit, save, slices, strings
from patient import TUMOUR, ball
from pydicom import uid
from site_builders import exported_again

from petvol import Grid, Mask, PetvolError, io

PLANE = Grid.axial((1, 40, 48), (1, 4, 4), (-94, -78, 0))
LAYOUTS = {
    "5 then 2.5": [5] * 8 + [2.5] * 16,
    "slabs that touch": [5] * 8 + [3.75] + [2.5] * 15,
    "fine in the middle": [5] * 6 + [2.5] * 8 + [5] * 6,
    "3 then 5": [3] * 13 + [5] * 8,
}


def heights_of(gaps):
    return -331 + np.r_[0, np.cumsum(gaps)]


def at_heights(heights, build=ct_slices, **changes):
    """Each slice holds four times its height, plus 2000."""
    stored = (4 * np.asarray(heights) + 2000)[:, None, None] * np.ones(PLANE.shape)
    made = build(stored, Grid(stored.shape, PLANE.affine), RescaleIntercept=0, **changes)
    for dataset, z, thickness in zip(made, heights, np.gradient(heights), strict=True):
        edit(dataset, ImagePositionPatient=strings([-94, -78, z]), SliceThickness=thickness)
    return made


@pytest.fixture(scope="module")
def pet(dicom):
    return io.read(dicom)


@pytest.fixture(params=LAYOUTS)
def uneven(request, tmp_path):
    made = at_heights(heights_of(LAYOUTS[request.param]))
    by_uid = {each.SOPInstanceUID: float(each.ImagePositionPatient[2]) for each in made}
    return save(made[::-1], tmp_path / "ct"), by_uid


def errors(program, file):
    said = subprocess.run([program("dciodvfy"), file], capture_output=True).stderr
    return [line for line in said.splitlines() if line.startswith(b"Error")]


def contours_of(file):
    return pydicom.dcmread(file).ROIContourSequence[0].ContourSequence


def test_every_voxel_lies_at_its_own_height(pet, uneven):
    ct, heights = io.read_ct(uneven[0], pet), list(uneven[1].values())
    z = ct.grid.to_patient([[n, 0, 0] for n in range(ct.grid.shape[0])])[:, 2]
    assert ct.array[:, 0, 0] == pytest.approx(
        4 * z.clip(min(heights), max(heights)) + 2000, abs=0.1
    )


def test_contours_lie_on_the_cts_own_slices(petvol, dicom, pet, uneven, out, program):
    folder, height_of = uneven
    asked = ("--at", TUMOUR, "--method", "t42", "--ct", folder, "--format", "rtstruct")
    (row,) = petvol("segment", dicom, *asked, "--ptv-mm", 5, "--out", out, "--json").json
    contours = contours_of(file := out / "rtstruct.dcm")
    for contour in contours:
        (image,) = contour.ContourImageSequence
        assert set(contour.ContourData[2::3]) == {height_of[image.ReferencedSOPInstanceUID]}
        assert "ContourSlabThickness" not in contour
    drawn = {float(contour.ContourData[2]) for contour in contours}
    assert drawn == {z for z in height_of.values() if min(drawn) <= z <= max(drawn)}
    gtv = io.read_masks(file, io.read_ct(folder, pet))["GTV1^t42"]
    assert gtv.volume_ml == pytest.approx(row["volume_ml"], rel=0.07)
    assert gtv.points.mean(axis=0) == pytest.approx(TUMOUR, abs=1.3)
    assert not errors(program, file)


def test_plastimatch_reads_the_same_outline_on_each_slice(pet, uneven, tmp_path, program):
    ct = io.read_ct(uneven[0], pet)
    mask = ball(TUMOUR, 17, ct.grid)
    io.write_rtstruct({"GTV": mask}, ct, file := tmp_path / "rs.dcm")
    io.write_image(ct, fixed := tmp_path / "fixed.nii")
    words = ("--input", file, "--fixed", fixed, "--output-prefix", tmp_path / "read")
    subprocess.run(
        [program("plastimatch"), "convert", *words, "--prefix-format", "nii"], capture_output=True
    )
    theirs = io.read_masks(tmp_path / "read" / "GTV.nii")["1"]
    own = [ct.grid.voxel_at((0, 0, z))[0] for z in uneven[1].values()]
    assert np.array_equal(theirs.array[own], mask.array[own])


@pytest.mark.parametrize(("first", "last"), [(2, 2), (2, 3), (3, 15), (12, 12)])
def test_a_planners_prism_fills_the_slabs_of_its_slices(pet, uneven, tmp_path, first, last):
    ct, heights = io.read_ct(uneven[0], pet), np.array(list(uneven[1].values()))
    prism = np.zeros(ct.grid.shape, dtype=bool)
    prism[:, 10:15, 10:15] = True
    io.write_rtstruct({"GTV": Mask.from_array(prism, ct.grid)}, ct, file := tmp_path / "rs.dcm")
    made = pydicom.dcmread(file)
    made.ROIContourSequence[0].ContourSequence = contours_of(file)[first : last + 1]
    made.save_as(file)
    mask = io.read_masks(file, ct)["GTV"]
    assert mask.block.all()
    length_mm = np.gradient(heights)[first : last + 1].sum()
    # Each of its two ends is rounded to the grid.
    assert mask.volume_ml / 0.4 == pytest.approx(length_mm, abs=0.99 * ct.grid.spacing_mm[0])


@pytest.mark.parametrize(
    ("drawn", "listed", "length_mm"),
    [
        (range(7, 13), range(25), 18.75),
        (range(7, 13), range(24, -1, -1), 18.75),
        ([9, 10, 11, 13], range(25), 10),
        ([9, 10, 11, 13], [9, 10, 11, 13], 10),
        ([9, 10, 11, 13], [10, 9, 12, 11, 13], 10),
    ],
    ids=["coarse end", "listed downwards", "break", "only its own listed", "listed out of order"],
)
def test_the_listed_images_tell_a_coarse_end_from_a_break(pet, tmp_path, drawn, listed, length_mm):
    ct = io.read_ct(save(at_heights(heights_of(LAYOUTS["5 then 2.5"])), tmp_path / "ct"), pet)
    prism = np.zeros(ct.grid.shape, dtype=bool)
    prism[:, 10:15, 10:15] = True
    io.write_rtstruct({"GTV": Mask.from_array(prism, ct.grid)}, ct, file := tmp_path / "rs.dcm")
    made, contours = pydicom.dcmread(file), contours_of(file)
    made.ROIContourSequence[0].ContourSequence = [contours[n] for n in drawn]
    study = made.ReferencedFrameOfReferenceSequence[0].RTReferencedStudySequence[0]
    series = study.RTReferencedSeriesSequence[0]
    series.ContourImageSequence = [series.ContourImageSequence[n] for n in listed]
    made.save_as(file)
    fine = Grid.axial((400, 40, 48), (0.25, 4, 4), (-94, -78, -340.1))
    assert io.read_masks(file, fine)["GTV"].volume_ml / 0.4 == pytest.approx(length_mm)


def test_a_seg_lies_on_the_cts_own_slices(pet, uneven, tmp_path, program):
    ct = io.read_ct(uneven[0], pet)
    io.write_seg({"GTV": ball(TUMOUR, 17, ct.grid)}, ct, file := tmp_path / "seg.dcm")
    for frame in pydicom.dcmread(file).PerFrameFunctionalGroupsSequence:
        source = frame.DerivationImageSequence[0].SourceImageSequence[0].ReferencedSOPInstanceUID
        assert frame.PlanePositionSequence[0].ImagePositionPatient[2] == uneven[1][source]
    assert not errors(program, file)


def test_a_seg_and_a_structure_set_read_back_alike(pet, tmp_path):
    ct = io.read_ct(save(at_heights(heights_of(LAYOUTS["5 then 2.5"])), tmp_path / "ct"), pet)
    between_two_slices = ball((2, 2, -328.5), 1, ct.grid)
    masks = {"GTV": ball(TUMOUR, 17, ct.grid), "speck": between_two_slices}
    io.write_seg(masks, ct, tmp_path / "seg.dcm")
    io.write_rtstruct(masks, ct, tmp_path / "rs.dcm")
    seg, rs = (io.read_masks(tmp_path / name, ct) for name in ("seg.dcm", "rs.dcm"))
    assert all(np.array_equal(seg[name].array, rs[name].array) for name in masks)
    own = [ct.grid.voxel_at((0, 0, z))[0] for z in heights_of(LAYOUTS["5 then 2.5"])]
    assert np.array_equal(seg["GTV"].array[own], masks["GTV"].array[own])
    assert seg["GTV"].block.any(axis=(1, 2)).all()
    assert seg["speck"]


@pytest.mark.parametrize("gaps", [*LAYOUTS.values(), [2.5] * 20])
def test_a_ct_that_lacks_any_inner_slice_is_refused(pet, tmp_path, gaps):
    made = at_heights(heights_of(gaps))
    folder = save(made, tmp_path)
    for index in range(1, len(gaps)):
        (file := folder / f"{index:03d}.dcm").unlink()
        with pytest.raises(PetvolError, match=rf"missing between \S*{index - 1:03d}\.dcm"):
            io.read_ct(folder, pet)
        made[index].save_as(file, enforce_file_format=True)


def test_other_irregular_series_are_still_refused(pet, tmp_path):
    made = at_heights(heights_of([2.5] * 20))
    with pytest.raises(PetvolError, match="missing between"):
        io.read_ct(save(made[:5] + made[6:7] + made[8:], tmp_path / "two"), pet)
    with pytest.raises(PetvolError, match="unevenly spaced"):
        io.read_ct(save(at_heights([0, 3, 6.1, 9.3, 12.6, 16, 19.5]), tmp_path / "drift"), pet)
    with pytest.raises(PetvolError, match="missing between"):
        io.read(save(at_heights(heights_of(LAYOUTS["5 then 2.5"]), slices), tmp_path / "pet"))
    made = at_heights(heights_of(LAYOUTS["5 then 2.5"]))
    made[3].ImagePositionPatient[0] = -90
    with pytest.raises(PetvolError, match="sheared"):
        io.read_ct(save(made, tmp_path / "sheared"), pet)


def two_phases(first, second, shift_mm=0, count=20):
    common = {"SeriesInstanceUID": uid.generate_uid()}
    heights = heights_of([4] * 19)
    later = at_heights(heights[:count] + shift_mm, RescaleSlope=2, **common, **second)
    for dataset in later:
        dataset.InstanceNumber += 20
    return later + at_heights(heights, **common, **first)


NUMBERED = {"AcquisitionNumber": 1}, {"AcquisitionNumber": 2}
PHASES = {
    "acquisition 2, 20": lambda: two_phases(*NUMBERED),
    "acquisition 2, 15": lambda: two_phases(*NUMBERED, shift_mm=2, count=15),
    "35 s after phase 1": lambda: two_phases({}, {"AcquisitionTime": "110035"}),
    "50% of the breathing": lambda: two_phases(
        *({"NominalPercentageOfRespiratoryPhase": share} for share in (0, 50))
    ),
    "20 slices": lambda: two_phases({}, {}),
}


@pytest.mark.parametrize("words", PHASES)
def test_phases_are_listed_and_one_is_chosen(pet, tmp_path, words):
    folder = save(PHASES[words](), tmp_path)
    with pytest.raises(PetvolError, match=rf"2 phases: 1 \(.*2 \({words}.*`ct_phase`, 1 to 2"):
        io.read_ct(folder, pet)
    for phase in (1, 2):
        ct = io.read_ct(folder, pet, ct_phase=phase)
        assert ct.array[0, 0, 0] == phase * (4 * ct.grid.affine[2, 3] + 2000)
    with pytest.raises(PetvolError, match="1 to 2"):
        io.read_ct(folder, pet, ct_phase=3)


def test_a_copied_slice_is_no_phase(pet, tmp_path):
    made = at_heights(heights_of([4] * 5))
    assert io.read_ct(save(2 * made, tmp_path / "exact"), pet).grid.shape[0] == len(made)
    renamed = exported_again(made, SeriesInstanceUID=made[0].SeriesInstanceUID)
    with pytest.raises(PetvolError, match="repeats"):
        io.read_ct(save(made + renamed, tmp_path / "renamed"), pet)


def test_the_commands_advice_on_phases_works(petvol, dicom, tmp_path, out):
    made = two_phases(*NUMBERED)
    phased, plain = save(made, tmp_path / "phased"), patient.write_ct(tmp_path / "plain")

    def segment(*words):
        return petvol("segment", dicom, "--at", TUMOUR, "--method", "t42", "--out", out, *words)

    assert "with --ct-phase, 1 to 2" in segment("--ct", phased).failure
    assert "with --pet-ct-phase, 1" in segment("--ct", plain, "--pet-ct", phased).failure
    assert "Leave --ct-phase out" in segment("--ct", plain, "--ct-phase", 2).failure
    assert "phase of --ct" in segment("--ct-phase", 2).failure
    assert "counted from 1" in segment("--ct", phased, "--ct-phase", 0).failure
    assert segment("--ct", phased, "--ct-phase", 2, "--format", "rtstruct").status == 0
    images = (each.ContourImageSequence[0] for each in contours_of(out / "rtstruct.dcm"))
    assert {i.ReferencedSOPInstanceUID for i in images} < {d.SOPInstanceUID for d in made[:20]}


def test_a_phase_of_the_pets_own_ct_is_registered(pet, tmp_path):
    body = 1024 * ball((0, 0, -300), 70).array + 700 * ball(TUMOUR, 17).array
    body = body + 500 * ball(patient.NODE, 12).array
    common = {"grid": patient.GRID, "SeriesInstanceUID": uid.generate_uid()}
    both = ct_slices(0 * body, **common, **NUMBERED[0]) + ct_slices(body, **common, **NUMBERED[1])
    planning = save(ct_slices(body, patient.GRID, FrameOfReferenceUID="1.2.3"), tmp_path / "ct")
    ct = io.read_ct(planning, pet, pet_ct=save(both, tmp_path / "own"), pet_ct_phase=2)
    assert ct.correlation > 0.99
