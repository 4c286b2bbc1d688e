"""One contract that every reader passes, on good files and on damaged ones."""

import os
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from dicom_builders import enhanced, oblique, ramp, save, slices
from pydicom import uid

import petvol
from petvol import PetvolError
from petvol.cli.shared.printing import c_libraries_silenced
from petvol.io.file_errors import reading


def classic(syntax):
    def write(stored, grid, folder):
        made = slices(stored, grid, Units=None)
        for dataset in made:
            if syntax.is_compressed:
                dataset.compress(syntax)
            else:
                dataset.file_meta.TransferSyntaxUID = syntax
            if not syntax.is_little_endian:
                dataset.PixelData = np.frombuffer(dataset.PixelData, "<i2").byteswap().tobytes()
        return save(made, folder, suffix="")

    return write


def jpeg_lossless(stored, grid, folder):
    import gdcm

    for file in save(slices(stored, grid, Units=None), folder).iterdir():
        reader, change = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax()
        reader.SetFileName(str(file))
        assert reader.Read()
        change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.JPEGLosslessProcess14_1))
        change.SetInput(reader.GetImage())
        assert change.Change()
        fragment = change.GetOutput().GetDataElement().GetSequenceOfFragments().GetFragment(0)
        stream = fragment.GetByteValue().GetBuffer().encode("utf-8", "surrogateescape")
        dataset = pydicom.dcmread(file)
        dataset.PixelData = pydicom.encaps.encapsulate([stream])
        dataset.file_meta.TransferSyntaxUID = uid.JPEGLosslessSV1
        dataset.save_as(file)
    return folder


def bare(stored, grid, folder):
    """No preamble and no meta group, as old archives wrote."""
    folder.mkdir()
    for number, dataset in enumerate(slices(stored, grid, Units=None)):
        del dataset.file_meta
        dataset.save_as(folder / str(number), implicit_vr=True)
    return folder


def multi_frame(syntax):
    def write(stored, grid, folder):
        (made,) = enhanced(slices(stored, grid)[::-1], "g/ml{SUVbw}")
        if syntax.is_compressed:
            made.compress(syntax)
        return save([made], folder) / "000.dcm"

    return write


def volume(suffix, compressed=False):
    def write(stored, grid, folder):
        folder.mkdir()
        image = sitk.GetImageFromArray(stored.astype(np.int16))
        image.SetSpacing(grid.spacing_mm[::-1])
        image.SetOrigin(grid.affine[:3, 3])
        image.SetDirection((grid.affine[:3, :3] / grid.spacing_mm)[:, ::-1].ravel())
        sitk.WriteImage(image, folder / f"scan{suffix}", compressed)
        return folder / f"scan{suffix}"

    return write


def nifti(kind, name, order="<"):
    def write(stored, grid, folder):
        folder.mkdir()
        affine = np.diag([-1, -1, 1, 1]) @ grid.affine[:, [2, 1, 0, 3]]
        header = kind.header_class(endianness=order)
        kind(stored.T.astype(np.int16), affine, header, dtype="i2").to_filename(folder / name)
        return folder / name

    return write


def zipped(stored, grid, folder):
    made = classic(uid.ExplicitVRLittleEndian)(stored, grid, folder.with_name("unzipped"))
    return Path(shutil.make_archive(folder / "study", "zip", made))


WRITERS = {
    "explicit": classic(uid.ExplicitVRLittleEndian),
    "implicit": classic(uid.ImplicitVRLittleEndian),
    "big-endian": classic(uid.ExplicitVRBigEndian),
    "deflated": classic(uid.DeflatedExplicitVRLittleEndian),
    "rle": classic(uid.RLELossless),
    "jpeg-ls": classic(uid.JPEGLSLossless),
    "jpeg-2000": classic(uid.JPEG2000Lossless),
    "jpeg-lossless": jpeg_lossless,
    "bare": bare,
    "enhanced": multi_frame(uid.ExplicitVRLittleEndian),
    "enhanced-rle": multi_frame(uid.RLELossless),
    "nii": volume(".nii"),
    "nii.gz": volume(".nii.gz"),
    "nifti-2": nifti(nibabel.Nifti2Image, "scan.nii.gz"),
    "nifti-big-endian": nifti(nibabel.Nifti1Image, "scan.nii", ">"),
    "hdr": nifti(nibabel.Nifti1Pair, "scan.hdr"),
    "img.gz": nifti(nibabel.Nifti2Pair, "scan.img.gz"),
    "zip": zipped,
    "nrrd": volume(".nrrd"),
    "nrrd-gzip": volume(".nrrd", True),
    "nhdr": volume(".nhdr"),
    "mha": volume(".mha"),
    "mha-zlib": volume(".mha", True),
    "mhd": volume(".mhd"),
}
SHAPE = (3, 32, 34)  # JPEG 2000's encoder needs 32 pixels a side
STORED, GRID = ramp(SHAPE) // 2 - 500, oblique(SHAPE)


@pytest.fixture(params=WRITERS)
def write(request, tmp_path):
    return lambda stored, grid: WRITERS[request.param](stored, grid, tmp_path / "Müller 患者 é")


def read(path):
    return petvol.read(path, unit="SUVbw")


def assert_same_voxels(image, stored, grid):
    """Each stored value is at its place in the patient, whatever the order of the axes."""
    index = np.argwhere(np.ones(grid.shape))
    found = image.grid.to_index(grid.to_patient(index))
    assert np.abs(found - found.round()).max() < 1e-3
    assert np.array_equal(image.array[tuple(found.round().astype(int).T)], stored.ravel())
    assert image.array.size == stored.size


@pytest.mark.parametrize(
    "stored",
    [STORED, STORED[:1], np.full(SHAPE, 7), -np.abs(STORED), np.zeros(SHAPE)],
    ids=["ramp", "one slice", "constant", "negative", "zero"],
)
def test_values_come_back_in_place_and_in_silence(write, stored, capfd):
    grid = oblique(stored.shape)
    image = read(path := write(stored, grid))
    assert_same_voxels(image, stored, grid)
    assert (image.array.dtype, image.array.flags.writeable) == (np.float32, False)
    assert (image.unit, image.source.path) == ("SUVbw", path)
    assert image.grid.voxel_ml == pytest.approx(0.024, rel=1e-5)
    assert capfd.readouterr() == ("", "")


def files_of(path):
    return sorted((path if path.is_dir() else path.parent).iterdir())


def read_or_refuse(path):
    # Only the command line can silence the library that reads MetaImage files.
    silence = c_libraries_silenced if path.suffix in (".mha", ".mhd") else nullcontext
    try:
        with silence():
            return read(path)
    except PetvolError as error:
        assert len(str(error).splitlines()) == 1  # noqa: PT017
        return None


def test_a_truncated_file_is_read_right_or_refused(write, capfd):
    path, random = write(STORED, GRID), np.random.default_rng(0)
    for file in {files_of(path)[0], files_of(path)[-1]}:
        whole = file.read_bytes()
        for size in (0, 1, len(whole) - 1, *random.integers(2, 1500, 6), len(whole) // 2):
            file.write_bytes(whole[:size])
            image = read_or_refuse(path)
            if image and not (size < 132 and image.grid.shape[0] == 2):  # no longer DICOM at all
                assert_same_voxels(image, STORED, GRID)
        file.write_bytes(whole)
    assert capfd.readouterr() == ("", "")


def test_the_command_gives_one_line_for_a_damaged_metaimage(tmp_path):
    path = WRITERS["mha"](STORED, GRID, tmp_path / "scan")
    path.write_bytes(path.read_bytes()[:40])
    ran = subprocess.run([sys.executable, "-m", "petvol", "info", path], capture_output=True)
    (line,) = ran.stderr.splitlines()
    assert line.startswith(b"petvol: ")
    assert b"is damaged" in line


def test_reading_leaves_the_process_stderr_alone(tmp_path, capfd):
    with reading(tmp_path):
        os.write(2, b"from another thread")
    assert capfd.readouterr().err == "from another thread"


def test_a_damaged_file_gives_finite_values_or_one_line(write, capfd):
    path, random = write(STORED, GRID), np.random.default_rng(1)
    file = files_of(path)[0]
    whole = np.frombuffer(file.read_bytes(), np.uint8)
    for trial in range(20):
        damaged = whole.copy()
        damaged[random.integers(0, min(len(whole), 1500 + 9000 * (trial % 2)), 2)] = (
            random.integers(0, 256, 2)
        )
        file.write_bytes(damaged.tobytes())
        if image := read_or_refuse(path):
            assert np.isfinite(image.array).all()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["nii.gz", "img.gz", "nrrd-gzip", "mha-zlib", "zip"])
def test_damage_that_a_checksum_shows_is_never_read(name, tmp_path):
    noise = np.random.default_rng(0).integers(0, 999, SHAPE)
    path = WRITERS[name](noise, GRID, tmp_path / "scan")
    whole = path.read_bytes()
    for at in range(len(whole) // 2, len(whole), 97):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
        if image := read_or_refuse(path):
            assert_same_voxels(image, noise, GRID)


def test_no_damage_to_a_jpeg_header_kills_the_process(tmp_path):
    path = jpeg_lossless(STORED[:1], oblique(STORED[:1].shape), tmp_path)
    whole = (file := files_of(path)[0]).read_bytes()
    start, refused = whole.rindex(b"\xff\xd8\xff"), 0
    for at in range(start, start + 70):
        file.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        refused += read_or_refuse(path) is None
    assert refused > 10
