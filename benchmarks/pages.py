"""Puts measured tables into the manual."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"


def publish(page: str, name: str, rows: Sequence[Mapping[str, object]]) -> None:
    """Print a table, and put it in place of the one that follows the comment <!-- name -->."""
    lines = [rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)]
    table = "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
    print(f"{name}\n\n{table}")
    place = rf"(?<=<!-- {name} -->\n\n)(\|.*\n)+"
    text, count = re.subn(place, table, (DOCS / page).read_text(encoding="utf-8"))
    assert count == 1, f"{page} has no place for {name}"
    (DOCS / page).write_text(text, encoding="utf-8", newline="\n")
