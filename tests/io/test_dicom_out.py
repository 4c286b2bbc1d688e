"""SEG, RTSTRUCT, SR and PET series: read back by petvol, and judged by other programs."""

import json
import subprocess
from operator import itemgetter

import numpy as np
import pydicom
import pytest
from dicom_builders import ct_slices, dynamic, enhanced, oblique, ramp, save, slices
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pydicom.sr.codedict import codes
from scipy.spatial.distance import pdist
from skimage.color import lab2rgb

import petvol
from petvol import Grid, Image, Mask, PetvolError, Unit, io
from petvol.core.polygons import fill, outlines
from petvol.core.profile import ScannerProfile

WRITERS = [io.write_seg, io.write_rtstruct]
SHAPE = (6, 11, 13)
GRID = Grid.axial(SHAPE, (3, 2, 4), (19.034504652023315, -20, -300))
NAME = "Läsion 肿瘤 \\ 1"


def awkward_masks(grid):
    """A square, a square with its centre out, one-voxel islands, noise, and nothing."""
    square, ring, islands = np.zeros((3, *grid.shape), dtype=bool)
    square[0, :3, :3] = ring[1, 4:9, 4:9] = True
    ring[1, 6, 6] = False
    islands[1, 0, 0] = islands[1, 1, 1] = islands[3, 5, 5] = islands[5, -1, -1] = True
    noise = np.random.default_rng(0).random(grid.shape) < 0.7
    named = {
        "square": square,
        "ring": ring,
        "islands": islands,
        NAME: noise,
        "empty": square & ring,
    }
    return {name: Mask.from_array(array, grid) for name, array in named.items()}


def assert_same(found, expected):
    assert len(found) == len(expected)
    for ours, theirs in zip(found.values(), expected.values(), strict=True):
        assert np.array_equal(ours.array, theirs.array)


SOURCES = {
    "shuffled": lambda: itemgetter(3, 0, 5, 1, 4, 2)(slices(ramp(SHAPE), GRID)),
    "enhanced": lambda: enhanced(slices(ramp(SHAPE), GRID)[::-1]),
    "dynamic": lambda: dynamic([ramp(SHAPE)] * 2, grid=GRID),
    "anonymised": lambda: slices(
        ramp(SHAPE),
        GRID,
        **dict.fromkeys(("PatientName", "PatientID", "PatientSex", "FrameOfReferenceUID", "Units")),
        SeriesInstanceUID=None,
    ),
}


def write_all(image, masks, folder):
    io.write_seg(masks, image, folder / "seg.dcm", method="t42")
    io.write_rtstruct(masks, image, folder / "rtstruct.dcm", method="t42")
    figures = {name: petvol.measure(image, mask) for name, mask in masks.items()}
    io.write_sr(figures, image, folder / "seg.dcm", folder / "sr.dcm", method="t42")
    return figures


@pytest.fixture(scope="module", params=SOURCES)
def written(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("out")
    scan = save(SOURCES[request.param](), folder / "scan")
    image = petvol.read(scan, frame=2 if request.param == "dynamic" else None)
    masks = awkward_masks(image.grid)
    return folder, image, masks, write_all(image, masks, folder)


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, errors="replace")


def errors(program, file):
    report = run(program("dciodvfy"), file).stderr
    assert report
    return [line for line in report.splitlines() if line.startswith("Error")]


def test_masks_read_back(written):
    folder, image, masks, _ = written
    for name in ("seg.dcm", "rtstruct.dcm"):
        for on in (image, image.grid):
            back = petvol.read_masks(folder / name, on)
            assert_same(back, masks)
        assert list(back) == ["square", "ring", "islands", NAME.replace("\\", "-"), "empty"]
        assert (back["square"].voxels, back["ring"].voxels) == (9, 24)


def test_dciodvfy_finds_no_error(written, program):
    for name in ("seg.dcm", "rtstruct.dcm", "sr.dcm"):
        assert errors(program, written[0] / name) == [], name


def test_output_refers_to_the_right_patient_and_slices(written):
    folder, image, *_ = written
    series = image.source.dicom
    source, seg, rtstruct, sr = map(
        pydicom.dcmread,
        (series.files[0], *(folder / f"{n}.dcm" for n in ("seg", "rtstruct", "sr"))),
    )
    for made in (seg, rtstruct, sr):
        assert made.PatientName == source.get("PatientName", "")
        assert made.StudyInstanceUID == source.StudyInstanceUID
        decimals = [e.value if e.VM > 1 else [e.value] for e in made.iterall() if e.VR == "DS"]
        assert max(len(str(value)) for values in decimals for value in values) <= 16
    references = [
        (
            frame.PlanePositionSequence[0].ImagePositionPatient,
            frame.DerivationImageSequence[0].SourceImageSequence[0],
        )
        for frame in seg.PerFrameFunctionalGroupsSequence
    ] + [
        (c.ContourData[:3], c.ContourImageSequence[0])
        for c in rtstruct.ROIContourSequence[3].ContourSequence
    ]
    for point, reference in references:
        index = round(image.grid.to_index(point)[0])
        assert reference.ReferencedSOPInstanceUID == series.instance_uids[index]
        assert reference.ReferencedSOPClassUID == source.SOPClassUID
        assert reference.get("ReferencedFrameNumber") == series.frame_numbers[index]


def test_each_segment_has_a_colour_of_its_own_which_its_roi_shares(written):
    seg, rtstruct = (pydicom.dcmread(written[0] / f"{name}.dcm") for name in ("seg", "rtstruct"))
    scaled = np.array([segment.RecommendedDisplayCIELabValue for segment in seg.SegmentSequence])
    lab = scaled / 65535 * (100, 255, 255) - (0, 128, 128)
    colours = np.array([roi.ROIDisplayColor for roi in rtstruct.ROIContourSequence], float)
    assert 255 * lab2rgb(lab) == pytest.approx(colours, abs=2)
    assert pdist(lab).min() > 20


@pytest.mark.parametrize("lossy", [(), (0,), (5,), range(6)])
def test_a_seg_says_whether_any_of_its_source_was_lossy(lossy, tmp_path, program):
    source = slices(ramp(SHAPE), GRID)
    for index in lossy:
        source[index].LossyImageCompression = "01"
        source[index].LossyImageCompressionRatio = 8
        source[index].LossyImageCompressionMethod = "ISO_15444_1"
    image = petvol.read(save(source, tmp_path / "scan"))
    io.write_seg({"ring": awkward_masks(GRID)["ring"]}, image, tmp_path / "seg.dcm")
    seg = pydicom.dcmread(tmp_path / "seg.dcm")
    said = [seg.get(f"LossyImageCompression{what}") for what in ("", "Ratio", "Method")]
    assert said == (["01", 8, "ISO_15444_1"] if lossy else ["00", None, None])
    assert errors(program, tmp_path / "seg.dcm") == []


def test_the_diameter_has_its_own_code_of_cid_7470(written):
    report = pydicom.dcmread(written[0] / "sr.dcm")
    used = {element.value for element in report.iterall() if element.keyword == "CodeValue"}
    assert used & {code.value for code in codes.cid7470.concepts.values()} == {
        codes.cid7470.Maximum3DDiameterOfAMesh.value
    }


def read_by_plastimatch(program, folder, image):
    io.write_image(image, folder / "fixed.nrrd")
    run(
        program("plastimatch"),
        *("convert", "--input", folder / "rtstruct.dcm", "--fixed", folder / "fixed.nrrd"),
        *("--output-prefix", folder / "plastimatch", "--prefix-format", "nrrd"),
    )
    files = (folder / "plastimatch").iterdir()
    return [mask for file in files for mask in petvol.read_masks(file, image).values()]


def read_by_dcmqi(program, folder, image):
    (out := folder / "dcmqi").mkdir()
    run(program("segimage2itkimage"), "--inputDICOM", folder / "seg.dcm", "--outputDirectory", out)
    files = out.glob("*.nrrd")
    return [m for file in files for m in petvol.read_masks(file, image, resample=True).values()]


def as_set(masks):
    return {mask.array.tobytes() for mask in masks if mask}


@pytest.mark.parametrize("reader", [read_by_plastimatch, read_by_dcmqi])
def test_other_programs_read_the_same_voxels(written, program, reader):
    folder, image, masks, _ = written
    assert as_set(reader(program, folder, image)) == as_set(masks.values())


def test_dcmqi_reads_the_figures(written, program):
    folder, image, _, figures = written
    out = folder / "sr.json"
    run(program("tid1500reader"), "--inputDICOM", folder / "sr.dcm", "--outputMetadata", out)
    groups = json.loads(out.read_bytes())["Measurements"]
    assert [group["ReferencedSegment"] for group in groups] == [1, 2, 3, 4, 5]
    items = groups[1]["measurementItems"]
    values = {
        (i.get("derivationModifier") or i["quantity"])["CodeMeaning"]: float(i["value"])
        for i in items
    }
    ring = figures["ring"]
    assert [values[name] for name in ("Volume", "Maximum", "Mean")] == pytest.approx(
        [ring.volume_ml, ring.max, ring.mean]
    )
    assert ("Total Lesion Glycolysis" in values) == (image.unit == "SUVbw")


@pytest.mark.parametrize(
    "scan", ["whole-body", "nema-real/pet_recon_1", "suv-reference/DRO/DRO_0_0"]
)
def test_output_for_real_scans(data, program, tmp_path, scan):
    image = petvol.read(data / scan)
    masks = {"hot": Mask.from_array(image.array > 0.4 * image.array.max(), image.grid)}
    write_all(image, masks, tmp_path)
    for name in ("seg.dcm", "rtstruct.dcm", "sr.dcm"):
        inherited = errors(program, image.source.dicom.files[0])
        assert [
            e for e in errors(program, tmp_path / name) if "UID" not in e or e not in inherited
        ] == []
    for name in ("seg.dcm", "rtstruct.dcm"):
        assert_same(petvol.read_masks(tmp_path / name, image), masks)
    for reader in (read_by_plastimatch, read_by_dcmqi):
        assert as_set(reader(program, tmp_path, image)) == as_set(masks.values())


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=9), fill=st.nothing()))
def test_outlines_fill_to_the_same_pixels_one_by_one(pixels):
    corners, lengths = outlines(pixels)
    polygons = np.split(corners, np.cumsum(lengths, dtype=int))[:-1]
    pieces = [fill([polygon], pixels.shape) for polygon in polygons]
    assert np.array_equal(sum(pieces, np.zeros(pixels.shape)), pixels)


@settings(max_examples=15, phases=[Phase.generate])  # shrinking would take minutes
@given(
    inside=arrays(bool, array_shapes(min_dims=3, max_dims=3, max_side=5), fill=st.nothing()),
    spacing=st.tuples(*[st.floats(0.5, 6)] * 3),
    angles=st.tuples(*[st.floats(-3, 3)] * 3),
)
def test_random_masks_on_oblique_grids_read_back(tmp_path_factory, inside, spacing, angles):
    folder = tmp_path_factory.mktemp("oblique")
    image = petvol.read(save(slices(inside, oblique(inside.shape, spacing, angles)), folder))
    masks = {"in": Mask.from_array(inside, image.grid), "out": Mask.from_array(~inside, image.grid)}
    for write in WRITERS:
        write(masks, image, folder / write.__name__)
        assert_same(petvol.read_masks(folder / write.__name__, image), masks)


@pytest.mark.parametrize("write", WRITERS)
def test_what_cannot_be_written_is_refused(tmp_path, write, program):
    image = petvol.read(save(slices(), tmp_path / "scan"))
    empty, path = {"a": Mask.empty(image.grid)}, tmp_path / "out.dcm"
    for masks, reference, message in (
        ({}, image, "no contour"),
        ({"a": Mask.empty(GRID)}, image, "grids differ"),
        (empty, Image(image.array, image.grid), "not DICOM"),
    ):
        with pytest.raises(PetvolError, match=message):
            write(masks, reference, path)
    with pytest.raises(PetvolError, match="not DICOM"):
        io.require_dicom("scan.nii.gz")
    write(empty, image, path)
    assert_same(petvol.read_masks(path, image), empty)
    assert errors(program, path) == []


@pytest.mark.parametrize("name", ["seg.dcm", "rtstruct.dcm"])
def test_damaged_contour_files_are_read_right_or_refused(tmp_path, name, capfd):
    image = petvol.read(save(slices(ramp(SHAPE), GRID), tmp_path / "scan"))
    masks = dict(list(awkward_masks(image.grid).items())[:3])
    write_all(image, masks, tmp_path)
    whole, random = (tmp_path / name).read_bytes(), np.random.default_rng(0)
    for at in random.integers(0, len(whole), 40):
        for cut, rest in ((True, b""), (False, random.bytes(1) + whole[at + 1 :])):
            (tmp_path / name).write_bytes(whole[:at] + rest)
            try:
                back = petvol.read_masks(tmp_path / name, image)
            except PetvolError as error:
                assert len(str(error).splitlines()) == 1  # noqa: PT017
            else:
                if cut:
                    assert_same(back, masks)
    assert capfd.readouterr() == ("", "")


def test_two_segs_are_compared_without_their_scan(tmp_path):
    image = petvol.read(save(slices(ramp(SHAPE), GRID), tmp_path / "scan"))
    masks = awkward_masks(image.grid)
    for name in ("square", "islands"):
        io.write_seg({name: masks[name]}, image, tmp_path / name)
    first, second = io.read_mask_pair(tmp_path / "square", tmp_path / "islands")
    assert (first["square"] | second["islands"]).volume_ml == pytest.approx(13 * GRID.voxel_ml)


def test_a_lesion_goes_on_a_finer_shifted_ct(tmp_path):
    coarse = Grid.axial((12, 12, 12), 4, -22)
    fine = Grid.axial((30, 50, 50), (1.5, 0.9, 0.9), (-21.3, -22.6, -20.9))
    pet = petvol.read(save(slices(np.ones(coarse.shape), coarse), tmp_path / "pet"))
    ct = io.read_ct(save(ct_slices(np.ones(fine.shape), fine), tmp_path / "ct"), pet)

    def depth_mm(grid):  # inside a sphere
        points = grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1))
        return 13 - np.linalg.norm(points - (1, -2, 0.5), axis=-1)

    share, truth = (0.5 + depth_mm(coarse) / 4).clip(0, 1), depth_mm(fine) > 0
    mask = Mask.from_array(share >= 0.5, coarse)
    blocky = io.resample_mask(mask, ct.grid)
    smooth = io.resample_mask(mask, ct.grid, Image(share, coarse))
    assert blocky.volume_ml == pytest.approx(mask.volume_ml, rel=0.03)
    assert (smooth.array != truth).sum() < min(
        0.08 * truth.sum(), (blocky.array != truth).sum() / 2
    )
    io.write_rtstruct({"a": smooth}, ct, tmp_path / "rs.dcm")
    assert_same(petvol.read_masks(tmp_path / "rs.dcm", ct), {"a": smooth})
    assert petvol.compare(petvol.read_masks(tmp_path / "rs.dcm", pet)["a"], mask).dice > 0.93
    with pytest.raises(PetvolError, match="outside the target grid"):
        io.resample_mask(mask, fine.crop((slice(0, 15), *fine.whole[1:])))


def test_resampling_an_image_is_linear():
    def plane(grid):
        return grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1)) @ (1, 2, 3)

    source = oblique((9, 9, 9))
    target = Grid.axial((3, 4, 5), 1, source.to_patient([4, 4, 4]))
    moved = io.resample_image(Image(plane(source), source), target)
    assert moved.array == pytest.approx(plane(target), abs=1e-2)
    far = io.resample_image(Image(plane(source), source), GRID, outside=-1000)
    assert (far.array == -1000).all()


def test_a_simulated_series_is_valid_and_reads_back(tmp_path, program):
    values = np.random.default_rng(0).gamma(2, size=SHAPE) - 0.1
    values[0] = 0
    image = Image(values, oblique(SHAPE), Unit.SUV_BW)
    io.write_pet_series(image, tmp_path / "scan")
    back = petvol.read(tmp_path / "scan")
    assert back.array == pytest.approx(image.array, abs=values.max() / 60_000)
    assert back.grid.matches(image.grid)
    assert (back.unit, back.source.assumptions, back.source.uptake_min) == ("SUVbw", (), 60)
    assert dict(back.source.derivation)["Stored unit"] == "Bq/mL"
    assert [errors(program, file) for file in back.source.dicom.files[:2]] == [[], []]
    with pytest.raises(PetvolError, match="already exists"):
        io.write_pet_series(image, tmp_path / "scan")


PROFILE = ScannerProfile(standard="earl1", fwhm_mm=5.3)


def test_dicom_outputs_say_that_the_image_was_harmonised(tmp_path, program):
    scan = save(slices(ramp(SHAPE), GRID), tmp_path / "scan")
    for profile in (None, PROFILE):
        image = petvol.read(scan, scanner=profile)
        (folder := tmp_path / str(bool(profile))).mkdir()
        write_all(image, awkward_masks(image.grid), folder)
        for file in folder.iterdir():
            said = (
                b"harmonised to EARL standard 1, by a Gaussian filter of 5.3" in file.read_bytes()
            )
            assert said == bool(profile)
            assert not errors(program, file)


def test_a_harmonised_series_is_not_harmonised_twice(tmp_path, program):
    image = io.apply_profile(Image(ramp(SHAPE) / 1000, GRID, Unit.SUV_BW), PROFILE)
    io.write_pet_series(image, folder := tmp_path / "scan")
    assert petvol.read(folder).source.harmonisation == image.source.harmonisation
    assert petvol.read(folder, scanner=PROFILE).array == pytest.approx(image.array, rel=1e-4)
    with pytest.raises(PetvolError, match="already harmonised"):
        petvol.read(folder, scanner=ScannerProfile(standard="earl2", fwhm_mm=3))
    assert not errors(program, folder / "0001.dcm")
