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


def listed_images(header: Header) -> set[str]:
    return {uid for path in _LISTED_IMAGES for uid in referred_to([header], path)}


def referred_to(items: list[Header], path: str) -> set[str]:
    """The instances that are referred to, down a path of sequences."""
    for keyword in path.split("/"):
        items = [inner for item in items for inner in item.items(keyword)]
    return {item.text("ReferencedSOPInstanceUID") for item in items}
