"""LesionRecord, choosing and stacking DICOM slices."""

import numpy as np
import pytest
import SimpleITK as sitk
from dicom_builders import ct_slices, dynamic, edit, enhanced, oblique, ramp, save, slices, strings
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid

import petvol
from petvol import PetvolError, io

AS_STORED = {"Units": "GML"}


def at_heights(heights, **changes):
    made = slices(ramp((len(heights), 3, 5)), **AS_STORED, **changes)
    for dataset, height in zip(made, heights, strict=True):
        dataset.ImagePositionPatient = strings([0, 0, height])
    return made


def test_each_slice_has_its_own_slope_and_intercept(tmp_path):
    made = slices(np.full((4, 2, 2), 10), **AS_STORED)
    edit(made[1], RescaleSlope=0.45)
    edit(made[2], RescaleSlope=0)
    edit(made[3], RescaleIntercept=-2.5)
    assert petvol.read(save(made, tmp_path)).array[:, 0, 0].tolist() == [10, 4.5, 0, 7.5]


def test_monochrome1_is_not_inverted_and_instance_numbers_are_not_needed(tmp_path):
    made = slices(PhotometricInterpretation="MONOCHROME1", Units=None, InstanceNumber=None)
    assert np.array_equal(petvol.read(save(made, tmp_path)).array, ramp())


def test_unused_high_bits_are_dropped(tmp_path):
    made = slices(ramp() + 0x7000, BitsStored=12, HighBit=11, PixelRepresentation=0, **AS_STORED)
    assert np.array_equal(petvol.read(save(made, tmp_path)).array, ramp())


def test_spacing_comes_from_positions(tmp_path):
    image = petvol.read(save(at_heights([0, 2, 4], SliceThickness=3), tmp_path))
    assert image.grid.spacing_mm[0] == 2


def test_rounded_positions_are_read(tmp_path):
    heights = np.r_[0, np.cumsum([3.27, 3.29, 3.29, 3.19, 3.29, 3.29])]
    image = petvol.read(save(at_heights(heights), tmp_path))
    assert image.grid.spacing_mm[0] == pytest.approx(3.27)


def test_row_spacing_comes_first(tmp_path):
    made = slices(ramp((2, 3, 5)), PixelSpacing=[2, 4])
    assert petvol.read(save(made, tmp_path)).grid.to_patient([0, 2, 4]).tolist() == [6, 24, -300]


def test_geometry_equals_simpleitk(tmp_path):
    folder = save(slices(grid=oblique((4, 3, 5))), tmp_path)
    theirs = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    corner = theirs.TransformIndexToPhysicalPoint((4, 2, 3))
    assert petvol.read(folder).grid.to_patient([3, 2, 4]) == pytest.approx(corner, abs=1e-4)


@given(order=st.permutations(range(4)))
def test_file_order_changes_nothing(tmp_path_factory, order):
    made = slices(**AS_STORED)
    made = [edit(made[index], InstanceNumber=number) for number, index in enumerate(order)]
    assert np.array_equal(petvol.read(save(made, tmp_path_factory.mktemp("s"))).array, ramp())


@pytest.mark.parametrize(
    ("heights", "message"),
    [
        ([0, 3, 9, 12], r"missing between .*001\.dcm and .*002\.dcm"),
        ([0, 3, 3, 6], r"002\.dcm repeats .*001\.dcm"),
        ([0, 3, 6.1, 9.3, 12.6, 16, 19.5], r"unevenly spaced: .*003\.dcm"),
    ],
)
def test_irregular_slices_are_refused_by_name(tmp_path, heights, message):
    with pytest.raises(PetvolError, match=message):
        petvol.read(save(at_heights(heights), tmp_path))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ImagePositionPatient": [-9, 20, -294]}, "sheared"),
        ({"ImagePositionPatient": None}, "no valid ImagePositionPatient"),
        ({"PixelSpacing": [2, 5]}, "differs"),
        ({"ImageOrientationPatient": [0, 1, 0, 1, 0, 0]}, "differs"),
        ({"SamplesPerPixel": 3}, "colour"),
        ({"NumberOfFrames": 9}, "9 frames"),
        ({"PixelData": None}, "damaged"),
    ],
)
def test_an_odd_slice_is_refused_by_name(tmp_path, changes, message):
    made = slices()
    edit(made[2], **changes)
    with pytest.raises(PetvolError, match=message) as refusal:
        petvol.read(save(made, tmp_path))
    assert "002.dcm" in str(refusal.value)


@pytest.mark.parametrize("pack", [list, lambda made: enhanced(made, "g/ml{SUVbw}")])
def test_a_dynamic_series_asks_for_a_frame(tmp_path, pack):
    frames = [ramp() * n for n in (1, 2, 3)]
    made = dynamic(frames, **AS_STORED)[::-1]
    made = [edit(dataset, InstanceNumber=n) for n, dataset in enumerate(made)]
    folder = save(pack(made), tmp_path)
    with pytest.raises(PetvolError, match=r"3 time frames.*`frame`"):
        petvol.read(folder)
    with pytest.raises(PetvolError, match="no frame 4"):
        petvol.read(folder, frame=4)
    assert np.array_equal(petvol.read(folder, frame=3).array, frames[2])
    assert [(s.slices, s.frames) for s in io.list_series(folder)] == [(4, 3)]


def test_a_dynamic_series_with_a_slice_missing_is_refused(tmp_path):
    with pytest.raises(PetvolError, match="has 1 time frame"):
        petvol.read(save(dynamic([ramp(), ramp()])[1:], tmp_path), frame=1)


def test_gates_are_frames(tmp_path):
    common = {"SeriesInstanceUID": uid.generate_uid(), **AS_STORED}
    made = slices(2 * ramp(), TriggerTime=500, **common) + slices(TriggerTime=0, **common)
    assert np.array_equal(petvol.read(save(made, tmp_path), frame=2).array, 2 * ramp())


@pytest.fixture
def export(tmp_path):
    """As an archive exports a study: nested, without extensions, among other files."""
    save(slices(SeriesDescription="PET AC", **AS_STORED), tmp_path / "a" / "1", suffix="")
    save(slices(CorrectedImage="DECY", SeriesNumber=4), tmp_path / "a" / "2", suffix="")
    save(slices(SeriesType=["WHOLE BODY", "REPROJECTION"], SeriesNumber=5), tmp_path / "mip")
    save(ct_slices(), tmp_path / "b")
    (tmp_path / "README").write_text("not DICOM")
    (tmp_path / "b" / "._000.dcm").write_bytes(b"a Mac's resource fork")
    return tmp_path


def test_the_corrected_pet_is_taken(export):
    assert np.array_equal(petvol.read(export).array, ramp())
    assert petvol.read(export, series="4").unit == "Bq/mL"
    listed = {(s.number, s.modality, s.corrected) for s in io.list_series(export)}
    assert listed == {("3", "PT", True), ("4", "PT", False), ("5", "PT", True), ("2", "CT", None)}


def test_several_corrected_series_are_listed(export):
    made = slices(2 * ramp(), SeriesNumber=7, SeriesDescription="Körper EARL", **AS_STORED)
    save(made, export / "c")
    with pytest.raises(PetvolError, match=r"`series`.*3 .*PET AC.*7 .*Körper EARL"):
        petvol.read(export)
    for name in (7, "7.0", "körper earl", made[0].SeriesInstanceUID):
        assert np.array_equal(petvol.read(export, series=name).array, 2 * ramp())
    with pytest.raises(PetvolError, match="no series '9'"):
        petvol.read(export, series="9")


def test_damage_to_another_series_does_no_harm(export):
    file = export / "b" / "001.dcm"
    file.write_bytes(file.read_bytes()[:600])
    assert petvol.read(export).grid.shape == (4, 3, 5)


def test_an_emptied_end_slice_is_noticed(tmp_path):
    (save(slices(), tmp_path) / "003.dcm").write_bytes(b"")
    with pytest.raises(PetvolError, match=r"003\.dcm is damaged"):
        petvol.read(tmp_path)


def test_one_file_stands_for_its_series(tmp_path):
    save(slices(NumberOfSlices=9) + slices(), tmp_path)
    image = petvol.read(tmp_path / "001.dcm")
    assert image.grid.shape == (4, 3, 5)
    assert "4 of the series' 9 slices" in image.source.assumptions[-1]


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian])
def test_pixels_of_another_width_than_stated_are_refused(tmp_path, syntax):
    made = slices()
    made[1].PixelData = ramp()[1].astype("<i4").tobytes()
    made[1].file_meta.TransferSyntaxUID = syntax
    with pytest.raises(PetvolError, match=r"001\.dcm is damaged: its pixels take 60 bytes"):
        petvol.read(save(made, tmp_path))


def test_an_encoding_with_no_decoder_is_unsupported_not_damaged(tmp_path):
    made = slices()
    made[1].compress(uid.RLELossless)
    made[1].file_meta.TransferSyntaxUID = uid.MPEG2MPML
    with pytest.raises(PetvolError, match=r"unsupported: .*MPEG2.*Export it uncompressed"):
        petvol.read(save(made, tmp_path))


def test_one_lossy_slice_is_noted(tmp_path):
    made = slices()
    edit(made[2], LossyImageCompression="01")
    assert "lossy" in petvol.read(save(made, tmp_path)).source.assumptions[0]


def test_series_with_no_uid_are_told_apart(tmp_path):
    made = slices(SeriesInstanceUID=None, **AS_STORED) + ct_slices(SeriesInstanceUID=None)
    assert np.array_equal(petvol.read(save(made, tmp_path)).array, ramp())


def test_long_headers_are_read(tmp_path):
    made = slices(**AS_STORED)
    for dataset in made:
        dataset.add_new(0x0019_1010, "OB", bytes(40_000))
    assert np.array_equal(petvol.read(save(made, tmp_path)).array, ramp())


def test_the_ct_must_share_the_frame_of_reference(export, tmp_path_factory):
    pet = petvol.read(export)
    ct = io.read_ct(export, pet)
    assert (ct.unit, ct.array[0, 0, 0]) == ("HU", 100 - 1024)
    other = save(ct_slices(FrameOfReferenceUID="1.2.3"), tmp_path_factory.mktemp("ct"))
    with pytest.raises(PetvolError, match="another frame of reference"):
        io.read_ct(other, pet)
    with pytest.raises(PetvolError, match="no such CT"):
        io.read_ct(export / "a", pet)


def test_what_is_no_scan_is_refused(tmp_path):
    with pytest.raises(PetvolError, match="no DICOM image"):
        petvol.read(tmp_path)
    for name in ("absent", "absent.nii"):
        with pytest.raises(PetvolError, match="No such file"):
            petvol.read(tmp_path / name)
