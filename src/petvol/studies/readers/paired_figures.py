"""Pairing the figures to be compared: reader against reader, or test against retest."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import combinations
from operator import attrgetter
from typing import Literal

import numpy as np

from petvol.core import Doubles, Unit
from petvol.core.formatting import format_value
from petvol.evaluation.outputs import Rows
from petvol.evaluation.statistics import grouped
from petvol.studies.readers.reliability import Reliability, reliability
from petvol.studies.readers.retests import Retests
from petvol.studies.readers.scan_reads import FIGURES, ReadFigures

_NUMBERED = re.compile(r"(.*\.)?\d+")
"""A lesion name that is only a number, and so may mean another lesion on another scan."""
_MISSING_REASONS = {
    ("readers", "total"): "as a read is missing",
    ("readers", "lesion"): "as only some readers drew it",
    ("retest", "total"): "as a scan or read is missing",
    ("retest", "lesion"): "as it is not named and drawn on both scans",
}

_Subject = tuple[ReadFigures | None, ...]


@dataclass(frozen=True)
class PairedFigures:
    between: Literal["readers", "retest"]
    readers: tuple[str, ...]
    level: Literal["total", "lesion"]
    subjects: tuple[_Subject, ...]
    """For each scan or lesion: every reader's figures, or the test's and the retest's."""
    unit: Unit | None
    """The one kind of SUV in which uptake is compared."""

    @property
    def title(self) -> str:
        if self.between == "retest":
            return f"Retest against test, by {self.readers[0]}"
        return " against ".join(self.readers[::-1]) if self.is_pair else "All readers"

    @property
    def is_pair(self) -> bool:
        return len(self.readers) <= 2

    def unit_of(self, figure: str) -> str:
        suv = self.unit or "SUV"
        return {"volume_ml": "mL", "tlg": f"{suv} x mL"}.get(figure, suv)

    def values(self, figure: str) -> Doubles:
        """An array of subjects x reads, without the subjects that lack a value."""
        kept = (reads for reads in self.subjects if not self._why_not(reads, figure))
        rows = [[read.values[figure] for read in reads if read] for reads in kept]
        return np.array(rows, np.float64).reshape(-1, max(len(self.readers), 2))

    @cached_property
    def statistics(self) -> dict[str, Reliability]:
        found = {}
        for figure in FIGURES:
            own = reliability(self.values(figure))
            reasons = Counter(filter(None, (self._why_not(s, figure) for s in self.subjects)))
            notes = (f"Left out, {reason}: {count}." for reason, count in sorted(reasons.items()))
            found[figure] = replace(own, notes=(*notes, *own.notes))
        return found

    def summary(self) -> Rows:
        """The rows of agreement.csv, which end with the fields of `Reliability`.

        - `between`: `readers` or `retest`.
        - `comparison`: Who or what is compared, such as `CD against AB`.
        - `level`: `total` compares each scan's lesions taken together, and `lesion` compares them
          one by one.
        - `figure`, `unit`: `volume_ml`, `max`, `mean`, `peak` or `tlg`, and its unit.
        - `left_out`: The number of scans or lesions that could not be compared.
        """
        return [
            {"between": self.between, "comparison": self.title, "level": self.level}
            | {"figure": figure, "unit": str(self.unit_of(figure))}
            | {"left_out": len(self.subjects) - own.subjects}
            | asdict(own)
            | {"notes": " ".join(own.notes) or None}
            for figure, own in self.statistics.items()
        ]

    def conclusion(self) -> str:
        """How far a pair's volumes differ, in a sentence."""
        own = self.statistics["volume_ml"]
        if own.bias_percent is None:
            return f"{self.title}: there are too few lesions to tell how far the volumes differ."
        limits = _range(None, own.lower_percent, own.upper_percent, "{:+.1f}%")
        icc = "" if own.icc is None else f" The ICC is {own.icc:.3f} (n = {own.subjects})."
        empty = own.subjects - own.log_subjects
        return (
            f"{self.title}: the total volume differs by {own.bias_percent:+.1f}% on average, "
            f"with 95% limits of {limits}.{icc}"
        ) + f" The percentages leave out scans on which a read has no lesion ({empty})." * bool(
            empty
        )

    def table(self) -> Rows:
        rows = []
        for figure, own in self.statistics.items():
            row = {
                "Figure": f"{FIGURES[figure]}, {self.unit_of(figure)}",
                "n": own.subjects,
                "ICC (95% CI)": _range(own.icc, own.icc_low, own.icc_high, "{:.3f}"),
                "Bias (limits)": _range(own.bias, own.lower, own.upper),
                "Bias (limits), %": _range(
                    own.bias_percent, own.lower_percent, own.upper_percent, "{:+.1f}"
                ),
                "wCV, %": _range(own.wcv_percent, None, None, "{:.1f}"),
                "RC, %": _range(None, own.rc_down_percent, own.rc_up_percent, "{:+.1f}"),
            }
            rows.append({k: v for k, v in row.items() if self.is_pair or "Bias" not in k})
        return rows

    def notes(self) -> list[str]:
        """The distinct notes, each with the figures that it applies to."""
        noted = ((note, FIGURES[f]) for f, own in self.statistics.items() for note in own.notes)
        return [
            note if len(own) == len(FIGURES) else f"{note[:-1]} ({', '.join(f for _, f in own)})."
            for note, own in grouped(noted, lambda pair: pair[0]).items()
        ]

    def _why_not(self, subject: _Subject, figure: str) -> str | None:
        reads = list(filter(None, subject))
        if len(reads) < len(subject):
            return _MISSING_REASONS[self.between, self.level]
        if figure != "volume_ml" and any(read.unit != self.unit for read in reads):
            return f"as the scan is not in {self.unit or 'SUV'}"
        if any(read.values[figure] is None for read in reads):
            return "as a read has no lesion"
        return None


def between_readers(
    measured: Sequence[ReadFigures], readers: Sequence[str]
) -> Iterator[PairedFigures]:
    """Compare every pair of readers, and all readers together if there are more than two."""
    unit, by_key = _usual_suv(measured), {(m.scan, m.lesion, m.reader): m for m in measured}
    keys = dict.fromkeys(key[:2] for key in by_key)
    for group in (*[tuple(readers)] * (len(readers) > 2), *combinations(readers, 2)):
        rows = {key: tuple(by_key.get((*key, reader)) for reader in group) for key in keys}
        totals = {scan: row for (scan, lesion), row in rows.items() if not lesion and any(row)}
        lesions = (
            row for (scan, lesion), row in rows.items() if lesion and any(row) and all(totals[scan])
        )
        yield PairedFigures("readers", group, "total", tuple(totals.values()), unit)
        yield PairedFigures("readers", group, "lesion", tuple(lesions), unit)


def between_scans(
    measured: Sequence[ReadFigures], readers: Sequence[str], retests: Retests
) -> Iterator[PairedFigures]:
    """For each reader: the totals, and the lesions too if a table has given them names."""
    unit, by_read = _usual_suv(measured), grouped(measured, attrgetter("scan", "reader"))
    for reader in readers:
        totals: list[_Subject] = []
        lesions: list[_Subject] = []
        for pair in retests.values():
            test, retest = ({m.lesion: m for m in by_read.get((s, reader), ())} for s in pair)
            totals.append((test.get(None), retest.get(None)))
            lesions += [
                (None, None) if _NUMBERED.fullmatch(name) else (test.get(name), retest.get(name))
                for name in filter(None, test | retest)
            ]
        yield PairedFigures("retest", (reader,), "total", tuple(totals), unit)
        if any(map(any, lesions)):
            yield PairedFigures("retest", (reader,), "lesion", tuple(lesions), unit)


def _usual_suv(measured: Sequence[ReadFigures]) -> Unit | None:
    """The commonest kind of SUV. Uptake is compared in this unit only, as scales differ."""
    scans = Counter(m.unit for m in measured if m.unit.is_suv and not m.lesion)
    return max(sorted(scans), key=scans.__getitem__, default=None)


def _range(middle: float | None, low: float | None, high: float | None, form: str = "") -> str:
    texts = [
        "" if value is None else form.format(value) or format_value(value, 3)
        for value in (middle, low, high)
    ]
    span = texts[1] and f"{texts[1]} to {texts[2]}"
    return f"{texts[0]} ({span})" if texts[0] and span else texts[0] or span or "-"
