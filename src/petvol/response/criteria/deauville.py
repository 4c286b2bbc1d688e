"""The Deauville five-point scale. The score is only a suggestion, since the scale is visual."""

from petvol.lesions.reference_regions import NOT_FOR_PSMA
from petvol.response.measurements import Measurements

_MARKEDLY_ABOVE_LIVER = 2.0  # times the liver's mean


def deauville(measured: Measurements) -> tuple[str | None, str]:
    """The follow-up's score, or None if it cannot be scored, and the reason."""
    if measured.is_psma:
        return None, NOT_FOR_PSMA
    peak, later = measured.residual_sul_peak, measured.sul[1]
    if peak is None or not (later.liver and later.liver.mean):
        return None, "The score needs the liver's SUL and the SULpeak of every lesion."
    visible, new = any(track.after.visible for track in measured.tracks), bool(measured.new)
    blood_pool = later.aorta.mean if later.aorta else None
    return deauville_score(peak, later.liver.mean, blood_pool, visible=visible, new=new)


def deauville_score(
    peak: float, liver: float, blood_pool: float | None, *, visible: bool, new: bool
) -> tuple[str, str]:
    if new or (visible and peak >= _MARKEDLY_ABOVE_LIVER * liver):
        return "5", "There is a new lesion, or uptake of at least twice the liver's."
    if not visible:
        return "1", "No uptake stands out from its surroundings."
    if peak > liver:
        return "4", "Uptake is above the liver's."
    if blood_pool is None:
        return "2 or 3", "Uptake is at most the liver's, and the blood pool is not measured."
    if peak <= blood_pool:
        return "2", "Uptake is at most the blood pool's."
    return "3", "Uptake is between the blood pool's and the liver's."
