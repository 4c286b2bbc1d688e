"""The options that `manifest` and `archive list` share."""

from typing import Annotated, Literal

from cyclopts import Parameter

from petvol.cli.shared.options import Choice, Flag, Repeated

Choose = Annotated[
    Repeated[str],
    Parameter(metavar="CODE", help="Use this PET or CT series for its visit. Repeatable."),
]
Skip = Annotated[
    Repeated[str],
    Parameter(metavar="CODE", help="Leave out this series' visit, in later runs too. Repeatable."),
]
Protocol = Annotated[
    Choice[Literal["whole-body", "find"] | None],
    Parameter(help="How new rows are analysed. By default as the others are, or whole-body."),
]
KeepPatientIds = Annotated[
    Flag,
    Parameter(help="Keep the patient IDs, as when they are trial codes. They appear in results."),
]
Afresh = Annotated[Flag, Parameter(help="Start the manifest afresh, and lose your edits to it.")]
