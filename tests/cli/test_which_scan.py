"""A CT or an MR is never taken for the scan, and a series that lacks its head gives a total."""

import shutil

import numpy as np
import patient
import pytest
from archive_servers import Mock
from dicom_builders import ct_slices, edit, ramp, save, slices
from patient import TUMOUR, ball, record, table
from pydicom import dcmread, uid

from petvol import Grid, Image, PetvolError, io, measurement
from petvol.core.profile import ScannerProfile


def spect():
    (made,) = slices(ramp((1, 3, 5)), Modality="NM", SeriesNumber=9, ImagePositionPatient=None)
    made.SOPClassUID = uid.NuclearMedicineImageStorage
    return [edit(made, NumberOfFrames=4, PixelData=ramp().astype("<i2").tobytes())]


def mr(**changes):
    return ct_slices(**{"Modality": "MR", "SOPClassUID": uid.MRImageStorage} | changes)


NO_PET = {
    "SPECT and CT": (lambda: spect() + ct_slices(), r"NM '', 4 slices.*CT '', 4 slices"),
    "SPECT": (spect, "multi-frame NM"),
    "CT": (ct_slices, r"2 \(CT"),
    "MR": (mr, r"2 \(MR"),
    "MR with no modality": (lambda: mr(Modality=None), r"2 \(MR"),
    "CT and a screenshot": (lambda: ct_slices() + slices(Modality="OT")[:1], "CT.*OT"),
}


@pytest.mark.parametrize(("make", "found"), NO_PET.values(), ids=NO_PET)
def test_files_with_no_pet_are_refused_and_listed(petvol, tmp_path, make, found):
    folder = save(make(), tmp_path / "scan")
    for scan in (folder, shutil.make_archive(tmp_path / "scan", "zip", folder)):
        with pytest.raises(PetvolError, match=f"There is no PET.*{found}.*`series`"):
            io.read(scan)
        run = petvol("info", scan, "--json")
        assert run.status == 0
        assert {row["modality"] for row in run.json["series"]} & {"NM", "CT", "MR"}


def test_a_ct_is_the_scan_only_by_name(petvol, tmp_path, out):
    folder = save(spect() + ct_slices(), tmp_path / "scan")
    for scan in (folder, folder / "001.dcm"):
        assert "no PET" in petvol("segment", scan, "--at", (0, 22, -297), "--out", out).failure
        assert io.read(scan, series="2").unit == "HU"
    with pytest.raises(PetvolError, match="multi-frame NM"):
        io.read(folder, series="9")
    assert io.read(save(spect() + ct_slices() + slices(), tmp_path / "all")).unit == "SUVbw"
    in_slices = save(slices(Modality="NM") + ct_slices(), tmp_path / "slices")
    assert np.array_equal(io.read(in_slices).array, ramp())


def test_an_archives_ct_is_the_scan_only_by_name():
    with Mock(ct_slices(SeriesDescription="Müller")) as archive:
        with pytest.raises(PetvolError, match=r"no PET.*2 \(CT, 4 slices"):
            io.read(archive.address)
        assert io.read(archive.address, series="2").unit == "HU"


def test_a_cohort_outlines_no_ct(petvol, tmp_path, out):
    patient.write_ct(tmp_path / "ct", SeriesDescription="Müller")
    (manifest := tmp_path / "m.csv").write_text(f"id,scan,x,y,z\na,ct,{patient.typed(TUMOUR)}")
    assert petvol("batch", manifest, "--out", out, "--jobs", 1).status != 0
    (row,) = table(out / "failures.csv")
    assert "no PET" in row["reason"]
    assert "Müller" not in row["reason"]


def test_contours_are_still_compared_on_a_ct(petvol, dicom, tmp_path):
    ct = io.read_ct(folder := patient.write_ct(tmp_path / "ct"), io.read(dicom))
    io.write_rtstruct({"GTV": ball(TUMOUR, 9, ct.grid)}, ct, file := tmp_path / "rs.dcm")
    assert petvol("compare", file, file, "--scan", folder, "--json").json[0]["dice"] == 1


def part(folder, kept, from_head=False, step_mm=4, **changes):
    """Those of 250 slices, counted from the feet, that are `kept`."""
    grid = Grid.axial((250, 1, 1), (step_mm, 30, 30))
    made = slices(np.full(grid.shape, 5), grid, Units="GML", NumberOfSlices=250, **changes)
    for index, dataset in enumerate(made[::-1] if from_head else made, 1):
        dataset.ImageIndex = index
    return io.read(save(made[kept], folder))


@pytest.mark.parametrize("from_head", [False, True])
@pytest.mark.parametrize("changes", [{}, {"ImageOrientationPatient": [-1, 0, 0, 0, 1, 0]}])
def test_a_series_without_its_head_gives_a_total(tmp_path, from_head, changes):
    image = part(tmp_path, slice(200), from_head, **changes)
    assert [region.voxels for region in measurement.preselect(image)] == [200]


@pytest.mark.parametrize("from_head", [False, True])
@pytest.mark.parametrize(
    ("kept", "changes"),
    [
        (slice(125), {}),
        (slice(125, None), {}),
        (slice(10, None), {}),
        (slice(5, 240), {}),
        (slice(180), {}),
        (slice(125), {"step_mm": 2}),
        (slice(240), {"PatientIdentityRemoved": "NO"}),
    ],
)
def test_a_series_that_lacks_more_gives_none(tmp_path, kept, changes, from_head):
    io.write_image(image := part(tmp_path, kept, from_head, **changes), tmp_path / "suv.nii")
    for each in (image, io.read(tmp_path / "suv.nii")):
        with pytest.raises(PetvolError, match="of the series' 250 slices"):
            measurement.preselect(each)


def test_the_longest_note_fits_a_nifti_header(tmp_path):
    image = io.apply_profile(
        Image([[[1, 9]]], Grid.axial((1, 1, 2), 4), "SUVlbm"),
        ScannerProfile(standard="earl1", fwhm_mm=11.25, voxels_mm=((1, 1, 1),)),
        force=True,
    )
    vars(image.source).update(partial=(1100, 1200), head_removed=True, suv_kind="james128")
    io.write_image(image, tmp_path / "sul.nii")
    source = io.read(tmp_path / "sul.nii", suv="james128").source
    assert source.head_removed
    assert source.harmonisation == image.source.harmonisation


def test_every_output_states_the_coverage(petvol, tmp_path, out):
    scan = patient.write_pet(tmp_path / "scan", NumberOfSlices=70)
    save([edit(d, ImageIndex=d.InstanceNumber) for d in map(dcmread, sorted(scan.iterdir()))], scan)
    covered = "180 mm of the body's length, from z = -392 to -212 mm, without the top 30 mm"
    converted = tmp_path / "suv.nii.gz"
    assert petvol("convert", scan, converted).status == 0
    for each in (scan, converted):
        assert covered in petvol("tmtv", each, "--out", out, "--overwrite").out
        (total,) = table(out / "totals.csv")
        assert (float(total["coverage_mm"]), total["lesions"]) == (180, "3")
        assert total["coverage"].startswith(covered)
        assert record(out)["totals"][0]["coverage"] == total["coverage"]
        assert "without the top 30 mm" in (out / "report.html").read_text(encoding="utf-8")
    (manifest := tmp_path / "m.csv").write_text("id,scan,protocol\na,scan,whole-body")
    assert petvol("batch", manifest, "--out", tmp_path / "cohort", "--jobs", 1).status == 0
    assert table(tmp_path / "cohort" / "totals.csv")[0]["coverage"] == total["coverage"]


def test_the_real_cervix_gives_a_total_and_half_of_it_none(data, tmp_path):
    image = io.read(data / "cervix" / "pet")
    assert any(image.grid.voxel_at((-2.7, 57.4, 90.7)) in r for r in measurement.preselect(image))
    files = sorted((data / "cervix" / "pet").iterdir())
    for name, half in (("first", files[:117]), ("last", files[117:])):
        with pytest.raises(PetvolError, match="117 of the series' 263"):
            measurement.preselect(io.read(save(map(dcmread, half), tmp_path / name)))


def test_a_ct_in_a_volume_file_is_not_outlined(petvol, tmp_path, out):
    body = ball((0, 0, -300), 70).array
    hounsfield = -1000 + 1040 * body + 700 * ball(TUMOUR, 17).array
    io.write_image(Image(hounsfield, patient.GRID), ct := tmp_path / "ct.nii")
    words = ("--at", TUMOUR, "--method", "t50", "--out", out)
    assert "holds a CT" in petvol("segment", ct, *words).failure
    assert "holds a CT" not in petvol("segment", ct, *words, "--unit", "HU").err

    noise = np.random.default_rng(0).normal(0, 900, body.shape)  # as in filtered back projection
    io.write_image(
        Image(5000 * patient.image().array * body + noise, patient.GRID),
        pet := tmp_path / "pet.nii",
    )
    assert petvol("segment", pet, *words, "--overwrite").status == 0
