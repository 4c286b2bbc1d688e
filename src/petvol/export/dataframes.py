"""Results as a pandas table. pandas is optional: petvol does not install it."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from numbers import Number
from typing import Any

from petvol.core import PetvolError
from petvol.pipeline.result import Result
from petvol.pipeline.rows import LESION_COLUMNS, lesion_rows


def to_pandas(rows: object) -> Any:
    """Results as a table, with a row for each.

    Parameters
    ----------
    rows
        What `measure` or `compare` gives, or a list of those, or a dict of them by name; a
        pipeline's `Result`, which gives the rows of lesions.csv; or a study's rows, such as
        `study.trials` or `study.summary()`.

    Returns
    -------
    pandas.DataFrame
        A dict's names are its index. A centroid takes three columns, and notes take one. An
        undefined figure is a missing value.

    Raises
    ------
    PetvolError
        If pandas is not installed, or `rows` is none of the above.

    Examples
    --------
    >>> import petvol
    >>> image = petvol.read("scan")
    >>> figures = {suv: petvol.measure(image, image.array > suv) for suv in (4, 400)}
    >>> table = petvol.to_pandas(figures)
    >>> table["max"].isna().to_dict()
    {4: False, 400: True}
    """
    try:
        import pandas
    except ImportError as error:
        raise PetvolError("This needs pandas. Install it with: pip install pandas") from error

    if isinstance(rows, Result):
        return pandas.DataFrame(lesion_rows(rows), columns=LESION_COLUMNS)
    if isinstance(rows, Mapping):
        return pandas.DataFrame(map(_flatten, rows.values()), index=list(rows))
    return pandas.DataFrame(map(_flatten, rows if isinstance(rows, Iterable) else [rows]))


def _flatten(row: object) -> dict[str, object]:
    named = {f.name: getattr(row, f.name) for f in fields(row)} if is_dataclass(row) else row
    flat: dict[str, object] = {}
    for name, value in named.items() if isinstance(named, Mapping) else ():
        if name == "centroid":
            flat |= zip((f"centroid_{axis}" for axis in "xyz"), value or [None] * 3, strict=True)
        elif name == "notes" and isinstance(value, tuple):
            flat[name] = " ".join(value) or None
        else:
            flat[name] = value
    if not flat or not all(isinstance(value, Number | str | None) for value in flat.values()):
        raise PetvolError(
            f"A value of type {type(row).__name__} is not a row of figures. "
            "For a mask or a lesion, give petvol.measure(image, it); for a study, its summary()."
        )
    return flat
