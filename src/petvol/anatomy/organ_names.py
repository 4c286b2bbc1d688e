"""The names that TotalSegmentator and MOOSE give to organs, as the organ network's classes."""

import re
from collections import defaultdict
from collections.abc import Mapping

from petvol.core import Grid, Mask, PetvolError

# A name is matched whole, in lower case, with underscores between its words and no side.
# Where masks overlap, the class that stands later here wins.
_PATTERNS = {
    "muscle": r"(skeletal_)?muscle|autochthon|iliopsoas|psoas|gluteus_\w+",
    "bone": r"bones?|skeleton|vertebrae?(_\w+)?|spine|ribs?(_\d+)?|sacrum|hip|pelvis|sternum|skull"
    r"|femur|humerus|scapula|clavicula|clavicle|tibia|fibula|radius|ulna|patella",
    "lung": r"lungs?(_(upper|middle|lower)_lobe)?",
    "bowel": r"(small_|large_)?(bowel|intestine)|colon|duodenum|rectum",
    "stomach": r"stomach",
    "oesophagus": r"o?esophagus",
    "thyroid": r"thyroid(_gland)?",
    "prostate": r"prostate",
    "aorta": r"(descending_)?aorta",
    "liver": r"liver(_segment_\d)?",
    "gallbladder": r"gall_?bladder",
    "spleen": r"spleen",
    "heart": r"heart(_(myocardium|atrium|ventricle))?|myocardium",
    "brain": r"brain",
    "lacrimal gland": r"lacrimal(_glands?)?",
    "salivary gland": r"(salivary|parotid|submandibular|sublingual)(_glands?)?",
    "ureter": r"ureters?",
    "kidney": r"kidneys?",
    "bladder": r"(urinary_)?bladder",
}
_SIDES = {"left": "left", "l": "left", "right": "right", "r": "right"}


def organ_named(name: str) -> str | None:
    """petvol's name for a structure of TotalSegmentator or MOOSE; None if it has no use for it.

    Examples
    --------
    >>> from petvol.anatomy.organ_names import organ_named
    >>> organ_named("urinary_bladder"), organ_named("lung_upper_lobe_left"), organ_named("trachea")
    ('bladder', 'left lung', None)
    """
    words = re.findall(r"[a-z0-9]+", name.lower())
    side = next((_SIDES[word] for word in words if word in _SIDES), None)
    stem = "_".join(word for word in words if word not in _SIDES)
    organ = next((o for o, pattern in _PATTERNS.items() if re.fullmatch(pattern, stem)), None)
    if organ == "lung":
        return f"{side} lung" if side else None
    return organ


def merge_organs(masks: Mapping[str, Mask], grid: Grid) -> dict[str, Mask]:
    """One mask for each organ that some of these masks are part of."""
    parts = defaultdict(list)
    for name, mask in masks.items():
        if organ := organ_named(name):
            grid.require_same(mask.grid)
            parts[organ].append(mask)
    if not parts:
        raise PetvolError(
            f"None of the masks is named as an organ: {list(masks)[:5]}. "
            "Use the names of TotalSegmentator or MOOSE, such as liver or urinary_bladder."
        )
    order = sorted(parts, key=lambda o: list(_PATTERNS).index("lung" if "lung" in o else o))
    return {organ: mask for organ in order if (mask := Mask.union(parts[organ], grid))}
