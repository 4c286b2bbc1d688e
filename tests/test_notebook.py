"""Arrays and lesions in place of masks, pictures, and pandas."""

import base64
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import petvol
from petvol import Grid, Image, Lesion, Mask, PetvolError, io, pipeline


def scene(shape=(20, 24, 28)):
    array = np.ones(shape)
    array[4:9, 6:14, 10:17] = 6
    image = Image(array, Grid.axial(shape, (4, 3, 3), (5, -9, 70)), "SUVbw")
    return image, Mask.from_array(array > 4, image.grid)


IMAGE, MASK = scene()
AT = tuple(IMAGE.grid.to_patient((6, 9, 13)).tolist())


def panels(shown):
    sources = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', shown._repr_html_())
    return [base64.b64decode(source).decode() for source in sources]


@pytest.mark.parametrize(
    "given", [Lesion(MASK), MASK.array, 255 * MASK.array.astype("u1"), 1.0 * MASK.array]
)
def test_a_lesion_or_an_array_serves_as_its_mask(given):
    other = petvol.Box((30, 0, 80), (50, 40, 100)).on(IMAGE.grid)
    assert petvol.measure(IMAGE, given) == petvol.measure(IMAGE, MASK)
    assert petvol.compare(given, other) == petvol.compare(MASK, other)
    assert petvol.compare(Lesion(other), given) == petvol.compare(other, MASK)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (MASK.array.T, "another order"),
        (MASK.array[0], "another order"),
        (MASK.array + 1, "values 1, 2,"),
        (MASK.array * np.arange(28), "values 10, 11, 12, 13, 14, ..."),
        (MASK.array * 0.4, "values 0.4"),
        (np.where(MASK.array, 1, np.nan), "nan"),
        (IMAGE, "type Image"),
        ({"1": MASK}, "type dict"),
        (Mask.empty(Grid.axial(MASK.grid.shape, (1, 1, 1))), "grids differ"),
    ],
)
def test_what_could_be_misread_is_refused(given, message):
    with pytest.raises(PetvolError, match=message):
        petvol.measure(IMAGE, given)
    with pytest.raises(PetvolError, match=message):
        petvol.compare(given, MASK)


def test_two_arrays_have_no_distances():
    with pytest.raises(PetvolError, match="voxel size is unknown"):
        petvol.compare(MASK.array, MASK.array)


def test_nibabels_order_is_refused_even_where_the_shape_fits(tmp_path):
    import nibabel

    image, mask = scene((24, 24, 24))
    io.write_labels([mask], image.grid, tmp_path / "mask.nii.gz")
    theirs = nibabel.load(tmp_path / "mask.nii.gz").get_fdata() > 0
    for wrong in (theirs, theirs.transpose(2, 0, 1), mask.array.swapaxes(1, 2)):
        with pytest.raises(PetvolError, match="another order"):
            petvol.measure(image, wrong)
    assert petvol.measure(image, theirs.T).mean == 6
    stored_otherwise = replace(image, array=np.asfortranarray(image.array))
    assert petvol.measure(stored_otherwise, stored_otherwise.array > 4).mean == 6


def test_numpy_takes_them_and_cannot_change_them():
    assert np.array_equal(np.asarray(Lesion(MASK)), np.asarray(IMAGE) > 4)
    assert (np.asarray(MASK).dtype, np.asarray(MASK, "u1").sum()) == (bool, MASK.voxels)
    assert not np.asarray(IMAGE).flags.writeable
    np.array(IMAGE)[:] = np.asarray(MASK)[:] = 0
    assert (IMAGE.array.max(), MASK.block.all()) == (6, True)
    assert len({MASK, MASK, replace(MASK)}) == 2


def test_a_lesion_shows_its_contour_on_the_scan():
    lesion = petvol.delineate(IMAGE, AT, "suv4")
    *planes, bar = panels(lesion)
    assert [re.search(r'aria-label="(\w+)', svg)[1] for svg in planes] == [
        *("Axial", "Coronal", "Sagittal")
    ]
    assert all('class="layer-0"' in svg for svg in planes)
    assert ("SUVbw" in bar, "suv4, 10.08 mL" in lesion._repr_html_()) == (True, True)
    assert not np.shares_memory(lesion.surroundings.array, IMAGE.array)


def test_images_and_masks_show_themselves():
    assert (len(panels(IMAGE)), len(panels(MASK)), panels(MASK - MASK)) == (3, 3, [])
    both = panels(petvol.show(IMAGE, MASK - MASK, MASK.array, Lesion(MASK)))
    assert [svg.count('class="layer-') for svg in both] == [2, 2, 0, 2, 2, 2, 0]
    assert "<script" not in Lesion(MASK, "<script>", notes=("<script>",))._repr_html_()


def test_rows_go_into_pandas(tmp_path):
    figures = petvol.measure(IMAGE, MASK)
    table = petvol.to_pandas({"007": figures, "gone": petvol.measure(IMAGE, MASK - MASK)})
    assert table.loc["007", ["mean", "centroid_z"]].tolist() == [6, 94]
    assert table["mean"].isna().tolist() == [False, True]
    assert table.loc["gone", "notes"] == "The mask is empty."
    assert petvol.to_pandas(petvol.compare(MASK, MASK))["dice"].tolist() == [1]
    io.write_image(IMAGE, tmp_path / "pet.nii")
    request = pipeline.Request(tmp_path / "pet.nii", pipeline.Clicks((AT,)), methods=("suv4",))
    assert petvol.to_pandas(pipeline.run(request))["voxels"].tolist() == [MASK.voxels]
    with pytest.raises(PetvolError, match="measure"):
        petvol.to_pandas([Lesion(MASK)])


def test_pandas_is_optional(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(PetvolError, match="pip install pandas"):
        petvol.to_pandas([])


def test_measuring_loads_no_renderer_and_no_other_library():
    heavy = {"petvol.report", "pandas", "SimpleITK", "nibabel", "jinja2"}
    code = f"import sys, petvol; petvol.measure; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
