"""Where the voxels of NIfTI, NRRD and MHA files lie: as the file says, or it is refused."""

import gzip

import nibabel
import numpy as np
import pytest
from dicom_builders import ramp

import petvol
from petvol import Grid, PetvolError

GRID = Grid.axial((4, 3, 5), (3, 2, 4), (10, 20, 30))
RAS = np.array([[-4.0, 0, 0, -10], [0, -2, 0, -20], [0, 0, 3, 30], [0, 0, 0, 1]])
VOXELS = ramp().astype("<i2")


def nifti(path, sform=RAS, code=1, qform=RAS, unit="mm", voxels=VOXELS):
    image = nibabel.Nifti1Image(voxels.T, None)
    image.set_qform(qform, 1)
    image.set_sform(sform, code)
    image.header.set_xyzt_units(unit)
    image.to_filename(path := path / "a.nii")
    return path


def nrrd(path, **changes):
    fields = {
        "type": "short",
        "dimension": 3,
        "sizes": "5 3 4",
        "endian": "little",
        "encoding": "raw",
        "space": "left-posterior-superior",
        "space_directions": "(4,0,0) (0,2,0) (0,0,3)",
        "space_origin": "(10,20,30)",
    } | changes
    lines = "".join(f"{k.replace('_', ' ')}: {v}\n" for k, v in fields.items() if v)
    (path := path / "a.nrrd").write_bytes(f"NRRD0005\n{lines}\n".encode() + VOXELS.tobytes())
    return path


def mha(path, lines):
    head = f"NDims = 3\nDimSize = 5 3 4\n{lines}ElementType = MET_SHORT\nElementDataFile = LOCAL\n"
    (path := path / "a.mha").write_bytes(head.encode() + VOXELS.tobytes())
    return path


def assert_placed(path):
    image = petvol.read(path)
    assert image.grid.affine == pytest.approx(GRID.affine, abs=1e-4)
    assert np.array_equal(image.array, VOXELS)
    return image


@pytest.mark.parametrize("code", [1, 2, 3, 4, 5])
def test_the_sform_counts_whatever_its_code(tmp_path, code):
    assert assert_placed(nifti(tmp_path, code=code)).source.assumptions == ()
    shifted = RAS + np.eye(4, k=3) * 50
    (note,) = assert_placed(nifti(tmp_path, code=code, qform=shifted)).source.assumptions
    assert "follow the sform" in note
    assert_placed(nifti(tmp_path, sform=shifted, code=0))


@pytest.mark.parametrize("signs", [(-1, 1, 1, 1), (-1, -1, 1, 1), (1, 1, -1, 1)])
@pytest.mark.parametrize("reader", [petvol.read, petvol.read_masks])
def test_forms_that_mirror_each_other_are_refused(tmp_path, signs, reader):
    with pytest.raises(PetvolError, match="which side is left"):
        reader(nifti(tmp_path, code=2, qform=RAS * signs))


@pytest.mark.parametrize(("unit", "scale"), [("meter", 1e-3), ("micron", 1e3), ("unknown", 1)])
def test_nifti_lengths_become_millimetres(tmp_path, unit, scale):
    affine = np.diag([scale, scale, scale, 1]) @ RAS
    assert_placed(nifti(tmp_path, affine, 1, affine, unit))


def test_nifti_with_spare_axes_or_the_wrong_suffix(tmp_path):
    path = nifti(tmp_path, voxels=VOXELS[None, None])
    assert_placed(path)
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert_placed(path)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {
            "space": "RAS",
            "space_directions": "(-4,0,0) (0,-2,0) (0,0,3)",
            "space_origin": "(-10,-20,30)",
        },
        {
            "space_units": '"cm" "cm" "m"',
            "space_directions": "(0.4,0,0) (0,0.2,0) (0,0,0.003)",
            "space_origin": "(1,2,0.03)",
        },
        {
            "dimension": 4,
            "sizes": "5 3 4 1",
            "space": "right-anterior-superior-time",
            "space_units": '"mm" "mm" "mm" "s"',
            "space_directions": "(-4,0,0,0) (0,-2,0,0) (0,0,3,0) (0,0,0,60)",
            "space_origin": "(-10,-20,30,0)",
        },
    ],
)
def test_nrrd_spaces_and_units_are_converted(tmp_path, changes):
    assert_placed(nrrd(tmp_path, **changes))


NO_SPACE = dict.fromkeys(("space", "space_directions", "space_origin"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (NO_SPACE, "space is not given"),
        (NO_SPACE | {"spacings": "4 2 3"}, "space is not given"),
        ({"space": "scanner-xyz"}, "scanner-xyz"),
        ({"space_origin": None}, "no space origin"),
        ({"space_directions": None}, "no space directions"),
        ({"space_units": '"ft" "ft" "ft"'}, "unsupported: its lengths are in 'ft'"),
        ({"encoding": "bzip2"}, "unsupported: .*bzip2"),
    ],
)
def test_nrrd_is_never_given_a_default_geometry(tmp_path, changes, message):
    with pytest.raises(PetvolError, match=message):
        petvol.read(nrrd(tmp_path, **changes))


def test_mha_needs_a_spacing_and_may_state_its_unit(tmp_path):
    assert_placed(mha(tmp_path, "DistanceUnits = cm\nElementSpacing = .4 .2 .3\nOffset = 1 2 3\n"))
    with pytest.raises(PetvolError, match="no ElementSpacing"):
        petvol.read(mha(tmp_path, ""))


def test_a_valid_file_is_unsupported_and_a_cut_one_damaged(tmp_path):
    nibabel.AnalyzeImage(VOXELS.T, RAS).to_filename(tmp_path / "a.img")
    with pytest.raises(PetvolError, match=r"unsupported: .*Analyze"):
        petvol.read(tmp_path / "a.img")
    for voxels in (VOXELS.astype("c8"), np.stack([VOXELS[None]] * 3)):
        with pytest.raises(PetvolError, match="unsupported"):
            petvol.read(nifti(tmp_path, voxels=voxels))
    whole = (path := nifti(tmp_path)).read_bytes()
    for size in (100, len(whole) - 2):
        path.write_bytes(whole[:size])
        with pytest.raises(PetvolError, match="damaged"):
            petvol.read(path)


def test_a_sheared_image_is_refused(tmp_path):
    with pytest.raises(PetvolError, match="sheared"):
        petvol.read(nrrd(tmp_path, space_directions="(4,0,0) (0,2,0) (0,1,3)"))
