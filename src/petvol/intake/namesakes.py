"""Finding one patient under two IDs. They are named to the user, and never joined."""

from collections import defaultdict
from collections.abc import Sequence

from petvol.intake.entry import Entry

_MOST_NAMESAKES = 3
"""If more patients than this share a name, an anonymiser gave it to them."""


def find_namesakes(entries: Sequence[Entry]) -> dict[Entry, list[str]]:
    """The other patients who have an entry's name and birth date, its series, or nearly its ID."""
    groups: dict[object, list[Entry]] = defaultdict(list)
    for entry, pet in ((entry, entry.visit.first) for entry in entries if entry.visit):
        letters = "".join(filter(str.isalnum, pet.identity.patient_id.casefold())).lstrip("0")
        marks = {"name": pet.patient_name and (pet.patient_name, pet.identity.birth_date)}
        for mark in {**marks, "id": letters, "series": pet.uid}.items():
            groups[mark] += [entry] if mark[1] and entry.status != "left out" else []
    found: dict[Entry, set[str]] = defaultdict(set)
    for group in groups.values():
        if 1 < len(patients := {entry.listed_patient for entry in group}) <= _MOST_NAMESAKES:
            for entry in group:
                found[entry] |= patients - {entry.listed_patient}
    return {entry: sorted(others) for entry, others in found.items()}
