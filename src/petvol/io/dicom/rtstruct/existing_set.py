"""Copying an existing structure set, so that contours can be added to it."""

from pydicom import Dataset, dcmread
from pydicom.dataset import FileMetaDataset

from petvol.core import Image, PetvolError
from petvol.core.errors import advice
from petvol.core.location import Location
from petvol.io.dicom.files.instances import find_one
from petvol.io.dicom.files.references import frames_of_reference, listed_images
from petvol.io.dicom.writing.datasets import SourceImages, dataset, new_instance_uids
from petvol.io.file_errors import damaged, reading

ROI_LISTS = ("StructureSetROISequence", "ROIContourSequence", "RTROIObservationsSequence")
_OF_THE_ORIGINAL = (
    *("ReviewDate", "ReviewTime", "ReviewerName", "InstanceCreatorUID", "SeriesDate", "SeriesTime"),
    *("DigitalSignaturesSequence", "MACParametersSequence"),
)


def copy_structure_set(path: Location, source: SourceImages) -> Dataset:
    """The structure set as a new instance, which names the original as its predecessor."""
    with reading(path):
        instance = find_one(path, ("RTSTRUCT",))
        patient = source.image.source.identity
        patient.require_same(instance.header.identity, f"The scan and the structure set {path}")
        images = set(listed_images(instance.header))
        if source.frame_uid not in frames_of_reference(instance.header) or (
            images and images.isdisjoint(source.series.instance_uids)
        ):
            raise PetvolError(
                f"{path} was drawn on another series, not on that of the new contours.",
                advice("Give its CT as $ct."),
            )
        with instance.open() as file:
            ds = dcmread(file, force=True)
        if missing := [keyword for keyword in ROI_LISTS if keyword not in ds]:
            raise damaged(path, f"it has no {missing[0]}")
        list(ds)  # parsed now, since the copy may be in another transfer syntax
        ds.PredecessorStructureSetSequence = [
            dataset(
                ReferencedSOPClassUID=ds.SOPClassUID, ReferencedSOPInstanceUID=ds.SOPInstanceUID
            )
        ]
    ds.file_meta = FileMetaDataset()
    ds.update(dataset(**new_instance_uids()))
    for keyword in _OF_THE_ORIGINAL:
        ds.pop(keyword, None)
    return ds


def names_and_colours(path: Location, reference: Image) -> tuple[list[str], list[list[int]]]:
    """The ROI names and colours that a structure set already uses."""
    ds = copy_structure_set(path, SourceImages(reference))
    with reading(path):
        names = [str(roi.get("ROIName") or "") for roi in ds.StructureSetROISequence]
        colours = [
            roi["ROIDisplayColor"] for roi in ds.ROIContourSequence if "ROIDisplayColor" in roi
        ]
        return names, [list(map(int, each.value)) for each in colours if each.VM == 3]
