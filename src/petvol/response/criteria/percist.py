"""PERCIST 1.0 (Wahl et al. 2009; O, Lodge and Wahl 2016)."""

from petvol.lesions.reference_regions import NOT_FOR_PSMA
from petvol.response.measurements import (
    NOT_EVALUABLE,
    Assessment,
    Measurements,
    listed,
    not_evaluable,
    out_of_view,
    reaches,
)

_MIN_CHANGE, _MIN_SUL_CHANGE, _TLG_PROGRESSION = 0.3, 0.8, 0.75
_NO_DECLINE = 0.9
"""Above this fraction of its earlier value, SULpeak has not declined by more than its noise."""


def percist(measured: Measurements) -> Assessment:
    """A response is measured from the baseline, and progression from the lowest value since."""
    if measured.is_psma:
        return NOT_EVALUABLE, NOT_FOR_PSMA
    if causes := (*measured.obstacles, *measured.percist_obstacles):
        return not_evaluable(causes)
    first, peak = measured.before.sul_peak or 0, measured.after.sul_peak or 0
    if first < (threshold := measured.before.threshold or 0):
        peaks = f"SULpeak {first:.2f} is below the threshold of {threshold:.2f}"
        return NOT_EVALUABLE, f"Not measurable at baseline: {peaks}."
    if progression := _progression(measured):
        return "PMD", progression
    if measured.unseen:
        return out_of_view(measured)
    if not measured.after.remaining:
        return (
            "CMR",
            "No lesion stands out from its surroundings, or is clearly above the reference region.",
        )
    change = _change(first, peak)
    if peak < first and _is_significant(first, peak):
        if not measured.risen:
            return "PMR", f"{change}."
        change += f", but {listed(measured.risen)} rose by over 30%"
    else:
        change += ", and a change must reach both 30% and 0.8 SUL"
    earlier = [row["percist"] for row in measured.evaluated("percist")]
    if earlier and earlier[-1] in ("CMR", "PMR") and "PMD" not in earlier:
        return "PMR", f"{change}. The earlier response stands, since there is no progression."
    return "SMD", f"{change}."


def _progression(measured: Measurements) -> str | None:
    before, after = measured.before, measured.after
    if measured.new:
        return f"There is new disease: {listed(measured.new)}."
    if not after.remaining:
        return None
    nadir, peak = measured.lowest("percist", "sul_peak"), after.sul_peak or 0
    if peak > nadir and _is_significant(nadir, peak):
        since = "" if nadir == before.sul_peak else f" from its nadir of {nadir:.2f}"
        return f"{_change(nadir, peak)}{since}."
    # The TLG of disease that is too faint to measure is near 0, and would multiply by chance.
    visits = [
        (row["percist_tlg_to"], row["sul_peak_to"])
        for row in measured.evaluated("percist")
        if row.get("percist_tlg_to") and row["sul_peak_to"] >= (before.threshold or 0)
    ]
    tlg, peak_then = min([(before.percist_tlg or 0, before.sul_peak or 0), *visits])
    growth = (after.percist_tlg or 0) / tlg - 1 if tlg else 0
    if reaches(growth, _TLG_PROGRESSION) and reaches(peak, _NO_DECLINE * peak_then):
        since = "" if tlg == before.percist_tlg else " from its nadir"
        return f"TLG changed by {growth:+.0%}{since}, with no decline in SULpeak."
    return None


def has_risen(before: float, after: float) -> bool:
    """Whether one lesion's SULpeak is up by over 30%."""
    return not reaches(_MIN_CHANGE * before, after - before)


def _is_significant(before: float, after: float) -> bool:
    return reaches(abs(after - before), max(_MIN_CHANGE * before, _MIN_SUL_CHANGE))


def _change(before: float, after: float) -> str:
    relative = f"{after / before - 1:+.0%} and " if before else ""
    return f"SULpeak changed by {relative}{after - before:+.2f}"
