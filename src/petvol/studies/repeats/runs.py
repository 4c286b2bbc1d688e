"""A repeatability study's work on one scan."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from petvol.core import Image, Mask, PetvolError
from petvol.core.settings import Settings
from petvol.evaluation.grading import Start, region_of
from petvol.evaluation.methods import MaskFolder, Method, Methods, resolve_methods
from petvol.evaluation.scans.study_scan import StudyLesion, StudyScan, random_for
from petvol.lesions.record import LesionRecord
from petvol.methods import Prompt
from petvol.pipeline.reads import Read
from petvol.storage.files import StrPath
from petvol.studies.readers.matching import by_name
from petvol.studies.readers.retests import Retests
from petvol.studies.readers.scan_reads import ScanComparison, compare_reads
from petvol.studies.repeats.simulated_reader import SimulatedReader

_MAX_RUNS = 1000


@dataclass(frozen=True)
class Run:
    """One volume. A failed run has a volume of 0."""

    scan: str
    """The scan's ID."""
    lesion: str
    """The lesion's name."""
    method: str
    """The method or the observer."""
    varied: str
    """What differs between the runs: `seed`, `click` or `background`, or `repeat` for a folder of
    masks.
    """
    run: int
    """The run's number, from 1."""
    volume_ml: float
    """The contour's volume. It is 0 if the run failed."""
    failure: str
    """Why the method gave no contour, if it gave none."""
    fault: bool
    """Whether that failure was an error, rather than the method finding no lesion."""
    weights: str | None = None
    """The SHA-256 of the localiser's model, if it had a part in the contour."""


@dataclass(frozen=True)
class RepeatPlan:
    methods: Sequence[Method]
    observers: tuple[str, ...]
    """The names of the entries of `methods` that are observers' folders of masks."""
    retests: Retests
    count: int
    settings: Settings
    start: Start = "click"
    """With "region", a lesion that has a truth is given its region, and no click is varied."""

    @classmethod
    def of(
        cls,
        methods: Methods,
        observers: Sequence[StrPath],
        retests: Retests,
        count: int,
        settings: Settings,
        start: Start = "click",
    ) -> Self:
        """Check the user's choices, before any work is done."""
        if not 2 <= count <= _MAX_RUNS:
            raise PetvolError(f"{count} runs were asked for. Give 2 to {_MAX_RUNS}.")
        people = resolve_methods([Path(folder) for folder in observers]) if observers else ()
        names = tuple(person.name for person in people)
        return cls(resolve_methods(methods, people), names, retests, count, settings, start)

    def prompt(self, image: Image, subject: StudyLesion) -> Prompt:
        """What every method is given of a lesion."""
        model = self.settings.get("model")
        if self.start == "region" and subject.truth and subject.truth.mask:
            return Prompt(image, within=region_of(subject.truth), model=model)
        return Prompt(image, subject.click, model=model)

    @staticmethod
    def given_repeats(
        folder: MaskFolder, study_scan: StudyScan, subject: StudyLesion
    ) -> list[LesionRecord]:
        """A folder's contours of a lesion. They are taken whole, and not confined to its region."""
        return folder.repeats(study_scan, subject, Prompt(study_scan.image, subject.click))

    @property
    def compares(self) -> bool:
        return len(self.observers) > 1 or bool(self.retests)

    def run(self, study_scan: StudyScan) -> list[Run | ScanComparison]:
        """Every run on a scan, followed by the comparisons of each method's first run."""
        runs: list[Run] = []
        firsts: dict[str, dict[str, Mask]] = {method.name: {} for method in self.methods}
        broken = set()
        for subject in study_scan.subjects:
            for name, varied, records in self._repeat(study_scan, subject):
                for number, record in enumerate(records, start=1):
                    mask, which = record.lesion.mask, (subject.name, name, varied, number)
                    what = (mask.volume_ml, record.refusal or "", record.fault, record.weights)
                    runs.append(Run(study_scan.condition.scan, *which, *what))
                    if subject.name not in firsts[name]:
                        firsts[name][subject.name] = mask
                        broken |= {name} if runs[-1].fault else set()
        usable = {name: masks for name, masks in firsts.items() if masks and name not in broken}
        return [*runs, *(self._compared(study_scan, usable) if self.compares else ())]

    def _compared(
        self, study_scan: StudyScan, masks: Mapping[str, Mapping[str, Mask]]
    ) -> Iterator[ScanComparison]:
        """Compare the observers with each other and, for a retest, measure each method alone."""
        scan, (patient, time_point) = (
            study_scan.condition.scan,
            self._visit(study_scan.condition.scan),
        )
        reads = [
            Read(scan, patient, time_point, name, masks[name], study_scan.image) for name in masks
        ]
        if people := [read for read in reads if read.reader in self.observers]:
            yield compare_reads(people, by_name)
        for read in reads:
            if time_point and read.reader not in self.observers:
                alone = compare_reads([read], by_name)
                whole = all(read.masks.values())  # there is no total if a lesion was refused
                yield replace(alone, measured=tuple(m for m in alone.measured if m.lesion or whole))

    def _visit(self, scan: str) -> tuple[str, str | None]:
        for patient, pair in self.retests.items():
            if scan in pair:
                return patient, ("test", "retest")[pair.index(scan)]
        return "", None

    def _repeat(
        self, study_scan: StudyScan, subject: StudyLesion
    ) -> Iterator[tuple[str, str, list[LesionRecord]]]:
        count, settings, model = self.count, self.settings, self.settings.get("model")
        seed, prompt = settings.get("seed") or 0, self.prompt(study_scan.image, subject)
        reader = SimulatedReader(
            prompt, subject.truth, random_for(seed, study_scan.condition.scan, subject.name)
        )
        clicks, backgrounds = reader.clicks(count), reader.backgrounds(count)
        variations: dict[str, list[tuple[Prompt, Settings]]] = {
            "seed": [(prompt, settings | {"seed": seed + run}) for run in range(count)],
            "click": [(Prompt(study_scan.image, at, model=model), settings) for at in clicks],
            "background": [(prompt, settings | {"background": each}) for each in backgrounds],
        }
        if self.start == "region":
            del variations["click"]
        for method in self.methods:
            if isinstance(method, MaskFolder):
                yield method.name, "repeat", self.given_repeats(method, study_scan, subject)
                continue
            for varied, jobs in variations.items():
                if varied != "background" or method.reads_background:
                    yield method.name, varied, [method.run(*job) for job in jobs]
