"""The images and frames of reference that a SEG, an RTSTRUCT or a registration refers to."""

from petvol.io.dicom.files.header import Header

_LISTED_IMAGES = (
    "ReferencedSeriesSequence/ReferencedInstanceSequence",
    "ReferencedFrameOfReferenceSequence/RTReferencedStudySequence/RTReferencedSeriesSequence/"
    "ContourImageSequence",
)


def frames_of_reference(header: Header) -> set[str]:
    holders = header.items("ReferencedFrameOfReferenceSequence") or [header]
    return {holder.text("FrameOfReferenceUID") for holder in holders}


def listed_images(header: Header) -> list[str]:
    return [uid for path in _LISTED_IMAGES for uid in referenced_uids([header], path)]


def referenced_uids(items: list[Header], path: str) -> list[str]:
    """The referenced SOP Instance UIDs in nested sequences, named as in "Outer/Inner"."""
    for keyword in path.split("/"):
        items = [inner for item in items for inner in item.items(keyword)]
    return [item.text("ReferencedSOPInstanceUID") for item in items]
