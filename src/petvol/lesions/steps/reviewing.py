"""Steps on whole lesions: loading, renaming, removing, and the whole-body review."""

from collections.abc import Mapping
from dataclasses import replace

from petvol import io
from petvol.anatomy.organs import tracer_choice
from petvol.anatomy.reference import check_place, place_in_liver
from petvol.anatomy.reference_centres import aorta_centre
from petvol.core import Lesion, Mask, Point, RefusedError
from petvol.core.grid import as_point
from petvol.lesions import overlaps
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.protocol import LeanMass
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
    notes = (
        (f"The contour is cut off: {mask.extent}, and is not counted.",)
        if isinstance(mask, io.CutMask)
        else ()
    )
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


def remove_organs(lesions: LesionSet) -> LesionSet:
    """Remove every region that is certainly normal uptake. Probable ones stay for the reader."""
    return remove(lesions, *(each.number for each in lesions.kept if each.normal))


def remove_labelled(lesions: LesionSet) -> LesionSet:
    """Remove every region that is labelled as normal uptake, whether certain or probable."""
    return remove(lesions, *(each.number for each in lesions.kept if each.organ))


def call_lesion(lesions: LesionSet, *numbers: int) -> LesionSet:
    """Confirm regions as lesions, whatever their labels. A removed region is restored."""
    for number in numbers:
        lesions = restore(lesions, number) if lesions[number].removed else lesions
    records = (lesions[number] for number in numbers)
    return lesions.put(*(replace(r, organ=None, probable=False, confirmed=True) for r in records))


def call_normal(lesions: LesionSet, number: int) -> LesionSet:
    """Label any contour as normal uptake, and remove it. It stays on record."""
    record = lesions[number]
    organ = record.organ or "normal uptake"
    labelled = replace(record, organ=organ, probable=False, preselected=True, origin=None)
    return remove(lesions.put(labelled), number)


def find_references(lesions: LesionSet, lean_mass: LeanMass) -> LesionSet:
    """Turn on PERCIST's figures, and place the reference regions that are not placed yet.

    The aorta's cylinder is placed only from a user's mask of the aorta.
    """
    image, body_map = lesions.image, lesions.body_map
    avoided = [each.mask for each in lesions.records if each.organ != "liver"]
    liver = lesions.liver or place_in_liver(image, body_map, avoided)
    aorta = lesions.aorta or aorta_centre(image, body_map)
    if aorta and not lesions.aorta and placement_problem(lesions, "aorta", aorta):
        aorta = None
    return replace(
        lesions,
        liver=liver,
        liver_in_view=bool(liver or body_map.is_class("liver").any()),
        aorta=aorta,
        lean_mass=lean_mass,
        tracer=tracer_choice(image),
    )


def set_reference(lesions: LesionSet, organ: Organ, at: Point | None) -> LesionSet:
    """Place or clear a reference region. A position that cannot be in the organ is refused."""
    if at:
        lesions.image.grid.voxel_at(at := as_point(at))
        if reason := percist_references(lesions).no_sul_reason or placement_problem(
            lesions, organ, at
        ):
            raise RefusedError(reason)
        check_place(lesions.image, at, organ, lesions.body_map)
    if organ == "aorta":
        return replace(lesions, aorta=at)
    return replace(lesions, liver=at, liver_in_view=lesions.liver_in_view or bool(at))


def set_origin(lesions: LesionSet, number: int, origin: tuple[int, ...] | None) -> LesionSet:
    """Link a lesion to lesions of the baseline; see `LesionRecord.origin`."""
    return lesions.put(replace(lesions[number], origin=origin))


def set_reviewed(lesions: LesionSet, reviewed: bool) -> LesionSet:
    return replace(lesions, reviewed=reviewed)
