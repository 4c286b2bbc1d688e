"""Every way to change a `LesionSet`. A step gives a new, valid set, or raises `RefusedError`."""

from petvol.lesions.steps.boxing import box, unbox
from petvol.lesions.steps.drawing import erase, interpolate, merge, paint, separate, split
from petvol.lesions.steps.outlining import correct, outline, overlay, resize, switch
from petvol.lesions.steps.reviewing import (
    carry_over,
    find_liver,
    load,
    preselect,
    remove,
    remove_organs,
    rename,
    restore,
    set_origin,
    set_reference,
    set_reviewed,
)

__all__ = [
    "box",
    "carry_over",
    "correct",
    "erase",
    "find_liver",
    "interpolate",
    "load",
    "merge",
    "outline",
    "overlay",
    "paint",
    "preselect",
    "remove",
    "remove_organs",
    "rename",
    "resize",
    "restore",
    "separate",
    "set_origin",
    "set_reference",
    "set_reviewed",
    "split",
    "switch",
    "unbox",
]
