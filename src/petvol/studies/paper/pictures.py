"""The slices of the paper's Figures 1, 2 and 4. They are drawn while a scan is in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Self

import numpy as np
from markupsafe import Markup

from petvol import report
from petvol.core import Mask, Point
from petvol.core.grid import as_point
from petvol.evaluation import plots
from petvol.evaluation.methods import MaskFolder
from petvol.evaluation.scans.study_scan import Condition, StudyScan, random_for
from petvol.evaluation.statistics import grouped
from petvol.measurement import count_overlap
from petvol.measurement.uptake import values_in
from petvol.report.close_ups import frame_masks
from petvol.studies.repeats.runs import RepeatPlan
from petvol.studies.repeats.simulated_reader import SimulatedReader

_CLOSE_UP_DIAMETER_MM = 17
_TOP_PERCENTILE = 95
"""The percentile of the largest lesion's voxels that is drawn black."""


@dataclass(frozen=True)
class ScanPictures:
    """A phantom scan's settings, a slice through its spheres, and a close-up of one."""

    condition: Condition
    reconstruction: str | None
    voxel_mm: Point
    """Along x, y and z."""
    overview: Markup
    sphere: str
    """The name of the sphere in the close-up, which is the one nearest to 17 mm."""
    close_up: Markup

    @classmethod
    def of(cls, scan: StudyScan) -> Self | None:
        """The pictures; `None` if the scan has no hot sphere."""
        image, grid = scan.image, scan.image.grid
        truths = [each.truth for each in scan.subjects if each.truth and each.truth.mask]
        if not truths:
            return None
        centres = np.array([truth.centre for truth in truths])
        plane, largest = plots.plane_through(centres), max(truths, key=attrgetter("volume_ml"))
        top = float(np.percentile(values_in(image, largest.mask), _TOP_PERCENTILE))
        middle = as_point((centres.min(axis=0) + centres.max(axis=0)) / 2)
        span_mm = float(np.ptp(centres, axis=0).max()) + _width_mm(largest.mask) + 30
        shown = min(truths, key=lambda t: abs((t.diameter_mm or 0) - _CLOSE_UP_DIAMETER_MM))
        outline = report.Outline(shown.mask)
        close_up_mm = 3 * (shown.diameter_mm or _width_mm(shown.mask))
        return cls(
            scan.condition,
            image.source.reconstruction,
            as_point(grid.spacing_mm[grid.patient_order[::-1]].round(2)),
            report.slice_svg(image, [], plane, middle, span_mm, top),
            shown.name,
            report.slice_svg(image, [outline], plane, shown.centre, close_up_mm, top),
        )

    @property
    def voxel_mm3(self) -> float:
        return float(np.prod(self.voxel_mm))

    @property
    def voxel_size(self) -> str:
        return "x".join(f"{mm:g}" for mm in self.voxel_mm)

    @property
    def caption(self) -> str:
        contrast, minutes = self.condition.contrast, self.condition.minutes
        known = (contrast and f"{contrast:g}:1", minutes and f"{minutes:g} min")
        return ", ".join([*(each for each in known if each), f"{self.voxel_size} mm"])


def overviews(scans: Sequence[ScanPictures]) -> dict[str, list[ScanPictures]]:
    """Figure 1: for each scanner, the longest scan at each contrast and voxel size."""
    return {
        scanner: [
            max(same, key=lambda scan: scan.condition.minutes or 0)
            for _, same in sorted(
                grouped(own, lambda scan: (scan.condition.contrast or 0, scan.voxel_mm3)).items()
            )
        ]
        for scanner, own in grouped(scans, attrgetter("condition.scanner")).items()
    }


def extremes(scans: Sequence[ScanPictures]) -> list[ScanPictures]:
    """Figure 2: each scanner's scan of least signal in a voxel, and then each one's of most."""

    def signal(scan: ScanPictures) -> tuple[float, ...]:
        return scan.condition.contrast or 0, scan.condition.minutes or 0, scan.voxel_mm3

    scanners = grouped(scans, attrgetter("condition.scanner")).values()
    ranked = [sorted(own, key=signal) for own in scanners]
    return [own[0] for own in ranked] + [own[-1] for own in ranked if len(own) > 1]


@dataclass(frozen=True)
class TumourPictures:
    """Figure 4: a scan's first lesion, with each method's contour on a slice of its own."""

    scan: str
    lesion: str
    true_ml: float | None
    panels: tuple[tuple[str, str, Markup], ...]
    """The method's name, its volume and error in words, and the slice."""

    @classmethod
    def of(cls, scan: StudyScan, plan: RepeatPlan) -> Self | None:
        """The pictures; `None` if the scan has no lesion, or nothing is drawn on it."""
        if not scan.subjects:
            return None
        image, subject, contours = scan.image, scan.subjects[0], _contours(scan, plan)
        truth = subject.truth if subject.truth and subject.truth.mask else None
        true = [report.Outline(truth.mask, plots.TRUTH)] if truth else []
        drawn = [mask for masks in contours.values() for mask in masks if mask]
        if not (framed := [each.mask for each in true] or drawn):
            return None
        top = float(values_in(image, framed[0]).max())
        through, span_mm = frame_masks(framed, top).through, 2 * max(map(_width_mm, framed))
        panels = []
        for (name, colour), masks in zip(
            plots.colours(list(contours)).items(), contours.values(), strict=True
        ):
            text = ", ".join(f"{mask.volume_ml:.1f}" for mask in masks[:2]) + " mL"
            if truth:
                errors = (count_overlap(mask, truth.mask).ce_percent for mask in masks[:2])
                text += "; CE " + ", ".join(f"{error:.0f}%" for error in errors)
            outlines = true + [report.Outline(mask, colour, layer=1) for mask in masks]
            slice_ = report.slice_svg(image, outlines, "axial", through, span_mm, 1.5 * top)
            panels.append((name, text, slice_))
        true_ml = truth.volume_ml if truth else None
        return cls(scan.condition.scan, subject.name, true_ml, tuple(panels))


def _contours(scan: StudyScan, plan: RepeatPlan) -> dict[str, list[Mask]]:
    """By method: one contour, or one from each of two background regions, or a folder's repeats."""
    subject, settings = scan.subjects[0], plan.settings
    prompt = plan.prompt(scan.image, subject)
    rng = random_for(settings.get("seed") or 0, scan.condition.scan, subject.name)
    backgrounds = SimulatedReader(prompt, subject.truth, rng).backgrounds(2)
    contours = {}
    for method in plan.methods:
        if isinstance(method, MaskFolder):
            records = plan.given_repeats(method, scan, subject)
        elif method.reads_background and backgrounds:
            records = [method.run(prompt, settings | {"background": b}) for b in backgrounds]
        else:
            records = [method.run(prompt, settings)]
        contours[method.name] = [record.mask for record in records]
    return contours


def _width_mm(mask: Mask) -> float:
    return float((mask.block.shape * mask.grid.spacing_mm).max())
