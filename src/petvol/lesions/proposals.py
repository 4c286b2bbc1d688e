"""Draws the edge of each lesion that the organ network proposes.

A click can take in a neighbouring organ. So each contour is checked against the proposal's rough
outline and the organ map, and is drawn again within tighter limits if it strays.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Unpack

from petvol import methods
from petvol.anatomy.body_map import BodyMap
from petvol.anatomy.organ_network import MAYBE_LESION
from petvol.anatomy.organs import HOSTS, body_map_of, parts_of, site_in
from petvol.anatomy.proposals import propose_lesions
from petvol.core import Image, Lesion, Mask, RefusedError
from petvol.core.settings import Settings
from petvol.lesions.corrections import Corrections
from petvol.lesions.delineator import Delineator, hottest_point, with_network_credited
from petvol.lesions.overlaps import leave_out
from petvol.lesions.record import FROM_FILE, LesionRecord
from petvol.measurement.morphology import dilate, fill_holes, masks_overlap
from petvol.models.runtime import shipped_hash

_BLUR_MM = 6.0
"""How far a true edge may lie from the rough outline."""
_MOST = 0.7
"""The share of one mask that must lie in another for the two to be the same lesion."""


def find_lesions(
    image: Image, method: str = methods.DEFAULT_METHOD, **settings: Unpack[Settings]
) -> list[Lesion]:
    """Propose the lesions of an FDG or PSMA scan, with no click.

    They are proposals for a reader to check: some are normal uptake, and a lesion can be missed.

    Parameters
    ----------
    image
        An attenuation-corrected PET of any part of a patient, in any unit that is proportional to
        uptake. If it does not state its tracer, the network judges that from the image.
    method
        The method that draws each edge, as for `delineate`. Where it gives no plausible contour,
        the lesion has the network's rough outline, and a note that says so.
    **settings
        The methods' settings, as for `delineate`.

    Returns
    -------
    list of Lesion
        The most likely first, each with its `likelihood` and `site`. No voxel is in two of them.

    Raises
    ------
    NoSuvError
        If the method needs SUVbw, and the image is in another unit.
    PetvolError
        If the method or a setting is unknown, or the image is far larger than a patient.

    Examples
    --------
    >>> import petvol
    >>> patient = petvol.phantom.simulate_patient(seed=4, voxel_mm=5, field="thorax")
    >>> lesions = petvol.find_lesions(patient.image)
    >>> all(lesion.site and lesion.likelihood >= 0.5 for lesion in lesions)
    True
    """
    methods.check_settings(settings)
    method, body_map = methods.method_name(method), body_map_of(image)
    rough = rough_proposals(image, body_map)
    weights = {"organ_weights": shipped_hash("organs", "foci")}
    return [
        replace(
            each.lesion,
            site=each.site,
            likelihood=each.likelihood,
            details={**each.lesion.details, **weights},
        ).with_surroundings(image)
        for each in draw_proposals(Delineator(image, settings), body_map, rough, method)
    ]


def rough_proposals(image: Image, body_map: BodyMap) -> list[LesionRecord]:
    """The network's proposals with their rough outlines, numbered from the most likely."""
    return [
        LesionRecord(
            number,
            "",
            FROM_FILE,
            Lesion(each.mask, FROM_FILE),
            at=each.at,
            preselected=True,
            likelihood=each.likelihood,
        )
        for number, each in enumerate(propose_lesions(image, body_map), 1)
    ]


def draw_proposals(
    delineator: Delineator,
    body_map: BodyMap,
    proposals: Sequence[LesionRecord],
    method: str,
    existing: Sequence[LesionRecord] = (),
) -> list[LesionRecord]:
    """Each proposal as `method` draws it, without the voxels of the others or of `existing`.

    A proposal that lies in a likelier one's contour is part of that lesion, whose note says so.
    """
    drawn: list[LesionRecord] = []
    waiting = list(proposals)
    while waiting:
        proposal = waiting.pop(0)
        record = with_network_credited(_draw(delineator, body_map, proposal, method))
        for other in existing:
            record = _without(record, other.mask, other)
        for index, other in enumerate(drawn):  # a shared voxel in the rough outline is this one's
            if masks_overlap(other.mask, record.mask):
                record = _without(record, other.mask - proposal.mask, other)
                drawn[index] = _without(other, record.mask, record)
        for other in [each for each in waiting if _holds_point(record.mask, each)]:
            if _covers(record.mask, other.mask):
                waiting.remove(other)
                record = _noted(record, f"It includes proposal {other.number}.")
        drawn.append(record)
    return [replace(each, site=site_in(delineator.image, each.mask, body_map)) for each in drawn]


def _without(record: LesionRecord, taken: Mask, owner: LesionRecord) -> LesionRecord:
    if not masks_overlap(record.mask, taken):
        return record
    return leave_out(record, taken, f"number {owner.number}")


def _draw(
    delineator: Delineator, body_map: BodyMap, proposal: LesionRecord, method: str
) -> LesionRecord:
    """The first plausible contour of a proposal, or else its rough outline."""
    image, rough, proposal = delineator.image, proposal.mask, replace(proposal, method=method)
    for attempt in _attempts(image, body_map, proposal):
        prompt = delineator.prompt(attempt)
        try:
            if not (attempt.box or _covers(prompt.tissue, rough)):
                continue
            lesion = methods.outline(prompt, method, delineator.settings, alternatives=False)
        except RefusedError:
            continue
        mask = lesion.mask
        if not (_holds_point(mask, proposal) and _is_lesion(mask, rough, body_map)):
            continue
        organs = _organs_in(image, mask, body_map) - rough
        if image.grid.voxel_at(hottest_point(image, mask)) not in organs:
            return leave_out(attempt.with_lesion(lesion), organs, "normal uptake")
    note = f"This is the network's rough contour, because {method} gave no plausible contour."
    return proposal.with_lesion(Lesion(rough, method, notes=(note,)))


def _attempts(image: Image, body_map: BodyMap, proposal: LesionRecord) -> Iterator[LesionRecord]:
    """A plain click, then a click of the rough outline's size, then one confined to near it."""
    rough = proposal.mask
    yield proposal
    yield replace(proposal, corrections=Corrections(about_ml=rough.volume_ml))
    near = dilate(rough, _BLUR_MM)
    yield replace(proposal, box=(near - _organs_in(image, near, body_map)) | rough)


def _holds_point(mask: Mask, proposal: LesionRecord) -> bool:
    return bool(proposal.at and mask.grid.voxel_at(proposal.at) in mask)


def _covers(mask: Mask, rough: Mask) -> bool:
    return bool(mask) and (dilate(mask, _BLUR_MM) & rough).voxels >= _MOST * rough.voxels


def _is_lesion(mask: Mask, rough: Mask, body_map: BodyMap) -> bool:
    """Whether most of a contour lies near the rough outline, or where the network sees lesion."""
    likely = body_map.lattice.nearest(body_map.lesion, mask.window) > MAYBE_LESION
    seen = Mask.from_array(likely, mask.grid, mask.window) | dilate(rough, _BLUR_MM)
    return (fill_holes(seen) & mask).voxels >= _MOST * mask.voxels


def _organs_in(image: Image, mask: Mask, body_map: BodyMap) -> Mask:
    """The certain normal uptake in a mask. Within the liver or spleen, the method sets the edge."""
    parts = parts_of(image, mask, body_map)
    return Mask.union((p.mask for p in parts if p.certain and p.organ not in HOSTS), image.grid)


def _noted(record: LesionRecord, note: str) -> LesionRecord:
    return record.with_lesion(replace(record.lesion, notes=(*record.lesion.notes, note)))
