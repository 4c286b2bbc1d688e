"""The 2D planes of an instance, whether it holds one or many, and their stored values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import dcmread, uid
from pydicom.pixels.utils import iter_pixels

from petvol.core import PetvolError
from petvol.io.dicom.header import Header, Instance
from petvol.io.guard import damaged, last_line

# Named, so that no other plug-in that happens to be installed is tried on a damaged stream.
_DECODERS = (
    dict.fromkeys(uid.JPEGLSTransferSyntaxes, "pyjpegls")
    | dict.fromkeys(uid.JPEG2000TransferSyntaxes, "pylibjpeg")
    | {uid.RLELossless: "pydicom"}
)


@dataclass(slots=True)
class Plane:
    instance: Instance
    header: Header
    """The instance's attributes, overridden by shared and then by per-frame groups."""
    frame_number: int | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.header.number("Rows") or 0), int(self.header.number("Columns") or 0)

    def __str__(self) -> str:
        return str(self.instance.path) + f" (frame {self.frame_number})" * bool(self.frame_number)


def planes_of(instance: Instance) -> list[Plane]:
    header = instance.header
    groups = header.items("PerFrameFunctionalGroupsSequence")
    frames = header.number("NumberOfFrames") or 1
    if frames != (len(groups) or 1):
        raise PetvolError(
            f"{instance.path} has {frames:g} frames, and positions for {len(groups)}. "
            "Export it again, as single slices or as enhanced DICOM."
        )
    if not groups:
        return [Plane(instance, header)]
    shared = header.item("SharedFunctionalGroupsSequence")
    common = header.merged([*shared.inner(), shared])
    return [
        Plane(instance, common.merged([*group.inner(), group]), number)
        for number, group in enumerate(groups, 1)
    ]


def stored_values(planes: Sequence[Plane]) -> Iterator[NDArray[Any]]:
    """Each plane's pixels as stored, in turn, so that only one is in memory."""
    for _, run in groupby(planes, lambda plane: id(plane.instance)):
        first, *rest = run
        instance, header = first.instance, first.header
        indices = [(plane.frame_number or 1) - 1 for plane in (first, *rest)]
        if (header.number("SamplesPerPixel") or 1) != 1:
            raise PetvolError(f"{first} is a colour picture. Export the scan's own values.")
        bits = header.number("BitsAllocated")
        if instance.pixels_at and bits in (1, 8, 16, 32) and bits == header.number("BitsStored"):
            yield from _read_plain(first, indices, int(bits or 0))
        else:
            yield from _decode(instance, indices)


def _read_plain(plane: Plane, indices: list[int], bits: int) -> Iterator[NDArray[Any]]:
    rows, columns = plane.shape
    kind = "i" if plane.header.number("PixelRepresentation") else "u"
    with plane.instance.path.open("rb", buffering=0) as file:
        for index in indices:
            start, skipped_bits = divmod(index * rows * columns * bits, 8)
            size = (skipped_bits + rows * columns * bits + 7) // 8
            file.seek((plane.instance.pixels_at or 0) + start)
            if len(raw := file.read(size)) < size:
                raise damaged(plane.instance.path, "it ends before its last pixel")
            values = np.frombuffer(raw, f"<{kind}{max(bits // 8, 1)}")
            if bits == 1:
                values = np.unpackbits(values, bitorder="little")[skipped_bits:][: rows * columns]
            yield values.reshape(rows, columns)


def _decode(instance: Instance, indices: list[int]) -> Iterator[NDArray[Any]]:
    try:
        dataset = dcmread(instance.path, force=True)
        syntax = dataset.file_meta.get("TransferSyntaxUID")
        if not syntax:
            syntax = dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
        if dataset.BitsAllocated == 1:  # its frames need not start on a byte
            yield from dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns)[indices]
        else:
            plugin = _DECODERS.get(syntax, "")
            if syntax in uid.JPEGTransferSyntaxes:
                from petvol.io.dicom.jpeg import PLUGIN as plugin
            yield from iter_pixels(dataset, indices=indices, raw=True, decoding_plugin=plugin)
    except MemoryError:
        raise
    except Exception as error:  # decoders raise every kind
        raise damaged(
            instance.path, f"its pixels cannot be decoded ({last_line(error)})"
        ) from error
