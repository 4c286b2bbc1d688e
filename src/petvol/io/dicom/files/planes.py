"""The 2D planes of an instance, whether it holds one or many."""

from dataclasses import dataclass

from petvol.core import PetvolError
from petvol.io.dicom.files.header import Header, Instance

NM_UNSUPPORTED = (
    "petvol does not read a SPECT that is stored as one multi-frame NM file: convert it to NIfTI."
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
    if frames > 1 and not groups and header.text("Modality") == "NM":
        raise PetvolError(f"{instance.path} has {frames:g} frames.", NM_UNSUPPORTED)
    if frames != (len(groups) or 1):
        raise PetvolError(
            f"{instance.path} has {frames:g} frames, but gives positions for {len(groups)}. "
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
