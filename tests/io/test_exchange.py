"""To and from SimpleITK and nibabel. Each library is the judge of where its own voxels lie."""

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import petvol
from petvol import Grid, Image, Lesion, Mask, PetvolError

OUT = pytest.mark.parametrize("out", [petvol.to_sitk, petvol.to_nibabel])


def scene(seed=0, flips=(1, -1, 1)):
    """An oblique image, and a mask with no symmetry."""
    rng, affine = np.random.default_rng(seed), np.eye(4)
    affine[:3, :3] = Rotation.random(rng=rng).as_matrix() * np.multiply((4, 2.5, 2), flips)
    affine[:3, 3] = rng.uniform(-300, 300, 3)
    image = Image(rng.uniform(1, 5, (7, 9, 11)), Grid((7, 9, 11), affine), "SUVbw")
    return image, Mask.from_array(rng.random((3, 4, 5)) < 0.8, image.grid, np.s_[1:4, 2:6, 1:6])


SCENES = st.builds(scene, st.integers(0, 999), st.tuples(*[st.sampled_from([1, -1])] * 3))


@given(SCENES)
def test_both_libraries_find_each_value_where_it_was(made):
    image, _ = made
    voxel = (1, 6, 9)
    point, value = image.grid.to_patient(voxel), image.array[voxel]
    itk = petvol.to_sitk(image)
    assert itk[itk.TransformPhysicalPointToIndex(point.tolist())] == value
    nifti = petvol.to_nibabel(image)
    index = nibabel.affines.apply_affine(np.linalg.inv(nifti.affine), point * (-1, -1, 1))
    assert nifti.get_fdata()[tuple(np.rint(index).astype(int))] == value


@given(SCENES)
def test_what_they_have_reoriented_comes_back_in_place(made):
    image, mask = made
    for out, turn in (
        (petvol.to_sitk, lambda volume: sitk.PermuteAxes(volume[::-1], (2, 0, 1))),
        (petvol.to_nibabel, nibabel.as_closest_canonical),
    ):
        same = petvol.as_image(out(image), unit="SUVbw")
        assert (same.grid.matches(image.grid), same.unit) == (True, "SUVbw")
        assert np.array_equal(same, image)
        assert np.array_equal(petvol.as_mask(turn(out(Lesion(mask))), image), mask)
        turned = petvol.as_image(turn(out(image)))
        ours = petvol.measure(image, mask)
        theirs = petvol.measure(turned, petvol.as_mask(out(mask), turned))
        assert (theirs.tlg, *theirs.centroid) == pytest.approx((ours.tlg, *ours.centroid), abs=1e-3)


@OUT
def test_neither_side_can_change_the_others_voxels(out):
    image, _ = scene()
    before, theirs = image.array.copy(), out(image)
    back = petvol.as_image(theirs)
    (theirs if out is petvol.to_sitk else theirs.dataobj)[0, 0, 0] = 99
    assert np.array_equal(image, before)
    assert np.array_equal(back, before)


@OUT
def test_labels_are_chosen_and_never_merged(out):
    image, mask = scene()
    labels = 2.0 * mask.array
    labels[6, 8, 10] = 1
    theirs = out(Image(labels, image.grid))
    assert np.array_equal(petvol.as_mask(theirs, image, label=2), mask)
    with pytest.raises(PetvolError, match="values 1, 2"):
        petvol.as_mask(theirs, image)
    with pytest.raises(PetvolError, match="does not hold the label 3"):
        petvol.as_mask(theirs, image, label=3)
    with pytest.raises(PetvolError, match="as_mask"):
        petvol.measure(image, theirs)


def test_another_grid_is_resampled_only_on_request():
    image, mask = scene()
    finer = sitk.Expand(petvol.to_sitk(mask), (3, 3, 3), sitk.sitkNearestNeighbor)
    with pytest.raises(PetvolError, match="resample"):
        petvol.as_mask(finer, image)
    assert np.array_equal(petvol.as_mask(finer, image, resample=True), mask)


def test_the_unit_is_unknown_until_it_is_given():
    theirs = petvol.to_sitk(scene()[0])
    assert petvol.as_image(theirs).unit == "unknown"
    assert np.allclose(petvol.as_image(theirs, unit="kBq/mL"), 1000 * scene()[0].array)


BARE = np.ones((7, 9, 11), "u1")


@pytest.mark.parametrize(
    ("volume", "message"),
    [
        (sitk.GetImageFromArray(BARE), "made from a bare array"),
        (nibabel.Nifti1Image(BARE, np.eye(4)), "made from a bare array"),
        (nibabel.Nifti1Image(BARE, None), "does not say where"),
        (nibabel.Nifti1Image(BARE[..., None].repeat(2, 3), np.eye(4)), "4 axes"),
        (sitk.GetImageFromArray(BARE, isVector=True), "2 axes"),
        (nibabel.AnalyzeImage(BARE, np.eye(4)), "AnalyzeImage"),
        (BARE, "ndarray"),
    ],
)
def test_what_has_no_place_in_the_patient_is_refused(volume, message):
    with pytest.raises(PetvolError, match=message):
        petvol.as_image(volume)
    with pytest.raises(PetvolError, match=message):
        petvol.as_mask(volume, scene()[0], resample=True)


def test_mirp_agrees_on_volume_and_mean(tmp_path):
    import mirp

    image, mask = scene(3)
    petvol.to_nibabel(image).to_filename(tmp_path / "pet.nii.gz")
    sitk.WriteImage(petvol.to_sitk(mask), tmp_path / "mask.nii.gz")
    (features,) = mirp.extract_features(
        image=str(tmp_path / "pet.nii.gz"),
        mask=str(tmp_path / "mask.nii.gz"),
        base_feature_families=["statistics", "morphology"],
    )
    ours = petvol.measure(image, mask)
    assert features["morph_vol_approx"].item() == pytest.approx(1000 * ours.volume_ml, 1e-5)
    assert features["stat_mean"].item() == pytest.approx(ours.mean, 1e-5)
