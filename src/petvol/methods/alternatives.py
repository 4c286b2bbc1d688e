"""The other lesions that a click could mean, and whether they make it ambiguous."""

from collections.abc import Sequence
from dataclasses import replace

from petvol.core import Lesion, Mask
from petvol.measurement.agreement import count_overlap

MIN_LIKELIHOOD = 0.03
MAX_ALTERNATIVES = 3
_SAME_DICE, _VERY_DIFFERENT_DICE = 0.85, 0.65
_NEARLY_AS_LIKELY = 0.4  # of the lesion's own likelihood


def with_alternatives(lesion: Lesion, others: Sequence[Lesion], *, settled: bool) -> Lesion:
    """`lesion`, with those `others` that differ from it and from each other as its alternatives.

    A very different alternative that is nearly as likely makes the lesion ambiguous, unless the
    user has `settled` the choice. The volume's interval then spans both.
    """
    kept = [lesion]
    for other in others:
        if other.mask and all(are_different_lesions(other.mask, each.mask) for each in kept):
            kept.append(other)
    lesion = replace(lesion, alternatives=tuple(kept[1 : 1 + MAX_ALTERNATIVES]))
    rivals = [
        other
        for other in lesion.alternatives
        if (other.likelihood or 0) >= _NEARLY_AS_LIKELY * (lesion.likelihood or 0)
        and count_overlap(lesion.mask, other.mask).dice < _VERY_DIFFERENT_DICE
    ]
    if settled or not rivals:
        return lesion
    volumes = " or ".join(f"{rival.mask.volume_ml:.3g}" for rival in rivals)
    note = f"Ambiguous: a very different contour, of {volumes} mL, is nearly as likely."
    if estimate := lesion.estimate:
        ends = [estimate.low_ml, estimate.high_ml]
        for rival in rivals:
            own = rival.estimate
            ends += [own.low_ml, own.high_ml] if own else [rival.mask.volume_ml]
        estimate = replace(estimate, low_ml=min(ends), high_ml=max(ends))
    return replace(lesion, estimate=estimate, ambiguous=True, notes=(note, *lesion.notes))


def are_different_lesions(mask: Mask, other: Mask) -> bool:
    """Whether two masks outline different lesions, rather than one lesion with different edges."""
    return count_overlap(other, mask).dice < _SAME_DICE
