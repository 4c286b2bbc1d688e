"""The Lugano classification for FDG-avid lymphoma (Cheson et al. 2014)."""

from petvol.response.measurements import (
    NOT_EVALUABLE,
    Assessment,
    Measurements,
    listed,
    not_evaluable,
    out_of_view,
    reaches,
)

_CLEAR_CHANGE = 0.3
"""Lugano leaves "less" and "more" uptake to the reader. This change in SUVmax suggests them."""
_AGAINST_LIVER = 0.15
"""The ratio to the liver must change too, or else only the image's brightness has."""


def lugano(measured: Measurements) -> Assessment:
    """The category by the follow-up's Deauville score, and then by the change in SUVmax."""
    if measured.is_psma:
        return None, "Lugano's categories are defined for FDG, and do not apply to PSMA."
    if measured.obstacles:
        return not_evaluable(measured.obstacles)
    if measured.new:
        return "PMD", f"There is new disease: {listed(measured.new)}."
    category, reason = _by_uptake(measured)
    return out_of_view(measured) if measured.unseen and category != "PMD" else (category, reason)


def _by_uptake(measured: Measurements) -> Assessment:
    if not measured.deauville:
        return NOT_EVALUABLE, "The follow-up has no Deauville score."
    score = f"Deauville {measured.deauville}"
    if measured.deauville not in ("4", "5"):
        return "CMR", f"{score}, and no new lesion."
    if any(row["lugano"] == "CMR" for row in measured.evaluated("lugano")):
        return "PMD", f"{score} after a complete response."
    first, now = measured.before.suv_max, measured.after.suv_max
    if not (first and now and measured.same_suv):
        return NOT_EVALUABLE, f"{score}, but the scans' SUVmax cannot be compared."
    nadir, ratio = measured.lowest("lugano", "suv_max"), measured.after.lesion_to_liver
    at_baseline = measured.before.lesion_to_liver
    ratios = [at_baseline, *(row.get("lesion_to_liver") for row in measured.evaluated("lugano"))]
    higher = not (ratio and at_baseline) or ratio > (1 + _AGAINST_LIVER) * min(filter(None, ratios))
    lower = not (ratio and at_baseline) or ratio < (1 - _AGAINST_LIVER) * at_baseline
    if higher and reaches(now, (1 + _CLEAR_CHANGE) * nadir):
        since = "" if nadir == first else "its nadir of "
        return "PMD", f"{score}, and SUVmax rose from {since}{nadir:.2f} to {now:.2f}."
    change = f"{score}, and SUVmax changed by {now / first - 1:+.0%}"
    if lower and reaches((1 - _CLEAR_CHANGE) * first, now):
        return "PMR", f"{change}."
    return (
        "NMR",
        f"{change}. A change counts only if it reaches 30%, and the ratio to the liver also "
        "changes by 15%.",
    )
