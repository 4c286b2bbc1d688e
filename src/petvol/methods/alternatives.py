"""The other lesions that a click could mean, and whether they leave it in doubt."""

from collections.abc import Sequence
from dataclasses import replace

from petvol.core import Lesion, Mask
from petvol.measurement.agreement import count_overlap

LIKELY = 0.03
"""The least likelihood of an alternative."""
MOST = 3
_SAME_DICE, _VERY_DIFFERENT_DICE = 0.85, 0.65
_NEARLY_AS_LIKELY = 0.4  # of the lesion's own likelihood


def with_alternatives(lesion: Lesion, others: Sequence[Lesion], *, settled: bool) -> Lesion:
    """`lesion` with those of `others` that differ from it and from each other.

    Unless the user has `settled` which is meant, a close rival makes it ambiguous, and its
    interval then spans both.
    """
    kept = [lesion]
    for other in others:
        if other.mask and all(differ(other.mask, each.mask) for each in kept):
            kept.append(other)
    lesion = replace(lesion, alternatives=tuple(kept[1 : 1 + MOST]))
    rivals = [
        other
        for other in lesion.alternatives
        if (other.likelihood or 0) >= _NEARLY_AS_LIKELY * (lesion.likelihood or 0)
        and count_overlap(lesion.mask, other.mask).dice < _VERY_DIFFERENT_DICE
    ]
    if settled or not rivals:
        return lesion
    volumes = " or ".join(f"{rival.mask.volume_ml:.3g}" for rival in rivals)
    note = f"Ambiguous: a very different outline, of {volumes} mL, is nearly as likely."
    if estimate := lesion.estimate:
        ends = [estimate.low_ml, estimate.high_ml]
        for rival in rivals:
            other_ml = rival.mask.volume_ml
            ends += (
                [rival.estimate.low_ml, rival.estimate.high_ml] if rival.estimate else [other_ml]
            )
        estimate = replace(estimate, low_ml=min(ends), high_ml=max(ends))
    return replace(lesion, estimate=estimate, ambiguous=True, notes=(note, *lesion.notes))


def differ(mask: Mask, other: Mask) -> bool:
    """Whether they outline different things, and not one thing with different edges."""
    return count_overlap(other, mask).dice < _SAME_DICE
