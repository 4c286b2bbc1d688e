"""Lesions by their labels."""

from collections.abc import Sequence

from petvol.core import Image, Lesion, Mask
from petvol.pipeline.finding import Finding


def by_number(image: Image, findings: Sequence[Finding]) -> list[Lesion]:
    """Lesions 1 to n, with an empty one for each number that is not in use."""
    lesions = {finding.number: finding.lesion for finding in findings}
    nothing = Lesion(Mask.empty(image.grid))
    return [lesions.get(number, nothing) for number in range(1, max(lesions, default=0) + 1)]
