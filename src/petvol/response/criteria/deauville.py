"""The Deauville five-point scale. The score is only a suggestion, since the scale is visual."""

from petvol.response.measurements import Assessment, ScanMeasurements, reaches

DEAUVILLE_SCORES = ("1", "2", "3", "4", "5")
_MARKEDLY_ABOVE_LIVER = 2.0  # times the liver's mean


def deauville(scan: ScanMeasurements, *, new: bool = False) -> Assessment:
    """One scan's score, or None if it cannot be scored, and the reason."""
    if new:
        return "5", "There is a new lesion."
    if not scan.remaining:
        return "1", "No uptake stands out from its surroundings."
    if scan.lesion_to_liver is None:
        return None, "The score needs the liver's reference sphere."
    liver = f"The hottest lesion's peak is {scan.lesion_to_liver:.2f} times the liver's mean"
    if not reaches(1, scan.lesion_to_liver):
        return "5" if reaches(scan.lesion_to_liver, _MARKEDLY_ABOVE_LIVER) else "4", f"{liver}."
    if scan.lesion_to_blood_pool is None:
        return "2 or 3", f"{liver}, and the blood pool is not measured."
    score = "2" if reaches(1, scan.lesion_to_blood_pool) else "3"
    return score, f"{liver}, and {scan.lesion_to_blood_pool:.2f} times the blood pool's."
