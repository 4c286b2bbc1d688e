"""Reading label maps, structure sets and segmentations that other programs wrote."""

import struct
import zlib

import highdicom as hd
import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from contour_builders import FRAME, square, structure_set
from dicom_builders import oblique, save, slices
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid

import petvol
from petvol import Grid, Image, Mask, PetvolError, io
from petvol.io.scans import read_any

GRID = Grid.axial((8, 10, 12), (3, 2, 2))
AS_STATED = {"implicit_vr": False, "little_endian": True, "force_encoding": True}


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return petvol.read(save(slices(np.ones(GRID.shape), GRID), tmp_path_factory.mktemp("scan")))


def voxels(masks):
    return {name: mask.voxels for name, mask in masks.items()}


def test_nested_contours_make_a_hole(image, tmp_path):
    ring = [square(3, 1, 11), square(3, 5, 7)]
    path = structure_set(tmp_path, [("ring", ring), ("ring", [square(6)]), ("empty", [])])
    assert voxels(petvol.read_masks(path, image)) == {"ring": 24, "ring (2)": 9, "empty": 0}


@pytest.mark.parametrize("kind", ["POINT", "OPEN_PLANAR", "OPEN_NONPLANAR"])
def test_points_and_lines_are_named_as_left_out(image, tmp_path, caplog, kind):
    path = structure_set(tmp_path, [("marker", [square(3)])], kind=kind)
    masks = petvol.read_masks(path, image)
    (reason,) = masks.left_out
    assert masks == {}
    assert "'marker' is left out" in reason
    assert kind in reason
    assert reason in caplog.text
    with pytest.raises(PetvolError, match=kind):
        petvol.read_masks(path, image, names=["marker"])


def test_a_mixed_or_empty_roi_is_named_if_it_is_asked_for(image, tmp_path):
    rois = [("mixed", [square(3), [(1, 1, 9)]]), ("empty", []), ("whole", [square(6)])]
    masks = petvol.read_masks(path := structure_set(tmp_path, rois), image)
    assert voxels(masks) == {"mixed": 9, "empty": 0, "whole": 9}
    mixed, empty = masks.left_out
    assert "points (POINT) of the ROI 'mixed' are left out" in mixed
    assert "'empty' is left out" in empty
    assert petvol.read_masks(path, image, names=["whole"]).left_out == ()


@pytest.mark.parametrize(
    ("heights", "expected"),
    [
        (np.arange(2, 14), [1, 2, 3, 4]),  # a CT of 1 mm slices: no cancelling out
        ([4.2, 9.2, 14.2], [1, 2, 3, 4, 5]),  # a CT of 5 mm slices: no stripes
        ([3.2, 9.2, 15.2], [1, 2, 3, 4, 5, 6]),
        ([1.5, 4.5, 7.5], [0, 1, 2]),  # midway between our slices
        ([3, 12], [1, 4]),  # two islands
        ([0, 3, 9, 12], [0, 1, 3, 4]),  # a slice with no contour
        ([3.2, 4.2, 5.2, 13.2, 14.2, 15.2], [1, 5]),
        ([0, 2, 4, 9, 11], [0, 1, 2, 3]),  # a gap that no slice fits in
    ],
)
def test_contours_drawn_on_other_slices(image, tmp_path, heights, expected):
    path = structure_set(tmp_path, [("a", [square(z) for z in heights])])
    per_slice = petvol.read_masks(path, image)["a"].array.sum(axis=(1, 2))
    assert per_slice.tolist() == [9 * (index in expected) for index in range(8)]


@pytest.mark.parametrize("head_first", [False, True])
@pytest.mark.parametrize(
    "heights",
    [[0, 3, 6, 12, 18, 24, 30, 36], [0, 6, 12, 18, 24, 30, 33, 36], [0, 3, 9, 15, 24, 33]],
)
def test_uneven_ct_slices_leave_no_gap_whatever_else_the_file_holds(tmp_path, heights, head_first):
    grid = Grid.axial(
        (19, 10, 12), (-3 if head_first else 3, 2, 2), (0, 0, 45 if head_first else -9)
    )
    prism = ("prism", [square(z, 1, 13) for z in heights])
    sagittal = ("sagittal", [[(4, y, z) for y, z, _ in square(0)]])
    for others in ([], [("fine", [square(z) for z in np.arange(0, 9, 0.5)]), sagittal]):
        mask = petvol.read_masks(structure_set(tmp_path, [*others, prism]), grid)["prism"]
        assert mask.voxels == 468
        assert sorted(set(mask.points[:, 2])) == list(range(0, 37, 3))


def test_a_contour_is_read_beside_one_that_reaches_past_the_image(image, tmp_path):
    body = [square(z) for z in range(-6, 24, 3)]
    path = structure_set(tmp_path, [("BODY", body), ("GTV", [square(3)]), ("eye", [square(90)])])
    masks = petvol.read_masks(path, image)
    assert voxels(masks) == {"BODY": 72, "GTV": 9, "eye": 0}
    assert [getattr(mask, "share_off", 0) for mask in masks.values()] == [0.2, 0, 1]
    with pytest.raises(PetvolError, match="20% of its volume lies outside the image"):
        petvol.read_masks(path, image, names=["BODY"])
    with pytest.raises(PetvolError, match=r"'BODY' .* 20%"):
        io.read_mask_pair(path, path, image)


def test_a_fault_in_one_contour_leaves_the_others_readable(image, tmp_path):
    bent, vast = [(3, 3, 3), (9, 3, 9), (9, 9, 3), (3, 9, 9)], square(3, -1e7, 1e7)
    path = structure_set(tmp_path, [("bent", [bent]), ("vast", [vast]), ("a", [square(3)])])
    assert voxels(petvol.read_masks(path, image, names=["a"])) == {"a": 9}
    with pytest.raises(PetvolError, match=r"'vast' .* The limit is"):
        petvol.read_masks(path, image, names=["vast"])


def test_a_structure_set_belongs_by_frame_or_by_references(image, tmp_path):
    regions, ours = [("a", [square(3)])], image.source.dicom.instance_uids[1]
    for frame, refers_to in ((FRAME, "1.2.3"), ("1.2.3", ours)):
        path = structure_set(tmp_path, regions, frame, refers_to)
        assert voxels(petvol.read_masks(path, image)) == {"a": 9}
    for refers_to in ("1.2.3", None):
        with pytest.raises(PetvolError, match="another scan"):
            petvol.read_masks(structure_set(tmp_path, regions, "1.2.3", refers_to), image)
    with pytest.raises(PetvolError, match="no grid of its own"):
        petvol.read_masks(path)


@pytest.mark.parametrize(("polygon", "kept"), [(square(40), 9), (square(6, -7, 3), 9 + 4)])
def test_a_contour_off_the_image_is_refused(image, tmp_path, polygon, kept):
    path = structure_set(tmp_path, [("a", [square(3), polygon])])
    with pytest.raises(PetvolError, match=r"'a' .* outside the image"):
        petvol.read_masks(path, image)
    assert voxels(petvol.read_masks(path, image, resample=True)) == {"a": kept}


def test_a_contour_wholly_off_the_image_is_always_refused(image, tmp_path):
    with pytest.raises(PetvolError, match="outside the image"):
        petvol.read_masks(structure_set(tmp_path, [("a", [square(90)])]), image, resample=True)


@given(order=st.permutations(range(3)), flips=st.sets(st.integers(0, 2)))
def test_the_same_voxels_in_another_order_are_accepted(tmp_path_factory, order, flips):
    grid = oblique((3, 4, 5))
    inside = np.random.default_rng(0).random(grid.shape) < 0.3
    affine = grid.affine.copy()
    for axis in flips:
        affine[:, 3] += affine[:, axis] * (grid.shape[axis] - 1)
        affine[:, axis] *= -1
    stored = np.flip(inside, tuple(flips)).transpose(order)
    other = Grid(stored.shape, affine[:, [*order, 3]])
    path = tmp_path_factory.mktemp("mask") / "mask.nii"
    io.write_labels([Mask.from_array(stored, other)], other, path)
    assert np.array_equal(petvol.read_masks(path, grid)["1"].array, inside)


@pytest.mark.parametrize(
    "other",
    [
        Grid.axial(GRID.shape, (3, 2, 2), (0.8, 0, 0)),
        Grid.axial((6, 8, 8), (3, 2, 2), (2, 2, 3)),
        Grid.axial((24, 30, 36), (1, 2 / 3, 2 / 3), (-2 / 3, -2 / 3, -1)),
    ],
    ids=["shifted", "cropped", "finer"],
)
def test_another_grid_is_refused_unless_told_to_resample(image, tmp_path, other):
    box = petvol.Box((3, 3, 4.5), (9, 9, 13.5))
    io.write_labels([box.on(other)], other, path := tmp_path / "mask.nrrd")
    with pytest.raises(PetvolError, match=r"another grid.*`resample`"):
        petvol.read_masks(path, image)
    assert np.array_equal(
        petvol.read_masks(path, image, resample=True)["1"].array, box.on(GRID).array
    )


@pytest.mark.parametrize("value", [0.5, -1, np.nan, np.inf])
def test_what_is_no_label_map_is_refused(tmp_path, value):
    io.write_image(Image(np.full(GRID.shape, value), GRID), path := tmp_path / "mask.nii")
    with pytest.raises(PetvolError, match="not a label map"):
        petvol.read_masks(path)


@pytest.mark.parametrize("stored", ["i2", "u1"])
def test_labels_that_were_stored_with_a_slope_are_whole(tmp_path, stored):
    labels = np.arange(24.0).reshape(2, 3, 4) % 3
    nibabel.Nifti1Image(labels, np.eye(4), dtype=stored).to_filename(path := tmp_path / "a.nii")
    assert not np.array_equal(nibabel.load(path).get_fdata(), labels)
    assert voxels(petvol.read_masks(path)) == {"1": 8, "2": 8}
    nibabel.Nifti1Image(labels / 2.5, np.eye(4), dtype=stored).to_filename(path)
    with pytest.raises(PetvolError, match="not a label map"):
        petvol.read_masks(path)


def test_slicer_segments_without_their_layer_fields(tmp_path):
    def read(array, **fields):
        made = sitk.GetImageFromArray(np.array(array, np.uint8), isVector=np.ndim(array) == 4)
        for key, value in fields.items():
            made.SetMetaData(key, str(value))
        sitk.WriteImage(made, path := tmp_path / "a.seg.nrrd")
        return voxels(petvol.read_masks(path))

    names, flat = {"Segment0_Name": "a", "Segment1_Name": "b"}, [[[1, 2, 2, 0]]]
    assert read([[[[1, 0], [1, 255]]]], **names) == {"a": 2, "b": 1}
    assert read([[[0, 3, 3]]], Segment0_Name="a") == {"a": 2}
    assert read(flat, **names, Segment0_LabelValue=2, Segment1_LabelValue=1) == {"a": 2, "b": 1}
    with pytest.raises(PetvolError, match="Segment0_LabelValue"):
        read(flat, **names)
    with pytest.raises(PetvolError, match="Segment0_Layer"):
        read([[[[1, 0], [2, 1]]]], **names, Segment2_Name="c")


def test_slicer_segments_keep_their_names_and_may_overlap(tmp_path):
    layers = np.zeros((2, 3, 4, 2), np.uint8)
    layers[0, :, :, 0], layers[1, 0, :, 0], layers[:, 0, 0, 1] = 1, 2, 1
    made = sitk.GetImageFromArray(layers, isVector=True)
    for n, fields in enumerate([("liver", 0, 1), ("node", 0, 2), ("tumour", 1, 1)]):
        for key, value in zip(("Name", "Layer", "LabelValue"), fields, strict=True):
            made.SetMetaData(f"Segment{n}_{key}", str(value))
    sitk.WriteImage(made, path := tmp_path / "a.seg.nrrd")
    assert voxels(petvol.read_masks(path)) == {"liver": 12, "node": 4, "tumour": 2}


def segmentation(image, share, kind="FRACTIONAL"):
    sources = [pydicom.dcmread(file) for file in image.source.dicom.files]
    for source in sources:
        source.update(
            dict.fromkeys(
                ("PatientBirthDate", "AccessionNumber", "StudyID", "StudyDate", "StudyTime")
            )
        )
    lesion = pydicom.sr.coding.Code("52988006", "SCT", "Lesion")
    segment = hd.seg.SegmentDescription(1, "a", lesion, lesion, "MANUAL")
    return hd.seg.Segmentation(
        sources, share, kind, [segment], "1.2.3", 1, "1.2.4", 1, "a", "b", "c", "d"
    )


def read_seg(made, image, folder):
    pydicom.dcmwrite(path := folder / "seg.dcm", made, **AS_STATED)
    return petvol.read_masks(path, image)["a"].array


DRAWN = np.random.default_rng(0).random(GRID.shape) < 0.3


def test_a_fractional_seg_is_cut_at_one_half(image, tmp_path):
    share = np.random.default_rng(0).choice([0, 0.3, 0.7], GRID.shape)
    share[[0, 2, 4, 5, 6]] = 0
    share[7] = 1 / 255
    assert np.array_equal(read_seg(segmentation(image, share), image, tmp_path), share > 0.5)


def test_a_fractional_seg_of_zeros_and_ones_is_binary(image, tmp_path):
    made = segmentation(image, DRAWN / 255)
    assert (made.MaximumFractionalValue, max(made.PixelData)) == (255, 1)
    assert np.array_equal(read_seg(made, image, tmp_path), DRAWN)


def packed(frame):
    return np.packbits(frame, bitorder="little").tobytes()


def rle(raw):
    return struct.pack("<16L", 1, 64, *[0] * 14) + b"".join(bytes([0, byte]) for byte in raw)


@pytest.fixture(scope="module")
def odd_image(tmp_path_factory):
    """Its 1-bit frames do not end on a byte."""
    return petvol.read(save(slices(np.ones((8, 5, 7))), tmp_path_factory.mktemp("scan")))


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.RLELossless, lambda frame: rle(packed(frame))),
        (uid.RLELossless, lambda frame: rle(frame.tobytes())),
        ("1.2.840.10008.1.2.8.1", lambda frame: zlib.compress(packed(frame), wbits=-15)),
        (uid.JPEG2000Lossless, lambda frame: imagecodecs.jpeg2k_encode(frame, bitspersample=1)),
    ],
    ids=["rle of bits", "rle of bytes", "deflated frames", "jpeg 2000"],
)
def test_compressed_bits_give_the_same_voxels(odd_image, tmp_path, syntax, encode):
    made = segmentation(odd_image, DRAWN[:, :5, :7], "BINARY")
    made.PixelData = pydicom.encaps.encapsulate([encode(frame) for frame in made.pixel_array])
    made["PixelData"].is_undefined_length = True
    made.file_meta.TransferSyntaxUID = syntax
    assert np.array_equal(read_seg(made, odd_image, tmp_path), DRAWN[:, :5, :7])


def test_a_deflated_seg_gives_the_same_voxels(odd_image, tmp_path):
    made = segmentation(odd_image, DRAWN[:, :5, :7], "BINARY")
    made.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    assert np.array_equal(read_seg(made, odd_image, tmp_path), DRAWN[:, :5, :7])


@pytest.mark.parametrize(
    "lay_out",
    [
        lambda frames: b"".join(map(packed, frames)),
        lambda frames: frames.tobytes(),
        lambda frames: pydicom.encaps.encapsulate([packed(frames)]),
    ],
    ids=["each frame on a byte", "a byte a pixel", "encapsulated"],
)
def test_pixels_laid_out_otherwise_than_stated_are_refused(odd_image, tmp_path, lay_out):
    made = segmentation(odd_image, DRAWN[:, :5, :7], "BINARY")
    made.PixelData = lay_out(made.pixel_array)
    with pytest.raises(PetvolError, match="damaged: its pixels take"):
        read_seg(made, odd_image, tmp_path)


def test_an_empty_contour_is_an_empty_mask_in_every_format(image, tmp_path):
    io.write_labels([], GRID, labels := tmp_path / "mask.nii.gz")
    assert voxels(petvol.read_masks(labels, image)) == {"1": 0}
    assert voxels(petvol.read_masks(labels, image, names=["2"])) == {"2": 0}
    for write in (io.write_seg, io.write_rtstruct):
        write({"a": Mask.empty(GRID)}, image, path := tmp_path / write.__name__)
        assert voxels(petvol.read_masks(path, image)) == {"a": 0}
    undrawn = pydicom.dcmread(path)
    undrawn.ROIContourSequence = []
    undrawn.save_as(path)
    assert voxels(petvol.read_masks(path, image)) == {"a": 0}
    made = segmentation(image, DRAWN, "BINARY")
    made.update({"NumberOfFrames": 0, "PerFrameFunctionalGroupsSequence": [], "PixelData": b""})
    assert not read_seg(made, image, tmp_path).any()


def test_sarcoma_structure_sets_give_their_nifti_masks(data):
    cases = sorted((data / "sarcoma" / "dicom").iterdir())
    assert len(cases) == 15
    for case in cases:
        twin = data / "sarcoma" / "nifti" / case.name / "PET_mask.nii.gz"
        scan = petvol.read(case / "PET" / "image")
        (ours,) = petvol.read_masks(case / "PET" / "mask", scan).values()
        (theirs,) = petvol.read_masks(twin, scan, resample=True).values()
        assert theirs.voxels == np.count_nonzero(sitk.GetArrayFromImage(sitk.ReadImage(twin)))
        assert np.array_equal(ours.array, theirs.array), case.name
        pair = io.read_mask_pair(case / "PET" / "mask", twin)
        assert np.array_equal(*(mask.array for masks in pair for mask in masks.values()))


@pytest.mark.parametrize(
    ("seg", "scan", "twins", "counts"),
    [
        ("liver.dcm", "ct-3slice", ["liver_seg"], [107_098]),
        ("23x38x3/seg/label.seg", "23x38x3/image", ["23x38x3/nrrd/label"], [322]),
        ("23x38x3/seg/label.seg", "23x38x3/multiframe", ["23x38x3/nrrd/label"], [322]),
        ("24x38x3/seg/label.seg", "24x38x3/image", ["24x38x3/nrrd/label"], None),
        ("sparse-labelmap-noppv.dcm", "24x38x3/image", ["sparse_labelmap_noppv_seg"], None),
        ("sparse-labelmap-ppv5.dcm", "24x38x3/image", ["sparse_labelmap_ppv5_seg"], None),
        (
            "partial_overlaps.dcm",
            "ct-3slice",
            [f"partial_overlaps-{n}" for n in (1, 2, 3)],
            [9602, 11888, 10743, 6693, 4713],
        ),
    ],
)
def test_dcmqi_segmentations_give_their_twins(data, seg, scan, twins, counts):
    folder = data / "seg-dcmqi"
    scan = read_any(folder / scan)
    masks = list(petvol.read_masks(folder / seg, scan).values())
    labels = [sitk.GetArrayFromImage(sitk.ReadImage(folder / f"{twin}.nrrd")) for twin in twins]
    for number, mask in enumerate(masks, 1):
        assert np.array_equal(mask.array, np.any(np.equal(labels, number), axis=0))
    assert [mask.voxels for mask in masks] == (counts or [np.equal(labels, 1).sum()])
    alone = petvol.read_masks(folder / seg).values()
    assert [m.volume_ml for m in alone] == pytest.approx([m.volume_ml for m in masks], rel=1e-4)


def test_rt_utils_files_load_or_are_refused_by_the_rule(data):
    folder = data / "rtstruct-rt-utils"
    scan = petvol.read(folder / "mock_data", series="3")
    assert petvol.read_masks(folder / "mock_data" / "rt.dcm", scan)["ROI-1"].voxels > 0
    for name in (
        "mock_data/invalid_reference_rt",
        "mock_data/non_existent_reference_rt",
        "empty/dummy_rt",
    ):
        with pytest.raises(
            PetvolError, match="outside the image"
        ):  # they go on past its two slices
            petvol.read_masks(folder / f"{name}.dcm", scan)
        assert len(petvol.read_masks(folder / f"{name}.dcm", scan, resample=True)) == 4
    with pytest.raises(PetvolError, match="another scan"):
        petvol.read_masks(folder / "mock_data" / "rt.dcm", read_any(folder / "oriented_data"))
    with pytest.raises(PetvolError, match="no thickness"):
        read_any(folder / "one_slice_data")
