"""Agreement: how far readers differ on a scan, and a scan differs from its retest."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from itertools import groupby
from operator import attrgetter, itemgetter

from petvol import io, report
from petvol.core import PetvolError, Source
from petvol.core.errors import advice
from petvol.core.formatting import format_value
from petvol.evaluation.outputs import Files, Rows, StudyRecord, failures_csv, write_results
from petvol.evaluation.statistics import MeanSd, grouped, mean_sd
from petvol.pipeline.reads import Read
from petvol.storage.files import StrPath
from petvol.studies.readers.bland_altman import bland_altman
from petvol.studies.readers.paired_figures import PairedFigures, between_readers, between_scans
from petvol.studies.readers.retests import Retests, Visit, paired, require_two
from petvol.studies.readers.scan_reads import ScanComparison, compare_reads


@dataclass(frozen=True)
class AgreementStudy:
    """What `agreement` finds. Its rows are those of the tables that `write` makes."""

    TABLES = ("agreement.csv", "pairs.csv", "reads.csv", "dice.csv", "consensus.csv")
    PARTS = (*TABLES, "consensus/*.nii.gz")
    FILES = ("report.html", "result.json", "failures.csv", *PARTS)

    scans: tuple[ScanComparison, ...]
    readers: tuple[str, ...]
    """The readers who are compared with each other."""
    retests: Retests
    methods: tuple[str, ...] = ()
    """The methods, each of which is compared only between test and retest."""

    def __post_init__(self) -> None:
        sources: dict[str | None, Source] = {each.scan: each.source for each in self.scans}
        for patient, pair in self.retests.items():
            test, retest = (sources.get(scan, Source()) for scan in pair)
            if reason := test.why_not_comparable(retest):
                raise PetvolError(f"The test and retest of {patient} are not compared.", reason)

    @cached_property
    def comparisons(self) -> list[PairedFigures]:
        measured = [each for scan in self.scans for each in scan.measured]
        retested = (*self.readers, *self.methods) if self.retests else ()
        return [
            *between_readers(measured, self.readers),
            *between_scans(measured, retested, self.retests),
        ]

    def summary(self) -> Rows:
        """A row for each comparison, level and figure, with its ICC, limits, CV and coefficient."""
        return [row for comparison in self.comparisons for row in comparison.summary()]

    def pairs(self) -> Rows:
        """A row for each two readers and level.

        - `first`, `second`: The two readers.
        - `level`: `total` for whole scans, or `lesion`.
        - `both`, `only_first`, `only_second`, `neither`: The number of scans or lesions that both
          drew, that only one drew, and that neither drew.
        - `dice_mean`, `dice_sd`: The mean and SD of their Dice.
        """
        every = (each for scan in self.scans for each in scan.dice)
        return [
            {"first": first, "second": second, "level": "lesion" if of_lesions else "total"}
            | {
                "both": sum(each.dice is not None and not each.only for each in group),
                "only_first": sum(each.only == first for each in group),
                "only_second": sum(each.only == second for each in group),
                "neither": sum(each.dice is None and not each.only for each in group),
                "dice_mean": (dice := mean_sd(each.dice for each in group)).mean,
                "dice_sd": dice.sd,
            }
            for (first, second, of_lesions), group in grouped(
                every, lambda each: (each.first, each.second, bool(each.lesion))
            ).items()
        ]

    def reads(self) -> Rows:
        """A row for each read's total, and for each of its lesions.

        - `scan`, `patient`, `time_point`: The scan's labels.
        - `reader`: The reader or the method.
        - `lesion`: The lesion. It is empty in the row of the scan's total.
        - `names`: The reader's own names for the lesion's parts.
        - `volume_ml`, `max`, `mean`, `peak`, `tlg`, `unit`: The figures, and the unit of uptake. A
          total has the highest `max` and `peak` of its lesions.
        """
        return [
            {k: v for k, v in vars(each).items() if k != "values"} | dict(each.values)
            for scan in self.scans
            for each in scan.measured
        ]

    def consensus(self) -> Rows:
        """A row for each lesion.

        - `scan`, `lesion`: The scan's ID and the lesion.
        - `file`, `label`: The label map that holds the consensus contour, and its label there.
        - `drawn_by`, `missed_by`: The readers who drew the lesion, and those who did not.
        - `volume_ml`, `max`, `mean`, `peak`, `tlg`: The figures of the consensus contour.
        - `note`: Why that contour is empty, if it is.
        """
        return [
            {"scan": scan.scan, "lesion": each.lesion, "file": _mask_file(scan), "label": label}
            | {"drawn_by": ", ".join(each.drawn_by), "missed_by": ", ".join(each.missed_by)}
            | dict(each.values)
            | {
                "note": None
                if each.mask
                else "No voxel was drawn by more than half of the readers."
            }
            for scan in self.scans
            for label, each in enumerate(scan.consensus or (), 1)
        ]

    def pair_table(self) -> Rows:
        return [
            {
                "First": row["first"],
                "Second": row["second"],
                "Of": "lesions" if row["level"] == "lesion" else "scans",
                "Dice": MeanSd(row["dice_mean"], row["dice_sd"]).text(3),
                "Both drew": row["both"],
                "Only the first": row["only_first"],
                "Only the second": row["only_second"],
                "Neither": row["neither"] if row["level"] == "total" else "-",
            }
            for row in self.pairs()
        ]

    def conclusions(self) -> list[str]:
        """A sentence on the total volume for each pair of readers, and for each retest."""
        totals = (each for each in self.comparisons if each.is_pair and each.level == "total")
        return [each.conclusion() for each in totals if each.subjects]

    def scan_table(self) -> Rows:
        """Each scan with several reads, from the lowest Dice between two readers to the highest."""
        rows = []
        for scan in (each for each in self.scans if each.consensus is not None):
            totals = {each.reader: each.values for each in scan.measured if not each.lesion}
            dice = (each.dice for each in scan.dice if not each.lesion and each.dice is not None)
            lowest = min(dice, default=None)
            row = {"Scan": scan.scan, "Dice": "-" if lowest is None else f"{lowest:.3f}"}
            for reader in self.readers:
                row[f"{reader}, mL"] = format_value(totals.get(reader, {}).get("volume_ml"), 3)
            missed = sum(bool(each.missed_by) for each in scan.consensus or ())
            rows.append((lowest is None, lowest, row | {"Lesions not drawn by all": missed}))
        return [row for *_, row in sorted(rows, key=itemgetter(0, 1))]

    def figure(self, comparison: PairedFigures) -> bytes | None:
        """A comparison's Bland-Altman plots as SVG; `None` unless it is a pair with values."""
        drawn = comparison.is_pair and comparison.statistics["volume_ml"].subjects
        return bland_altman(comparison) if drawn else None

    def write(self, out: StrPath, *, overwrite: bool = False) -> None:
        """Write the tables, the consensus contours and report.html, whole or not at all."""
        scans = tuple(dict.fromkeys(scan.scan for scan in self.scans))
        settings = {"readers": self.readers, "retests": dict(self.retests)}
        record = StudyRecord("agreement", 0, scans, False, settings)
        files = failures_csv(()) | self.data_files()
        page = report.render("studies/templates/agreement.html", agreement=self)
        write_results(out, "study", self.FILES, asdict(record), files, page, overwrite)

    def data_files(self) -> Files:
        """The tables that have any rows, and the consensus contours."""
        dice = [asdict(each) for scan in self.scans for each in scan.dice]
        tables = (self.summary(), self.pairs(), self.reads(), dice, self.consensus())
        files: Files = {name: rows for name, rows in zip(self.TABLES, tables, strict=True) if rows}
        for scan in self.scans:
            if scan.consensus is not None:
                masks = [each.mask for each in scan.consensus]
                files[_mask_file(scan)] = partial(io.write_labels, masks, scan.grid)
        return files


def agreement(reads: Iterable[Read], *, retest: Sequence[str] | None = None) -> AgreementStudy:
    """Compare readers on each scan, by their totals and by lesions matched by overlap.

    Parameters
    ----------
    reads
        The reads of each scan must be consecutive. Only one scan is held in memory at a time.
    retest
        Two time points, the test's and the retest's. Each reader's totals on them are then
        compared too.

    Returns
    -------
    Agreement
        For volume, maximum, mean, peak and TLG. A statistic that is undefined is `None`, with a
        note. Uptake is compared only in SUV.

    Raises
    ------
    PetvolError
        If there is nothing to compare, a reader read a scan twice, a scan's reads are not
        consecutive or differ in grid, or no scan has a time point of `retest`.

    Examples
    --------
    >>> import petvol
    >>> from petvol import studies
    >>> image = petvol.read("scan")
    >>> def read(reader, suv):
    ...     masks = {"all": petvol.Mask.from_array(image.array > suv, image.grid)}
    ...     return studies.Read("a", "007", None, reader, masks, image)
    >>> study = studies.agreement([read("first", 4), read("second", 4.5)])
    >>> 0.8 < study.pairs()[0]["dice_mean"] < 1
    True
    >>> study.summary()[0]["notes"]
    'No statistics: they need 3 subjects.'
    """
    if retest is not None:
        require_two(retest)
    scans: dict[str, ScanComparison] = {}
    for scan, group in groupby(reads, attrgetter("scan")):
        if scan in scans:
            raise PetvolError(
                f"The reads of scan {scan} are not consecutive. List each scan's reads together."
            )
        scans[scan] = compare_reads(sorted(group, key=attrgetter("reader")))
    readers = sorted({each.reader for scan in scans.values() for each in scan.measured})
    if not readers:
        raise PetvolError("There is no signed read to compare. Review and sign the scans first.")
    if len(readers) == 1 and retest is None:
        raise PetvolError(
            f"Only {readers[0]} has signed any read, so there are no readers to compare.",
            advice("Have a second reader sign, or give $retest to compare two time points."),
        )
    firsts = (scan.measured[0] for scan in scans.values())
    visits = (Visit(each.scan, each.patient, each.time_point) for each in firsts)
    return AgreementStudy(
        tuple(scans.values()), tuple(readers), paired(visits, retest) if retest else {}
    )


def _mask_file(scan: ScanComparison) -> str:
    """The name of a scan's consensus file. Unsafe characters are escaped, so names stay unique."""
    return "consensus/" + re.sub(r"^\.|[^\w .-]", _escaped, scan.scan) + ".nii.gz"


def _escaped(found: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in found[0].encode())
