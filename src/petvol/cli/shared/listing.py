"""The options that `manifest` and `archive list` share."""

from typing import Annotated, Literal

from cyclopts import Parameter

from petvol.cli.shared.options import Choice, Flag, Repeated

Choose = Annotated[
    Repeated[str],
    Parameter(
        metavar="CODE",
        help="Use this PET or CT series for its visit. It replaces the series in the visit's row, "
        "or brings back a row that you deleted. Later runs remember the choice.",
    ),
]
Skip = Annotated[
    Repeated[str],
    Parameter(
        metavar="CODE",
        help="Leave out the visit of this series, if it has no row yet. Later runs remember that.",
    ),
]
Protocol = Annotated[
    Choice[Literal["whole-body", "find"] | None],
    Parameter(
        help="How `batch` will analyse the new rows: as `tmtv` does, or as `find` does. By default "
        "they follow the existing rows, and otherwise get `whole-body`."
    ),
]
KeepPatientIds = Annotated[
    Flag,
    Parameter(
        help="Use the patient IDs instead of codes. They will appear in the results, so give this "
        "only if they are trial codes already."
    ),
]
Afresh = Annotated[Flag, Parameter(help="Start the manifest afresh. Your edits to it are lost.")]
