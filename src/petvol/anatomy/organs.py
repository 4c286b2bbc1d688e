"""A scan's organs and normal uptake. The organ network runs once for each image, when needed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from threading import Lock
from weakref import WeakKeyDictionary

import numpy as np

from petvol.anatomy.body_map import BodyMap, map_body
from petvol.anatomy.division import Part, divide_region
from petvol.anatomy.organ_network import Tracer
from petvol.anatomy.proposals import site_of
from petvol.core import Image, Mask
from petvol.core.grid import enclose, overlap, relative
from petvol.measurement.morphology import dilate
from petvol.measurement.pieces import pieces

HOSTS = ("liver", "spleen")
"""The organs of high normal uptake in which metastases are common."""
_URINARY = ("kidney", "bladder")
_MOSTLY, _SURE = 0.8, 0.8  # of a part's voxels, and as the probability of a lesion
_body_maps: WeakKeyDictionary[Image, BodyMap] = WeakKeyDictionary()
_MAPPING = Lock()


@dataclass(frozen=True)
class TracerChoice:
    """The tracer whose normal uptake was looked for, and a sentence that says why."""

    name: Tracer
    reason: str


def body_map_of(image: Image, organs: Mapping[str, Mask] | None = None) -> BodyMap:
    """The network's map of a scan, in which any of the user's `organs` replace the network's."""
    with _MAPPING:
        if image not in _body_maps:
            tracer = _stated_tracer(image)
            found = map_body(image, tracer=tracer)
            can_judge = tracer or _shows_tracer(found)
            _body_maps[image] = found if can_judge else replace(found, tracer="FDG")
    return _body_maps[image].with_organs(organs) if organs else _body_maps[image]


def tracer_choice(image: Image) -> TracerChoice:
    """The scan's own tracer if it is FDG or PSMA, and otherwise the one that the scan resembles."""
    name = image.source.tracer.name
    if stated := _stated_tracer(image):
        return TracerChoice(stated, f"The tracer is {name}, according to the header or the user.")
    body_map = body_map_of(image)
    unknown = f"The normal uptake of {name} is not known" if name else "The tracer is not stated"
    if _shows_tracer(body_map):
        return TracerChoice(
            body_map.tracer, f"{unknown}. The uptake looks like that of {body_map.tracer}."
        )
    return TracerChoice(
        "FDG", f"{unknown}. No kidney or salivary gland was recognised, so FDG is assumed."
    )


def parts_of(image: Image, region: Mask, body_map: BodyMap) -> list[Part]:
    """A region's lesions and organs. With a tracer that is not known, only urine is certain."""
    parts = [_with_bowel_named(part, body_map) for part in divide_region(image, region, body_map)]
    parts = _with_lesions_whole(parts)
    if _stated_tracer(image) or not image.source.tracer.name:
        return parts
    trusted = (*_URINARY, *body_map.given)
    return [replace(part, certain=part.certain and part.organ in trusted) for part in parts]


def _with_bowel_named(part: Part, body_map: BodyMap) -> Part:
    """On PSMA the small bowel is always hot and hardly ever diseased, so doubt favours it."""
    if part.organ or body_map.tracer != "PSMA" or body_map.share(part.mask, "bowel") < _MOSTLY:
        return part
    return part if body_map.lesion_probability(part.mask) >= _SURE else replace(part, organ="bowel")


def _with_lesions_whole(parts: list[Part]) -> list[Part]:
    """Joins each part that is only probably normal to a larger lesion that it touches."""
    lesions = [part for part in parts if not part.organ]
    probable = [part for part in parts if part.organ and not part.certain]
    if not (lesions and probable):
        return parts
    grid, window = parts[0].mask.grid, enclose(*(part.mask.window for part in parts))
    touching = np.zeros([s.stop - s.start for s in window], np.int32)  # the largest lesion's size
    for lesion in sorted(lesions, key=lambda part: part.mask.voxels):
        around = dilate(lesion.mask, 0)
        shared = overlap(around.window, window)
        touching[relative(shared, window)][around.over(shared)] = lesion.mask.voxels
    joining = [
        part
        for part in probable
        if touching[relative(part.mask.window, window)][part.mask.block].max() > part.mask.voxels
    ]
    if not joining:
        return parts
    whole = Mask.union((part.mask for part in (*lesions, *joining)), grid)
    organs = (part for part in parts if part.organ and part not in joining)
    return sorted((*map(Part, pieces(whole)), *organs), key=lambda part: -part.mask.voxels)


def site_in(image: Image, mask: Mask, body_map: BodyMap) -> str:
    """A lesion's site in words. The network does not know the patient's sex, but the header may."""
    site = site_of(mask, body_map)
    is_absent = (image.source.sex, site) in (("F", "prostate"), ("M", "uterus"))
    return "abdomen or pelvis" if is_absent else site


def segment_organs(image: Image) -> dict[str, Mask]:
    """Outline the organs of an FDG or PSMA scan, with no CT.

    Parameters
    ----------
    image
        An attenuation-corrected PET in any unit that is proportional to uptake. If it does not
        state its tracer, the network judges that from the image.

    Returns
    -------
    dict of str to Mask
        Those of "brain", "lacrimal gland", "salivary gland", "right lung", "left lung", "heart",
        "liver", "spleen", "kidney" and "bladder" that are seen. One mask holds both kidneys, and
        one holds all the glands of a kind.

    Raises
    ------
    PetvolError
        If the image is far larger than a patient.

    Examples
    --------
    >>> from petvol import anatomy, phantom
    >>> patient = phantom.simulate_patient(seed=4, voxel_mm=5)
    >>> anatomy.segment_organs(patient.image)["liver"].volume_ml > 500
    True
    """
    return body_map_of(image).organs()


def label_organs(image: Image, regions: Sequence[Mask]) -> list[str | None]:
    """Name the regions that are certainly normal uptake, from PET alone.

    A region is named only if the organ network is sure of all of it, so one that holds both an
    organ and a lesion is not. The whole-body protocol divides such a region.

    Parameters
    ----------
    image
        A PET scan in any unit that is proportional to uptake.
    regions
        Connected regions above a threshold, as `petvol.measurement.preselect` gives them.

    Returns
    -------
    list of str or None
        For each region the organ that fills most of it, or `None` where in doubt. On FDG the organs
        are "brain", "heart", "liver", "kidney" and "bladder". On PSMA they are "lacrimal gland",
        "salivary gland", "liver", "spleen", "kidney" and "bladder".

    Raises
    ------
    PetvolError
        If a region is on another grid.

    Examples
    --------
    >>> import numpy as np
    >>> from petvol import Grid, Image, Mask, anatomy
    >>> grid = Grid.axial((40, 40, 40), (8, 8, 8))
    >>> anatomy.label_organs(Image(np.ones(grid.shape), grid), [Mask.empty(grid)])
    [None]
    """
    divided = (parts_of(image, region, body_map_of(image)) for region in regions)
    return [
        parts[0].organ if parts and all(part.certain for part in parts) else None
        for parts in divided
    ]


def _shows_tracer(body_map: BodyMap) -> bool:
    """Whether an organ is seen from whose uptake the tracer can be judged."""
    return any(body_map.is_class(name).any() for name in ("kidney", "salivary gland"))


def _stated_tracer(image: Image) -> Tracer | None:
    tracer = image.source.tracer
    return "PSMA" if tracer.is_psma else "FDG" if tracer.name == "FDG" else None
