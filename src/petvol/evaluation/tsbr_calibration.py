"""Fitting TSBR's (a, b) and the resolution to one scanner's spheres."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from petvol.core import Doubles, PetvolError
from petvol.core.profile import RESOLUTION_RANGE_MM, ScannerProfile
from petvol.evaluation.grading import counts_overall
from petvol.evaluation.scans.study_scan import Condition, StudyScan
from petvol.evaluation.statistics import grouped
from petvol.evaluation.threshold_fit import Parameters, SphereCrop, best_percent, fit_parameters
from petvol.phantom.quality import resolution_mm
from petvol.suv.harmonisation import profile_of

_MIN_SIZES = 3

_MIN_CONTRAST_RANGE = 1.4
"""The highest SBRs of two scans must differ by this factor to fit a and b separately."""

_MAX_RESOLUTION_RANGE = 1.2
"""Reconstructions whose resolutions differ by more than this factor cannot share one."""


@dataclass(frozen=True)
class SphereSample:
    """One sphere of one scan: a point of the fit."""

    condition: Condition
    lesion: str
    diameter_mm: float | None
    sbr: float
    curve: Doubles
    crop: SphereCrop
    profile: ScannerProfile
    """The scan's scanner, reconstruction, harmonising filter and measured resolution."""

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
    samples: tuple[SphereSample, ...]
    held_out: tuple[float, ...]
    """Each sample's CE, with (a, b) fitted only to the spheres of other sizes."""

    @property
    def resolution_mm(self) -> float | None:
        """The median over the scans; `None` if their reconstructions or voxel sizes disagree."""
        own = {sample.condition.scan: sample.profile for sample in self.samples}.values()
        medians = [
            statistics.median(known)
            for group in grouped(own, attrgetter("reconstructions", "voxels_mm")).values()
            if (known := [each.resolution_mm for each in group if each.resolution_mm])
        ]
        if not medians or max(medians) > _MAX_RESOLUTION_RANGE * min(medians):
            return None
        return round(statistics.median(medians), 2)

    @property
    def profile(self) -> ScannerProfile:
        """A profile with this fit, for every model, reconstruction and voxel size in it."""
        own = [sample.profile for sample in self.samples]
        return replace(
            own[0],
            scanner=self.samples[0].condition.scanner,
            models=tuple(sorted({model for each in own for model in each.models})),
            reconstructions=tuple(sorted({way for each in own for way in each.reconstructions})),
            voxels_mm=tuple(sorted({size for each in own for size in each.voxels_mm})),
            tsbr=(self.a, self.b),
            resolution_mm=self.resolution_mm,
        )


def samples_of(scan: StudyScan) -> list[SphereSample]:
    samples, profile = [], replace(profile_of(scan.image), resolution_mm=_resolution_mm(scan))
    for subject in scan.subjects:
        if (truth := subject.truth) and truth.mask and counts_overall(truth.diameter_mm):
            crop = SphereCrop.of(scan.image, truth)
            sphere = subject.name, truth.diameter_mm, crop.sbr, crop.curve(), crop
            samples.append(SphereSample(scan.condition, *sphere, profile))
    return samples


def _resolution_mm(scan: StudyScan) -> float | None:
    """The mean FWHM over the three axes, on which a lesion's loss to partial volume depends."""
    if widths := resolution_mm(scan.image, [each.truth for each in scan.subjects if each.truth]):
        transaxial, axial = widths
        finest_mm, coarsest_mm = RESOLUTION_RANGE_MM
        if finest_mm <= (mean := (2 * transaxial + axial) / 3) <= coarsest_mm:
            return mean
    return None


def fit_scanner(name: str, samples: Sequence[SphereSample]) -> ScannerFit:
    if len(widths := sorted({sample.profile.fwhm_mm for sample in samples})) > 1:
        raise PetvolError(
            f"The scans of scanner {name} have harmonising filters of {widths} mm. Read them all "
            "with one profile, or give each scanner's profile a name of its own."
        )
    scans = grouped(samples, attrgetter("condition.scan")).values()
    contrasts = [max(each.sbr for each in scan) for scan in scans]
    tied = max(contrasts) < _MIN_CONTRAST_RANGE * min(contrasts)

    def fitted(chosen: Sequence[SphereSample]) -> Parameters:
        return fit_parameters([s.sbr for s in chosen], [s.curve for s in chosen], tied)

    size = attrgetter("diameter_mm")
    if len(sizes := set(map(size, samples))) < _MIN_SIZES:
        raise PetvolError(
            f"Scanner {name} has hot spheres of {len(sizes)} sizes from 13 mm up. "
            f"Give scans with at least {_MIN_SIZES}, so that the fit can be tested."
        )
    without = {left: fitted([each for each in samples if size(each) != left]) for left in sizes}
    held_out = tuple(sample.crop.error(without[size(sample)]) for sample in samples)
    return ScannerFit(*fitted(samples), tied, tuple(samples), held_out)
