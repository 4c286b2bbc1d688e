"""Steps that add candidates: the threshold's regions, the network's proposals, or a given mask."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from petvol import measurement, methods
from petvol.anatomy.organs import body_map_of, parts_of, tracer_choice
from petvol.core import Lesion, Mask
from petvol.lesions import overlaps
from petvol.lesions.delineator import hottest_point
from petvol.lesions.keys import preselection_key
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.proposals import draw_proposals, rough_proposals
from petvol.lesions.protocol import WholeBody
from petvol.lesions.record import FROM_FILE, LesionRecord
from petvol.measurement.burden import require_whole_series
from petvol.measurement.extent import centroid
from petvol.measurement.pieces import pieces
from petvol.models.runtime import shipped_hash


def use_organs(lesions: LesionSet, organs: Mapping[str, Mask]) -> LesionSet:
    """Let the user's masks replace the network's organs in the steps that follow."""
    return replace(lesions, given_map=body_map_of(lesions.image, organs)) if organs else lesions


def preselect(lesions: LesionSet, protocol: WholeBody) -> LesionSet:
    """Add the threshold's regions from head to feet, each divided into its lesions and organs."""
    masks = measurement.preselect(lesions.image, protocol.threshold_suv, protocol.min_ml)
    regions = _divided(lesions, masks, protocol.method, protocol.min_ml)
    rules = WholeBody(threshold_suv=protocol.threshold_suv, min_ml=protocol.min_ml)
    return _begun(lesions, rules, regions).put(*regions)


def propose(lesions: LesionSet, method: str = methods.DEFAULT_METHOD) -> LesionSet:
    """Add the network's proposals that are not listed yet, most likely first, drawn by `method`."""
    image, body_map, method = lesions.image, lesions.body_map, methods.method_name(method)
    require_whole_series(image)
    new = (each for each in rough_proposals(image, body_map) if not _is_listed(lesions, each))
    rough = [replace(each, number=n) for n, each in enumerate(new, lesions.next_number)]
    others = [each for each in lesions.records if not each.normal]
    drawn = draw_proposals(lesions.delineator, body_map, rough, method, others)
    lesions = _begun(lesions, WholeBody(sources=("proposals",)), rough)
    for record in drawn:  # the lesion takes its voxels from any organ that holds them
        for organ in lesions.overlapping(record.mask):
            rest = overlaps.leave_out(organ, record.mask, f"number {record.number}")
            lesions = lesions.put(rest) if rest.mask else lesions.drop(organ.number)
    return lesions.put(*drawn)


def load_proposals(lesions: LesionSet, masks: Iterable[Mask]) -> LesionSet:
    """Add each connected piece of another program's masks, divided into lesions and organs."""
    require_whole_series(lesions.image)
    found = [piece for mask in masks if mask for piece in pieces(mask)]
    found.sort(key=lambda piece: [-round(mm, 3) for mm in centroid(piece)[::-1]])
    regions = _divided(lesions, found, FROM_FILE, 0)
    return _begun(lesions, WholeBody(sources=("proposals",)), regions).put(*regions)


def carry_over(lesions: LesionSet) -> LesionSet:
    """Adapt contours that were drawn when the scan had other values, as with another weight.

    Each contour keeps its voxels, but loses its method's estimates. Regions that pass the threshold
    only with the new values are added.
    """
    note = (
        "This contour was drawn when the scan was loaded with other options, such as another "
        "weight. Check it."
    )
    carried = lesions.put(
        *(
            replace(each, lesion=Lesion(each.mask, each.method, notes=(note,)), overlays=())
            for each in lesions.records
        )
    )
    carried, protocol = replace(carried, reviewed=False, preselection=None), carried.protocol
    return preselect(carried, protocol) if protocol and protocol.thresholds else carried


def _divided(
    lesions: LesionSet, masks: Iterable[Mask], method: str, min_ml: float
) -> list[LesionRecord]:
    """A record for each part of each mask, without the voxels of existing contours."""
    image = lesions.image
    regions: list[LesionRecord] = []
    for mask in masks:
        whole = LesionRecord(0, "", method, Lesion(mask, method), preselected=True)
        for other in lesions.overlapping(mask):
            whole = overlaps.leave_out(whole, other.mask, f"number {other.number}")
        if whole.mask is not mask and whole.mask.volume_ml < min_ml:
            continue
        for part in parts_of(image, whole.mask, lesions.body_map):
            region = replace(
                whole,
                number=lesions.next_number + len(regions),
                lesion=replace(whole.lesion, mask=part.mask),
                at=hottest_point(image, part.mask),
                organ=part.organ,
                probable=bool(part.organ) and not part.certain,
            )
            regions.append(region)
    return regions


def _is_listed(lesions: LesionSet, proposal: LesionRecord) -> bool:
    """Whether a lesion or a removed candidate already stands for a proposal."""
    assert proposal.at
    voxel = lesions.image.grid.voxel_at(proposal.at)
    others = (each for each in lesions.records if not each.normal)
    return any(each.at == proposal.at or voxel in each.mask for each in others)


def _begun(lesions: LesionSet, rules: WholeBody, new: Sequence[LesionRecord]) -> LesionSet:
    """The set with the protocol, tracer and key that it has once the `new` candidates are added."""
    if before := lesions.protocol:
        sources = tuple(dict.fromkeys((*before.sources, *rules.sources)))
        rules = replace(rules if rules.thresholds else before, sources=sources)
    key = lesions.preselection
    return replace(
        lesions,
        protocol=rules,
        preselection=key if key and not new else preselection_key(lesions, new),
        tracer=tracer_choice(lesions.image),
        organ_weights=shipped_hash("organs", "foci"),
        next_number=lesions.next_number + len(new),
    )
