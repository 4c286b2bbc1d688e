"""Options that several commands share."""

import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

from cyclopts import Group, Parameter, Token, convert

from petvol.core.location import Location, parse_location
from petvol.core.planning import Planning
from petvol.core.read_options import ReadOptions
from petvol.core.settings import Settings

_Point = tuple[float, float, float]  # core.grid.Point, whose import would load NumPy
_Item = TypeVar("_Item")
_CORNERS = "X,Y,Z,X,Y,Z"


def _numbers(token: Token, form: str) -> tuple[float, ...]:
    try:
        numbers = tuple(float(part) for part in token.value.split(","))
    except ValueError:
        numbers = ()
    if len(numbers) != len(form.split(",")) or not all(map(math.isfinite, numbers)):
        unit = "LPS millimetres" if "," in form else "millilitres"
        raise ValueError(f"Give {form} in {unit}, with no spaces.")
    return numbers


def _points(_: object, tokens: Sequence[Token]) -> tuple[object, ...]:
    return tuple(_numbers(token, "X,Y,Z") for token in tokens)


def _lesion_value(token: Token, form: str) -> tuple[int | None, tuple[float, ...]]:
    """Parse `N:numbers` into a lesion's number, which is optional, and the numbers."""
    lesion, _, value = token.value.rpartition(":")
    if lesion and not lesion.isdecimal():
        raise ValueError(f"Give {form}, or the lesion's number before it, as in 2:{form}.")
    return int(lesion) if lesion else None, _numbers(token.evolve(value=value), form)


def _per_lesion(form: str) -> Parameter:
    return _single_word(
        lambda _, tokens: tuple(_lesion_value(t, form) for t in tokens), f"N:{form}"
    )


def _box(_: object, tokens: Sequence[Token]) -> object:
    from petvol.core import Box

    x, y, z, far_x, far_y, far_z = _numbers(tokens[0], _CORNERS)
    return Box((x, y, z), (far_x, far_y, far_z))


def _names(kind: object, tokens: Sequence[Token]) -> object:
    """Parse names in any letter case, separated by commas. `suv2,5` is one name."""
    parts = ((t, part) for t in tokens for part in re.split(r",\s*(?=[a-z])", t.value.lower()))
    return convert(kind, [token.evolve(value=part) for token, part in parts])


def _whole_numbers(_: object, tokens: Sequence[Token]) -> tuple[int, ...]:
    from petvol.io.tables.numbers import whole_numbers

    if not (numbers := whole_numbers(" ".join(token.value for token in tokens))):
        raise ValueError("Give whole numbers, or ranges of them, as in 1,3-5.")
    return numbers


def _single_word(converter: Callable[[object, Sequence[Token]], object], form: str) -> Parameter:
    """An option whose value is typed as one word, which may start with a minus sign."""
    return Parameter(
        converter=converter,
        n_tokens=1,
        accepts_keys=False,
        allow_leading_hyphen=True,
        metavar=form,
        show_default=False,
    )


if TYPE_CHECKING:
    from petvol.core import Box as _Box
else:
    _Box = object

Points = Annotated[Sequence[_Point], _single_word(_points, "X,Y,Z")]
OnePoint = Annotated[_Point | None, _single_word(lambda _, tokens: _points(_, tokens)[0], "X,Y,Z")]
LesionValue = tuple[int | None, tuple[float, ...]]
LesionPoints = Annotated[Sequence[LesionValue], _per_lesion("X,Y,Z")]
LesionVolumes = Annotated[Sequence[LesionValue], _per_lesion("ML")]
OneBox = Annotated[_Box | None, _single_word(_box, _CORNERS)]
WholeNumbers = Annotated[Sequence[int], _single_word(_whole_numbers, "N,N-N")]

Choice = Annotated[_Item, Parameter(converter=_names)]
Flag = Annotated[bool, Parameter(show_default=False)]
Repeated = Annotated[Sequence[_Item], Parameter(show_default=False)]

Input = Annotated[
    Location,
    Parameter(
        converter=lambda _, tokens: parse_location(tokens[0].value), accepts_keys=False, n_tokens=1
    ),
]
Scan = Annotated[
    Input,
    Parameter(help="A DICOM folder, zip or file; a DICOMweb series; or a NIfTI, NRRD or MHA file."),
]
Out = Annotated[Path, Parameter(metavar="DIR", help="The folder to write to.")]
Overwrite = Annotated[Flag, Parameter(help="Replace what an earlier run wrote there.")]
Json = Annotated[Flag, Parameter(help="Print JSON, not a table.")]
Resample = Annotated[Flag, Parameter(help="Accept contours on another grid, and resample them.")]
Methods = Annotated[
    Sequence[str],
    Parameter(
        converter=_names,
        metavar="NAME",
        show_default=False,
        help="fraction, flab, fcm, tsbr, t<percent>, suv<value>, a50p, nestle, gradient, mv2 or "
        "mv3; or a majority vote, as t42+fcm+flab. Repeat it to compare methods.",
    ),
]
OwnMethods = Annotated[
    Repeated[str],
    Parameter(metavar="FILE.py:FUNCTION", help="Your own method, called as FUNCTION(image, at)."),
]
OwnMasks = Annotated[
    Repeated[Path], Parameter(metavar="DIR", help="Your own method's masks, named ID.nii.gz.")
]
Formats = Annotated[
    Sequence[Literal["nifti", "seg", "rtstruct", "sr"]],
    Parameter(
        converter=_names,
        show_default=False,
        help="A format to write besides the NIfTI label map. Repeatable.",
    ),
]
Ct = Annotated[
    Input | None,
    Parameter(
        metavar="SERIES",
        help="A CT to fuse with the PET. The label map and the RTSTRUCT are put on its grid.",
    ),
]
CtSeries = Annotated[
    str | None, Parameter(help="The CT's number, description or UID, if its folder holds several.")
]
Reading = Annotated[ReadOptions | None, Parameter(name="*", group=Group("Reading", sort_key=2))]
Radiotherapy = Annotated[
    Planning | None, Parameter(name="*", group=Group("CT and radiotherapy", sort_key=3))
]
OrganMasks = Annotated[
    Repeated[Path],
    Parameter(
        help="Named organ masks in place of the network's, as from TotalSegmentator or MOOSE: a "
        "folder, a label map, a SEG or an RTSTRUCT, on any grid. Repeatable."
    ),
]
Proposals = Annotated[
    Path | None,
    Parameter(help="Another program's lesion mask, as from an autoPET model, to be reviewed."),
]
Label = Annotated[str | None, Parameter(help="The scan's name in the report, such as its ID.")]
MethodSettings = Annotated[
    Settings | None,
    Parameter(name="*", group=Group("Method settings", sort_key=1), allow_leading_hyphen=True),
]
