"""A study as a zip or a disc, and one that lacks slices."""

import shutil
import tempfile
import zipfile

import numpy as np
import patient
import pytest
from dicom_builders import ct_slices, ramp, save, slices
from pydicom import dcmread
from pydicom.fileset import FileSet

import petvol
from petvol import PetvolError, io, measurement
from petvol.io.dicom.files.members import locate_headers


@pytest.fixture
def zipped(tmp_path):
    save(slices(Units="GML"), tmp_path / "study" / "Müller" / "pet", suffix="")
    save(ct_slices(), tmp_path / "study" / "ct")
    (tmp_path / "study" / "ct" / "._000.dcm").write_bytes(b"a Mac's resource fork")
    shutil.make_archive(tmp_path / "study", "zip", tmp_path / "study")
    shutil.rmtree(tmp_path / "study")
    return tmp_path / "study.zip"


def test_a_zip_is_read_without_being_unpacked(zipped, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(zipped.parent / "no such folder"))
    image = petvol.read(zipped)
    assert np.array_equal(image.array, ramp())
    assert io.read_ct(zipped, image).array[0, 0, 0] == 100 - 1024
    assert {series.modality for series in io.list_series(zipped)} == {"PT", "CT"}
    found = [dcmread(member.whole()) for member in locate_headers(image.source.dicom).values()]
    assert tuple(dataset.SOPInstanceUID for dataset in found) == image.source.dicom.instance_uids
    assert list(zipped.parent.iterdir()) == [zipped]


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("file_size", 2**35, "limit is 16 GiB"),
        ("flag_bits", 1, "unsupported: it needs a password"),
        ("compress_type", 9, "unsupported: .*Unpack it"),
    ],
)
def test_a_zip_that_cannot_be_read_is_refused(zipped, field, value, message):
    with zipfile.ZipFile(zipped, "a") as archive:
        archive.writestr("last", b"0")
        setattr(archive.getinfo("last"), field, value)
    with pytest.raises(PetvolError, match=message):
        petvol.read(zipped)


@pytest.mark.parametrize("case", [str, str.lower])
def test_a_dicomdir_stands_for_the_files_that_it_lists(tmp_path, case):
    disc = FileSet()
    for dataset in slices(Units="GML", StudyDate="20240314", StudyTime="1100", StudyID="1"):
        disc.add(dataset)
    disc.write(tmp_path)
    for path in sorted(tmp_path.rglob("*"), reverse=True):
        path.rename(path.with_name(case(path.name)))
    save(slices(2 * ramp(), PatientID="another"), tmp_path / "other")
    assert np.array_equal(petvol.read(tmp_path / case("DICOMDIR")).array, ramp())


def test_part_of_a_series_gives_a_lesion_but_no_whole_body_total(tmp_path):
    folder = patient.write_pet(tmp_path / "scan", NumberOfSlices=60)
    whole = petvol.read(folder)
    assert len(measurement.preselect(whole)) == 3
    for file in sorted(folder.iterdir())[45:]:
        file.unlink()
    io.write_image(petvol.read(folder), tmp_path / "part.nii")
    for part in map(petvol.read, (folder, tmp_path / "part.nii")):
        lesions = [
            petvol.delineate(scan, at=patient.TUMOUR, method="t42") for scan in (part, whole)
        ]
        assert lesions[0].mask.voxels == lesions[1].mask.voxels > 0
        with pytest.raises(PetvolError, match="Only 45 of the series' 60 slices"):
            measurement.preselect(part)
