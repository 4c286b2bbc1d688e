"""Fitting TSBR's (a, b) to one scanner's spheres."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from petvol.core import Doubles, PetvolError
from petvol.core.profile import ScannerProfile
from petvol.evaluation.grading import is_headline
from petvol.evaluation.scans.study_scan import Condition, StudyScan
from petvol.evaluation.statistics import grouped
from petvol.evaluation.threshold_fit import Crop, Parameters, best_percent, fit_parameters
from petvol.suv.harmonisation import profile_of

_LEAST_SIZES = 3

_LEAST_CONTRAST_RANGE = 1.4
"""Of the highest SBR in one scan over that in another, before a and b can be told apart."""


@dataclass(frozen=True)
class Sample:
    """One sphere of one scan: a point of the fit."""

    condition: Condition
    lesion: str
    diameter_mm: float | None
    sbr: float
    curve: Doubles
    crop: Crop
    profile: ScannerProfile
    """What the scan tells of its scanner and its filter."""

    @property
    def percent(self) -> float:
        """The threshold of least error."""
        return best_percent(self.curve)


@dataclass(frozen=True)
class ScannerFit:
    a: float
    b: float
    tied: bool
    """Whether b was held at 100 - a, because the scans have only one contrast."""
    samples: tuple[Sample, ...]
    held_out: tuple[float, ...]
    """Each sample's CE, with (a, b) fitted only to the spheres of other sizes."""

    @property
    def profile(self) -> ScannerProfile:
        """It holds for every model, reconstruction and voxel size among the samples."""
        own = [sample.profile for sample in self.samples]
        return replace(
            own[0],
            scanner=self.samples[0].condition.scanner,
            models=tuple(sorted({model for each in own for model in each.models})),
            reconstructions=tuple(sorted({way for each in own for way in each.reconstructions})),
            voxels_mm=tuple(sorted({size for each in own for size in each.voxels_mm})),
            tsbr=(self.a, self.b),
        )


def samples_of(case: StudyScan) -> list[Sample]:
    samples = []
    for subject in case.subjects:
        if (truth := subject.truth) and truth.mask and is_headline(truth.diameter_mm):
            crop = Crop.of(case.image, truth)
            sphere = subject.name, truth.diameter_mm, crop.sbr, crop.curve(), crop
            samples.append(Sample(case.condition, *sphere, profile_of(case.image)))
    return samples


def fit_scanner(name: str, samples: Sequence[Sample]) -> ScannerFit:
    if len(widths := sorted({sample.profile.fwhm_mm for sample in samples})) > 1:
        raise PetvolError(
            f"The scans of scanner {name} have harmonising filters of {widths} mm. Read them all "
            "with one profile, or give each scanner's profile a name of its own."
        )
    scans = grouped(samples, attrgetter("condition.scan")).values()
    contrasts = [max(each.sbr for each in scan) for scan in scans]
    tied = max(contrasts) < _LEAST_CONTRAST_RANGE * min(contrasts)

    def fitted(chosen: Sequence[Sample]) -> Parameters:
        return fit_parameters([s.sbr for s in chosen], [s.curve for s in chosen], tied)

    size = attrgetter("diameter_mm")
    if len(sizes := set(map(size, samples))) < _LEAST_SIZES:
        raise PetvolError(
            f"Scanner {name} has hot spheres of {len(sizes)} sizes from 13 mm up. "
            f"Give scans with at least {_LEAST_SIZES}, so that the fit can be tested."
        )
    without = {left: fitted([each for each in samples if size(each) != left]) for left in sizes}
    held_out = tuple(sample.crop.error(without[size(sample)]) for sample in samples)
    return ScannerFit(*fitted(samples), tied, tuple(samples), held_out)
