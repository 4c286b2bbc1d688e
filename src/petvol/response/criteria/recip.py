"""RECIP 1.0, for PSMA (Gafita et al. 2022)."""

from petvol.response.measurements import (
    Assessment,
    Measurements,
    listed,
    not_evaluable,
    out_of_view,
    reaches,
)

_RESPONSE, _PROGRESSION = 0.3, 0.2  # of the baseline's tumour volume


def recip(measured: Measurements) -> Assessment:
    """The category by the change in total tumour volume from baseline, and by new lesions."""
    if not measured.is_psma:
        return None, "RECIP is defined for PSMA only."
    if measured.obstacles:
        return not_evaluable(measured.obstacles)
    change = measured.after.tumour_ml / measured.before.tumour_ml - 1
    new = f"There is new disease: {listed(measured.new)}." if measured.new else "No lesion is new."
    reason = f"Tumour volume changed by {change:+.0%}. {new}"
    if measured.new and reaches(change, _PROGRESSION):
        return "PD", reason
    if measured.unseen:
        return out_of_view(measured)
    if not (measured.new or measured.after.remaining):
        return "CR", "No lesion stands out from its surroundings."
    return "PR" if reaches(-change, _RESPONSE) and not measured.new else "SD", reason
