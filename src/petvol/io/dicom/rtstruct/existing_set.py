"""A planner's own structure set, which contours are added to."""

from pydicom import Dataset, dcmread
from pydicom.dataset import FileMetaDataset

from petvol.core import Image, PetvolError
from petvol.core.errors import advice
from petvol.core.location import Location
from petvol.io.dicom.files.instances import find_one
from petvol.io.dicom.files.references import frames_of_reference, listed_images
from petvol.io.dicom.writing.datasets import SourceImages, dataset, new_identity
from petvol.io.guard import damaged, reading

ROI_LISTS = ("StructureSetROISequence", "ROIContourSequence", "RTROIObservationsSequence")
_OF_THE_ORIGINAL = (
    *("ReviewDate", "ReviewTime", "ReviewerName", "InstanceCreatorUID", "SeriesDate", "SeriesTime"),
    *("DigitalSignaturesSequence", "MACParametersSequence"),
)


def copy_of(path: Location, source: SourceImages) -> Dataset:
    """The structure set as a new instance, which names the original as its predecessor."""
    with reading(path):
        instance = find_one(path, ("RTSTRUCT",))
        patient = source.image.source.identity
        patient.require_same(instance.header.identity, f"The scan and the structure set {path}")
        images = listed_images(instance.header)
        if source.frame_uid not in frames_of_reference(instance.header) or (
            images and images.isdisjoint(source.series.instance_uids)
        ):
            raise PetvolError(
                f"{path} was drawn on another series than the one that the contours go on.",
                advice("Give its CT as $ct."),
            )
        with instance.open() as file:
            made = dcmread(file, force=True)
        if missing := [keyword for keyword in ROI_LISTS if keyword not in made]:
            raise damaged(path, f"it has no {missing[0]}")
        list(made)  # parsed now, since the copy may be in another transfer syntax
        made.PredecessorStructureSetSequence = [
            dataset(
                ReferencedSOPClassUID=made.SOPClassUID, ReferencedSOPInstanceUID=made.SOPInstanceUID
            )
        ]
    made.file_meta = FileMetaDataset()
    made.update(dataset(**new_identity()))
    for keyword in _OF_THE_ORIGINAL:
        made.pop(keyword, None)
    return made


def names_and_colours(path: Location, reference: Image) -> tuple[list[str], list[list[int]]]:
    """Those that its structures have."""
    made = copy_of(path, SourceImages(reference))
    with reading(path):
        names = [str(roi.get("ROIName") or "") for roi in made.StructureSetROISequence]
        colours = [
            roi["ROIDisplayColor"] for roi in made.ROIContourSequence if "ROIDisplayColor" in roi
        ]
        return names, [list(map(int, each.value)) for each in colours if each.VM == 3]
