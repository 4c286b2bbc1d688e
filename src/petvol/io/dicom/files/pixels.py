"""Decoding the stored pixel values, in any transfer syntax."""

import zlib
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import generate_frames
from pydicom.pixels.utils import iter_pixels

from petvol.core import PetvolError
from petvol.io.dicom.files.header import Header
from petvol.io.dicom.files.planes import Plane
from petvol.io.file_errors import damaged, last_line, unsupported

_DEFLATED_FRAMES = "1.2.840.10008.1.2.8.1"
_RLE_HEADER_BYTES = 64
# Named, so that no other plug-in that happens to be installed is tried on a damaged stream.
_DECODERS = (
    dict.fromkeys(uid.UncompressedTransferSyntaxes, "")
    | dict.fromkeys(uid.JPEGTransferSyntaxes, "petvol")
    | dict.fromkeys(uid.JPEGLSTransferSyntaxes, "pyjpegls")
    | dict.fromkeys(uid.JPEG2000TransferSyntaxes, "pylibjpeg")
    | {uid.RLELossless: "pydicom"}
)


def stored_values(planes: Sequence[Plane]) -> Iterator[NDArray[Any]]:
    """Each plane's pixels as stored, in turn, so that only one is in memory."""
    for _, run in groupby(planes, lambda plane: id(plane.instance)):
        first, *rest = run
        header = first.header
        indices = [(plane.frame_number or 1) - 1 for plane in (first, *rest)]
        if (header.number("SamplesPerPixel") or 1) != 1:
            raise PetvolError(f"{first} is a colour picture. Export the scan's own values.")
        bits, pixels = _bits(first), first.instance.pixels
        if pixels and bits in (1, 8, 16, 32) and bits == header.number("BitsStored"):
            _check_length(first, pixels[1])
            yield from _read_plain(first, indices, pixels[0])
        else:
            yield from _decode(first, indices)


def is_lossy(header: Header) -> bool:
    always = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
    return (
        header.text("LossyImageCompression") == "01" or header.text("TransferSyntaxUID") in always
    )


def _bits(plane: Plane) -> int:
    return int(plane.header.number("BitsAllocated") or 0)


def _check_length(plane: Plane, length: int) -> None:
    """Refuse pixel data whose length contradicts the header, since it would be read as noise."""
    (rows, columns), frames = plane.shape, int(plane.header.number("NumberOfFrames") or 1)
    needed = (frames * rows * columns * _bits(plane) + 7) // 8
    if length not in (needed, needed + needed % 2):
        cause = f"its pixels take {length:,} bytes, where its header calls for {needed:,}"
        raise damaged(plane.instance.path, cause)


def _read_plain(plane: Plane, indices: list[int], offset: int) -> Iterator[NDArray[Any]]:
    (rows, columns), bits = plane.shape, _bits(plane)
    with plane.instance.open() as file:
        for index in indices:
            start, skipped_bits = divmod(index * rows * columns * bits, 8)
            size = (skipped_bits + rows * columns * bits + 7) // 8
            file.seek(offset + start)
            if len(raw := file.read(size)) < size:
                raise damaged(plane.instance.path, "it ends before its last pixel")
            yield _unpack(plane, raw, bits, skipped_bits)


def _unpack(plane: Plane, raw: bytes, bits: int, skipped_bits: int = 0) -> NDArray[Any]:
    rows, columns = plane.shape
    kind = "i" if plane.header.number("PixelRepresentation") else "u"
    values = np.frombuffer(raw, f"<{kind}{max(bits // 8, 1)}")
    if bits == 1:
        values = np.unpackbits(values, bitorder="little")[skipped_bits:]
    return values[: rows * columns].reshape(rows, columns)


def _decode(plane: Plane, indices: list[int]) -> Iterator[NDArray[Any]]:
    path = plane.instance.path
    try:
        with plane.instance.open() as file:
            dataset = dcmread(file, force=True)
        syntax = dataset.file_meta.get("TransferSyntaxUID")
        if not syntax:
            syntax = dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
        plugin = _DECODERS.get(syntax)
        if plugin == "" and "PixelData" in dataset:
            _check_length(plane, len(dataset.PixelData))
        if syntax == _DEFLATED_FRAMES or (plugin and _bits(plane) == 1):
            yield from _inflate(plane, dataset, indices)
        elif plugin is None:
            raise _no_decoder(plane, syntax)
        elif _bits(plane) == 1:  # its frames need not start on a byte
            yield from dataset.pixel_array.reshape(-1, *plane.shape)[indices]
        else:
            if syntax in uid.JPEGTransferSyntaxes:
                from petvol.io.dicom.files.jpeg import PLUGIN as plugin
            yield from iter_pixels(dataset, indices=indices, raw=True, decoding_plugin=plugin)
    except (MemoryError, PetvolError):
        raise
    except Exception as error:  # decoders raise every kind
        raise damaged(path, f"its pixels cannot be decoded ({last_line(error)})") from error


def _inflate(plane: Plane, dataset: Dataset, indices: list[int]) -> Iterator[NDArray[Any]]:
    """Decode the frames that pydicom cannot. A 1-bit pixel may be stored as a bit or a byte."""
    from imagecodecs import jpeg2k_decode, packbits_decode

    syntax = dataset.file_meta.TransferSyntaxUID
    count = int(plane.header.number("NumberOfFrames") or 1)
    frames = list(generate_frames(dataset.PixelData, number_of_frames=count))
    pixels = plane.shape[0] * plane.shape[1]
    sizes = {bits: (pixels * bits + 7) // 8 for bits in (_bits(plane), max(_bits(plane), 8))}
    for index in indices:
        if syntax == _DEFLATED_FRAMES:
            raw = zlib.decompressobj(-zlib.MAX_WBITS).decompress(frames[index], 8 * pixels)
        elif syntax == uid.RLELossless:
            raw = bytes(packbits_decode(frames[index][_RLE_HEADER_BYTES:]))
        elif syntax in uid.JPEG2000TransferSyntaxes:
            raw = bytes(jpeg2k_decode(frames[index]))
        else:
            raise _no_decoder(plane, syntax)
        bits = next((bits for bits, size in sizes.items() if len(raw) - size in (0, 1)), None)
        if bits is None:
            raise ValueError(f"frame {index + 1} unpacks to {len(raw):,} bytes")
        yield _unpack(plane, raw, bits)


def _no_decoder(plane: Plane, syntax: uid.UID) -> PetvolError:
    cause = f"its {_bits(plane)}-bit pixels are encoded as {syntax.name}"
    return unsupported(plane.instance.path, cause, "Export it uncompressed.")
