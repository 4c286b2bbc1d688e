"""Two small plots as SVG. A cohort has thousands, which Matplotlib would take minutes over."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from markupsafe import Markup

from petvol import report
from petvol.report.pictures import round_up
from petvol.response import CRITERIA, NOT_EVALUABLE

_COLOURS = ("#0b5cad", "#4fa3e0", "#97a4b2", "#c0392b")  # from complete response to progression
_PERCIST_PERCENT = (30, -30)
_LABEL_LENGTH = 10
_CHANGES = {
    "percist": "sul_peak_change_percent",
    "lugano": "suv_max_change_percent",
    "recip": "tumour_ml_change_percent",
}


def time_plot(title: str, names: Sequence[str], values: Sequence[float | None]) -> Markup | None:
    """One figure at each of a patient's visits."""
    known = [(n, value) for n, value in enumerate(values) if value is not None]
    if not known:
        return None
    top = round_up(max(value for _, value in known))
    template = "cohort/templates/time-plot.svg"
    return Markup(report.render(template, title=title, names=names, points=known, top=top))


def waterfall_bar(
    responses: Sequence[Mapping[str, Any]], overall: Mapping[str, Any], page: str
) -> dict[str, Any] | None:
    """A patient's best change, in the figure that the criteria judge by, and best response."""
    column = _CHANGES[overall["criteria"]]
    own = (row for row in responses if row.get("reader") == overall["reader"])
    changes = [(row[column], row["to"]) for row in own if row.get(column) is not None]
    if not changes or overall["best_response"] == NOT_EVALUABLE:
        return None
    change, visit = min(changes)
    return {
        **overall,
        "category": overall["best_response"],
        "change": change,
        "to": visit,
        "page": page,
        "label": _label(overall["patient"]),
    }


def _label(patient: str) -> str:
    """A long name is cut at its start, which a trial's patients tend to share."""
    return patient if len(patient) <= _LABEL_LENGTH else f"…{patient[1 - _LABEL_LENGTH :]}"


def waterfall(bars: Sequence[Mapping[str, Any]]) -> Markup | None:
    """The patients' bars, from the worst change to the best."""
    if not bars:
        return None
    ordered = sorted(bars, key=lambda bar: -bar["change"])
    top = 50 * min(math.ceil(max(ordered[0]["change"], 50) / 50), 3)
    colours: dict[str, str] = {}
    for name in (criteria := dict.fromkeys(bar["criteria"] for bar in bars)):
        colours.update(zip(CRITERIA[name].categories, _COLOURS, strict=True))
    thresholds = _PERCIST_PERCENT if [*criteria] == ["percist"] else ()
    template = "cohort/templates/waterfall.svg"
    return Markup(
        report.render(template, bars=ordered, top=top, colours=colours, thresholds=thresholds)
    )
