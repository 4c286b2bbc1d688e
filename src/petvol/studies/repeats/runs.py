"""A repeatability study's work on one scan."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from petvol.core import Mask
from petvol.core.settings import Settings
from petvol.evaluation.methods import Folder, Method
from petvol.evaluation.scans.study_scan import StudyScan, Subject, random_for
from petvol.lesions.record import LesionRecord
from petvol.methods import Prompt
from petvol.pipeline.reads import Read
from petvol.studies.readers.matching import by_name
from petvol.studies.readers.retests import Retests
from petvol.studies.readers.scan_reads import Compared, compare_reads
from petvol.studies.repeats.simulated_reader import Reader


@dataclass(frozen=True)
class Run:
    """One volume. A failed run has a volume of 0."""

    scan: str
    lesion: str
    method: str
    varied: str
    run: int
    volume_ml: float
    failure: str
    fault: bool


@dataclass(frozen=True)
class Plan:
    methods: Sequence[Method]
    observers: tuple[str, ...]
    """The names of those methods that are people."""
    retests: Retests
    count: int
    settings: Settings

    @property
    def compares(self) -> bool:
        return len(self.observers) > 1 or bool(self.retests)

    def run(self, case: StudyScan) -> list[Run | Compared]:
        """Every run, and then the first runs as reads that are compared."""
        runs: list[Run] = []
        firsts: dict[str, dict[str, Mask]] = {method.name: {} for method in self.methods}
        broken = set()
        for subject in case.subjects:
            for name, varied, records in self._repeat(case, subject):
                for number, record in enumerate(records, start=1):
                    mask, which = record.lesion.mask, (subject.name, name, varied, number)
                    what = (mask.volume_ml, record.refusal or "", record.fault)
                    runs.append(Run(case.condition.scan, *which, *what))
                    if subject.name not in firsts[name]:
                        firsts[name][subject.name] = mask
                        broken |= {name} if runs[-1].fault else set()
        sound = {name: masks for name, masks in firsts.items() if masks and name not in broken}
        return [*runs, *(self._compared(case, sound) if self.compares else ())]

    def _compared(
        self, case: StudyScan, masks: Mapping[str, Mapping[str, Mask]]
    ) -> Iterator[Compared]:
        """The observers together, and for a retest each method by itself."""
        scan, (patient, time_point) = case.condition.scan, self._visit(case.condition.scan)
        reads = [Read(scan, patient, time_point, name, masks[name], case.image) for name in masks]
        if people := [read for read in reads if read.reader in self.observers]:
            yield compare_reads(people, by_name)
        for read in reads:
            if time_point and read.reader not in self.observers:
                alone = compare_reads([read], by_name)
                whole = all(read.masks.values())  # a total that lacks a refused lesion is none
                yield replace(alone, measured=tuple(m for m in alone.measured if m.lesion or whole))

    def _visit(self, scan: str) -> tuple[str, str | None]:
        for patient, pair in self.retests.items():
            if scan in pair:
                return patient, ("test", "retest")[pair.index(scan)]
        return "", None

    def _repeat(
        self, case: StudyScan, subject: Subject
    ) -> Iterator[tuple[str, str, list[LesionRecord]]]:
        count, settings = self.count, self.settings
        seed, usual = settings.get("seed") or 0, Prompt(case.image, subject.click)
        reader = Reader(usual, subject.truth, random_for(seed, case.condition.scan, subject.name))
        clicks, backgrounds = reader.clicks(count), reader.backgrounds(count)
        variations: dict[str, list[tuple[Prompt, Settings]]] = {
            "seed": [(usual, settings | {"seed": seed + run}) for run in range(count)],
            "click": [(Prompt(case.image, at), settings) for at in clicks],
            "background": [(usual, settings | {"background": each}) for each in backgrounds],
        }
        for method in self.methods:
            if isinstance(method, Folder):
                yield method.name, "repeat", method.repeats(case, subject, usual)
                continue
            for varied, jobs in variations.items():
                if varied != "background" or method.reads_background:
                    yield method.name, varied, [method.run(*job) for job in jobs]
