"""The reads of one scan, reduced to their figures, their overlaps and their consensus."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from petvol.core import Grid, Mask, PetvolError, Source, Unit
from petvol.measurement import count_overlap, measure, total_burden
from petvol.measurement.figures import Figures
from petvol.pipeline.reads import Read
from petvol.studies.readers.matching import Match, by_overlap, majority

FIGURES = {"volume_ml": "Volume", "max": "Max", "mean": "Mean", "peak": "Peak", "tlg": "TLG"}

Values = Mapping[str, float | None]
"""A value for each key of `FIGURES`."""


@dataclass(frozen=True)
class ReadFigures:
    """One reader's figures for a lesion, or for all the lesions of a scan together."""

    scan: str
    patient: str
    time_point: str | None
    reader: str
    lesion: str | None
    """`None` for the total."""
    names: str
    """The reader's own names for the lesion's parts."""
    unit: Unit
    values: Values


@dataclass(frozen=True)
class Dice:
    scan: str
    """The scan's ID."""
    lesion: str | None
    """The lesion. It is empty in the row of the whole scan."""
    first: str
    """The first reader."""
    second: str
    """The second reader."""
    dice: float | None
    """Their Dice. If only one of them drew anything, it is 0 for a scan and undefined for a lesion.
    """
    only: str | None
    """The one of the two who drew it, if the other did not."""
    note: str | None
    """Why there is no overlap to measure, if there is none."""


@dataclass(frozen=True)
class Consensus:
    lesion: str
    drawn_by: tuple[str, ...]
    missed_by: tuple[str, ...]
    mask: Mask
    values: Values


@dataclass(frozen=True)
class ScanComparison:
    """One scan's reads, compared, without the image. Dice and consensus need two readers."""

    scan: str
    grid: Grid
    measured: tuple[ReadFigures, ...]
    dice: tuple[Dice, ...]
    consensus: tuple[Consensus, ...] | None
    source: Source
    """The scan's patient and tracer only, for checking that a retest is comparable."""


def compare_reads(
    reads: Sequence[Read], matching: Callable[[Sequence[Read]], dict[str, Match]] = by_overlap
) -> ScanComparison:
    scan, image, readers = reads[0].scan, reads[0].image, [read.reader for read in reads]
    if len(set(readers)) < len(readers):
        raise PetvolError(
            f"Scan {scan} is read by {', '.join(readers)}. Give only one read by each reader."
        )
    for read in reads:
        for grid in (read.image.grid, *(mask.grid for mask in read.masks.values())):
            if not image.grid.matches(grid):
                raise PetvolError(
                    f"{read.reader}'s read of scan {scan} is on another grid ({grid}) than "
                    f"the scan ({image.grid}). Resample it first."
                )

    matches, measured = matching(reads), []
    drawn: dict[str | None, dict[str, Mask]] = {lesion: {} for lesion in (None, *matches)}
    for read in reads:
        who, unit, parts = (scan, read.patient, read.time_point, read.reader), read.image.unit, []
        for lesion, match in matches.items():
            if names := match.get(read.reader):
                mask = Mask.union((read.masks[name] for name in names), image.grid)
                drawn[lesion][read.reader] = mask
                values = _values(measure(read.image, mask))
                parts.append(ReadFigures(*who, lesion, " + ".join(names), unit, values))
        if whole := Mask.union(read.masks.values(), image.grid):
            drawn[None][read.reader] = whole
        measured += [ReadFigures(*who, None, "", unit, _total(read, parts)), *parts]

    dice = (
        _dice(scan, lesion, pair, masks)
        for lesion, masks in drawn.items()
        for pair in combinations(readers, 2)
        if lesion is None or masks.keys() & pair
    )
    consensus = (_consensus(lesion, drawn[lesion], reads) for lesion in matches)
    agreed = tuple(consensus) if len(reads) > 1 else None
    source = Source(identity=image.source.identity, tracer=image.source.tracer)
    return ScanComparison(scan, image.grid, tuple(measured), tuple(dice), agreed, source)


def _values(figures: Figures) -> Values:
    return {name: getattr(figures, name) for name in FIGURES}


def _total(read: Read, lesions: Sequence[ReadFigures]) -> Values:
    """The figures of all lesions together. With none, volume and TLG are 0 and the rest `None`."""
    burden = total_burden(read.image, list(read.masks.values()))
    hottest = {
        name: max((v for each in lesions if (v := each.values[name]) is not None), default=None)
        for name in ("max", "peak")
    }
    mean = burden.tlg / burden.volume_ml if lesions else None
    values = hottest | {"volume_ml": burden.volume_ml, "mean": mean, "tlg": burden.tlg}
    return {name: values[name] for name in FIGURES}


def _dice(scan: str, lesion: str | None, pair: tuple[str, str], masks: Mapping[str, Mask]) -> Dice:
    """Two readers' Dice. If only one drew, it is 0 for a whole scan and `None` for a lesion."""
    match [reader for reader in pair if reader in masks]:
        case []:
            return Dice(scan, lesion, *pair, None, None, "Neither drew a lesion.")
        case [only]:
            return Dice(scan, lesion, *pair, None if lesion else 0.0, only, "Only one drew it.")
    return Dice(scan, lesion, *pair, count_overlap(*(masks[r] for r in pair)).dice, None, None)


def _consensus(lesion: str, masks: Mapping[str, Mask], reads: Sequence[Read]) -> Consensus:
    image = reads[0].image
    mask = majority(masks.values(), len(reads), image.grid)
    missed = tuple(read.reader for read in reads if read.reader not in masks)
    return Consensus(lesion, tuple(masks), missed, mask, _values(measure(image, mask)))
