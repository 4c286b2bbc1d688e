"""The manifest's columns, and the other headings that people give them."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path

from petvol.cohort.lesions import LESION_COLUMNS
from petvol.core.errors import PetvolError
from petvol.io.tables import Row, Table, read_table

READING_COLUMNS: dict[str, Callable[[Row, str], object]] = {
    **dict.fromkeys(("series", "suv", "unit", "sex"), Row.text),
    **dict.fromkeys(("injection_time", "scan_time"), Row.moment),
    **dict.fromkeys(("weight_kg", "height_cm", "dose_mbq", "half_life_s"), Row.number),
    "frame": Row.integer,
}
_OPTIONAL = ("patient", "time_point", "centre", "method", "tsbr", *LESION_COLUMNS, *READING_COLUMNS)
_OTHER_HEADINGS = {
    "patient": ("patient id", "subject", "subject id"),
    "time_point": ("visit",),
    "centre": ("center",),
    "method": ("methods",),
    "lesion": ("lesion name",),
    "contour": ("organ",),
    "unit": ("units",),
    "weight_kg": ("weight", "body weight", "body weight kg", "patient weight", "patient weight kg"),
    "height_cm": ("height",),
    "injection_time": ("inj time", "time of injection"),
    "dose_mbq": (
        "dose",
        "injected dose",
        "injected dose mbq",
        "activity mbq",
        "injected activity mbq",
    ),
    **{axis: (f"{axis} mm",) for axis in "xyz"},
}
_ALIASES = {heading: name for name, headings in _OTHER_HEADINGS.items() for heading in headings}
_IN_ANOTHER_UNIT = {
    "weight_kg": r"weight\W(in\W)?(lbs?|pounds|g)\b",
    "height_cm": r"height\W(in\W)?(m|in|inches)\b",
    "dose_mbq": r"(dose|activity)\W(in\W)?([kg]?bq|mci)\b",
}
_SHAPING_SUV = ("weight_kg", "height_cm", "dose_mbq", "injection_time", "half_life_s")


def read_columns(path: Path) -> Table:
    """The manifest's table. Ignoring a misspelt weight or dose would give a wrong SUV."""
    table = read_table(path, ("id", "scan"), _OPTIONAL, _ALIASES)
    spellings = {name.replace("_", " "): name for name in _SHAPING_SUV} | {
        heading: name for heading, name in _ALIASES.items() if name in _SHAPING_SUV
    }
    for heading in table.ignored:
        words = re.sub(r"[\W_]+", " ", heading.lower()).strip()
        meant = [name for name, pattern in _IN_ANOTHER_UNIT.items() if re.search(pattern, words)]
        meant += [spellings[close] for close in get_close_matches(words, spellings, cutoff=0.82)]
        if meant and meant[0] not in table.columns:
            raise PetvolError(
                f"{path.name} has a column {heading!r}, which petvol would ignore. Head it "
                f"{meant[0]} and give it in that unit, or give it an unlike heading."
            )
    return table


def in_column_terms(message: str) -> str:
    """Messages name the flags of other commands. Here, columns stand for those."""

    def rename(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_")
        name = _ALIASES.get(name, name)
        return f"the column {name}" if name in _OPTIONAL else flag[0]

    return re.sub(r"(?<!\S)--([a-z-]+)", rename, message)
