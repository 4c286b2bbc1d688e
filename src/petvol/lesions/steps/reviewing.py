"""Steps on whole lesions: loading, renaming, removing, and the whole-body review."""

from collections.abc import Mapping
from dataclasses import replace

from petvol import anatomy, io, measurement
from petvol.core import Lesion, Mask, Point, RefusedError
from petvol.core.grid import as_point
from petvol.lesions import overlaps
from petvol.lesions.delineator import hottest_point
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.protocol import LeanMass, WholeBody
from petvol.lesions.record import FROM_FILE, LesionRecord
from petvol.lesions.reference_regions import percist_references, placement_problem
from petvol.measurement.uptake import Organ
from petvol.methods.disjoint import lies_in

_MAX_NAME_LENGTH = 64  # as in DICOM


def load(lesions: LesionSet, contours: Mapping[str, Mask]) -> LesionSet:
    """Add named contours unchanged. An empty one is skipped, but still takes a number."""
    records = [
        loaded_record(n, *each) for n, each in enumerate(contours.items(), lesions.next_number)
    ]
    loaded = lesions.put(*(record for record in records if record.mask))
    return replace(loaded, next_number=lesions.next_number + len(records))


def loaded_record(number: int, name: str, mask: Mask) -> LesionRecord:
    notes = (f"Cut: {mask.extent}, and is not counted.",) if isinstance(mask, io.CutMask) else ()
    return LesionRecord(number, name, FROM_FILE, Lesion(mask, FROM_FILE, notes=notes))


def rename(lesions: LesionSet, number: int, name: str) -> LesionSet:
    """Rename a lesion. An empty name restores the default one."""
    words = "".join(letter if letter.isprintable() else " " for letter in name).split()
    return lesions.put(replace(lesions[number], name=" ".join(words)[:_MAX_NAME_LENGTH]))


def remove(lesions: LesionSet, *numbers: int) -> LesionSet:
    """Delete lesions. A preselected region stays on record, and can be restored."""
    records = [lesions[number] for number in numbers]
    regions = (replace(each, removed=True, overlays=()) for each in records if each.preselected)
    return lesions.drop(*(each.number for each in records if not each.preselected)).put(*regions)


def restore(lesions: LesionSet, number: int) -> LesionSet:
    """Bring a removed region back, less any voxels that a lesion has taken since."""
    region = replace(lesions[number], removed=False)
    for other in overlaps.conflicting(lesions, region, region.mask):
        if lies_in(region.mask, other.mask):
            raise RefusedError(f"This region is part of {lesions.name_of(other)} now.")
        region = overlaps.leave_out(region, other.mask, lesions.name_of(other))
    return lesions.put(region)


def preselect(lesions: LesionSet, protocol: WholeBody) -> LesionSet:
    """Add the protocol's regions, without the voxels of existing contours, from head to feet."""
    image, method = lesions.image, protocol.method
    regions: list[LesionRecord] = []
    for mask in measurement.preselect(image, protocol.threshold_suv, protocol.min_ml):
        number = lesions.next_number + len(regions)
        region = LesionRecord(number, "", method, Lesion(mask, method), preselected=True)
        for other in lesions.overlapping(mask):
            region = overlaps.leave_out(region, other.mask, f"number {other.number}")
        if region.mask is mask or (region.mask and region.mask.volume_ml >= protocol.min_ml):
            regions.append(replace(region, at=hottest_point(image, region.mask)))
    organs = anatomy.label_organs(image, [region.mask for region in regions])
    labelled = (replace(region, organ=organ) for region, organ in zip(regions, organs, strict=True))
    rules = WholeBody(threshold_suv=protocol.threshold_suv, min_ml=protocol.min_ml)
    return replace(lesions.put(*labelled), protocol=rules)


def carry_over(lesions: LesionSet) -> LesionSet:
    """Adapt contours that were drawn when the scan had other values, as with another weight.

    Each contour keeps its voxels, but loses its method's estimates. Regions that pass the threshold
    only with the new values are added.
    """
    note = "Drawn when the scan was read with other options. Check it."
    carried = lesions.put(
        *(
            replace(each, lesion=Lesion(each.mask, each.method, notes=(note,)), overlays=())
            for each in lesions.records
        )
    )
    carried = replace(carried, reviewed=False)
    return preselect(carried, carried.protocol) if carried.protocol else carried


def remove_organs(lesions: LesionSet) -> LesionSet:
    """Remove every region that is labelled as an organ."""
    return remove(lesions, *(each.number for each in lesions.kept if each.organ))


def find_liver(lesions: LesionSet, lean_mass: LeanMass) -> LesionSet:
    """Turn on PERCIST's figures, and place the liver sphere unless it is placed already."""
    at = lesions.liver or anatomy.find_liver(lesions.image, [r.mask for r in lesions.records])
    return replace(lesions, liver=at, liver_in_view=bool(at), lean_mass=lean_mass)


def set_reference(lesions: LesionSet, organ: Organ, at: Point | None) -> LesionSet:
    """Place or clear a reference region. A position that cannot be in the organ is refused."""
    if at:
        lesions.image.grid.voxel_at(at := as_point(at))
        if reason := percist_references(lesions).no_sul_reason or placement_problem(
            lesions, organ, at
        ):
            raise RefusedError(reason)
    if organ == "aorta":
        return replace(lesions, aorta=at)
    return replace(lesions, liver=at, liver_in_view=lesions.liver_in_view or bool(at))


def set_origin(lesions: LesionSet, number: int, origin: tuple[Point, ...] | None) -> LesionSet:
    """Link a lesion to lesions of the baseline; see `LesionRecord.origin`."""
    return lesions.put(replace(lesions[number], origin=origin))


def set_reviewed(lesions: LesionSet, reviewed: bool) -> LesionSet:
    return replace(lesions, reviewed=reviewed)
