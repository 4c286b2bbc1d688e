"""The clicks on which the methods did worst, and their pictures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from markupsafe import Markup

from petvol import report
from petvol.core import Mask, Point
from petvol.evaluation import plots
from petvol.evaluation.grading import Trial
from petvol.evaluation.scans.study_scan import StudyLesion, StudyScan
from petvol.measurement.morphology import voxel_mask
from petvol.measurement.uptake import values_in
from petvol.report.close_ups import frame_masks
from petvol.report.pictures import round_up

MAX_OF_FIRST_METHOD = 8


@dataclass(frozen=True, eq=False)
class GradedClick:
    """One click on one lesion, with a trial for each method."""

    at: Point
    trials: tuple[Trial, ...]
    pictures: tuple[Markup, ...] = ()
    """The truth and every method's contour in three planes, and the colour bar."""


def worst_clicks(clicks: Sequence[GradedClick]) -> list[GradedClick]:
    """Those with the lowest Dice by the first method, and then each other method's lowest."""
    lowest: dict[str, tuple[float, GradedClick]] = {}
    for click in clicks:
        for trial in click.trials:
            if trial.method not in lowest or trial.dice < lowest[trial.method][0]:
                lowest[trial.method] = trial.dice, click
    ranked = sorted(clicks, key=lambda click: click.trials[0].dice)[:MAX_OF_FIRST_METHOD]
    return list(dict.fromkeys((*ranked, *(click for _, click in lowest.values()))))


def with_pictures(
    scan: StudyScan, graded: Sequence[tuple[Trial, Mask]], colours: Mapping[str, str]
) -> list[GradedClick]:
    """Group a scan's trials by click. Only its worst get pictures: no other can be a study's."""
    count, clicks = len(graded) // max(len(scan.subjects), 1), {}
    for number, subject in enumerate(scan.subjects):
        own = graded[number * count : (number + 1) * count]
        clicks[GradedClick(subject.click, tuple(trial for trial, _ in own))] = subject, own
    worst = worst_clicks(list(clicks))
    return [
        replace(click, pictures=_pictures(scan, *drawn, colours)) if click in worst else click
        for click, drawn in clicks.items()
    ]


def _pictures(
    scan: StudyScan,
    subject: StudyLesion,
    graded: Sequence[tuple[Trial, Mask]],
    colours: Mapping[str, str],
) -> tuple[Markup, ...]:
    """Slices through the click. They frame the truth and the first method's contour."""
    assert subject.truth
    image, truth = scan.image, subject.truth.mask
    layers = {name: layer for layer, name in enumerate(colours, start=1)}
    outlines = [report.Outline(truth, plots.TRUTH)] + [
        report.Outline(mask, colours[trial.method], layer=layers[trial.method], offset=1)
        for trial, mask in graded
    ]
    click = voxel_mask(image.grid, image.grid.voxel_at(subject.click))
    framed = [mask for mask in (click, truth, graded[0][1]) if mask]
    view = frame_masks(framed, round_up(float(values_in(image, truth).max())))
    planes = (report.slice_svg(image, outlines, plane, *view) for plane in report.PLANES)
    return *planes, report.colour_bar_svg(view.top, image.unit)
