"""Quality control flags: the reasons why a person should check a scan's results."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import groupby

from petvol.cohort.manifest.lesion_columns import in_manifest_terms
from petvol.core.errors import Message, advice
from petvol.core.units import Unit
from petvol.lesions.record import FROM_FILE, LesionRecord
from petvol.pipeline import Result

LOW_CONTRAST = 2.0
FEW_VOXELS = 10
PLAUSIBLE_MAX_SUV = (0.3, 250.0)
DISAGREEMENT = 2.0
"""The ratio of the largest method's volume to the smallest's."""
WIDE_INTERVAL = 0.75
"""The 90% interval's width, as a share of the volume."""

_MAX_LESIONS_LISTED = 6


class Concern(IntEnum):
    """The severity of a flag, the most serious first."""

    FAILED = 0
    REFUSED = 1
    DOUBTFUL = 2
    NOTED = 3


QcFlag = tuple[int, str]
"""A `Concern`, and a sentence."""


def qc_flags(result: Result) -> list[QcFlag]:
    found: list[QcFlag] = list(_of_scan(result))
    lesions: dict[QcFlag, dict[int, None]] = {}
    for number, group in groupby(result.records, lambda record: record.number):
        records = list(group)
        own = [flag for record in records for flag in _of_lesion(record)]
        volumes = [record.mask.voxels for record in records if record.mask]
        if volumes and max(volumes) > DISAGREEMENT * min(volumes):
            own.append((Concern.DOUBTFUL, "the methods' volumes differ more than twofold."))
        for flag in own:
            lesions.setdefault(flag, {})[number] = None
    found += [(level, Message(f"{_name(list(ns))}:", why)) for (level, why), ns in lesions.items()]
    return [(concern, in_manifest_terms(text)) for concern, text in found]


def urgency(flags: Sequence[QcFlag]) -> list[int]:
    """A key that sorts scans by their most serious flag, then by the next."""
    return [*sorted(concern for concern, _ in flags), len(Concern)]


def _name(numbers: list[int]) -> str:
    if len(numbers) > _MAX_LESIONS_LISTED:
        return f"{len(numbers)} lesions"
    return f"Lesion{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"


def _of_scan(result: Result) -> Iterator[QcFlag]:
    if not result.image.unit.is_suv:
        yield Concern.DOUBTFUL, Message("Not in SUV.", result.image.source.no_suv_reason)
    low, high = PLAUSIBLE_MAX_SUV
    maxima = [f.figures.max for f in result.records if f.figures and f.figures.max is not None]
    if result.image.unit == Unit.SUV_BW and maxima and not low <= max(maxima) <= high:
        yield Concern.DOUBTFUL, f"SUVmax is {max(maxima):.3g}. Check the unit, weight and dose."
    if result.lapse:
        yield Concern.REFUSED, result.lapse
    elif result.whole_body and not result.whole_body.reviewed:
        yield Concern.DOUBTFUL, "Not reviewed: the candidate volume may hold normal uptake."
    if result.whole_body and result.whole_body.reviewed:
        kept = dict.fromkeys(record.organ for record in result.records if record.normal)
        yield from (
            (Concern.DOUBTFUL, f"The total includes a region labelled as normal uptake ({organ}).")
            for organ in kept
        )
    if result.tracer and result.tracer.name == "PSMA" and not result.image.source.tracer.is_psma:
        yield (
            Concern.DOUBTFUL,
            Message(result.tracer.reason, advice("Check which tracer was used, and give $tracer.")),
        )
    if result.percist.no_liver_reason and not result.percist.aorta:
        yield Concern.NOTED, f"No liver reference. {result.percist.no_liver_reason}"
    yield from ((Concern.NOTED, text) for text in result.image.source.assumptions)
    yield from ((Concern.NOTED, text) for text in result.left_out)


def _of_lesion(record: LesionRecord) -> Iterator[QcFlag]:
    mask, figures, estimate = record.mask, record.figures, record.lesion.estimate
    if record.refusal or not figures:
        yield Concern.REFUSED, Message("refused.", record.refusal)
        return
    concern = Concern.NOTED if mask and not record.lesion.ambiguous else Concern.DOUBTFUL
    yield from ((concern, Message(note).in_lower_case()) for note in record.notes)
    if not mask:
        return
    spans = zip(mask.window, mask.grid.shape, strict=True)
    if not record.organ and any(span.start == 0 or span.stop == size for span, size in spans):
        yield Concern.DOUBTFUL, "cut by the image's edge."
    if figures.contrast is not None and figures.contrast < LOW_CONTRAST:
        yield Concern.DOUBTFUL, f"contrast below {LOW_CONTRAST:g}."
    if estimate and estimate.high_ml - estimate.low_ml > WIDE_INTERVAL * estimate.volume_ml:
        yield Concern.DOUBTFUL, "the 90% interval of its volume is wide."
    if mask.voxels < FEW_VOXELS and record.method != FROM_FILE:
        yield Concern.NOTED, f"fewer than {FEW_VOXELS} voxels."
