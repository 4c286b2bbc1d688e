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
        converter=lambda _, tokens: parse_location(tokens[0].value),
        accepts_keys=False,
        n_tokens=1,
        metavar="PATH",
    ),
]
Scan = Annotated[
    Input,
    Parameter(
        help="The PET scan: a DICOM folder, zip or file; a NIfTI, NRRD or MHA file; or the address "
        "of a series in a DICOMweb archive."
    ),
]
Out = Annotated[Path, Parameter(metavar="DIR", help="The folder to write the results to.")]
Overwrite = Annotated[Flag, Parameter(help="Replace the results of an earlier run.")]
Json = Annotated[Flag, Parameter(help="Print JSON instead of a table.")]
Resample = Annotated[
    Flag, Parameter(help="Accept contours that are on another voxel grid, and resample them.")
]
Methods = Annotated[
    Sequence[str],
    Parameter(
        converter=_names,
        metavar="NAME",
        show_default=False,
        help="How to outline: `fraction`, `flab`, `fcm`, `tsbr`, `a50p`, `nestle`, `gradient`, "
        "`mv2` or `mv3`; a percentage of the maximum, such as `t42`; a fixed SUV, such as "
        "`suv2.5`; or a majority vote, such as `t42+fcm+flab`. Repeat it to compare methods.",
    ),
]
OwnMethods = Annotated[
    Repeated[str],
    Parameter(
        metavar="FILE.py:FUNCTION",
        help="Also grade your own Python function, which is called as `FUNCTION(image, at)`.",
    ),
]
OwnMasks = Annotated[
    Repeated[Path],
    Parameter(
        metavar="DIR",
        help="Also grade another program, from a folder that holds its mask of each scan as "
        "`ID.nii.gz`.",
    ),
]
Formats = Annotated[
    Sequence[Literal["nifti", "seg", "rtstruct", "sr"]],
    Parameter(
        converter=_names,
        show_default=False,
        help="Write this format as well as the NIfTI label map. The DICOM formats need a DICOM "
        "scan.",
    ),
]
Ct = Annotated[
    Input | None,
    Parameter(
        metavar="SERIES",
        help="A CT to fuse with the PET in the report. The label map and the RTSTRUCT are then "
        "written on the CT's grid.",
    ),
]
CtSeries = Annotated[
    str | None,
    Parameter(help="The CT's series number, description or UID, if its folder holds several."),
]
Reading = Annotated[
    ReadOptions | None, Parameter(name="*", group=Group("Reading the scan", sort_key=2))
]
Radiotherapy = Annotated[
    Planning | None, Parameter(name="*", group=Group("CT and radiotherapy", sort_key=3))
]
OrganMasks = Annotated[
    Repeated[Path],
    Parameter(
        help="Use these organs instead of petvol's own, such as those from TotalSegmentator or "
        "MOOSE. Give a folder, a label map, a SEG or an RTSTRUCT that names them, on any grid."
    ),
]
Proposals = Annotated[
    Path | None,
    Parameter(help="Start from another program's mask of the lesions, such as an autoPET model's."),
]
Label = Annotated[
    str | None, Parameter(help="What to call the scan in the report, such as its trial code.")
]
MethodSettings = Annotated[
    Settings | None,
    Parameter(name="*", group=Group("Method settings", sort_key=1), allow_leading_hyphen=True),
]
Jobs = Annotated[
    int | None,
    Parameter(
        metavar="N",
        help="How many scans to process at once. The default is one for each core. With 0, they "
        "run in petvol's own process, which suits a debugger.",
    ),
]
Scheduler = Annotated[
    str | None,
    Parameter(
        metavar="ADDRESS",
        help="Process the scans on a Dask cluster. Give its scheduler, such as `tcp://HOST:8786`.",
    ),
]
